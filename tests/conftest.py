"""Fixtures that many tests share: simulated projects, a design on them, real data, a browser."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import leanplex
from leanplex.cli.main import main
from leanplex.simulation import write_tma


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests in one process, and all those that share the image and the cluster."""
    for item in items:
        shared = item.path.parent.name == "pipeline"
        item.add_marker(pytest.mark.xdist_group("pipeline" if shared else item.path.stem))


def named_folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data():
    return named_folder("LEANPLEX_DATA")


@pytest.fixture(scope="session")
def scimap_bin():
    return named_folder("LEANPLEX_SCIMAP")


@pytest.fixture(scope="session")
def pilot(tmp_path_factory):
    """A simulated TMA of 8 cores from 4 patients. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("pilot")
    write_tma(folder)
    return folder


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    """Four more simulated cores, fully stained."""
    folder = tmp_path_factory.mktemp("unseen")
    write_tma(folder, range(9, 13))
    return folder


@pytest.fixture(scope="session")
def designed(pilot, tmp_path_factory):
    """The folder that `design` writes for the pilot with its defaults."""
    out = tmp_path_factory.mktemp("designed") / "design"
    leanplex.design(pilot, out)
    return out


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["leanplex", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A page in headless Chromium."""
    with chromium.new_page(viewport={"width": 1280, "height": 900}) as opened:
        yield opened
