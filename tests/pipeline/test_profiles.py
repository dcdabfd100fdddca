"""Slurm runs for real. The clouds' settings are only evaluated: no test starts their executors."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

# Evaluates the configuration's closures as they would be for a task of each kind.
EVALUATE = """
include { cloudFaults } from './workflows/utils/cloud'
include { checked ; clashes } from './workflows/utils/parameters'
workflow {
    def process = nextflow.Global.config.process
    def closures = process['withLabel:process_gpu']
    closures += process.subMap('errorStrategy', 'beforeScript')
    def ext = closures.remove('ext')
    closures.image = ext.image
    def given = new groovy.json.JsonSlurper().parse(file('given.json').toFile())
    def settings = { task ->
        def s = [task: task, workflow: [containerEngine: task.engine], params: params]
        s.projectDir = '.'
        ext.each { name, closure -> task.ext[name] = closure.rehydrate(s, s, s).call() }
        closures.collectEntries { name, closure -> [name, closure.rehydrate(s, s, s).call()] }
    }
    file('found.json').text = groovy.json.JsonOutput.toJson([
        gpu: given.gpu.collect(settings),
        retries: given.retries.collect(settings),
        clouds: given.clouds.collect { c -> cloudFaults(c.config, c.work, c.images) },
        clashes: clashes(given.parameters),
        types: ['kind', 'main.nf'].collect { value ->
            checked(step: 'design', input: '.', cell_types: value).cell_types.toString()
        },
        singularity: nextflow.Global.config.singularity,
    ])
}
"""
T4 = {"request": 1, "type": "nvidia-tesla-t4"}
ASKS_FOR_GPU = {
    ("local", "docker"): (1, "--gpus all"),
    ("local", "apptainer"): (1, "--nv"),
    ("slurm", "singularity"): (1, "--nv"),
    ("slurm", "docker"): (1, '--gpus "device=$SLURM_JOB_GPUS"'),
    ("awsbatch", None): (1, None),
    ("awsbatch", "docker"): (1, None),
    ("google-batch", None): (T4, None),
}
# By exit status: a first try and a last, and the same for a batch of samples.
STRATEGIES = dict.fromkeys([137, 140, 143, 50001, 2**31 - 1], "retry finish retry ignore") | {
    75: "retry finish retry finish",
    1: "finish finish retry finish",
    2: "finish finish finish finish",
}


def clouds():
    aws, google = ({"process": {"executor": name}} for name in ("awsbatch", "google-batch"))
    bare = {"work": "file", "images": {"container": "leanplex:0.2.0"}}
    pushed = {"images": {"container": "lab/leanplex:0.2.0"}}
    whole_aws = {
        "process": {"executor": "awsbatch", "queue": "q"},
        "aws": {"region": "r", "batch": {"cliPath": "/opt/bin/aws"}},
    }
    whole_google = google | {"google": {"project": "p", "location": "r"}}
    return [
        bare | {"config": aws},
        bare | {"config": google},
        pushed | {"config": whole_aws, "work": "s3"},
        pushed | {"config": whole_google, "work": "gs"},
        pushed | {"config": whole_google, "work": "s3"},
        bare | {"config": {"process": {"executor": "slurm"}}},
    ]


def test_what_the_configuration_gives_each_kind_of_task_and_run(nextflow, checkout, subtests):
    plain = {"executor": "local", "exitStatus": 1, "attempt": 1, "maxRetries": 2}
    given = {
        "gpu": [
            plain | {"executor": executor, "engine": engine, "ext": {"gpu": gpu}}
            for executor, engine in ASKS_FOR_GPU
            for gpu in (True, False)
        ],
        "retries": [
            plain | {"exitStatus": status, "attempt": attempt, "ext": {"expendable": expendable}}
            for status in STRATEGIES
            for expendable in (False, True)
            for attempt in (1, 3)
        ],
        "clouds": clouds(),
        "parameters": {"step": "impute", "input": "new", "size": 3, "rounds": 2},
    }
    Path("given.json").write_text(json.dumps(given))
    Path("main.nf").write_text(EVALUATE)
    with Path("nextflow.config").open("a") as config:
        print('process.queue = { "try-${task.attempt}" }', file=config)
        print("process.clusterOptions = '--account=lab'", file=config)

    nextflow("run", "main.nf", "-profile", "gpu,singularity", "--gpu_queue", "gpus")

    found = json.loads(Path("found.json").read_text())
    assert found["singularity"]["enabled"]
    assert found["types"] == ["kind", str(Path("main.nf").absolute())]
    for key, on, off in zip(ASKS_FOR_GPU, found["gpu"][::2], found["gpu"][1::2], strict=True):
        with subtests.test("each executor and engine asks for a GPU in its own way", key=key):
            assert (on["accelerator"], on["containerOptions"]) == ASKS_FOR_GPU[key]
            assert on["clusterOptions"] == "--gres=gpu:1 " * (key[0] == "slurm") + "--account=lab"
            assert (on["image"], on["queue"]) == ("leanplex:0.2.0-gpu", "gpus")
            assert (off["image"], off["queue"]) == ("leanplex:0.2.0", "try-1")
            assert off["clusterOptions"] == "--account=lab"
            assert not any(off[name] for name in ("accelerator", "containerOptions", "machineType"))
            assert on["beforeScript"] == ""
    with subtests.test("only a killed task or a fault of the disk is retried"):
        strategies = [task["errorStrategy"] for task in found["retries"]]
        assert strategies == " ".join(STRATEGIES.values()).split()
    with subtests.test("a cloud says all that it lacks"):
        assert [re.findall(r" (--?[\w-]+)", " ".join(lacks)) for lacks in found["clouds"]] == [
            ["--queue", "--region", "--aws_cli", "-work-dir", "--container"],
            ["--project", "--region", "-work-dir", "--container"],
            [],
            [],
            ["-work-dir"],
            [],
        ]
    with subtests.test("parameters that do not go together"):
        for message in (
            "would ignore --size and --rounds",
            "needs --model or --pilot",
            "--size and --rounds exclude each other",
        ):
            assert message in " ".join(found["clashes"])


def test_slurm_retries_killed_jobs_with_more_and_gives_out_its_gpu(
    pipeline, slurm, pilot, tmp_path
):
    # First the signal that Slurm sends near a time limit, then a kill that leaves no exit status.
    (tmp_path / "python").write_text("scancel --batch --signal=USR2 $SLURM_JOB_ID; sleep 60\n")
    (tmp_path / "python").chmod(0o755)
    # The linear model saves time, and the workflow still takes this for a design that needs a GPU.
    (tmp_path / "kills.config").write_text(r"""
        executor { pollInterval = '1 sec'; queueStatInterval = '1 sec'; exitReadTimeout = '3 sec' }
        process.'withName:LEANPLEX_DESIGN'.ext.args = '--imputer linear'
        process.'withName:LEANPLEX_DESIGN'.beforeScript = {
            [
                "export PATH=${launchDir}:\$PATH",
                'kill -KILL $$',
                "export PATH=${projectDir}/.venv/bin:\$PATH",
            ][task.attempt - 1]
        }
    """)

    panels = "DNA1,CD3,PanCK;DNA1,CD20,SMA"

    done = pipeline(
        *["-profile", "gpu,slurm", "-c", "kills.config", "--step", "design", "--panel", panels],
        *["--input", pilot, "--gpu_queue", "gpu", "--cluster_options=--nice=1"],
    )

    assert [task["exit"] for task in done.fresh("LEANPLEX_DESIGN")] == ["140", "-", "0"]
    jobs = done.files(".command.run", "LEANPLEX_DESIGN")
    assert [re.search(r"--mem (\d+)", job)[1] for job in jobs] == ["6144", "12288", "18432"]
    assert [re.search(r"-t (\d+)", job)[1] for job in jobs] == ["04", "08", "12"]
    assert all("#SBATCH --gres=gpu:1 --nice=1" in job and "#SBATCH -p gpu" in job for job in jobs)
    others = done.files(".command.run", "LEANPLEX_PLAN")
    assert ["#SBATCH --nice=1" in job and "--gres" not in job for job in others] == [True]
    assert len(pd.read_csv(tmp_path / "results/design/candidates.csv")) == 2
