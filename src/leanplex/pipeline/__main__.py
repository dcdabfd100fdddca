"""`python -m leanplex.pipeline TASK`. Listings and layouts come as JSON on standard input."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from leanplex import names
from leanplex.cli import options
from leanplex.errors import InputError
from leanplex.imputation.devices import running_on
from leanplex.io import project_writer as writer
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output import output_folder
from leanplex.io.project import Project, open_project
from leanplex.pipeline import staging
from leanplex.pipeline.plan import plan
from leanplex.steps import impute as step

SAMPLESHEET, LAYOUT = Path("samplesheet.csv"), Path("layout.json")
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def find(address: str, staged: Annotated[Path | None, typer.Argument()] = None) -> None:
    """Print the plan of a staged file, or of a folder's listing."""
    if staged:
        staging.restore([address], [staged])
    print(json.dumps(plan(address, json.load(sys.stdin))))


@app.command()
def restore(staged: list[Path]) -> None:
    """Make the staged files an INPUT, samplesheet.csv."""
    LAYOUT.write_text(sys.stdin.read())
    layout = json.loads(LAYOUT.read_text())
    staging.restore(layout["files"], staged)
    staging.write_samplesheet(layout["rows"], SAMPLESHEET)
    # A lone table may hold scores, not cells, so `order` must be given it as it came.
    given = staging.local(layout["rows"][0]["table"]) if layout.get("lone") else SAMPLESHEET
    Path("input.txt").write_text(str(given), encoding="utf-8")


@app.command()
def impute(
    out: Path,
    checks: list[Path],
    model: options.ModelFile,
    summarise: bool = False,
    all_markers: bool = False,
    force: bool = False,
    failed: str = "",
    suffix: str = "",
    images: bool = False,
    device: str = "auto",
    samples: options.Samples = None,
    markers: options.Markers = None,
) -> None:
    """Impute a batch and copy its checks to CHECKS, or summarise the CHECKS of every batch."""
    loaded = load_model(model)
    stains = names.require(options.names(failed), loaded.panel, "--failed")
    job = step.Job(loaded, all_markers, force, stains, suffix)
    project = open_project(SAMPLESHEET, samples=samples, markers=markers)
    step.require_imputable(project, job, images)
    if not summarise:
        out.mkdir()
        with running_on(device, needed=bool(loaded.imputer.crop_side)):
            impute_batch(out, project, job, images)
        shutil.copytree(out / "qc", checks[0], ignore=shutil.ignore_patterns("*.parquet"))
        return

    settings = {"all_markers": all_markers, "force": force, "failed": options.names(failed)}
    settings |= {"suffix": suffix, **({"images": True} if images else {}), **model_record(model)}
    with output_folder(out, "impute", writes=writer.WRITES, inputs=[], settings=settings) as folder:
        assert folder
        for batch in checks:
            shutil.copytree(batch, folder / "qc", dirs_exist_ok=True)
        step.summarise(folder, project, job)
    records = [json.loads(path.read_text()) for path in sorted(out.glob("qc/*.check.json"))]
    for sample, reason in step.Imputation(records).refused.items():
        print(f"{sample}: {reason}")


def impute_batch(out: Path, project: Project, job: step.Job, images: bool) -> None:
    layout, painted = json.loads(LAYOUT.read_text()), None
    if images:
        places = {staging.local(image): out / name for name, image in layout["links"].items()}
        painted = replace(step.images_for(out, project, job), places=places)
    for row, source in zip(layout["rows"], project.sources, strict=True):
        if name := layout["names"].get(row["table"]):
            job.run(source, project.sources[0].table.header, out, painted).write(out, source, name)


@app.command()
def simulate(out: Path, model: Path | None = None) -> None:
    """Write simulated pilot cores or, given a model, new cores stained with its panel."""
    from leanplex.simulation import write_tma
    from leanplex.steps.demo import NEW_CORES, PILOT_CORES

    if model:
        write_tma(out, NEW_CORES, stained=load_model(model).panel)
    else:
        write_tma(out, PILOT_CORES)


if __name__ == "__main__":
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
