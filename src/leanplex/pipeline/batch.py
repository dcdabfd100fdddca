"""The three parts of `impute`, each as a task: survey, one batch of tables, and summary."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import typer

from leanplex.cli import impute as command
from leanplex.cli.options import names
from leanplex.imputation.devices import running_on
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output import folder as output
from leanplex.io.output.inputs import in_order, input_checksums
from leanplex.io.output.project_writer import write_links
from leanplex.io.project.layout import natural
from leanplex.io.project.opening import named_by_file, open_project, shared_images
from leanplex.memory import spilling_to
from leanplex.pipeline.staging import Job, as_given, local, own_inputs
from leanplex.steps import impute_plan, impute_summary
from leanplex.steps.impute_table import Outcome, impute_tables

DIED = "Its task was killed, with no other sample in it. The NOTE on that task has its exit status."


def impute(job: Job, arguments: Sequence[str], out: Path) -> Job:
    """Survey or impute the job's tables, with the arguments of `leanplex impute`."""
    parser = typer.main.get_group(command.app).commands["impute"]
    given: dict[str, Any] = parser.make_context("impute", list(arguments)).params
    options = {name: given[name] for name in ("all_markers", "force", "suffix", "images")}
    options["failed"] = names(given["failed"])
    sheets = {name: given[name] for name in ("samples", "markers", "columns")}
    project = open_project(given["new"], **sheets, lenient=True)
    opened = {source.path.absolute(): source for source in project.sources if source.path}
    sources = [opened[local(row["table"]).absolute()] for row in job["rows"]]
    own = impute_plan.Job.of(given["model"], **options)
    if job["task"] == "survey":
        adapted = {slide: local(address) for slide, address in job["adapted"].items()}
        jobs = [impute_plan.Job.of(model, **options) for model in adapted.values()]
        planned = impute_plan.plan([own] * job["uses_pilots"] + jobs, sources)
        shared = shared_images(sources)
        return {"plan": vars(planned), "settings": own.settings, "shared_images": sorted(shared)}
    survey = json.loads(job["survey"])
    planned = impute_plan.Plan(**survey["plan"])
    # The other tables with the same imageid may all be in other batches.
    sources = named_by_file(sources, survey["shared_images"])
    tables = dict(zip(sources, job["table_names"], strict=True))
    links = {PurePath(name): local(address) for name, address in job["links"].items()}
    with running_on(given["device"], needed=own.model.imputer.needs_pixels), spilling_to(out):
        outcomes = impute_tables(own, planned, tables, out, links)
    # The other batches' tables were not staged.
    others = {source.path for source in project.sources} - {source.path for source in sources}
    read = [given["model"], *(path for path in project.inputs if path not in others)]
    return {
        "outcomes": dict(zip(tables.values(), map(vars, outcomes), strict=True)),
        "inputs": own_inputs(job, input_checksums(read, images=own.reads_images)),
        "checksums": output.checksums(out, map(str, output.files_under(out))),
    }


def summarise(job: Job, out: Path) -> Job:
    """Write the project's own files, and a run.json that lists the batches' files too."""
    survey = json.loads(job["survey"])
    batches = [json.loads(local(address).read_bytes()) for address in job["results"]]
    found = {name: Outcome(**one) for batch in batches for name, one in batch["outcomes"].items()}
    outcomes = [found.get(name, Outcome(sample, DIED)) for name, sample in job["tables"].items()]
    outcomes = [replace(outcome, cause=as_given(outcome.cause)) for outcome in outcomes]
    sums = {name: value for batch in batches for name, value in batch["checksums"].items()}
    # Empty files stand in for the batches' own, which Nextflow publishes from where they are.
    # Those that the summary reads were staged, beside their batch's result.
    for address, batch in zip(job["results"], batches, strict=True):
        for name in batch["checksums"]:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            staged = local(address).parent / name
            (out / name).write_bytes(staged.read_bytes() if staged.exists() else b"")
    description = load_model(local(job["model"])).description
    result = impute_summary.summarise(
        job["input"], outcomes, impute_plan.Plan(**survey["plan"]), description, out
    )
    write_links(out, {PurePath(name): local(address) for name, address in job["links"].items()})
    files = list(map(str, output.files_under(out)))
    sums = {name: sums.get(name, own) for name, own in output.checksums(out, files).items()}
    for name in files:
        if name in result.files or name not in sums:
            (out / name).unlink()
    settings = survey["settings"]
    if adapted := {slide: model_record(local(path)) for slide, path in job["adapted"].items()}:
        settings["adapted"] = adapted
    read = in_order(entry for batch in batches for entry in batch["inputs"])
    output.write_record(out, output.run_record("impute", job["input"], read, settings, sums, files))
    return {"failures": dict(sorted(result.refused.items(), key=lambda item: natural(item[0])))}
