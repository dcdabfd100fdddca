"""`repair`: fill in values that are empty, failed, or were lost with the tissue."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.channels import Channel
from leanplex.cells.damage import Rounds
from leanplex.cells.failures import failed_channels
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.filling import Filled, fill_channels, fill_patches
from leanplex.io.output import project_writer as writer
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, Project, open_project
from leanplex.io.project.pilot import read_parts
from leanplex.io.project.source import Part, Source
from leanplex.io.sheets.base import Sheet
from leanplex.io.tables.columns import Roles
from leanplex.steps.repair_output import (
    Repair,
    Repaired,
    channel_notes,
    edit_of,
    repairs_of,
    summary_of,
    write_page,
    write_table,
)
from leanplex.trust.check import FEWEST_CELLS

FEWEST_INTACT = 200
MOSTLY_LOST = 0.5
NO_ROUNDS = (
    "No later round repeats the nuclear stain, so lost tissue could not be looked for. If one "
    "does, give --markers a sheet with a cycle_number column."
)


def repair(
    damaged: Input,
    out: Path | str | None = None,
    *,
    failed: Sequence[str] = (),
    all_markers: bool = False,
    keep_cells: bool = False,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Repair:
    """Fill lost values from the intact cells of the same data, and change nothing else.

    `failed` names channels to fill as `MARKER` or `SAMPLE:MARKER`. Poor fills are written only with
    `all_markers`. A cell that cannot be completed is left out, or with `keep_cells` has empty
    values. With `out`, write a new MCMICRO project there. Otherwise return the tables in memory.
    """
    project = open_project(damaged, samples=samples, markers=markers, columns=columns)
    settings = {"failed": failed, "all_markers": all_markers, "keep_cells": keep_cells}
    with output_folder(
        out,
        "repair",
        writes=writer.WRITES,
        inputs=[damaged, *project.inputs, project.root],
        settings=settings | {"seed": seed},
        overwrite=overwrite,
    ) as folder:
        channels = [c for c in project.sources[0].channels if c.name not in project.imputed]
        read = read_parts(project.sources, [channel.name for channel in channels])
        repaired = compute(project, read, channels, failed, seed, all_markers, keep_cells)
        table_names = writer.table_names(project)
        by_name = {
            r.source.qc_name(table_names[r.source], r.part.cells.sample): r for r in repaired
        }
        result = Repair(
            pd.DataFrame(map(summary_of, repaired)),
            [NO_ROUNDS] * (not Rounds.of(channels).later) + channel_notes(repaired),
            {name: repairs_of(sample) for name, sample in by_name.items()},
            {name: np.asarray(r.part.cells.ids)[r.left_out] for name, r in by_name.items()},
            {},
        )
        for source, name in table_names.items():
            own = [sample for sample in repaired if sample.source is source]
            if folder:
                write_table(folder, name, own, edit_of(own, project))
            else:
                edited = source.table.edited(edit_of(own, project))
                result.tables[source.name if source.primary else name] = edited
        if folder:
            writer.write_marker_sheet(folder, project.sources[0].sheet_with({}))
            writer.write_surroundings(folder, project, {p.cells.sample: s for s, p in read})
            write_page(folder, project.name, result, repaired)
    return result


def compute(
    project: Project,
    read: Sequence[tuple[Source, Part]],
    channels: Sequence[Channel],
    failed: Sequence[str],
    seed: int,
    all_markers: bool,
    keep_cells: bool,
) -> list[Repaired]:
    parts, kinds = [part for _, part in read], np.array([channel.kind for channel in channels])
    require_enough([part.cells for part in parts], project)
    failures = failed_channels([part.cells for part in parts], failed)
    samples = list(map(without_failed, parts, failures, strict=True))
    gone = [mostly_lost(cells, np.isin(kinds, ["antibody", "nuclear"])) for cells in samples]
    # A faded nuclear stain is the evidence of loss, so it stays as measured.
    gaps = [
        np.where(kinds == "repeat", np.isnan(part.measured), np.isnan(cells.intensities))
        for part, cells in zip(parts, samples, strict=True)
    ]
    wanted = [gap & ~out[:, None] for gap, out in zip(gaps, gone, strict=True)]
    estimates = fill(samples, wanted, kinds != "repeat", project, seed)
    repaired = []
    for (source, part), gap, left_out, fills in zip(read, gaps, gone, estimates, strict=True):
        poor = [filled for filled in fills if filled.grade == "poor" and not all_markers]
        for filled in poor:
            left_out[filled.rows] |= not filled.whole_channel
        left_out &= not keep_cells
        written = [f.take(~left_out[f.rows]) for f in fills if f not in poor]
        written = [filled for filled in written if len(filled.rows)]
        repaired.append(Repaired(source, part, gap, written, poor, left_out))
    return repaired


def require_enough(samples: Sequence[Cells], project: Project) -> None:
    if sum(len(cells) for cells in samples if len(cells) >= FEWEST_CELLS) < FEWEST_INTACT:
        raise InputError(
            f"{project.name} is too small to learn from: repair needs {FEWEST_INTACT} cells, in "
            f"samples of {FEWEST_CELLS} or more. Repair it together with other samples."
        )


def without_failed(part: Part, failed: set[str]) -> Cells:
    sound = [marker not in failed for marker in part.cells.markers]
    return replace(part.cells, intensities=np.where(sound, part.cells.intensities, np.nan))


def absent(cells: Cells) -> Array:
    """The markers of which a sample has too few values to show its own gain."""
    present = (~np.isnan(cells.intensities)).sum(axis=0)
    return np.asarray((present < min(FEWEST_CELLS, len(cells) / 2)) & (len(cells) > 0))


def mostly_lost(cells: Cells, is_marker: Array) -> Array:
    return np.asarray(
        np.isnan(cells.intensities[:, is_marker]).sum(axis=1) > MOSTLY_LOST * is_marker.sum()
    )


def fill(
    samples: Sequence[Cells], gaps: Sequence[Array], useful: Array, project: Project, seed: int
) -> list[list[Filled]]:
    """Each sample's fills: patches from its own intact cells, whole channels from other samples."""
    used = useful | np.any([gap.any(axis=0) for gap in gaps], axis=0)
    markers = np.array(samples[0].markers, dtype=object)[used]
    samples, gaps = [cells.only(list(markers)) for cells in samples], [gap[:, used] for gap in gaps]
    failures: dict[tuple[str, ...], dict[int, Cells]] = defaultdict(dict)
    for number, (cells, gap) in enumerate(zip(samples, gaps, strict=True)):
        if (absent(cells) & gap.any(axis=0)).any():
            failures[tuple(markers[absent(cells)])][number] = cells
    donors = {}
    for failed, group in failures.items():
        sound = [c for c in samples if len(c) >= FEWEST_CELLS and not absent(c.only(failed)).any()]
        if sum(map(len, sound)) < FEWEST_INTACT:
            raise InputError(
                f"{project.name}: {listed(failed)} is empty or failed in "
                f"{listed(cells.sample for cells in group.values())}, and no other sample has it "
                "to learn from. Add such a sample, or remove the column."
            )
        donors[failed] = sound
    patches = [gap & ~absent(cells) for cells, gap in zip(samples, gaps, strict=True)]
    by_sample: list[list[Filled]] = [[] for _ in samples]
    for filled in fill_patches(samples, patches, seed):
        by_sample[filled.sample].append(filled)
    for failed, group in failures.items():
        for filled in fill_channels(group, failed, donors[failed], seed):
            lost = gaps[filled.sample][:, list(markers).index(filled.marker)]
            by_sample[filled.sample].append(filled.take(lost))
    return by_sample
