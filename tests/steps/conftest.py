import shutil

import pandas as pd
import pytest

import leanplex

PANEL = ["DNA1", "CD3", "PanCK", "CD20", "SMA", "CD68"]


@pytest.fixture(scope="session")
def model(designed):
    return designed / "model.leanplex"


@pytest.fixture(scope="session")
def budget_model(pilot, tmp_path_factory):
    """A quick model whose panel leaves Ki67 and AFP poor."""
    out = tmp_path_factory.mktemp("budget")
    leanplex.design(pilot, out, panel=PANEL, imputer="linear")
    return out / "model.leanplex"


@pytest.fixture(scope="session")
def pilot_tables(pilot):
    return {path.name[0]: pd.read_csv(path) for path in sorted(pilot.glob("quantification/*"))}


@pytest.fixture
def full_table(unseen):
    return pd.read_csv(unseen / "quantification" / "9--simulated_cell.csv")


@pytest.fixture
def cut(full_table):
    """Cut a table down to a model's panel."""

    def to_panel(model, table=full_table):
        panel, markers = leanplex.load_model(model).panel, table.columns[1:21]
        return table.drop(columns=[marker for marker in markers if marker not in panel])

    return to_panel


@pytest.fixture
def new_project(unseen, model, cut, tmp_path):
    """The unseen cores as tables stained with the default model's panel alone."""
    folder = tmp_path / "new"
    (folder / "quantification").mkdir(parents=True)
    shutil.copy(unseen / "samples.csv", folder)
    for path in unseen.glob("quantification/*"):
        cut(model, pd.read_csv(path, dtype=str)).to_csv(
            folder / "quantification" / path.name, index=False
        )
    return folder
