"""Real Nextflow, a real Docker engine and a real Slurm. .ci/run provides them."""

import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import leanplex
from leanplex.simulation import write_tma

PANEL = ["DNA1", "CD3", "PanCK", "CD20", "SMA", "CD68", "Ki67", "AFP"]
TOGETHER = """
include {{ {aliases} }} from './main'
include {{ checked }} from './workflows/utils/parameters'
def given(name) {{
    def runs = new groovy.json.JsonSlurper().parseText(file('runs.json').getText('UTF-8'))
    return checked([:] + params + [outdir: name] + runs[name])
}}
workflow {{
{calls}
}}
"""


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def run():
    """Run a command, and return its output and errors as one text."""

    def run(*command, code=0, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(list(map(str, command)), timeout=900, **streams, **options)
        assert done.returncode == code, done.stdout
        return done.stdout

    return run


@pytest.fixture(scope="session")
def image(root, run):
    if (
        not shutil.which("docker")
        or subprocess.run(["docker", "info"], capture_output=True).returncode
    ):
        pytest.skip("no Docker engine is running")
    name = "leanplex:test"
    run("docker", "build", "--network=host", "-fcontainers/Dockerfile", "-t", name, ".", cwd=root)
    return name


@pytest.fixture(scope="session")
def model(pilot, tmp_path_factory):
    """A linear model, which is quick to train. It knows cell types."""
    out = tmp_path_factory.mktemp("linear") / "design"
    leanplex.design(pilot, out, panel=PANEL, imputer="linear", cell_types=pilot / "cell_types.csv")
    return out / "model.leanplex"


@pytest.fixture(scope="session")
def stained(tmp_path_factory):
    """Four simulated cores with only that model's panel. Copy them before changing them."""
    folder = tmp_path_factory.mktemp("stained")
    write_tma(folder, range(9, 13), stained=PANEL)
    return folder


@pytest.fixture
def slurm():
    if not os.environ.get("SLURM_CONF"):
        pytest.skip("SLURM_CONF is not set")


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Give Nextflow a home folder of its own, and add lines to the settings there."""
    (home := tmp_path / "nextflow-home").mkdir()
    for name, value in {"NXF_HOME": home, "NXF_ANSI_LOG": "false", "LC_ALL": "C.UTF-8"}.items():
        monkeypatch.setenv(name, str(value))

    def configure(*lines):
        with (home / "config").open("a") as file:
            print(*lines, sep="\n", file=file)

    return configure


@pytest.fixture
def apart(configure):
    """Copied inputs and scratch folders: a container sees only what was staged, as in the cloud."""
    configure("process.stageInMode = 'copy'", "process.scratch = true")


@pytest.fixture
def nextflow(run, configure, tmp_path):
    """Run Nextflow in tmp_path. `nextflow-strict` is a later version, with the strict parser."""

    def nextflow(*arguments, strict=False, code=0):
        name = "nextflow-strict" if strict else "nextflow"
        program = shutil.which(name) or pytest.skip(f"{name} is not on the PATH")
        return run(program, *arguments, code=code, cwd=tmp_path)

    return nextflow


@dataclass
class Pipeline:
    """What a run printed, and the tasks that it ran or took from the cache."""

    log: str
    tasks: list[dict[str, str]]
    work: Path

    def fresh(self, process=""):
        """The tasks with this in their name, without those from the cache."""
        return [
            task for task in self.tasks if process in task["name"] and task["status"] != "CACHED"
        ]

    def files(self, name, process=""):
        """The text of one of Nextflow's files, for each of those tasks."""
        tasks = self.fresh(process)
        return [next(self.work.glob(f"{task['hash']}*/{name}")).read_text() for task in tasks]

    @property
    def imputed(self):
        """The samples that tasks were given to impute."""
        scripts = self.files(".command.run", "LEANPLEX_IMPUTE")
        jobs = (self.work / re.search(r"kept/\w+/leanplex-job.json", text)[0] for text in scripts)
        return {row["sample"] for job in jobs for row in json.loads(job.read_text())["rows"]}

    @property
    def given_images(self):
        """The processes that had an image or a mask staged."""
        tasks = zip(self.fresh(), self.files(".command.run"), strict=True)
        return {task["name"].split()[0].split(":")[-1] for task, text in tasks if ".tif" in text}


@pytest.fixture
def pipeline(nextflow, root, tmp_path):
    trace = tmp_path / "trace.tsv"

    def pipeline(*arguments, project=root, **options):
        trace.unlink(missing_ok=True)
        log = nextflow("run", project, "-with-trace", trace, *arguments, **options)
        lines = trace.read_text().splitlines() if trace.exists() else []
        return Pipeline(log, list(csv.DictReader(lines, delimiter="\t")), tmp_path / "work")

    return pipeline


@pytest.fixture
def checkout(root, tmp_path, monkeypatch):
    """The pipeline's files in tmp_path, which is the working folder. Its tasks use our .venv."""
    for name in ("conf", "modules", "workflows"):
        shutil.copytree(root / name, tmp_path / name)
    for name in ("main.nf", "nextflow.config", "nextflow_schema.json"):
        shutil.copy(root / name, tmp_path)
    for name in ("bin", ".venv"):
        (tmp_path / name).symlink_to(root / name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def together(checkout, pipeline):
    """Several runs in one launch, since a launch costs more than most runs do.

    Each is given as its parameters, and its name is its --outdir.
    """

    def together(runs, *arguments):
        Path("runs.json").write_text(json.dumps(runs, default=str))
        aliases = "; ".join(f"LEANPLEX as RUN_{name}" for name in runs)
        calls = "\n".join(f"RUN_{name}(given('{name}'))" for name in runs)
        Path("together.nf").write_text(TOGETHER.format(aliases=aliases, calls=calls))
        done = pipeline(*arguments, project="together.nf")
        return {
            name: replace(done, tasks=[t for t in done.tasks if f"RUN_{name}:" in t["name"]])
            for name in runs
        }

    return together


@pytest.fixture(scope="session")
def assert_same_files():
    """Two output folders hold the same bytes and links, and their records list the same files."""

    def content(path):
        if path.name == "run.json":
            record = json.loads(path.read_text())
            for name, checksum in record["checksums"].items():
                if (file := path.parent / name).exists():
                    assert hashlib.sha256(file.read_bytes()).hexdigest() == checksum, name
            # Tasks read a samplesheet of the pipeline's making, and so cannot record the user's.
            read = [one for one in record["inputs"] if one["name"] != Path(record["input"]).name]
            own = {"versions": None, "checksums": list(record["checksums"]), "inputs": read}
            return record | own
        return path.readlink() if path.is_symlink() else path.read_bytes()

    def contents(folder):
        files = (path for path in folder.rglob("*") if not path.is_dir())
        return {str(path.relative_to(folder)): content(path) for path in files}

    def assert_same_files(found, expected):
        found, expected = contents(found), contents(expected)
        assert sorted(found) == sorted(expected)
        assert [name for name in expected if found[name] != expected[name]] == []

    return assert_same_files
