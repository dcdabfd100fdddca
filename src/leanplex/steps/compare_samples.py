"""The first half of `compare`: each sample's group, and its measured and imputed shares."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.cells.sample import Cells
from leanplex.errors import InputError, listed
from leanplex.evaluation.type_scores import mostly_typed, type_shares
from leanplex.evaluation.workflow import Workflow
from leanplex.io.images.cropping import Cropper
from leanplex.io.project.cell_types import type_source
from leanplex.io.project.opening import Project
from leanplex.io.sheets.base import Sheet
from leanplex.progress import track
from leanplex.steps.cohort import read_samples, with_given_gates, with_panel_crops, with_true_types
from leanplex.trust.calls import measured_shares
from leanplex.trust.check import FEWEST_CELLS, Fault
from leanplex.trust.examination import examine
from leanplex.trust.groups import NAME
from leanplex.trust.model import Model
from leanplex.trust.own_output import require_stained

NO_GROUP = ("", "na", "n/a", "nan")


@dataclass(frozen=True, eq=False)
class Counted:
    """`shares` has a row for each sample and name, with its `measured` and `imputed` share."""

    shares: pd.DataFrame
    refused: list[str]
    notes: list[str]


def read(
    project: Project, model: Model, by: str, gates: Sheet | None
) -> tuple[dict[Cells, str], list[str]]:
    """Each usable sample's group, and notes on the samples."""
    assert model.caller
    samples, groups, offered = [], {}, set[str]()
    for source, cells in read_samples(project, model):
        about = source.about(cells.sample) | ({"slide": cells.slide} if cells.slide else {})
        offered.update(about)
        found = [value for name, value in about.items() if names.key(name) == names.key(by)]
        if found and found[0].lower() not in NO_GROUP:
            groups[cells.sample] = found[0]
        samples.append(cells)
    if not groups:
        raise InputError(
            f"{project.name}: no sample has a value for {names.describe(by, sorted(offered))}. "
            "Add that column to the samples file, and give the file with --samples."
        )
    if len(spellings := set(groups.values())) > len({group.casefold() for group in spellings}):
        raise InputError(
            f"{project.name}: some groups in {by} differ only in their capitals, among "
            f"{listed(sorted(spellings))}. Spell each group in one way."
        )
    samples = with_given_gates(samples, project, model, gates)
    used = [cells for cells in samples if cells.sample in groups and len(cells) >= FEWEST_CELLS]
    if not used:
        raise InputError(f"{project.name}: no sample has {FEWEST_CELLS} cells. Give larger ones.")
    # All of a slide's samples show its gain better than one can, whose biology may pass for gain.
    named = [cells for cells in used if cells.slide]
    gated = model.caller.gates.applied(named, model.imputer.markers) if named else []
    grouped = {cells: groups[cells.sample] for cells in [*gated, *(c for c in used if not c.slide)]}
    left_out = {
        f"with no {by}": [c.sample for c in samples if c.sample not in groups],
        f"with under {FEWEST_CELLS} cells": [c.sample for c in samples if len(c) < FEWEST_CELLS],
    }
    notes = [f"Left out, {why}: {listed(some)}." for why, some in left_out.items() if some]
    return grouped, notes + design_notes(grouped)


def design_notes(grouped: Mapping[Cells, str]) -> list[str]:
    """What the layout of the study leaves open."""
    notes = []
    if unknown := [cells.sample for cells in grouped if not cells.patient]:
        notes.append(
            f"No patient is named for {listed(unknown, 4)}, so each counts as a patient. If any "
            "share one, add a patient column, or the intervals will be too narrow."
        )
    placed = {(cells.slide, group) for cells, group in grouped.items()}
    if all(slides := {slide for slide, _ in placed}) and len(slides) == len(placed) < len(grouped):
        notes.append(
            "No slide holds more than one group, so a difference in staining between slides "
            "cannot be told from a difference between the groups."
        )
    return notes


def with_measured_types(
    grouped: Mapping[Cells, str], project: Project, model: Model, given: Sheet | None
) -> tuple[dict[Cells, str], list[str]]:
    """With true types for the samples in which they could be measured, and notes on the others."""
    if model.types is None:
        if given is not None:
            raise InputError("This model knows no cell types. Design one with --cell-types.")
        return dict(grouped), []
    typed, found = with_true_types(list(grouped), project, model, given)
    # No type of a reduced sample is a measurement, unless a workflow finds it from the panel.
    by_workflow = given is None or isinstance(
        type_source(given, project, model.imputer.markers), Workflow
    )
    usable = [
        mostly_typed(c.types) and (by_workflow or bool(set(c.markers) & set(model.withheld)))
        for c in typed
    ]
    notes = []
    if not any(usable):
        notes.append(
            "Cell types were not compared, since no sample's true types are known. Give those of "
            "the fully stained samples with --cell-types."
        )
    if unused := [
        cells.sample
        for cells, used in zip(typed, usable, strict=True)
        if found and not used and (np.asarray(cells.types) >= 0).any()
    ]:
        notes.append(
            f"The types of {listed(unused)} count as unknown, since many of their cells have none "
            "or they were not stained fully."
        )
    if others := found[len(model.description.cell_types) :]:
        notes.append(f"Not compared, since the model does not know them: {listed(others)}.")
    kept = (c if used else replace(c, types=None) for c, used in zip(typed, usable, strict=True))
    return dict(zip(kept, grouped.values(), strict=True)), notes


def count_samples(
    model: Model, grouped: Mapping[Cells, str], crop: Cropper, *, force: bool
) -> Counted:
    typed, types = any(c.types is not None for c in grouped), model.description.type_names

    def count(cells: Cells) -> tuple[pd.DataFrame, list[str]]:
        stained = [marker for marker in model.withheld if marker in cells.markers]
        require_stained(model, cells, stained)
        _, check = examine(model, cells.only(model.panel), model.description.having("impute"), ())
        # A group may well differ from the pilot, and the stained patients correct for that.
        faults = [o.reason for o in check.objections if o.fault is not Fault.OTHER_TISSUE]
        markers = [*model.sound_stains(check), *stained]
        measured = measured_shares(cells, markers, model.gates(markers)).set_index(NAME)
        imputed = model.imputed_shares(cells, check).set_index(NAME)
        shares = pd.DataFrame({"measured": measured["share"], "imputed": imputed["share"]})
        shares = shares.reindex(measured.index.union(imputed.index, sort=False))
        of_types = shares.index.get_level_values("kind") == "cell_type"
        if cells.types is not None:
            shares.loc[of_types, "measured"] = type_shares(cells.types, len(types))
        if (held_out := model.held_out_shares(cells)) is not None:
            shares.loc[imputed.index, "imputed"] = held_out
        elif model.description.knows(cells.patient):
            # The model has met this patient, so its error here would flatter it.
            shares.loc[imputed.index, "measured"] = np.nan
        own = ~shares.index.isin(imputed.index)
        shares.loc[own, "imputed"] = shares["measured"][own]
        shares["gate"] = measured["gate"].combine_first(imputed["gate"]).fillna("")
        return shares[typed | ~of_types].reset_index(), faults

    samples = [with_panel_crops(cells, model, crop) for cells in grouped]
    results = model.imputer.each(count, track(samples, "Counting"))
    tables, refused = [], []
    for (cells, group), (shares, faults) in zip(grouped.items(), results, strict=True):
        if faults and not force:
            refused.append(f"Refused {cells.sample}: {'; '.join(faults)}. Mend it, or use --force.")
        else:
            patient = cells.patient or f"sample {cells.sample}"
            tables.append(shares.assign(patient=patient, group=group))
    if not tables:
        raise InputError(refused[0])
    related = [
        cells.sample
        for cells in grouped
        if model.description.knows(cells.patient)
        and model.held_out_shares(cells) is None
        and set(cells.markers) & set(model.withheld)
    ]
    note = (
        f"Counted as reduced, since the model learnt from their patients: {listed(related)}. "
        "If these are other patients with the same names, rename them."
    )
    return Counted(pd.concat(tables, ignore_index=True), refused, [note] if related else [])
