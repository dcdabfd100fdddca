"""What a design says of itself: in panel.csv, in the model, and in words."""

import json
from collections.abc import Sequence
from importlib.metadata import version

import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.errors import listed
from leanplex.evaluation.splits import Split
from leanplex.imputation import IMPUTERS
from leanplex.selection.request import Request
from leanplex.steps.design_panel import Choice
from leanplex.trust.model import Description, Marker


def panel_table(
    markers: Sequence[str], scores: pd.DataFrame, picks: pd.DataFrame, samples: Sequence[Cells]
) -> pd.DataFrame:
    table = scores.rename(columns={"spearman": "score"}).reindex(list(markers)).join(picks)
    table["role"] = table["grade"].map({"good": "impute", "fair": "impute", "poor": "drop"})
    table["role"] = table["role"].astype(object).where(table["grade"].notna(), "stain")
    gated = {marker for cells in samples for marker in cells.gates}
    table["gate"] = pd.Series({m: "given" if m in gated else "from data" for m in scores.index})
    columns = ["role", "score", "grade", "gate_f1", "gate", "positive_share", "zero_share"]
    table = table.reindex(columns=[*columns, "predicts", "stability", "substitute"])
    return table.rename_axis("marker_name").reset_index()


def describe(
    table: pd.DataFrame,
    curve: pd.DataFrame,
    settings: dict[str, object],
    split: Split,
    samples: Sequence[Cells],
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
            "held_out": split.unit,
            "pilot_cells": sum(map(len, samples)),
            "pilot_fingerprints": [cells.fingerprint(stain) for cells in samples],
            "curve": records(curve.drop(columns=["panel", "chosen"])),
        }
    )


def how_chosen(request: Request, method: str, imputer: str, choice: Choice) -> list[str]:
    split, vetoed = choice.split, choice.vetoed
    if request.panel:
        notes = ["The panel is the one given by --panel."]
    elif request.size or request.rounds:
        budget = f"{request.size} markers" if request.size else f"{request.rounds} rounds"
        notes = [f"The panel is the {method} choice for {budget}."]
    elif request.target:
        notes = [f"The panel is the smallest with a mean Spearman of {request.target} in tuning."]
    else:
        notes = [
            "No size was given, so the panel is the smallest found that recovers every withheld "
            "marker well enough: none is poor."
        ]
    if vetoed:
        notes.append(f"Also stained, for being poor on the held-out data: {listed(vetoed, 12)}.")
    if not choice.grading.withheld:
        notes.append("No marker is withheld. Give --size or --rounds to see what a budget costs.")
    if split.unit == "regions":
        notes.append(
            "The pilot is one slide, so grades come from a held-out region of it and cannot show "
            "the shift between slides. The bars were raised for that, yet on public slides about "
            "half of the markers graded fair this way were poor on another slide. Stain a second "
            "slide in full before you gate an imputed marker."
        )
    else:
        held = listed(cells.sample for cells in split.held_out)
        notes.append(f"Grades come from held-out {split.unit} (sample {held}).")
    if not IMPUTERS[imputer].serves_any_panel:
        notes.append(f"The curve and the panel's size are those of `table`, not of `{imputer}`.")
    return notes
