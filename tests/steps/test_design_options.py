"""Panels side by side: rounds, candidates and substitutes, on the simulated TMA."""

import pandas as pd
import pytest

import leanplex


def names(text):
    return set(text.split("; ")) - {""}


def test_each_round_adds_to_the_last_within_its_channels_and_loses_no_more(budget_model, pilot):
    rounds = pd.read_csv(budget_model.with_name("rounds.csv"), keep_default_na=False)
    channel = pd.read_csv(pilot / "markers.csv", index_col="marker_name")["Filter"]
    assert rounds["rounds"].tolist() == [1, 2, 3, 4]
    assert rounds["lost"].is_monotonic_decreasing
    assert rounds["lost"].iloc[0] > rounds["lost"].iloc[-1] == 0
    stained = set()
    for row in rounds.itertuples():
        stained |= names(row.add)
        assert stained == names(row.panel)
        assert channel[list(stained)].value_counts().max() <= row.rounds
        assert len(stained | names(row.markers_back) | names(row.markers_lost)) == 15
        assert not {"Ki67", "AFP"} & names(row.markers_back)


def test_a_round_delivers_what_the_table_promised(pilot_tables):
    two = {name: pilot_tables[name] for name in "13"}
    fewer, more = (leanplex.design(two, rounds=n, imputer="linear") for n in (1, 2))
    promised, grades = fewer.rounds.set_index("rounds").loc[2], more.panel.set_index("marker_name")
    assert names(promised["panel"]) == set(more.stain) > set(fewer.stain)
    assert names(promised["markers_back"]) == set(grades.index[grades["role"] == "impute"])
    assert promised["score"] == pytest.approx(grades["score"].mean())
    assert more.rounds["rounds"][more.rounds["chosen"]].tolist() == [2]


def test_the_curve_agrees_with_the_table(designed):
    curve, panel = (pd.read_csv(designed / f"{name}.csv") for name in ("curve", "panel"))
    assert curve["score"][curve["chosen"]].item() == pytest.approx(panel["score"].mean(), abs=1e-3)


def test_only_a_twin_is_a_substitute(budget_model):
    panel = pd.read_csv(budget_model.with_name("panel.csv"), index_col="marker_name")
    substitutes = panel["substitute"].dropna()
    assert substitutes["PanCK"] in {"ECAD", "CK19"}
    assert substitutes[["CD3", "CD20", "CD68"]].tolist() == ["CD5", "CD19", "CD163"]
    assert "DNA1" not in substitutes


def test_several_panels_are_graded_side_by_side(cli, pilot, tmp_path):
    panels = "--panel", "DNA1,CD3,PanCK", "--panel", "dna1,cd20"
    run = cli("design", pilot, "-o", tmp_path, "--imputer", "linear", *panels)
    assert "What each panel buys" in run.out
    assert leanplex.load_model(tmp_path / "model.leanplex").panel == ["DNA1", "CD3", "PanCK"]
    assert pd.read_csv(tmp_path / "candidates.csv")["size"].tolist() == [3, 2]
    grades = pd.read_csv(tmp_path / "candidate_grades.csv", index_col="name")
    sides = grades.loc[["ECAD", "CD19", "CD20"], ["panel_1_grade", "panel_2_grade"]]
    assert (sides == "poor").to_numpy().tolist() == [[False, True], [True, False], [True, False]]
    own = pd.read_csv(tmp_path / "panel.csv", index_col=0)
    assert grades["panel_1_grade"].tolist() == own["grade"].fillna("stained").tolist()
    assert "Your panels, side by side" in (tmp_path / "report.html").read_text()


def test_every_candidate_is_checked(pilot_tables):
    with pytest.raises(leanplex.InputError, match="nearest: CD3"):
        leanplex.design(pilot_tables, panel=[["CD20"], ["CD33"]])
