"""`repair`: fill in values that are empty, failed, or were lost with the tissue."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanplex.cells.damage import Rounds
from leanplex.cells.failures import failed_channels
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.filling import Filled, fill_channels, fill_patches
from leanplex.io.output import project_writer as writer
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, Project, open_project
from leanplex.io.project.pilot import read_parts
from leanplex.io.project.places import REPAIRS
from leanplex.io.project.source import Part, Source
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.tables.base import Edit
from leanplex.report.repair import repair_page
from leanplex.trust.check import FEWEST_CELLS
from leanplex.trust.model import rounded

FEWEST_INTACT = 200
MOSTLY_LOST = 0.5


@dataclass(frozen=True, eq=False)
class Repair:
    """By sample: `repairs` as in qc/, the CellIDs `left_out`, and, with no folder, the `tables`."""

    summary: pd.DataFrame
    notes: list[str]
    repairs: dict[str, pd.DataFrame] = field(default_factory=dict)
    left_out: dict[str, Array] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)


def repair(
    damaged: Input,
    out: Path | str | None = None,
    *,
    failed: Sequence[str] = (),
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Repair:
    """Fill lost values from the intact cells of the same data, and change nothing else.

    `failed` names channels to fill as `MARKER` or `SAMPLE:MARKER`. With `out`, write a new MCMICRO
    project there. Otherwise return the tables in memory.
    """
    project = open_project(damaged, samples=samples, markers=markers)
    inputs, settings = [*project.inputs, project.root], {"failed": failed, "seed": seed}
    with output_folder(
        out, "repair", writes=writer.WRITES, inputs=inputs, settings=settings, overwrite=overwrite
    ) as folder:
        channels = [c for c in project.sources[0].channels if c.name not in project.imputed]
        read = read_parts(project.sources, [channel.name for channel in channels])
        parts = [part for _, part in read]
        require_enough([part.cells for part in parts], project)
        failures = failed_channels([part.cells for part in parts], failed)
        cells = list(map(without_failed, parts, failures, strict=True))
        kinds = np.array([channel.kind for channel in channels])
        gone = [mostly_lost(sample, np.isin(kinds, ["antibody", "nuclear"])) for sample in cells]
        # A faded nuclear stain is the evidence of loss, so it stays as measured.
        gaps = [
            np.where(kinds == "repeat", np.isnan(part.measured), np.isnan(sample.intensities))
            & ~out[:, None]
            for part, sample, out in zip(parts, cells, gone, strict=True)
        ]
        filled = fill(cells, gaps, kinds != "repeat", project, seed)

        notes = [] if Rounds.of(channels).later else [NO_ROUNDS]
        notes += [
            f"{sample.sample}: {listed(sorted(names))} was filled on the other samples' scale."
            for sample, names in zip(cells, failures, strict=True)
            if names
        ]
        result = Repair(summary_of(parts, filled, gone), notes)
        table_names = writer.table_names(project)
        for source, name in table_names.items():
            own = [number for number, (owner, _) in enumerate(read) if owner is source]
            spelling = source.find(cells[0].markers)
            edit = edit_of(source, [(parts[n], filled[n], gone[n]) for n in own], spelling, project)
            for number in own:
                part, key = parts[number], source.qc_name(name, parts[number].cells.sample)
                result.repairs[key] = repairs_of(part, filled[number], spelling)
                result.left_out[key] = np.asarray(part.cells.ids)[gone[number]]
                if folder:
                    where = folder, source, name, part.cells.sample
                    result.repairs[key].to_parquet(writer.qc_path(*where, REPAIRS), index=False)
                    left_out = pd.DataFrame({"CellID": result.left_out[key]})
                    write_summary(left_out, writer.qc_path(*where, "left_out.csv"))
            if folder:
                writer.write_table(folder, source, name, edit)
            else:
                result.tables[source.name if source.primary else name] = source.table.edited(edit)
        if folder:
            writer.write_marker_sheet(folder, writer.marker_sheet(project.sources[0], []))
            writer.write_surroundings(folder, project, {p.cells.sample: s for s, p in read})
            repair_page(folder, vars(result), [(part.cells, part.losses) for part in parts])
    return result


NO_ROUNDS = (
    "No later round repeats the nuclear stain, so lost tissue could not be looked for. If one "
    "does, give --markers a sheet with a cycle_number column."
)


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


def edit_of(
    source: Source,
    samples: Sequence[tuple[Part, Sequence[Filled], Array]],
    spelling: dict[str, str],
    project: Project,
) -> Edit:
    kept = np.ones(sum(len(part.rows) for part, _, _ in samples), bool)
    replaced: dict[str, Array] = defaultdict(lambda: np.full(len(kept), np.nan))
    for part, fills, gone in samples:
        kept[part.rows[gone]] = False
        for filled in fills:
            column = source.table.columns.named[spelling[filled.marker]]
            replaced[column][part.rows[filled.rows]] = rounded(filled.value)
    header = writer.in_order_of(source.table.header, project.sources[0].table.header)
    return Edit(header, replaced=dict(replaced), kept=kept)


def repairs_of(part: Part, fills: Sequence[Filled], spelling: dict[str, str]) -> pd.DataFrame:
    def frame(filled: Filled) -> pd.DataFrame:
        value = rounded(filled.value)
        return pd.DataFrame(
            {
                "CellID": np.asarray(part.cells.ids)[filled.rows],
                "marker_name": pd.array([spelling[filled.marker]] * len(value), "string"),
                "original": part.measured[filled.rows, part.cells.markers.index(filled.marker)],
                "value": value,
                "low": np.minimum(filled.low, value),
                "high": np.maximum(filled.high, value),
                "grade": pd.array([filled.grade] * len(value), "string"),
            }
        )

    nothing = Filled(0, part.cells.markers[0], "", np.empty(0, int), *np.empty((3, 0)))
    return pd.concat(map(frame, fills or [nothing]), ignore_index=True)


def summary_of(
    parts: Sequence[Part], filled: Sequence[Sequence[Filled]], gone: Sequence[Array]
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "sample": part.cells.sample,
            "cells": len(part.cells),
            "cells_repaired": len(set().union(*(fill.rows for fill in fills))),
            "values_filled": sum(len(fill.rows) for fill in fills),
            "cells_left_out": int(out.sum()),
        }
        for part, fills, out in zip(parts, filled, gone, strict=True)
    )
