"""Slurm runs for real. The clouds' settings are only evaluated: no test starts their executors."""

import json
import re

import pytest

pytestmark = pytest.mark.slow

# Evaluates the configuration's closures as they would be for a task of each kind.
EVALUATE = """
include {{ cloudFaults }} from '{root}/workflows/utils/cloud'
workflow {{
    def process = nextflow.Global.config.process
    def closures = process['withLabel:process_gpu']
    closures += process.subMap('errorStrategy', 'beforeScript')
    def ext = closures.remove('ext')
    closures.image = ext.image
    def given = new groovy.json.JsonSlurper().parse(file('given.json').toFile())
    def tasks = given.tasks.collect {{ task ->
        def s = [task: task, workflow: [containerEngine: task.engine], params: params]
        s.projectDir = '.'
        ext.each {{ name, closure -> task.ext[name] = closure.rehydrate(s, s, s).call() }}
        closures.collectEntries {{ name, closure -> [name, closure.rehydrate(s, s, s).call()] }}
    }}
    def faults = given.clouds.collect {{ c -> cloudFaults(c.config, c.work, c.images) }}
    file('found.json').text = groovy.json.JsonOutput.toJson([tasks: tasks, faults: faults])
}}
"""


@pytest.fixture
def evaluate(nextflow, root, tmp_path):
    (tmp_path / "nextflow.config").write_text(f"""
        includeConfig '{root}/nextflow.config'
        process.queue = {{ "try-${{task.attempt}}" }}
        process.clusterOptions = '--account=lab'
    """)

    def evaluate(tasks=(), clouds=()):
        plain = {"executor": "local", "exitStatus": 1, "attempt": 1, "maxRetries": 2, "ext": {}}
        given = {"tasks": [plain | task for task in tasks], "clouds": clouds}
        (tmp_path / "given.json").write_text(json.dumps(given))
        (tmp_path / "main.nf").write_text(EVALUATE.format(root=root))
        nextflow("run", "main.nf", "-profile", "gpu", "--gpu_queue", "gpus")
        return json.loads((tmp_path / "found.json").read_text())

    return evaluate


def test_each_executor_and_engine_asks_for_a_gpu_in_its_own_way(evaluate):
    t4 = {"request": 1, "type": "nvidia-tesla-t4"}
    expected = {
        ("local", "docker"): (1, "--gpus all"),
        ("local", "apptainer"): (1, "--nv"),
        ("slurm", "singularity"): (1, "--nv"),
        ("slurm", "docker"): (1, '--gpus "device=$SLURM_JOB_GPUS"'),
        ("awsbatch", None): (1, None),
        ("awsbatch", "docker"): (1, None),
        ("google-batch", None): (t4, None),
    }
    tasks = [
        {"executor": executor, "engine": engine, "ext": {"gpu": gpu}}
        for executor, engine in expected
        for gpu in (True, False)
    ]

    found = evaluate(tasks)["tasks"]

    for (executor, engine), on, off in zip(expected, found[::2], found[1::2], strict=True):
        assert (on["accelerator"], on["containerOptions"]) == expected[executor, engine]
        assert on["clusterOptions"] == "--gres=gpu:1 " * (executor == "slurm") + "--account=lab"
        assert (on["image"], on["queue"]) == ("leanplex:0.1.0-gpu", "gpus")
        assert (off["image"], off["queue"]) == ("leanplex:0.1.0", "try-1")
        assert off["clusterOptions"] == "--account=lab"
        assert not any(off[name] for name in ("accelerator", "containerOptions", "machineType"))
        assert on["beforeScript"] == ""


def test_only_killed_tasks_are_retried(evaluate):
    killed = [137, 140, 143, 50001, 2**31 - 1]
    tasks = [{"exitStatus": status} for status in [*killed, 0, 1, 2]]
    tasks += [{"exitStatus": 137, "attempt": attempt} for attempt in (2, 3)]
    tasks += [task | {"ext": {"expendable": True}} for task in tasks[-5:]]

    assert [task["errorStrategy"] for task in evaluate(tasks)["tasks"]] == [
        *["retry"] * len(killed),
        *["finish", "finish", "finish", "retry", "finish"],
        *["ignore", "ignore", "finish", "retry", "ignore"],
    ]


def test_a_cloud_says_all_that_it_lacks(evaluate):
    aws, google = ({"process": {"executor": name}} for name in ("awsbatch", "google-batch"))
    bare = {"work": "file", "images": {"container": "leanplex:0.1.0"}}
    pushed = {"images": {"container": "lab/leanplex:0.1.0"}}
    whole_aws = {
        "process": {"executor": "awsbatch", "queue": "q"},
        "aws": {"region": "r", "batch": {"cliPath": "/opt/bin/aws"}},
    }
    whole_google = google | {"google": {"project": "p", "location": "r"}}
    clouds = [
        bare | {"config": aws},
        bare | {"config": google},
        pushed | {"config": whole_aws, "work": "s3"},
        pushed | {"config": whole_google, "work": "gs"},
        pushed | {"config": whole_google, "work": "s3"},
        bare | {"config": {"process": {"executor": "slurm"}}},
    ]

    faults = evaluate(clouds=clouds)["faults"]

    assert [re.findall(r" (--?[\w-]+)", " ".join(lacks)) for lacks in faults] == [
        ["--queue", "--region", "--aws_cli", "-work-dir", "--container"],
        ["--project", "--region", "-work-dir", "--container"],
        [],
        [],
        ["-work-dir"],
        [],
    ]


@pytest.mark.parametrize("profiles", ["gpu,slurm,singularity", "gpu,awsbatch", "gpu,googlebatch"])
def test_the_order_of_profiles_does_not_matter(nextflow, root, profiles):
    orders = profiles, ",".join(reversed(profiles.split(",")))
    one, other = (nextflow("config", root, "-flat", "-profile", order) for order in orders)

    assert "process.executor" in one
    assert "containerOptions" in one
    assert sorted(one.splitlines()) == sorted(other.splitlines())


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

    done = pipeline(
        *["-profile", "gpu,slurm", "-c", "kills.config", "--step", "impute", "--size", 8],
        *["--pilot", pilot, "--input", pilot, "--gpu_queue", "gpu", "--cluster_options=--nice=1"],
    )

    assert [task["exit"] for task in done.fresh("DESIGN")] == ["140", "-", "0"]
    jobs = done.files(".command.run", "DESIGN")
    assert [re.search(r"--mem (\d+)", job)[1] for job in jobs] == ["6144", "12288", "18432"]
    assert [re.search(r"-t (\d+)", job)[1] for job in jobs] == ["04", "08", "12"]
    assert all("#SBATCH --gres=gpu:1 --nice=1" in job and "#SBATCH -p gpu" in job for job in jobs)
    others = done.files(".command.run", "IMPUTE")
    assert all("#SBATCH --nice=1" in job and "--gres" not in job for job in others)
    assert (tmp_path / "results/impute/report.html").exists()
