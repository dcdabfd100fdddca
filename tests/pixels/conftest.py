"""Small images and projects. All of them are simulated."""

import shlex
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pytest
import tifffile
from manual import commands

import leanplex
from leanplex.cli.main import app
from leanplex.imputation.table.imputer import Schedule
from leanplex.selection import curve, guided, reasons
from leanplex.simulation import write_tma

PANEL = ["DNA1", "CD3", "PanCK", "CD20"]
IGNORED = ["SMA", "CD68", "CD163", "Vimentin", "AFP", "CD45"]


@pytest.fixture(scope="session")
def hurried():
    """A block in which the table imputer trains briefly, and few panels are drawn."""

    @contextmanager
    def hurried():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Schedule, "steps", lambda *_: 100)
            patch.setattr(curve, "RANDOM_DRAWS", 2)
            patch.setattr(reasons, "RESAMPLES", 2)
            patch.setattr(guided, "CELLS", 128)
            yield

    return hurried


@pytest.fixture
def write(tmp_path):
    """Write an array as a TIFF under the test's folder."""

    def write(name, array, **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / name, array, **{"photometric": "minisblack", **options})
        return tmp_path / name

    return write


@pytest.fixture
def image():
    return np.random.default_rng(0).integers(60_000, size=(3, 64, 80), dtype=np.uint16)


@pytest.fixture
def mask():
    labels = np.zeros((64, 80), np.int32)
    labels[2:9, 3:8], labels[12:20, 10:22], labels[44:52, 60:70] = 3, 7, 9
    return labels


@pytest.fixture(scope="session")
def small_pilot(tmp_path_factory):
    write_tma(folder := tmp_path_factory.mktemp("small_pilot"), range(1, 5))
    return folder


@pytest.fixture(scope="session")
def new_core(tmp_path_factory):
    """One unseen core, stained with the panel alone."""
    write_tma(folder := tmp_path_factory.mktemp("new_core"), range(9, 10), stained=PANEL)
    return folder


@pytest.fixture(scope="session")
def stained_core(tmp_path_factory):
    """The same core, fully stained."""
    write_tma(folder := tmp_path_factory.mktemp("stained_core"), range(9, 10))
    return folder


@pytest.fixture(scope="session")
def shown():
    """The arguments of the manual's two commands on images, by command."""
    design, impute = (shlex.split(line)[1:] for line in commands("docs/images.md"))
    return {"design": design, "impute": impute}


@pytest.fixture(scope="session")
def mae_design(shown, small_pilot, hurried, tmp_path_factory):
    """What the manual's `design` writes, in few steps and for few markers. It is slow."""
    with chdir(folder := tmp_path_factory.mktemp("mae")), hurried():
        Path("pilot").symlink_to(small_pilot)
        briefly = ["--ignore", ",".join(IGNORED), "--steps", "50"]
        app([*shown["design"], *briefly], standalone_mode=False)
        Path("pilot").unlink()
    return folder / "design"


@pytest.fixture(scope="session")
def mae_model(mae_design):
    return leanplex.load_model(mae_design / "model.leanplex")


@pytest.fixture(scope="session")
def linear_model(small_pilot, hurried):
    with hurried():
        return leanplex.design(small_pilot, panel=PANEL, ignore=IGNORED, imputer="linear").model
