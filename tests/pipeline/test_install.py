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


def installed(venv):
    """The package's own files and entry points, and the versions of all that came with it."""
    site = venv / "lib/python3.14/site-packages"
    own = [*site.glob("leanplex/**/*.*"), *site.glob("leanplex-*/entry_points.txt")]
    files = {path.relative_to(site): path.read_bytes() for path in own}
    return files, sorted(path.name for path in site.glob("*.dist-info"))


def test_a_wheel_and_a_git_url_install_the_same_and_its_demo_runs_anywhere(clone, run, tmp_path):
    uv, venv, from_git = [find_uv_bin(), "--system-certs"], tmp_path / "venv", tmp_path / "git"
    run(*uv, "build", "--out-dir", tmp_path, clone)
    (wheel,) = tmp_path.glob("*.whl")
    for place, target in ((venv, wheel), (from_git, f"git+{clone.as_uri()}")):
        run(*uv, "venv", "--python", "3.14", place, cwd=tmp_path)
        run(*uv, "pip", "install", "--python", place, target, cwd=tmp_path)
    assert installed(from_git) == installed(venv)

    log = run(venv / "bin/leanplex", "demo", "-o", "demo", cwd=tmp_path)

    assert "simulated" in log
    assert pd.read_csv(tmp_path / "demo/imputed/markers.csv")["imputed"].any()
    assert (tmp_path / "demo/design/report.html").exists()
