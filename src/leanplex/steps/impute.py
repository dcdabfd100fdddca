"""`impute`: add the withheld markers to new samples' tables."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.imputation.check import OTHER_SCALE
from leanplex.imputation.devices import running_on
from leanplex.imputation.model import Imputed, Model
from leanplex.imputation.painting import Painter
from leanplex.io import project_writer as writer
from leanplex.io.columns import Columns
from leanplex.io.cropping import Cropper, require_pixels
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output import output_folder
from leanplex.io.project import Input, Project, open_project
from leanplex.io.sheets import Sheet
from leanplex.io.source import Part, Source
from leanplex.io.tables import Edit
from leanplex.progress import track
from leanplex.steps.painted import Images

Record = dict[str, Any]


@dataclass(frozen=True)
class Imputation:
    """`checks` holds each sample's check.json. The rest stay empty when written to a folder."""

    checks: list[Record] = field(default_factory=list)
    tables: dict[str, Any] = field(default_factory=dict)
    intervals: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def refused(self) -> dict[str, str]:
        """The samples that were not imputed, each with the reason."""
        refused = (check for check in self.checks if check["status"] == "refused")
        return {check["sample"]: "; ".join(check["problems"]) for check in refused}

    @property
    def table(self) -> Any:
        """The augmented table, when there is just one."""
        for sample, reason in self.refused.items():
            raise InputError(f"{sample} was refused: {reason}. Use force=True to impute it anyway.")
        if len(self.tables) != 1:
            raise ValueError(f"There are {len(self.tables)} tables in memory. Use `tables`.")
        return next(iter(self.tables.values()))


@dataclass(frozen=True)
class Job:
    """A model and the options that apply to every sample."""

    model: Model
    all_markers: bool = False
    force: bool = False
    failed: Sequence[str] = ()
    suffix: str = ""

    def columns_for(self, source: Source) -> dict[str, str]:
        """The new column of each marker to impute. A column that is already there is kept."""
        markers = (
            self.model.withheld if self.all_markers else self.model.description.having("impute")
        )
        wanted = [marker + self.suffix for marker in markers]
        stains = set(source.find(self.model.panel, self.failed).values())
        offered = [name for name in source.table.columns.named if name not in stains]
        there = names.match(wanted, offered, source.table.name)
        if again := [name for name in there.values() if name in source.imputed]:
            raise InputError(
                f"{source.table.name} already has {listed(again)} imputed. Impute the original "
                "table, or give the new columns a --suffix."
            )
        if clash := [name for name in wanted if name in source.table.header and name not in there]:
            raise InputError(f"{source.table.name} already has {listed(clash)}. Give a --suffix.")
        return {
            marker: name + source.table.columns.suffix
            for marker, name in zip(markers, wanted, strict=True)
            if name not in there
        }

    def run(
        self,
        source: Source,
        like: Sequence[str],
        scratch: Path | None = None,
        images: Images | None = None,
    ) -> "Outcome":
        """Impute one table. `like` is the header whose column order the result follows."""
        columns = self.columns_for(source)
        stains = [marker for marker in self.model.panel if marker not in self.failed]
        parts = source.read(source.find(stains))
        imputer = self.model.imputer
        samples = Cropper([source], imputer.crop_side, scratch)(part.cells for part in parts)
        results = [self.model.impute(cells, list(columns), self.failed) for cells in samples]
        doubted = [p.cells.sample for p, r in zip(parts, results, strict=True) if r.check.problems]
        refused = doubted if not self.force else []
        header = writer.in_order_of(source.table.header, like)
        place = Columns.of(header, source.table.name).insert_at
        values = results[0].values if len(parts) == 1 else in_table_order(parts, results)
        edit = Edit(
            [*header[:place], *columns.values(), *header[place:]],
            added=dict(zip(columns.values(), values.T, strict=True)),
        )
        checks = [
            self.record(source, part, result, columns, refused)
            for part, result in zip(parts, results, strict=True)
        ]
        intervals = [
            intervals_of(part, result, [marker + self.suffix for marker in columns])
            for part, result in zip(parts, results, strict=True)
        ]
        if images and source.primary and not refused:
            cells = samples[0]
            paint = Painter(imputer, imputer.view(cells), np.asarray(cells.ids), [*columns], values)
            images.write(source, cells, paint)
        return Outcome(None if refused else edit, checks, intervals)

    def record(
        self,
        source: Source,
        part: Part,
        result: Imputed,
        columns: dict[str, str],
        refused: list[str],
    ) -> Record:
        check, described = result.check, self.model.description
        status = "refused" if refused else "forced" if check.problems else "imputed"
        grades = {
            marker.name: marker.grade for marker in described.markers if marker.name in columns
        }
        measured = names.match(self.model.withheld, source.table.columns.markers, source.table.name)
        return {
            "sample": part.cells.sample,
            "status": status,
            "checked": check.checked,
            **asdict(check),
            "problems": check.problems
            or [f"it shares a table with {listed(refused)}"] * bool(refused),
            "imputed": [] if refused else [marker + self.suffix for marker in columns],
            "grades": grades | dict.fromkeys(check.turned_poor, "poor"),
            "stained": [marker for marker in self.model.panel if marker not in self.failed],
            "failed": list(self.failed),
            "measured_and_kept": list(measured.values()),
            "left_out": [] if self.all_markers else described.having("drop"),
        }


@dataclass(frozen=True)
class Outcome:
    """One table's edit (None if refused), with a check and intervals for each of its samples."""

    edit: Edit | None
    checks: list[Record]
    intervals: list[dict[str, Array]]

    def write(self, folder: Path, source: Source, table_name: str) -> None:
        for check, intervals in zip(self.checks, self.intervals, strict=True):
            where = folder, source, table_name, check["sample"]
            writer.write_json(writer.qc_path(*where, "check.json"), check | {"table": table_name})
            if self.edit:
                writer.write_parquet(writer.qc_path(*where, "intervals.parquet"), intervals)
        if self.edit:
            writer.write_table(folder, source, table_name, self.edit)


def impute(
    new: Input,
    model: Model | Path | str,
    out: Path | str | None = None,
    *,
    all_markers: bool = False,
    force: bool = False,
    failed: Sequence[str] = (),
    suffix: str = "",
    images: bool = False,
    device: str = "auto",
    samples: Sheet | None = None,
    markers: Sheet | None = None,
) -> Imputation:
    """Impute the withheld markers of `new`: a path, a DataFrame or AnnData, or a dict of those two.

    With `out`, write a new MCMICRO project there. Otherwise return the tables in memory.
    With `images`, the project's images have the imputed markers as further channels.
    """
    options = {"all_markers": all_markers, "force": force, "failed": failed, "suffix": suffix}
    options |= {"images": True} if images else {}
    if images and out is None:
        raise InputError("Images are written to a folder. Give `out`.")
    given, model = model, model if isinstance(model, Model) else load_model(model)
    settings, inputs = {**options, **model_record(given)}, [given]
    job = Job(model, all_markers, force, names.require(failed, model.panel, "--failed"), suffix)
    if set(job.failed) == set(model.panel):
        raise InputError("--failed names the whole panel, which leaves nothing to impute from.")
    project = open_project(new, samples=samples, markers=markers)
    require_imputable(project, job, images)
    result, table_names = Imputation(), writer.table_names(project)
    with (
        running_on(device, needed=bool(model.imputer.crop_side)),
        output_folder(
            out,
            "impute",
            writes=writer.WRITES,
            inputs=[*inputs, *project.inputs, project.root],
            settings=settings,
        ) as folder,
    ):
        painted = images_for(folder, project, job) if folder and images else None
        for source in track(project.sources, "Imputing"):
            outcome = job.run(source, project.sources[0].table.header, folder, painted)
            result.checks.extend(outcome.checks)
            if folder:
                outcome.write(folder, source, table_names[source])
            elif outcome.edit:
                key = source.name if source.primary else table_names[source]
                result.tables[key] = source.table.edited(outcome.edit)
                for check, intervals in zip(outcome.checks, outcome.intervals, strict=True):
                    name = check["sample"] if len(outcome.checks) > 1 else key
                    result.intervals[name] = pd.DataFrame(intervals)
        reasons = list(result.refused.values())
        if len(reasons) == len(result.checks) and all(OTHER_SCALE in why for why in reasons):
            raise InputError(
                f"{project.name} cannot be imputed, as {reasons[0]}. Give it on the pilot's scale."
            )
        if folder:
            summarise(folder, project, job)
    return result


def require_imputable(project: Project, job: Job, images: bool) -> None:
    """What can be refused before any cell is read."""
    require_one_sheet(project, job)
    if job.model.imputer.crop_side:
        require_pixels(project.sources, f"this {job.model.imputer.name} model")
    if images:
        require_pixels(project.tissues, "--images")


def require_one_sheet(project: Project, job: Job) -> None:
    """One markers.csv describes the output, so a marker is imputed in every table or in none."""
    added = [job.columns_for(source).keys() for source in project.sources]
    for source, markers in zip(project.sources, added, strict=True):
        if differing := sorted(markers ^ added[0]):
            raise InputError(
                f"{listed(differing)} is measured in only one of {project.sources[0].table.name} "
                f"and {source.table.name}. Impute them apart, or give a --suffix."
            )


def images_for(folder: Path, project: Project, job: Job) -> Images:
    first = project.sources[0]
    sheet = writer.marker_sheet(first, [marker + job.suffix for marker in job.columns_for(first)])
    places = {image: folder / name for name, image in writer.image_links(project).items()}
    return Images(sheet, places, job.suffix)


def summarise(folder: Path, project: Project, job: Job) -> None:
    """Finish a folder of imputed tables: the marker sheet, links and the report."""
    from leanplex.report.pages import impute_page

    checks = [json.loads(path.read_text()) for path in sorted(folder.glob("qc/*.check.json"))]
    by_table = {name: source for source, name in writer.table_names(project).items()}
    first = project.sources[0]
    writer.write_marker_sheet(folder, first, [m + job.suffix for m in job.columns_for(first)])
    writer.write_surroundings(folder, project, {c["sample"]: by_table[c["table"]] for c in checks})
    impute_page(folder, job.model.description, checks)


def in_table_order(parts: Sequence[Part], results: Sequence[Imputed]) -> Array:
    order = np.argsort(np.concatenate([part.rows for part in parts]))
    return np.asfortranarray(np.concatenate([result.values for result in results])[order])


def intervals_of(part: Part, result: Imputed, markers: Sequence[str]) -> dict[str, Array]:
    columns = {"CellID": np.asarray(part.cells.ids)}
    for marker, low, high in zip(markers, result.low.T, result.high.T, strict=True):
        columns |= {f"{marker}_low": low, f"{marker}_high": high}
    return columns
