"""bin/leanplex, around a package with no dependencies so that a real set-up takes seconds."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "leanplex"
version = "0"
[project.scripts]
leanplex = "leanplex:main"
"""
PROGRAM = """
import sys
def main():
    print(__file__, *sys.argv[1:], sep="|")
    return 3
"""


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "a checkout"
    shutil.copytree(ROOT / "bin", root / "bin")
    (root / "src/leanplex").mkdir(parents=True)
    (root / "src/leanplex/__init__.py").write_text(PROGRAM)
    (root / "pyproject.toml").write_text(PYPROJECT)
    (root / "constraints.txt").touch()
    shutil.copy(ROOT / ".python-version", root)
    return root


def start(root, *args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([root / "bin/leanplex", *args], start_new_session=True, **pipes)


def ran_setup(process, root, *args):
    """Check that the checkout's own program got the arguments; say whether set-up ran first."""
    out, err = process.communicate(timeout=300)
    expected = "|".join([str(root / "src/leanplex/__init__.py"), *args])
    assert (process.returncode, out) == (3, expected + "\n"), err
    return "Setting up" in err


@pytest.mark.slow
def test_sets_up_once_and_again_only_for_new_pins_or_a_copy(checkout, tmp_path):
    together = [start(checkout, "a b", "$(c)") for _ in range(2)]
    assert sum(ran_setup(process, checkout, "a b", "$(c)") for process in together) == 1
    assert not ran_setup(start(checkout), checkout)

    (checkout / "constraints.txt").write_text("six==1.17.0\n")
    (checkout / ".venv/lib/mine").touch()
    assert ran_setup(start(checkout), checkout)
    assert (checkout / ".venv/lib/mine").exists()

    copy = shutil.copytree(checkout, tmp_path / "copy", symlinks=True)
    assert ran_setup(start(copy), copy)


@pytest.mark.slow
def test_survives_a_killed_setup(checkout):
    process = start(checkout)
    while not (checkout / ".venv/bin/python").exists():
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    # The worst that a kill leaves: a package that is listed as installed but is not whole.
    listed = checkout / ".venv/lib/python3.14/site-packages/leanplex-0.dist-info"
    listed.mkdir(parents=True, exist_ok=True)
    (listed / "RECORD").write_text("half a line")

    assert ran_setup(start(checkout), checkout)


def test_a_lone_copy_with_nothing_installed_says_so(tmp_path):
    folders = [tmp_path / name for name in ("one", "two")]
    for folder in folders:
        folder.mkdir()
        shutil.copy(ROOT / "bin/leanplex", folder)
    path = os.pathsep.join(map(str, [*folders, os.defpath]))

    done = subprocess.run(
        ["leanplex"], env={"PATH": path}, capture_output=True, text=True, timeout=10
    )

    assert done.returncode == 127
    assert "no installed leanplex" in done.stderr
