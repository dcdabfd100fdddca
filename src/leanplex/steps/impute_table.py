"""The second part of `impute`: one table at a time, each of which fails alone."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from leanplex import memory
from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.errors import InputError, listed
from leanplex.imputation.pixel.painting import Painter
from leanplex.io.images.cropping import Cropper
from leanplex.io.output import project_writer as writer
from leanplex.io.output.cell_types import SAMPLE_TYPES
from leanplex.io.output.folder import files_under
from leanplex.io.project.source import Part, Source
from leanplex.io.tables.base import Edit
from leanplex.progress import track
from leanplex.steps.cohort import gate_notes
from leanplex.steps.impute_calls import Offered, offered
from leanplex.steps.impute_plan import Job, Plan, origin
from leanplex.steps.painted import Images
from leanplex.threads import in_parallel
from leanplex.trust.model import Imputed
from leanplex.trust.own_output import require_stained

Record = dict[str, Any]
LIGHT_BYTES = 2**24


@dataclass(frozen=True)
class Outcome:
    """What became of one table: its samples' checks, or the `cause` for which it has none.

    With an output folder it is plain data, so that it can pass from one task to another.
    """

    sample: str
    cause: str = ""
    checks: list[Record] = field(default_factory=list)
    about: dict[str, dict[str, str]] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    shares: list[Record] = field(default_factory=list)
    gates: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # With no folder: the table, and each sample's intervals, calls and cell types.
    tables: dict[str, Any] = field(default_factory=dict)
    intervals: dict[str, pd.DataFrame] = field(default_factory=dict)
    calls: dict[str, pd.DataFrame] = field(default_factory=dict)
    cell_types: list[pd.DataFrame] = field(default_factory=list)


def impute_tables(
    job: Job,
    plan: Plan,
    tables: Mapping[Source, str],
    folder: Path | None,
    links: Mapping[PurePath, Path],
) -> list[Outcome]:
    """`tables` gives each source's name in the output, and `links` each image's place."""

    def impute_one(source: Source) -> Outcome:
        try:
            if folder is None:
                return impute_table(job, plan, source).in_memory(tables[source])
            with tempfile.TemporaryDirectory(prefix=".table", dir=folder) as name:
                own = Path(name)
                places = {image: own / place for place, image in links.items()}
                imputed = impute_table(job, plan, source, own, places)
                return imputed.write(own, folder, tables[source])
        except InputError as error:
            return Outcome(source.name, str(error))
        except OSError, MemoryError:
            raise  # A full disk is no fault of this sample.
        except Exception as error:
            logging.getLogger(__name__).exception("Leanplex crashed on %s.", source.table.name)
            return Outcome(source.name, f"Leanplex crashed with {type(error).__name__}: {error}")

    # Several small tables can be in hand at once. A large one shares out its own work.
    sizes = (s.path.stat().st_size for s in tables if s.path and s.path.exists())
    heavy = job.images or job.model.imputer.needs_pixels or max(sizes, default=0) >= LIGHT_BYTES
    outcomes = (map if heavy else in_parallel)(impute_one, tables)
    return [outcome for _, outcome in zip(track(list(tables), "Imputing"), outcomes, strict=True)]


@dataclass(frozen=True)
class ImputedTable:
    """One table's edit (None if refused), with a check, intervals and calls for each sample.

    `images` has each sample's imageid, if the table gives one.
    """

    source: Source
    edit: Edit | None
    checks: list[Record]
    intervals: list[dict[str, Array]]
    calls: list[Offered]
    images: list[str]
    notes: list[str]

    @property
    def cell_types(self) -> dict[str, pd.DataFrame]:
        """By sample. Further tables of a sample would list its cells twice."""
        pairs = zip(self.checks, self.calls, strict=True) if self.source.primary else ()
        return {c["sample"]: calls.cell_types for c, calls in pairs if calls.cell_types is not None}

    def outcome(self, table_name: str) -> Outcome:
        about = {check["sample"]: dict(self.source.about(check["sample"])) for check in self.checks}
        outcome = Outcome(self.source.name, checks=self.checks, about=about, notes=self.notes)
        if not self.edit:
            return outcome
        # scimap names an image after its file. Further tables of a sample would count it twice.
        images = (image or PurePath(table_name).stem for image in self.images)
        return replace(
            outcome,
            shares=[row for calls in self.calls for row in calls.shares if self.source.primary],
            gates={
                i: calls.gates for i, calls in zip(images, self.calls, strict=True) if calls.gates
            },
        )

    def in_memory(self, table_name: str) -> Outcome:
        if not self.edit:
            return self.outcome(table_name)
        key = self.source.name if self.source.primary else table_name
        keys = [check["sample"] for check in self.checks] if len(self.checks) > 1 else [key]
        return replace(
            self.outcome(table_name),
            tables={key: self.source.table.edited(self.edit)},
            intervals=dict(zip(keys, map(pd.DataFrame, self.intervals), strict=True)),
            calls={
                key: pd.DataFrame(calls.probabilities)
                for key, calls in zip(keys, self.calls, strict=True)
                if calls.probabilities
            },
            cell_types=list(self.cell_types.values()),
        )

    def write(self, own: Path, folder: Path, table_name: str) -> Outcome:
        """Write under `own`, and move to `folder` once all is there."""
        for check, intervals, calls in zip(self.checks, self.intervals, self.calls, strict=True):
            where = own, self.source, table_name, check["sample"]
            writer.write_json(writer.qc_path(*where, "check.json"), check | {"table": table_name})
            if self.edit:
                writer.write_parquet(writer.qc_path(*where, "intervals.parquet"), intervals)
            if self.edit and calls.probabilities:
                writer.write_parquet(writer.qc_path(*where, "calls.parquet"), calls.probabilities)
        if self.edit:
            for sample, types in self.cell_types.items():
                path = writer.qc_path(own, self.source, table_name, sample, SAMPLE_TYPES)
                types.to_parquet(path, index=False)
            writer.write_table(own, self.source, table_name, self.edit)
        files = sorted(map(str, files_under(own)))
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (own / name).replace(folder / name)
        return replace(self.outcome(table_name), files=files)


def impute_table(
    job: Job,
    plan: Plan,
    source: Source,
    scratch: Path | None = None,
    places: Mapping[Path, Path] = {},
) -> ImputedTable:
    """`places` says where each image goes, if images are painted."""
    model, columns = job.model, plan.columns_for(job, source)
    # A column that only another batch's model can fill stays empty.
    markers = [marker for marker in columns if marker in job.markers]
    stains, measured = source.find(job.stains), measured_markers(job, source)
    parts = source.read(stains | measured)
    samples = Cropper([source], model.imputer.crop_side, scratch)(part.cells for part in parts)
    nuclear = any(c.kind == "nuclear" and c.name in stains.values() for c in source.channels)
    stained = {m: source.table.columns.named[name] for m, name in (stains | measured).items()}
    calls = []

    def impute_sample(cells: Cells) -> Imputed:
        require_stained(model, cells, list(measured))
        imputed = model.impute(cells.only(job.stains), markers, job.failed)
        blank = unstained(cells, job.stains, nuclear)
        imputed.values[blank] = imputed.low[blank] = imputed.high[blank] = np.nan
        if imputed.calls:
            imputed.calls.probabilities[blank] = np.nan
            if types := imputed.calls.types:
                types.codes[blank], types.probabilities[blank] = -1, np.nan
        calls.append(offered(job, cells, imputed, stained, {m: columns[m] for m in markers}))
        return imputed

    values, results = gathered(parts, map(impute_sample, samples), len(markers))
    pairs = list(zip(parts, results, strict=True))
    refused = [] if job.force else [p.cells.sample for p, one in pairs if one.check.problems]
    added = dict.fromkeys(columns, np.broadcast_to(np.nan, len(values)))
    added |= zip(markers, values.T, strict=True)
    edit = Edit(
        plan.header_for(source, columns),
        added={columns[marker]: column for marker, column in added.items()},
        origins={column: origin(job.grades(marker)) for marker, column in columns.items()},
    )
    if job.images and source.primary and not refused:
        cells, painted = samples[0], np.zeros((len(values), len(columns)))
        painted[:, positions_of(markers, list(columns))] = np.nan_to_num(values)
        views = model.imputer.view(cells) if model.imputer.needs_pixels else None
        paint = Painter(model.imputer, views, np.asarray(cells.ids), list(columns), painted)
        Images(plan.sheet, places, job.suffix).write(source, cells, paint)
    checks = [check_record(job, *pair, markers, list(measured.values()), refused) for pair in pairs]
    intervals = [intervals_of(*pair, [marker + job.suffix for marker in markers]) for pair in pairs]
    images, notes = [part.image for part in parts], gate_notes(model, model.imputer.markers, None)
    return ImputedTable(source, None if refused else edit, checks, intervals, calls, images, notes)


def measured_markers(job: Job, source: Source) -> dict[str, str]:
    """The table's names for the withheld markers that it seems to have stains of."""
    found, empty = job.find(source, job.model.withheld)
    channels = {channel.name for channel in source.channels} - source.imputed - set(empty)
    return {marker: name for marker, name in found.items() if name in channels}


def unstained(cells: Cells, stains: Sequence[str], nuclear: bool) -> Array:
    """The cells with no stain at all. Zeros may be negatives, but a nuclear stain has none."""
    blank = np.ones(len(cells), bool)
    for marker in stains:
        column = cells.intensities[:, cells.markers.index(marker)]
        blank &= np.isnan(column) | (nuclear & (column == 0))
    return blank


def gathered(
    parts: Sequence[Part], results: Iterator[Imputed], markers: int
) -> tuple[Array, list[Imputed]]:
    """The values in the table's order, and each sample's result. A large table's go to disk."""
    if len(parts) == 1:
        return (only := next(results)).values, [only]
    cells = sum(len(part.rows) for part in parts)
    values, low, high = (memory.zeros((cells, markers)) for _ in range(3))
    kept, rows = [], slice(0, 0)
    for part, result in zip(parts, results, strict=True):
        rows = slice(rows.stop, rows.stop + len(part.rows))
        values[part.rows], low[rows], high[rows] = result.values, result.low, result.high
        kept.append(replace(result, values=values[:0], low=low[rows], high=high[rows]))
    return values, kept


def check_record(
    job: Job,
    part: Part,
    imputed: Imputed,
    markers: Sequence[str],
    measured: Sequence[str],
    refused: Sequence[str],
) -> Record:
    """One sample's check.json. `refused` names its table's refused samples."""
    check = imputed.check
    grades = {marker: job.grades(marker)["grade"] for marker in markers}
    grades |= dict.fromkeys(check.turned_poor, "poor")
    types = imputed.calls.types.grades if imputed.calls and imputed.calls.types else ()
    return {
        "sample": part.cells.sample,
        "status": "refused" if refused else "forced" if check.problems else "imputed",
        **check.record(),
        "problems": check.problems or [f"it shares a table with {listed(refused)}"] * bool(refused),
        "imputed": [] if refused else [marker + job.suffix for marker in markers],
        # Too few cells to check are too few to grade.
        "grades": grades if check.checked else dict.fromkeys(grades),
        "cell_type_grades": dict(zip(job.model.description.type_names, types, strict=True)),
        "stained": job.stains,
        "failed": list(job.failed),
        "measured_and_kept": list(measured),
        "left_out": [marker for marker in job.model.withheld if marker not in job.markers],
    }


def intervals_of(part: Part, imputed: Imputed, markers: Sequence[str]) -> dict[str, Array]:
    columns = {"CellID": np.asarray(part.cells.ids)}
    for marker, low, high in zip(markers, imputed.low.T, imputed.high.T, strict=True):
        columns |= {f"{marker}_low": low, f"{marker}_high": high}
    return columns
