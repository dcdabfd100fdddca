"""Real Nextflow and a real Docker engine. .ci/run provides both."""

import csv
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest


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
    run(
        "docker",
        "build",
        "--network=host",
        "-f",
        "containers/Dockerfile",
        "-t",
        name,
        ".",
        cwd=root,
    )
    return name


@pytest.fixture
def nextflow(run, tmp_path):
    """Run Nextflow in tmp_path. `nextflow-strict` is a later version, with the strict parser."""

    def nextflow(*arguments, strict=False, code=0):
        name = "nextflow-strict" if strict else "nextflow"
        program = shutil.which(name) or pytest.skip(f"{name} is not on the PATH")
        env = {**os.environ, "NXF_ANSI_LOG": "false", "LC_ALL": "C.UTF-8"}
        return run(program, *arguments, code=code, cwd=tmp_path, env=env)

    return nextflow


@dataclass
class Pipeline:
    """What a run printed, and the tasks that it ran or took from the cache."""

    log: str
    tasks: list[dict[str, str]]

    def ran(self, process):
        """The tags of one process's tasks, without those from the cache."""
        fresh = (task["name"].partition(" ") for task in self.tasks if task["status"] != "CACHED")
        return sorted(tag.strip("()") for name, _, tag in fresh if name.endswith(process))


@pytest.fixture
def pipeline(nextflow, root, tmp_path):
    trace = tmp_path / "trace.tsv"

    def pipeline(*arguments, **options):
        trace.unlink(missing_ok=True)
        log = nextflow("run", root, "-with-trace", trace, *arguments, **options)
        lines = trace.read_text().splitlines() if trace.exists() else []
        return Pipeline(log, list(csv.DictReader(lines, delimiter="\t")))

    return pipeline


@pytest.fixture(scope="session")
def assert_same_files():
    """Two output folders hold the same bytes and links, and their records list the same files."""

    def content(path):
        if path.name == "run.json":
            return json.loads(path.read_text()) | {"versions": None}
        return path.readlink() if path.is_symlink() else path.read_bytes()

    def contents(folder):
        files = (path for path in folder.rglob("*") if not path.is_dir())
        return {str(path.relative_to(folder)): content(path) for path in files}

    def assert_same_files(found, expected):
        found, expected = contents(found), contents(expected)
        assert sorted(found) == sorted(expected)
        assert [name for name in expected if found[name] != expected[name]] == []

    return assert_same_files
