"""`repair` on simulated cores with planted losses."""

import base64
import re

import numpy as np
import pandas as pd
import pytest

import leanplex
from leanplex import InputError
from leanplex.cells.damage import lost_cells
from leanplex.filling import Filled
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.report.repair import COLOURS

LAST_ROUND = ["DNA5", "CD45", "CK19", "AFP"]


@pytest.fixture(scope="module")
def planted(pilot_tables, tmp_path_factory):
    """Core 1 loses a patch in the last round and 5 cells early; core 2 has gaps; 3 is dim."""
    folder = tmp_path_factory.mktemp("damaged")
    tables = {name: pilot_tables[name].copy() for name in "1234"}
    patch = tables["1"]["X_centroid"] > 220
    tables["1"].loc[patch, LAST_ROUND] *= 0.05
    tables["1"].loc[:4, "DNA2":"AFP"] *= 0.05
    tables["2"].loc[10:19, "CD5"] = np.nan
    tables["3"][LAST_ROUND] *= 0.1
    tables["4"]["CD19"] = 0
    (folder / "in").mkdir()
    for name, table in tables.items():
        table.to_csv(folder / "in" / f"{name}.csv", index=False)
    leanplex.repair(folder / "in", folder / "out", all_markers=True)
    return folder, patch & (patch.index > 4)


def table(folder, name, **options):
    return pd.read_csv(folder / f"{name}.csv", index_col="CellID", **options)


def test_only_lost_values_change(planted):
    folder, patch = planted
    for name, columns in {"1": ["CD45", "CK19", "AFP"], "2": ["CD5"], "3": [], "4": []}.items():
        after = table(folder / "out/quantification", name, dtype=str)
        changed = after != table(folder / "in", name, dtype=str).loc[after.index]
        assert changed.columns[changed.any()].tolist() == columns
        repairs = pd.read_parquet(folder / f"out/qc/{name}.repaired.parquet")
        assert list(repairs) == [
            "CellID",
            "marker_name",
            "original",
            "value",
            "low",
            "high",
            "grade",
        ]
        assert (
            len(repairs) == changed.to_numpy().sum() == {"1": 3 * patch.sum(), "2": 10}.get(name, 0)
        )


def test_filled_values_are_near_the_truth_and_graded(planted, pilot_tables):
    repairs = pd.read_parquet(planted[0] / "out/qc/1.repaired.parquet")
    truth = pilot_tables["1"].set_index("CellID")
    repairs["truth"] = [
        truth.at[cell, m] for cell, m in repairs[["CellID", "marker_name"]].to_numpy()
    ]
    assert repairs["original"].to_numpy() == pytest.approx(0.05 * repairs["truth"])
    copies = repairs[repairs["marker_name"] != "AFP"]
    assert np.log(copies["value"] / copies["truth"]).abs().median() < 0.15
    assert repairs.eval("low <= truth <= high").mean() > 0.75
    grades = dict(repairs[["marker_name", "grade"]].to_numpy())
    assert (grades["CK19"], grades["AFP"]) == ("good", "poor")


def test_cells_that_lost_most_markers_are_left_out_and_listed(planted, pilot_tables):
    gone = pilot_tables["1"]["CellID"][:5].tolist()
    assert pd.read_csv(planted[0] / "out/qc/1.left_out.csv")["CellID"].tolist() == gone
    assert (
        table(planted[0] / "out/quantification", "1").index.tolist()
        == pilot_tables["1"]["CellID"][5:].tolist()
    )
    assert "Where 1 lost tissue" in (planted[0] / "out/report.html").read_text()


def test_damaged_and_repaired_values_are_no_measurements_to_design(planted):
    folder, patch = planted
    for project in ("in", "out"):
        first, second, *_ = read_pilot(open_project(folder / project)).samples
        assert np.isnan(first.values(["CK19"])).sum() >= patch.sum()
        assert np.isnan(second.values(["CD5"])).sum() == 10


def test_damaged_values_do_not_leak_into_the_repair(planted):
    folder, patch = planted
    tables = {name: pd.read_csv(folder / f"in/{name}.csv") for name in "1234"}
    tables["1"].loc[patch, LAST_ROUND[1:]] = 60_000
    expected = pd.read_parquet(folder / "out/qc/1.repaired.parquet")
    assert leanplex.repair(tables, all_markers=True).repairs["1"]["value"].equals(expected["value"])


def test_a_named_channel_is_learned_from_the_other_samples(pilot_tables):
    tables = {name: pilot_tables[name] for name in "1234"} | {
        "5": pilot_tables["5"].assign(ECAD=0.0)
    }
    result = leanplex.repair(tables, failed=["ECAD"])
    assert result.summary["values_filled"].tolist() == [0, 0, 0, 0, len(tables["5"])]
    assert np.corrcoef(result.tables["5"]["ECAD"], pilot_tables["5"]["ECAD"])[0, 1] > 0.9


@pytest.fixture
def graded(pilot_tables, tmp_path, monkeypatch):
    """Core 1 loses CD5 in 10 cells, CD5 and AFP in 5, and most in 2. AFP is poor, by decree."""

    def grade(marker):
        return "poor" if marker == "AFP" else "good"

    def patches(samples, gaps, seed):
        return [
            Filled(number, marker, grade(marker), rows, *np.full((3, len(rows)), 7.0))
            for number, gap in enumerate(gaps)
            for marker, rows in zip(samples[0].markers, map(np.flatnonzero, gap.T), strict=True)
            if len(rows)
        ]

    def channels(failures, failed, donors, seed):
        return [
            Filled(number, m, grade(m), np.arange(len(cells)), *np.full((3, len(cells)), 7.0), True)
            for number, cells in failures.items()
            for m in failed
        ]

    monkeypatch.setattr("leanplex.steps.repair.fill_patches", patches)
    monkeypatch.setattr("leanplex.steps.repair.fill_channels", channels)
    tables = {name: pilot_tables[name].copy() for name in "12"}
    tables["1"].loc[10:24, "CD5"] = tables["1"].loc[20:24, "AFP"] = np.nan
    tables["1"].loc[:1, "DNA2":"AFP"] *= 0.05
    (tmp_path / "in").mkdir()
    for name, frame in tables.items():
        frame.to_csv(tmp_path / f"in/{name}.csv", index=False)
    return tmp_path


def test_a_cell_with_a_poor_fill_is_left_out_and_its_row_kept_whole(graded, cli):
    done = cli("repair", graded / "in", "-o", graded / "out")
    header, *rows = (graded / "in/1.csv").read_text().splitlines()
    left_out = (graded / "out/qc/1.left_out.csv").read_text().splitlines()
    assert left_out == [header, *rows[:2], *rows[20:25]]
    after = table(graded / "out/quantification", "1")
    assert (len(after), after.isna().sum().sum()) == (len(rows) - 7, 0)
    assert pd.read_parquet(graded / "out/qc/1.repaired.parquet")["grade"].tolist() == ["good"] * 10
    for text in (done.out, (graded / "out/report.html").read_text()):
        assert "Filled 10 values in 10 of" in text
        assert "Left out 7 cells" in text


@pytest.mark.parametrize("all_markers", [False, True])
def test_kept_cells_have_no_lost_value_left_in_them(graded, all_markers):
    result = leanplex.repair(graded / "in", keep_cells=True, all_markers=all_markers)
    after = result.tables["1"]
    assert len(after) == len(table(graded / "in", "1"))
    assert after.loc[:1, ["CD45", "AFP"]].isna().all(axis=None)
    assert after.loc[20:24, "AFP"].isna().tolist() == [not all_markers] * 5
    assert (after.loc[10:24, "CD5"] == 7).all()
    assert f"left {after.isna().sum().sum()} values empty" in result.headline


def test_a_poor_channel_is_left_empty_and_costs_no_cell(graded):
    result = leanplex.repair(graded / "in", failed=["2:AFP", "2:ECAD"])
    assert len(result.tables["2"]) == len(table(graded / "in", "2"))
    assert result.tables["2"]["AFP"].isna().all()
    assert (result.tables["2"]["ECAD"] == 7).all()
    assert any("AFP was left empty" in note for note in result.notes)
    written = leanplex.repair(graded / "in", failed=["2:AFP"], all_markers=True)
    assert (written.tables["2"]["AFP"] == 7).all()


def test_the_map_has_a_key_and_the_sheets_round_numbers(graded):
    names = table(graded / "in", "1").loc[:, :"AFP"].columns
    sheet = pd.DataFrame(
        {"marker_name": names, "cycle_number": 10 + names.str.match("DNA").cumsum()}
    )
    leanplex.repair(graded / "in", graded / "out", markers=sheet)
    (picture,) = re.findall('base64,(.*?)"', (graded / "out/report.html").read_text())
    svg = base64.b64decode(picture).decode()
    assert re.findall(r"round (\d+): 2 cells", svg) == ["12", "13", "14", "15"]
    assert all(f">{name}<" in svg and colour in svg for name, colour in [*COLOURS.items()][:3])


def test_a_failure_that_cannot_be_placed_or_learned_is_an_error(pilot_tables):
    with pytest.raises(InputError, match="Name the sample as SAMPLE:ECAD"):
        leanplex.repair(pilot_tables, failed=["ECAD"])
    with pytest.raises(InputError, match="no other sample has it"):
        leanplex.repair({"1": pilot_tables["1"]}, failed=["1:ECAD"])


@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_loss_is_found_at_any_extent_in_a_dim_round(share):
    rng = np.random.default_rng(0)
    first, lost = rng.lognormal(9, 0.4, 5000), rng.random(5000) < share
    later = np.where(lost, rng.uniform(0, 20, 5000), 0.1 * first * rng.lognormal(0, 0.1, 5000))
    assert np.array_equal(lost_cells(first, later), lost)


@pytest.mark.slow
def test_real_losses(data):
    def losses(name):
        return read_pilot(open_project(data / name)).parts[0][1].losses

    assert [100 <= lost.sum() <= 120 for lost in losses("exemplar-001").values()] == [True, True]
    assert 0.01 < losses("cycif-lymphoid")[12].mean() < 0.02
