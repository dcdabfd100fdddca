"""`python -m leanplex.pipeline [STEP NAME OUT PROCESS IMAGE OPTION...]`: one task of Nextflow's.

A step's module gives the arguments. The pipeline's own tasks give none, and have only their job.
"""

import json
import sys
from pathlib import Path

from leanplex.cli.options import MISTAKE, SOME_REFUSED
from leanplex.errors import InputError
from leanplex.io.output.earlier import RECORD
from leanplex.io.output.folder import files_under, versions, write_record
from leanplex.pipeline import staging
from leanplex.pipeline.staging import Job

# conf/base.config has these tried again.
TRY_AGAIN, OUT_OF_MEMORY = 75, 137
RESULT = "result.json"


def run_step(step: str, name: str, folder: str, process: str, image: str, *options: str) -> None:
    used = versions() | ({"image": image} if image else {})
    lines = [f'"{process}":', *(f"    {name}: {json.dumps(text)}" for name, text in used.items())]
    Path("versions.yml").write_text("\n".join(lines) + "\n")

    out, job, models = Path(folder), staging.restore(), staging.staged("model")
    arguments = staging.arguments(job) if job else staging.arguments_alone(name)
    arguments += [f"--out={out}", *(f"--model={model}" for model in models), *options]
    if job and "task" in job:
        from leanplex.pipeline.batch import impute

        out.mkdir()
        result = impute(job, arguments, out)
        (out / RESULT).write_text(json.dumps(result))
        return
    from leanplex.cli import printing
    from leanplex.cli.main import run

    learns = "learn" if step == "signatures" and not models else "apply"
    printing.err.record = True
    try:
        run([step, *[learns] * (step in ("phenotype", "signatures")), *arguments])
    except SystemExit as end:
        # The comparisons that could be made stand, whatever else was refused.
        if end.code and (step, end.code) != ("compare", SOME_REFUSED):
            raise
    if warnings := printing.err.export_text().strip():
        Path("warnings.txt").write_text(staging.as_given(warnings), "utf-8")
    if job:
        # A task's links lead to files that were not staged. Publishing makes the real ones.
        for link in filter(Path.is_symlink, map(out.joinpath, files_under(out))):
            link.unlink()
        record = json.loads((out / RECORD).read_bytes())
        read = staging.own_inputs(job, record["inputs"])
        write_record(out, record | {"input": job["input"], "inputs": read})


def answer(job: Job, folder: Path) -> Job:
    """Do one of the pipeline's own tasks. Those that write a project write it to `folder`."""
    match job["task"]:
        case "find":
            from leanplex.pipeline.finding import find

            return find(job)
        case "plan":
            from leanplex.pipeline.manifest import manifest

            return manifest(job)
        case "summarise":
            from leanplex.pipeline.batch import summarise

            folder.mkdir()
            return summarise(job, folder)
        case "make room":
            from leanplex.pipeline.publishing import make_room

            return make_room(job)
    from leanplex.io.model_file import load_model
    from leanplex.simulation import write_tma
    from leanplex.steps.demo import NEW_CORES, PILOT_CORES

    models = map(staging.local, job["files"]["sheet"])
    panel = next((load_model(model).panel for model in models), None)
    write_tma(folder, NEW_CORES if panel else PILOT_CORES, stained=panel)
    return {}


def main() -> None:
    try:
        if sys.argv[1:]:
            run_step(*sys.argv[1:])
        elif job := staging.restore():
            (out := Path("answer")).mkdir()
            result = answer(job, out / "project")
            (out / RESULT).write_text(json.dumps(result))
    except (InputError, OSError, MemoryError) as error:
        print(f"Error: {staging.as_given(str(error)) or 'out of memory.'}", file=sys.stderr)
        passing = OUT_OF_MEMORY if isinstance(error, MemoryError) else TRY_AGAIN
        sys.exit(MISTAKE if isinstance(error, InputError) else passing)


if __name__ == "__main__":
    main()
