"""The demo, for a user who has only Python: from a clone, a wheel and a git URL."""

import pandas as pd
import pytest
from uv import find_uv_bin

pytestmark = pytest.mark.slow

TRACKED = (
    ".python-version",
    "LICENSE",
    "README.md",
    "bin",
    "constraints.txt",
    "pyproject.toml",
    "src",
)


@pytest.fixture(scope="module")
def clone(root, run, tmp_path_factory):
    """A repository of the files as they are now, set up by its launcher with no extras."""
    clone = tmp_path_factory.mktemp("clone")
    run("cp", "-R", *TRACKED, ".gitignore", clone, cwd=root)
    git = ["git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run(*git, *command)
    log = run(clone / "bin/leanplex", "--help")
    assert "Setting up" in log
    assert "demo" in log
    return clone


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_installed_outside_the_checkout(clone, run, origin, tmp_path):
    uv, target, venv = [find_uv_bin(), "--system-certs"], f"git+{clone.as_uri()}", tmp_path / "venv"
    if origin == "wheel":
        run(*uv, "build", "--out-dir", tmp_path, clone)
        (target,) = tmp_path.glob("*.whl")
    run(*uv, "venv", "--python", "3.14", venv, cwd=tmp_path)
    run(*uv, "pip", "install", "--python", venv, target, cwd=tmp_path)

    log = run(venv / "bin/leanplex", "demo", "-o", "demo", cwd=tmp_path)

    assert "simulated" in log
    assert pd.read_csv(tmp_path / "demo/imputed/markers.csv")["imputed"].any()
    assert (tmp_path / "demo/design/report.html").exists()
