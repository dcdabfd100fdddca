"""Read samples against a model, with whichever of its withheld markers they were stained for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from leanplex.cells.sample import Cells
from leanplex.errors import InputError, listed
from leanplex.evaluation.workflow import Workflow
from leanplex.io.images.cropping import Cropper
from leanplex.io.project.cell_types import TypeSource, type_source, with_types
from leanplex.io.project.opening import Project
from leanplex.io.project.source import Source
from leanplex.io.sheets.annotations import with_gates
from leanplex.io.sheets.base import Sheet
from leanplex.progress import track
from leanplex.threads import in_parallel
from leanplex.trust.calls import fallback_note
from leanplex.trust.model import Model

NO_SHARES = (
    "This model is of format 1, which holds nothing to estimate shares with. "
    "Shares, calls and comparisons need a new design from the pilot."
)


def read_samples(project: Project, model: Model) -> Iterator[tuple[Source, Cells]]:
    def read(source: Source) -> list[tuple[Source, Cells]]:
        found = source.find(model.imputer.markers, optional=model.withheld)
        return [(source, part.cells) for part in source.read(found)]

    for samples in in_parallel(read, track(project.tissues, "Reading tables")):
        yield from samples


def with_panel_crops(cells: Cells, model: Model, crop: Cropper) -> Cells:
    return replace(cells, crops=crop.crop(cells.only(model.panel)).crops) if crop.side else cells


def with_given_gates(
    samples: list[Cells], project: Project, model: Model, gates: Sheet | None
) -> list[Cells]:
    if gates is None:
        return samples
    own, markers = (
        {c.name for source in project.tissues for c in source.channels},
        model.imputer.markers,
    )
    read = {name for cells in samples for name in cells.markers}
    return with_gates(samples, gates, [*markers, *sorted(own - read - set(markers))])


def gated(samples: list[Cells], project: Project, model: Model, gates: Sheet | None) -> list[Cells]:
    """With the `gates` that are given, and otherwise the model's, moved to each sample's slide."""
    samples = with_given_gates(samples, project, model, gates)
    return model.caller.gates.applied(samples, model.imputer.markers) if model.caller else samples


def with_true_types(
    samples: list[Cells], project: Project, model: Model, given: Sheet | None
) -> tuple[list[Cells], list[str]]:
    """With the types that are `given`, or else those of the model's workflow, and their names.

    The names begin with the model's own, and are none if nothing says what the true types are.
    """
    source: TypeSource | None = model.description.workflow
    if given is not None:
        source = type_source(given, project, model.imputer.markers)
    if source is None:
        return samples, []
    if isinstance(source, Workflow) and model.caller:
        samples = [with_own_gates(cells, model, source.markers) for cells in samples]
    known = model.description.type_names
    typed, names = with_types(samples, source, known)
    codes = np.concatenate([np.unique(np.asarray(cells.types)) for cells in typed])
    if given is None and (codes < 0).all():
        return samples, []
    if known and not np.isin(codes, range(len(known))).any():
        raise InputError(
            f"--cell-types gives no cell of {project.name} one of the model's types, which are "
            f"{listed(known)}. Use the same names, and samples that were stained fully."
        )
    return typed, names


def with_own_gates(cells: Cells, model: Model, markers: Sequence[str]) -> Cells:
    """Where the sample has no gate, the model's, moved by its gain as for a measured share."""
    gates = model.gates(markers)
    moved = gates.at(gates.gains(cells.values(markers))).tolist()
    return replace(cells, gates=dict(zip(markers, moved, strict=True)) | dict(cells.gates))


def gate_notes(model: Model, markers: Sequence[str], gates: Sheet | None) -> list[str]:
    if model.caller is None:
        return [NO_SHARES]
    ungated = np.array(markers, dtype=object)[~model.gates(markers).given]
    return [fallback_note(ungated)] if len(ungated) and gates is None else []
