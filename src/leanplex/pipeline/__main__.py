"""`python -m leanplex.pipeline TASK`. Every task starts with `begin`, so imports here are lazy."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from leanplex.cli import options
from leanplex.errors import InputError
from leanplex.io.output.folder import versions
from leanplex.pipeline import staging
from leanplex.pipeline.plan import plan_file, plan_folder

LAYOUT, VERSIONS = Path("layout.json"), Path("versions.yml")
MISTAKE, OUT_OF_MEMORY = 2, 137
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def layout() -> Any:
    return json.loads(LAYOUT.read_bytes())


@app.command()
def begin(
    process: str, image: str, staged: Annotated[list[Path] | None, typer.Argument()] = None
) -> None:
    """Write versions.yml, and make the staged files an INPUT by the layout on standard input."""
    used = versions() | ({"image": image} if image else {})
    lines = [f'"{process}":', *(f"    {name}: {json.dumps(text)}" for name, text in used.items())]
    VERSIONS.write_text("\n".join(lines) + "\n")

    LAYOUT.write_bytes(sys.stdin.buffer.read())
    given = layout()
    rows = given.get("rows", [])
    staging.restore(given.get("files", []), staged or [], rows, given.get("targets", {}))
    staging.write_samplesheet(rows)
    # A lone table may hold scores, not cells, so `order` must be given it as it came.
    source = staging.local(rows[0]["table"]) if given.get("lone") else staging.SAMPLESHEET
    Path("input.txt").write_text(str(source), encoding="utf-8")


@app.command()
def find(address: str) -> None:
    """Print the plan of a staged file, or of a folder's listing."""
    given = layout()
    names, targets = given["names"], given["targets"]
    plan = plan_file(address, targets) if given["files"] else plan_folder(address, names, targets)
    print(json.dumps(plan))


@app.command()
def impute(
    out: Path,
    model: options.ModelFile,
    all_markers: options.AllMarkers = False,
    force: options.Force = False,
    failed: options.FailedStains = None,
    suffix: options.Suffix = "",
    images: bool = False,
    device: options.Device = "auto",
    samples: options.Samples = None,
    markers: options.Markers = None,
) -> None:
    """Impute a batch into OUT, and say in outcomes.json what became of each sample."""
    from leanplex.imputation.devices import running_on
    from leanplex.io.project.opening import open_project
    from leanplex.pipeline.batch import outcomes
    from leanplex.steps.impute_table import Job

    stains = options.names(failed)
    job = Job.of(
        model, all_markers=all_markers, force=force, failed=stains, suffix=suffix, images=images
    )
    out.mkdir()
    with running_on(device, needed=job.model.imputer.needs_pixels):
        open_sheet = partial(open_project, samples=samples, markers=markers)
        found = list(outcomes(out, job, layout(), open_sheet))
    # A result is kept on -resume only if the settings, device, libraries and image are the same.
    setup = [device, *VERSIONS.read_text().splitlines()[1:]]
    record = {"settings": job.settings, "setup": setup, "outcomes": found}
    (out / "outcomes.json").write_text(json.dumps(record))


@app.command()
def summarise(out: Path, model: options.ModelFile) -> None:
    """Write markers.csv, samples.csv, report.html and run.json of an imputed project."""
    from leanplex.pipeline import batch

    batch.summarise(out, model, layout())


@app.command()
def simulate(out: Path, model: Path | None = None) -> None:
    """Write simulated pilot cores or, given a model, new cores stained with its panel."""
    from leanplex.io.model_file import load_model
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
        sys.exit(MISTAKE)
    except MemoryError:
        print("Error: out of memory.", file=sys.stderr)
        sys.exit(OUT_OF_MEMORY)
