"""`impute`: add the withheld markers to new samples' tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.errors import InputError
from leanplex.imputation.devices import running_on
from leanplex.io.output import project_writer as writer
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, open_project
from leanplex.io.project.source import Source
from leanplex.io.sheets.base import Sheet
from leanplex.progress import track
from leanplex.report.impute import impute_page
from leanplex.steps.impute_table import Job, Record
from leanplex.threads import in_parallel
from leanplex.trust.check import Fault
from leanplex.trust.model import Model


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
    overwrite: bool = False,
) -> Imputation:
    """Impute the withheld markers of `new`: a path, a DataFrame or AnnData, or a dict of those two.

    With `out`, write a new MCMICRO project there. Otherwise return the tables in memory.
    With `images`, the project's images have the imputed markers as further channels.
    """
    if images and out is None:
        raise InputError("Images are written to a folder. Give `out`.")
    job = Job.of(
        model, all_markers=all_markers, force=force, failed=failed, suffix=suffix, images=images
    )
    project = open_project(new, samples=samples, markers=markers)
    pattern = job.pattern(project.sources[0])
    for source in project.sources:
        job.require_imputable(source, pattern)
    result, table_names = Imputation(), writer.table_names(project)
    source_of: dict[str, Source] = {}
    inputs = [model, *project.inputs, project.root]
    with (
        running_on(device, needed=job.model.imputer.needs_pixels),
        output_folder(
            out,
            "impute",
            writes=writer.WRITES,
            inputs=inputs,
            settings=job.settings,
            overwrite=overwrite,
        ) as folder,
    ):
        links = writer.image_links(project) if images else {}
        places = {image: Path(folder or "", name) for name, image in links.items()}
        share = in_parallel if job.is_light(project.sources) else map
        outcomes = share(lambda source: job.run(source, pattern, folder, places), project.sources)
        for source, outcome in zip(track(project.sources, "Imputing"), outcomes, strict=True):
            result.checks.extend(outcome.checks)
            source_of |= {check["sample"]: source for check in outcome.checks}
            if folder:
                outcome.write(folder, source, table_names[source])
            elif outcome.edit:
                key = source.name if source.primary else table_names[source]
                result.tables[key] = source.table.edited(outcome.edit)
                for check, intervals in zip(outcome.checks, outcome.intervals, strict=True):
                    name = check["sample"] if len(outcome.checks) > 1 else key
                    result.intervals[name] = pd.DataFrame(intervals)
        reasons = list(result.refused.values())
        if reasons and all(Fault.OTHER_SCALE in check["faults"] for check in result.checks):
            raise InputError(
                f"{project.name} cannot be imputed, as {reasons[0]}. Give it on the pilot's scale."
            )
        if folder:
            writer.write_marker_sheet(folder, pattern.sheet)
            writer.write_surroundings(folder, project, source_of)
            impute_page(folder, job.model.description, result.checks)
    return result
