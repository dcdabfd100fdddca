"""`impute`, cut in two: a batch of samples that fail one by one, and the summary of all."""

import shutil
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.errors import InputError
from leanplex.io.model_file import load_model
from leanplex.io.output import project_writer as writer
from leanplex.io.output.folder import files_under, output_folder
from leanplex.io.project.opening import Project
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.memory import spilling_to
from leanplex.pipeline import staging
from leanplex.report.impute import impute_page
from leanplex.steps.impute import Imputation
from leanplex.steps.impute_table import Job, Pattern, Record

Layout = dict[str, Any]


def outcomes(
    out: Path, job: Job, layout: Layout, open_sheet: Callable[[Path], Project]
) -> Iterator[Record]:
    """Each sample's outcome. A sample's files go to a numbered folder of its own under `out`."""
    for number, sample in enumerate(dict.fromkeys(row["sample"] for row in layout["rows"])):
        rows = [row for row in layout["rows"] if row["sample"] == sample]
        folder = out / str(number)
        try:
            staging.write_samplesheet(rows)
            project = open_sheet(staging.SAMPLESHEET)
            outcome: Record = {"pattern": as_plain(job.pattern(project.sources[0]))}
            if "names" in layout:
                layout.setdefault("pattern", outcome["pattern"])
                names = [layout["names"][row["table"]] for row in rows]
                outcome = impute_sample(folder, project, names, job, layout)
        except MemoryError:
            raise  # Nextflow tries again with more.
        except Exception as error:
            shutil.rmtree(folder, ignore_errors=True)
            outcome = {"cause": cause_of(error, layout)}
        yield {"sample": sample, **outcome}


def impute_sample(
    folder: Path, project: Project, table_names: list[str], job: Job, layout: Layout
) -> Record:
    pattern, checks = from_plain(layout["pattern"]), []
    about: Record = {}
    places = {staging.local(image): folder / n for n, image in layout.get("links", {}).items()}
    folder.mkdir()
    for source, name in zip(project.sources, table_names, strict=True):
        job.require_imputable(source, pattern)
        with spilling_to(folder):
            outcome = job.run(source, pattern, folder, places)
            outcome.write(folder, source, name)
        checks += outcome.checks
        about |= {check["sample"]: source.about(check["sample"]) for check in outcome.checks}
    return {
        "folder": folder.name,
        "files": sorted(map(str, files_under(folder))),
        "checks": checks,
        "refused": Imputation(checks).refused,
        "about": about,
    }


def cause_of(error: Exception, layout: Layout) -> str:
    """The error's message, with files under the addresses that the user knows them by."""
    cause = str(error)
    if not isinstance(error, InputError):
        traceback.print_exception(error)
        cause = f"Leanplex crashed with {type(error).__name__}: {error}"
    for address in [*layout["files"], *(row["table"] for row in layout["rows"])]:
        cause = cause.replace(str(staging.local(address)), address)
    return cause


def summarise(out: Path, model: Path, summary: Record) -> None:
    """Write the files that describe the whole project, from every sample's outcome."""
    done = [outcome for outcome in summary["outcomes"] if "checks" in outcome]
    checks = [check for outcome in done for check in outcome["checks"]]
    failures: list[Record] = [
        {"sample": outcome["sample"], "status": "refused", "problems": [outcome["cause"]]}
        | {"recovery": {}, "pilot_recovery": {}, "missing_values": {}}
        for outcome in summary["outcomes"]
        if "cause" in outcome
    ]
    with output_folder(out, "impute", writes=[], inputs=[], settings=summary["settings"]) as folder:
        assert folder
        writer.write_marker_sheet(folder, from_plain(summary["pattern"]).sheet)
        writer.write_samples(
            folder, {k: v for outcome in done for k, v in outcome["about"].items()}
        )
        impute_page(folder, load_model(model).description, checks + failures)


def as_plain(pattern: Pattern) -> Record:
    return vars(pattern) | {"sheet": pattern.sheet.rows.to_dict("list")}


def from_plain(plain: Record) -> Pattern:
    sheet = MarkerSheet("the output's markers.csv", pd.DataFrame(plain["sheet"], dtype=str))
    return Pattern(plain["table"], plain["header"], plain["added"], sheet)
