import pytest

from leanplex.signatures.simulation import write_slides


@pytest.fixture(scope="package")
def slides(tmp_path_factory):
    """Simulated slides of 30 patients. Copy them before changing them."""
    folder = tmp_path_factory.mktemp("slides")
    write_slides(folder, seed=11)
    return folder


@pytest.fixture
def few(tmp_path):
    """Six more simulated patients, for one test to change."""
    write_slides(tmp_path / "few", patients=3, side=160, seed=12)
    return tmp_path / "few"
