"""`impute`: add the withheld markers to new samples' tables."""

from collections.abc import Sequence
from pathlib import Path

from leanplex.errors import InputError
from leanplex.imputation.devices import running_on
from leanplex.io.output import project_writer as writer
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, open_project
from leanplex.io.sheets.base import Sheet
from leanplex.io.tables.columns import Roles
from leanplex.steps.impute_plan import Job, plan
from leanplex.steps.impute_summary import WRITES, Imputation, summarise
from leanplex.steps.impute_table import impute_tables
from leanplex.trust.model import Model

__all__ = ["Imputation", "impute"]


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
    columns: Roles = None,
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
    project = open_project(new, samples=samples, markers=markers, columns=columns, lenient=True)
    planned = plan([job], project.sources)
    with (
        running_on(device, needed=job.model.imputer.needs_pixels),
        output_folder(
            out,
            "impute",
            writes=WRITES,
            inputs=[new, model, *project.inputs],
            settings=job.settings,
            overwrite=overwrite,
            images=job.reads_images,
        ) as folder,
    ):
        links = writer.image_links(project)
        outcomes = impute_tables(job, planned, writer.table_names(project), folder, links)
        result = summarise(project.name, outcomes, planned, job.model.description, folder)
        if folder:
            writer.write_links(folder, links)
    return result
