"""A round that is out of register in part of a sample."""

import numpy as np
import pandas as pd
import pytest

import leanplex
from leanplex.cells.damage import Rounds
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot

ROUND = ["DNA2", "CD20", "ECAD", "CD5"]


def nuclei(cells=6000):
    rng = np.random.default_rng(0)
    positions, first = rng.uniform(0, 1000, (cells, 2)), rng.lognormal(9, 0.3, cells)
    drift = np.exp(positions[:, 0] / 1500)
    return positions, first, 0.5 * drift * first * rng.lognormal(0, 0.05, cells)


def damage(positions, first, later):
    return Rounds("DNA1", {2: "DNA2"}, {}).damage(np.column_stack([first, later]), positions)


@pytest.mark.parametrize("reach", [250, 750])
def test_the_region_is_found_in_a_round_whose_gain_drifts(reach):
    positions, first, later = nuclei()
    moved = (positions < reach).all(axis=1)
    later[moved] *= np.roll(first[moved], 1) / first[moved]
    losses, (shift,) = damage(positions, first, later)
    assert losses[2][moved].mean() > 0.95
    assert losses[2][~moved].sum() < 0.15 * moved.sum()
    assert (shift.round, shift.map[0][0], shift.map[-1][-1] != "#") == (2, "#", True)


def test_a_saturated_or_even_patch_and_a_sample_with_no_positions_show_no_shift():
    positions, first, later = nuclei()
    patch = (positions < 300).all(axis=1)
    assert not damage(positions, np.where(patch, first.max(), first), later)[1]
    even = np.where(patch, 8000 * np.random.default_rng(1).lognormal(0, 0.005, len(first)), first)
    assert not damage(positions, even, later * even / first)[1]
    assert not damage(None, first, np.roll(later, 1))[1]


def test_shifted_values_are_missing_in_design_and_impute_and_are_mapped(pilot, tmp_path):
    tables = {path.name[0]: pd.read_csv(path) for path in sorted(pilot.glob("quantification/*"))}
    moved = tables["1"]["X_centroid"] < 130
    tables["1"].loc[moved, ROUND] = (
        tables["1"].loc[moved, ROUND].sample(frac=1, random_state=0).values
    )
    cells = read_pilot(open_project(tables)).samples[0]
    missing = np.isnan(cells.values(["CD20", "CD3"]))
    assert missing[moved, 0].mean() > 0.95 > 0.1 > missing[~moved, 0].mean()
    assert not missing[:, 1].any()
    panel = ["DNA1", "CD3", "CD20", "PanCK"]
    model = leanplex.design(tables, tmp_path / "design", panel=panel, imputer="linear").model
    (tmp_path / "new").mkdir()
    tables["1"].to_csv(tmp_path / "new" / "1.csv", index=False)
    sheet = pd.read_csv(pilot / "markers.csv").eval("cycle_number = cycle_number + 10")
    new, out = tmp_path / "new", tmp_path / "impute"
    (check,) = leanplex.impute(new, model, out, suffix="_i", markers=sheet).checks
    assert check["missing_values"] == {"CD20": missing[:, 0].sum()}
    for step, number in {"design": 2, "impute": 12}.items():
        page = (tmp_path / step / "report.html").read_text()
        assert f"Round {number} of 1 is out of register" in page


@pytest.mark.slow
@pytest.mark.parametrize("name", ["exemplar-001", "cycif-lymphoid"])
def test_real_tissue_loss_is_not_taken_for_a_shift(name, data):
    assert not any(cells.shifts for cells in read_pilot(open_project(data / name)).samples)
