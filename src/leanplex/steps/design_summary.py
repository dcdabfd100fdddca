"""What a design says of itself: in panel.csv, in the model, and in words."""

import json
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.errors import listed
from leanplex.evaluation.grades import FEWEST_PATIENTS
from leanplex.evaluation.splits import Units
from leanplex.evaluation.workflow import Workflow
from leanplex.selection.request import Request
from leanplex.steps.design_panel import Choice
from leanplex.trust.calls import fallback_note
from leanplex.trust.model import Description, Marker, patient_code
from leanplex.trust.validation import Validation

COLUMNS = [
    *("role", "score", "grade", "share_grade", "threshold", "gate", "gate_f1", "score_low"),
    *("gate_f1_low", "share_spearman", "share_spearman_low", "worth", "positive_share"),
    *("zero_share", "same_slide_grade", "predicts", "stability", "substitute", "cell_types"),
]


def panel_table(validation: Validation, picks: pd.DataFrame) -> pd.DataFrame:
    table = validation.scores.rename(columns={"spearman": "score", "spearman_low": "score_low"})
    table = table.reindex(list(validation.units.samples[0].markers)).join(picks)
    table["role"] = table["grade"].map({"good": "impute", "fair": "impute", "poor": "drop"})
    table["role"] = table["role"].astype(object).where(table["grade"].notna(), "stain")
    table["threshold"] = validation.gates.threshold
    table["gate"] = np.where(validation.gates.given, "given", "from data")
    return table.reindex(columns=COLUMNS).rename_axis("marker_name").reset_index()


def describe(
    table: pd.DataFrame,
    curve: pd.DataFrame,
    settings: dict[str, object],
    units: Units,
    samples: Sequence[Cells],
    types: pd.DataFrame | None,
    workflow: Workflow | None,
) -> Description:
    def records(frame: pd.DataFrame) -> list[dict[str, object]]:
        return list(json.loads(frame.to_json(orient="records")))

    stain = table["marker_name"][table["role"] == "stain"].tolist()
    return Description.model_validate(
        {
            "leanplex": version("leanplex"),
            "imputer": settings["imputer"],
            "seed": settings["seed"],
            "settings": settings,
            "markers": map(
                Marker.model_validate, records(table.rename(columns={"marker_name": "name"}))
            ),
            "held_out": units.unit,
            "one_slide": units.one_slide,
            "pilot_patients": sorted({patient_code(c.patient) for c in samples if c.patient}),
            "pilot_cells": sum(map(len, samples)),
            "pilot_fingerprints": [cells.fingerprint(stain) for cells in samples],
            "curve": records(curve.drop(columns=["panel", "chosen"])),
            "cell_types": []
            if types is None
            else records(types.rename(columns={"cell_type": "name"})),
            "workflow": workflow,
        }
    )


def how_chosen(request: Request, method: str, choice: Choice) -> list[str]:
    if request.panel:
        which = "first of those" if request.other_panels else "one"
        notes = [f"The panel is the {which} given by --panel."]
    elif request.size or request.rounds:
        budget = f"{request.size} markers" if request.size else f"{request.rounds} rounds"
        notes = [f"The panel is the {method} choice for {budget}."]
    elif request.target:
        notes = [f"The panel is the smallest found with a mean Spearman of {request.target}."]
    elif choice.types:
        notes = [
            "No size was given, so the panel is the smallest found that leaves no cell type poor, "
            "of those that all markers would bring back."
        ]
    else:
        notes = [
            "No size was given, so the panel is the smallest found that recovers every withheld "
            "marker well enough: none is poor."
        ]
    if choice.vetoed:
        why = "since a type was" if choice.types else "for being"
        notes.append(f"Also stained, {why} poor in cross-validation: {listed(choice.vetoed, 12)}.")
    if not len(choice.validation.scores):
        notes.append("No marker is withheld. Give --size or --rounds to see what a budget costs.")
    return notes + how_graded(choice.validation)


def how_graded(validation: Validation) -> list[str]:
    units, notes = validation.units, []
    if len(ungated := np.array(units.samples[0].markers)[~validation.gates.given]):
        notes.append(fallback_note(ungated))
    if len({cells.patient or cells.sample for cells in units.samples}) < FEWEST_PATIENTS:
        notes.append(
            f"A pilot of under {FEWEST_PATIENTS} patients cannot show whether imputed shares tell "
            "patients apart, so every share grade is poor."
        )
    notes.append(
        f"Grades come from cross-validation over {len(units.groups)} held-out {units.unit}."
    )
    if units.one_slide:
        named = units.unit == "regions" or units.samples[0].slide
        kind = "is one slide" if named else "names no slides or patients, so it may be one slide"
        apart = {c.sample if units.unit == "regions" else c.slide for c in units.samples}
        if len(apart) > 1 and len({cells.stained.tobytes() for cells in units.samples}) > 1:
            kind = "has markers that were stained on one slide alone"
        notes.append(
            f"The pilot {kind}. It cannot show the shift between slides, and its grades were "
            "lowered to allow for that. "
            "To earn better ones, add a second slide to the pilot and name each sample's slide, "
            "or stain controls on each new slide and run `leanplex adapt`."
        )
        lowered = validation.scores.query("grade == 'poor' and same_slide_grade != 'poor'").index
        if len(lowered):
            names = listed(lowered, 20)
            notes.append(f"Poor only for that shift, so controls may bring them back: {names}.")
    return notes
