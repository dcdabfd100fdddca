"""Read a batch's controls for `adapt`, and refuse those that would teach a fault."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leanplex.cells.sample import Cells
from leanplex.errors import InputError, listed
from leanplex.evaluation.scores import FEWEST_CELLS as FEWEST_IN_CONTROL
from leanplex.io.images.cropping import Cropper
from leanplex.io.project.opening import Project
from leanplex.io.sheets.base import Sheet
from leanplex.steps.cohort import read_samples, with_given_gates, with_panel_crops, with_true_types
from leanplex.trust.batch_shares import batch_gates
from leanplex.trust.check import FEWEST_CELLS, Fault
from leanplex.trust.controls import Controls
from leanplex.trust.examination import examine
from leanplex.trust.model import Model
from leanplex.trust.own_output import require_stained
from leanplex.trust.scales import varies

# Fewer stained cells than this in a fold say nothing of a marker.
FEWEST_IN_FOLD = 10


@dataclass(frozen=True, eq=False)
class Batch:
    """`markers` are the withheld ones that the controls can adapt.

    `trust` is what the pilot's sample check makes of them. `fingerprints` go with their samples.
    """

    controls: Controls
    markers: list[str]
    trust: float
    fingerprints: list[str]
    notes: list[str]


def read(
    project: Project,
    model: Model,
    crop: Cropper,
    *,
    gates: Sheet | None,
    cell_types: Sheet | None,
    force: bool,
) -> Batch:
    found = [cells for _, cells in read_samples(project, model)]
    usable, notes = [cells for cells in found if len(cells) >= FEWEST_IN_CONTROL], []
    if sum(map(len, usable)) < FEWEST_CELLS:
        raise InputError(
            f"{project.name} is too small to adapt to: that takes {FEWEST_CELLS} cells, in "
            f"controls of {FEWEST_IN_CONTROL} or more. Add fields; about 1,000 cells serve well."
        )
    if small := [cells.sample for cells in found if cells not in usable]:
        notes.append(f"Left out, with under {FEWEST_IN_CONTROL} cells: {listed(small)}.")
    fingerprints = {cells.sample: cells.fingerprint(model.panel) for cells in usable}
    if len(set(fingerprints.values())) < len(usable):
        raise InputError(f"{project.name} holds one control twice. Give each of them once.")
    usable = [
        with_panel_crops(c, model, crop) for c in with_given_gates(usable, project, model, gates)
    ]
    for cells in usable:
        require_stained(model, cells, [m for m in model.withheld if m in cells.markers])
    samples, dead = without_dead_stains([cells.only(model.imputer.markers) for cells in usable])
    controls = Controls.of(samples)
    if model.types and model.caller:
        # A field's own background would move its gates, so all of them get the batch's.
        moved = batch_gates(model.caller.gates, controls, model.imputer.markers).threshold
        shared = dict(zip(model.imputer.markers, moved.tolist(), strict=True))
        gated = [replace(cells, gates=shared | dict(cells.gates)) for cells in samples]
        typed, _ = with_true_types(gated, project, model, cell_types)
        controls = Controls.of(
            [replace(c, types=t.types) for c, t in zip(samples, typed, strict=True)]
        )
    markers = adaptable(controls, model.withheld)
    if not markers:
        raise InputError(
            f"{project.name} has no stain of a withheld marker "
            f"({listed(model.withheld) or 'there is none'}) to learn from and to test on. "
            "Imputed columns do not count. Give fully stained controls."
        )
    trust, doubts = checked(controls, model, markers, force, project.name)
    if len(slides := sorted({cells.slide for cells in samples if cells.slide})) > 1:
        notes.append(
            f"The controls are from {listed(slides)}, and were taken for one staining batch. "
            "If those were stained apart, adapt to each on its own."
        )
    prints = [fingerprints[cells.sample] for cells in controls.samples]
    return Batch(controls, markers, trust, prints, notes + dead + doubts)


def without_dead_stains(samples: Sequence[Cells]) -> tuple[list[Cells], list[str]]:
    """A constant column is missing, unless it is a negative one of a marker that is often zero."""
    zeros = np.array([(cells.intensities == 0).mean(axis=0) for cells in samples])
    varying = np.array([varies(cells.intensities) for cells in samples])
    sparse = (np.where(varying, zeros, 0) > 0.5).any(axis=0)
    kept, notes = [], []
    for cells, dead in zip(samples, ~varying & ~(sparse & (zeros == 1)), strict=True):
        dead &= ~np.isnan(cells.intensities).all(axis=0)
        if dead.any():
            names = listed(np.array(cells.markers)[dead])
            notes.append(f"Left out, as the same in every cell of {cells.sample}: {names}.")
            cells = replace(cells, intensities=np.where(dead, np.nan, cells.intensities))
        kept.append(cells)
    return kept, notes


def adaptable(controls: Controls, withheld: Sequence[str]) -> list[str]:
    """A marker must be stained in two folds: one to learn from, and one to test on."""
    truth = controls.cells.values(withheld)
    stained = np.array([(~np.isnan(truth[rows])).sum(axis=0) for rows in controls.folds])
    enough = ((stained >= FEWEST_IN_FOLD).sum(axis=0) > 1) & varies(truth)
    return [marker for marker, known in zip(withheld, enough, strict=True) if known]


def checked(
    controls: Controls, model: Model, markers: Sequence[str], force: bool, name: str
) -> tuple[float, list[str]]:
    """The pilot's trust in the controls, and what `force` overrode.

    Looking like another tissue is no fault here, since adapting is the mend for that.
    """
    trusts, notes = [], []
    for cells, _ in controls.wholes:
        _, check = examine(model, cells.only(model.panel), markers, ())
        trusts.append(check.trust)
        if lacking := [m for m, count in check.missing_values.items() if count == len(cells)]:
            raise InputError(
                f"{name}: {listed(lacking)} is empty or has failed in {cells.sample}, and a "
                "control needs every stain of the panel. Use other controls."
            )
        for objection in check.objections:
            said = f"in {cells.sample}, {objection.reason.partition('; give --failed')[0]}"
            if objection.fault is Fault.OTHER_SCALE:
                raise InputError(f"{name}: {said}. Give the controls on the pilot's scale.")
            if objection.fault is not Fault.OTHER_TISSUE and not force:
                raise InputError(f"{name}: {said}. Mend or replace the controls, or use --force.")
            notes.append(f"Adapted although, {said}.")
    return float(np.mean(trusts)), notes
