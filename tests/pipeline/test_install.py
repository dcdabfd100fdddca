"""The demo, for a user who has only Python: from a clone, a wheel and a git URL."""

import os
import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

TRACKED = ("LICENSE", "README.md", "bin", "constraints.txt", "pyproject.toml", "src")


@pytest.fixture(scope="module")
def clone(root, run, tmp_path_factory):
    """A repository of the files as they are now, set up by its launcher with no extras."""
    clone = tmp_path_factory.mktemp("clone")
    run("cp", "-R", *TRACKED, ".gitignore", clone, cwd=root)
    git = ["git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run(*git, *command)
    # Compiling every dependency would double the time.
    log = run(clone / "bin/leanplex", "--help", env={**os.environ, "PIP_NO_COMPILE": "0"})
    assert "Setting up" in log
    assert "demo" in log
    return clone


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_installed_outside_the_checkout(clone, run, origin, tmp_path):
    target = f"git+{clone.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, clone)
        (target,) = tmp_path.glob("*.whl")
    # The clone's environment has just the declared dependencies. Its editable package goes.
    python = clone / ".venv/bin/python"
    run(python, "-m", "pip", "install", "--no-deps", "--force-reinstall", target)
    assert "site-packages" in run(
        python, "-c", "import leanplex; print(leanplex.__file__)", cwd=tmp_path
    )

    log = run(clone / ".venv/bin/leanplex", "demo", "-o", "demo", cwd=tmp_path)

    assert "simulated" in log
    assert pd.read_csv(tmp_path / "demo/imputed/markers.csv")["imputed"].any()
    assert (tmp_path / "demo/design/report.html").exists()
