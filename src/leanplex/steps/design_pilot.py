"""Read a pilot for `design`, with its gates, cell types and weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from leanplex.cells.channels import Channel
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.workflow import Workflow
from leanplex.io.project import pilot as pilots
from leanplex.io.project.cell_types import type_column, type_source, with_types
from leanplex.io.project.opening import Project
from leanplex.io.sheets.annotations import read_weights, with_gates
from leanplex.io.sheets.base import Sheet
from leanplex.selection.problem import Rules
from leanplex.selection.request import Request
from leanplex.trust.check import FEWEST_CELLS
from leanplex.trust.scales import require_alike

FEWEST_PILOT_CELLS = 300


@dataclass(frozen=True, eq=False)
class Pilot:
    """Each of the `samples` has a gate for every marker.

    `summary` says what was found, and `notes` what was left out.
    """

    samples: list[Cells]
    channels: list[Channel]
    decisions: pd.DataFrame
    rules: Rules
    gates: Gates
    weights: Array
    notes: list[str]
    summary: list[str]
    type_names: list[str]
    workflow: Workflow | None


def channel_names(project: Project) -> list[str]:
    return list(dict.fromkeys(c.name for source in project.tissues for c in source.channels))


def read(
    project: Project,
    request: Request,
    *,
    gates: Sheet | None,
    cell_types: Sheet | None,
    weights: Sheet | None,
) -> Pilot:
    # A column of numbered clusters can pass for a marker, and would then predict itself.
    ignore = [*request.ignore, *filter(None, [type_column(cell_types)])]
    found = pilots.read_pilot(project, named=request.named, ignore=ignore, joined=True)
    markers, channels = [channel.name for channel in found.markers], channel_names(project)
    if constant := sorted(request.named - set(markers)):
        raise InputError(f"{project.name}: {listed(constant)} never varies. Leave it out.")
    rules = request.rules(found.markers)
    samples, notes = usable_samples(found, project)
    samples = samples if gates is None else with_gates(samples, gates, channels)
    source = None if cell_types is None else type_source(cell_types, project, markers)
    workflow = source if isinstance(source, Workflow) else None
    fitted = Gates.fit(samples, as_in_scimap=workflow.markers if workflow else ())
    samples = fitted.applied(samples, markers)
    samples, types = (samples, []) if source is None else with_types(samples, source)
    return Pilot(
        samples,
        found.markers,
        found.decisions,
        rules,
        fitted,
        np.ones(len(markers)) if weights is None else read_weights(weights, markers, channels),
        notes,
        summary_of(project, samples, types),
        types,
        workflow,
    )


def require_one_panel(project: Project, ignore: Sequence[str]) -> None:
    """A network on pixels reads every marker from every image."""
    for one, other in pairwise([*project.tissues, project.tissues[0]]):
        pilots.require_same_markers(one, other, ignore)


def summary_of(project: Project, samples: list[Cells], types: list[str]) -> list[str]:
    """Enough for the user to see that the tables were understood."""
    formats = dict.fromkeys(source.table.format for source in project.tissues)
    first, markers = project.tissues[0], samples[0].markers
    columns = first.table.columns.named
    channels = {columns[channel.name] for channel in first.channels}
    rest = [name for name in first.table.header if name not in channels]
    patients = len({cells.patient for cells in samples} - {None})
    counts = listed((f"{cells.sample} ({len(cells):,} cells)" for cells in samples), 12)
    other = [
        f'{name} from "{columns[name]}"' for name in markers if columns.get(name, name) != name
    ]
    return [
        f"Format: {listed(formats)}",
        f"Samples ({len(samples)}): {counts}",
        f"Patients: {patients or 'not given'}",
        f"Markers ({len(markers)}): {', '.join(markers)}",
        *[f"Columns: {listed(other, 3)}"] * bool(other),
        *[f"Other columns ({len(rest)}): {listed(rest, 12)}"] * bool(rest),
        *[f"Cell types ({len(types)}): {', '.join(types)}"] * bool(types),
    ]


def usable_samples(pilot: pilots.Pilot, project: Project) -> tuple[list[Cells], list[str]]:
    """The samples with enough cells, and notes on all that was left out."""
    samples, notes = pilot.samples, []
    usable = [cells for cells in samples if len(cells) >= FEWEST_CELLS]
    if sum(map(len, usable)) < FEWEST_PILOT_CELLS:
        raise InputError(
            f"{project.name} is too small to train and score on: a pilot needs "
            f"{FEWEST_PILOT_CELLS} cells, in samples of {FEWEST_CELLS} or more. Add cells."
        )
    for column in ("patient", "slide"):
        unknown = [cells.sample for cells in usable if not getattr(cells, column)]
        if 0 < len(unknown) < len(usable):
            raise InputError(
                f"{project.name}: no {column} is given for {listed(unknown)}, so a {column} could "
                "be on both sides of a split. Add them to the samples file."
            )
    require_alike(usable, project.name)
    for decision, group in pilot.decisions.groupby("decision", sort=False):
        if decision != "marker":
            notes.append(
                f"{listed(group['marker_name'], 12)}: {str(decision).replace(': ', ', ')}."
            )
    if small := [cells.sample for cells in samples if cells not in usable]:
        notes.append(f"Left out, with under {FEWEST_CELLS} cells: {listed(small)}.")
    if others := [source.table.name for source in project.sources if not source.primary]:
        notes.append(f"Left out, as further tables of the same tissue: {listed(others, 3)}.")
    if missing := sum(int(np.isnan(c.intensities).sum(axis=0) @ c.stained) for c in usable):
        notes.append(f"Left out: {missing:,} values that are empty, lost or out of register.")
    return usable, notes + overlap_notes(usable)


def overlap_notes(samples: list[Cells]) -> list[str]:
    """Which markers only some samples have, and which pairs none has."""
    markers = np.array(samples[0].markers, dtype=object)
    names = np.array([cells.sample for cells in samples], dtype=object)
    stained = np.array([cells.stained for cells in samples])
    holders, kinds = np.unique(stained.T, axis=0, return_inverse=True)
    groups = [(listed(markers[kinds == n], 30), some) for n, some in enumerate(holders)]
    return [
        *(
            f"Learnt and graded on {listed(names[some])} alone, since the rest lack them: {group}."
            for group, some in groups
            if some.any() and not some.all()
        ),
        *(
            f"Never seen together: {one} with {other}. None of them is imputed from the other side."
            for (one, some), (other, others) in combinations(groups, 2)
            if some.any() and others.any() and not (some & others).any()
        ),
    ]
