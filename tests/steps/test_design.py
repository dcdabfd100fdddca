"""`design` on the simulated TMA, whose redundant and independent markers are known."""

import shutil

import numpy as np
import pandas as pd
import pytest

import leanplex
from leanplex import InputError

PATIENTS = pd.DataFrame({"sample": range(1, 9), "patient": np.arange(8) // 2})


def quick(pilot, **options):
    return leanplex.design(pilot, imputer="linear", **options)


def test_by_default_copies_are_withheld_and_recovered_and_independent_markers_stained(designed):
    panel = pd.read_csv(designed / "panel.csv", index_col="marker_name")
    assert (panel["role"][["DNA1", "Ki67", "AFP"]] == "stain").all()
    assert (panel["role"][["PanCK", "ECAD", "CK19"]] == "impute").sum() >= 2
    assert set(panel["role"]) == {"stain", "impute"}
    assert (panel["role"] == "stain").sum() <= 8
    assert panel["gate_f1"][["PanCK", "ECAD", "CK19"]].min() > 0.9
    assert set(panel["grade"].dropna()) <= {"good", "fair"}
    assert panel["stability"]["DNA1"] == 1


def test_the_curve_has_a_panel_of_each_size_and_beats_random_ones(designed):
    curve = pd.read_csv(designed / "curve.csv")
    assert (
        curve["size"].tolist() == [len(p.split("; ")) for p in curve["panel"]] == list(range(1, 15))
    )
    (chosen,) = curve.index[curve["chosen"]]
    assert curve["score"][chosen] > curve["random_median"][chosen]
    assert (curve["poor"][:chosen] > 0).all()


def test_it_says_what_it_decided(cli, pilot, tmp_path):
    run = cli("design", pilot, "-o", tmp_path, "--imputer", "linear")
    assert run.code == 0
    for words in (
        "A488: left out, a blank",
        "DNA2, DNA3, DNA4, DNA5: left out",
        "smallest",
        "held-out patients",
    ):
        assert words in run.out
    assert pd.read_csv(tmp_path / "channels.csv", index_col=0)["decision"]["AFP"] == "marker"


def test_under_a_budget_a_poor_marker_is_dropped(budget_model):
    panel = pd.read_csv(budget_model.with_name("panel.csv"), index_col="marker_name")
    assert panel.index[panel["role"] == "drop"].tolist() == ["Ki67", "AFP"]


def test_keep_withhold_and_ignore(pilot):
    design = quick(
        pilot, size=5, keep=["ki-67", "A488"], withhold=["PanCK", "ECAD"], ignore=["AFP"]
    )
    assert len(design.stain) == 5
    assert {"DNA1", "Ki67", "A488"} <= set(design.stain)
    assert {"PanCK", "ECAD"} <= set(design.model.withheld)
    assert "AFP" not in set(design.panel["marker_name"])


def test_target_gives_the_smallest_panel_that_reaches_it(pilot):
    design = quick(pilot, target=0.6, method="correlation")
    assert len(design.stain) == design.curve["size"][design.curve["score"] >= 0.6].min()


def test_rounds_give_a_plan_with_one_antibody_a_channel_and_a_nuclear_stain(pilot):
    design = quick(pilot, rounds=2)
    plan = design.plan.pivot(index="round", columns="channel", values="marker_name")
    assert plan.shape == (2, 4)
    assert plan["DAPI"].tolist() == ["DNA1", "DNA1"]
    assert set(plan.to_numpy().ravel()) == set(design.stain)
    sheet = pd.read_csv(pilot / "markers.csv", index_col="marker_name")
    for channel in ("FITC", "Cy3", "Cy5"):
        assert (sheet["Filter"][plan[channel]] == channel).all()
        assert sheet["cycle_number"][plan[channel]].is_monotonic_increasing


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 4, "rounds": 2}, "--size and --rounds conflict"),
        ({"keep": ["CD3"], "withhold": ["cd3"]}, "--keep and --withhold conflict: both name CD3"),
        ({"panel": ["CD3"], "ignore": ["CD3"]}, "--panel and --ignore conflict"),
        ({"panel": ["CD3"], "keep": ["SMA"]}, "--keep and --panel conflict"),
        ({"size": 2, "keep": ["CD3", "SMA"]}, "--size 2 conflicts with --keep"),
        ({"size": 15, "withhold": ["SMA"]}, "--withhold leaves 14"),
        ({"rounds": 1, "keep": ["CD20", "SMA"]}, "CD20, SMA share channel FITC"),
        ({"keep": ["CD33"]}, "nearest: CD3"),
        ({"target": 1.0}, "No panel reaches"),
        ({"method": "best"}, "--method best is not known"),
        ({"method": "random", "cell_types": "x.csv"}, "--cell-types conflicts"),
    ],
)
def test_a_conflict_is_named_and_nothing_is_written(options, cause, pilot, tmp_path):
    with pytest.raises(InputError, match=cause):
        quick(pilot, out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_every_patient_is_graded_by_an_imputer_that_has_not_seen_them(pilot_tables):
    options = {"panel": ["DNA1", "CD3", "PanCK", "CD20"], "samples": PATIENTS}
    flipped = {name: pilot_tables[name].assign(CD5=lambda t: 9000 - t["CD5"]) for name in "12"}
    before, after = (
        quick(pilot, **options).choice.validation.grading
        for pilot in (pilot_tables, pilot_tables | flipped)
    )
    assert [sample.cells.sample for sample in after.held_out] == list(pilot_tables)
    same = [
        np.array_equal(one.imputed, other.imputed)
        for one, other in zip(before.comparisons, after.comparisons, strict=True)
    ]
    assert same == [True] * 2 + [False] * 6


def test_one_slide_in_several_tables_keeps_its_safeguard(pilot_tables):
    apart, together = (
        quick(pilot_tables, size=6, samples=PATIENTS.assign(slide=slide))
        for slide in (PATIENTS["patient"] % 2, "one")
    )
    assert (apart.model.description.held_out, apart.model.description.one_slide) == (
        "slides",
        False,
    )
    assert "cannot show the shift between slides" in together.notes[-1]
    assert (together.panel["score"] - together.panel["score_low"]).min() >= 0.1


@pytest.mark.parametrize(
    ("change", "cause"), [(np.log1p, "scales differ in 3"), (np.zeros_like, "cells of 3")]
)
def test_a_pilot_sample_on_another_scale_is_refused(change, cause, pilot_tables):
    odd = pilot_tables["3"].copy()
    odd.iloc[:, 1:21] = change(odd.iloc[:, 1:21].to_numpy())
    with pytest.raises(InputError, match=cause):
        quick(pilot_tables | {"3": odd})


def test_a_panel_may_be_any_sequence_of_names(pilot_tables):
    columns = pilot_tables["1"].columns
    design = quick(pilot_tables, panel=columns[3:5], keep=np.array(["CD3"]), ignore="AFP")
    assert design.stain == ["CD3", "PanCK"]
    assert "AFP" not in design.model.withheld


def test_every_form_of_input_gives_one_design(pilot, pilot_tables, tmp_path):
    shutil.copytree(pilot / "quantification", tmp_path / "tables")
    sheet = pd.read_csv(pilot / "samples.csv")
    sheet.assign(
        slide="TMA", table=[f"tables/{n}--simulated_cell.csv" for n in sheet["sample"]]
    ).to_csv(tmp_path / "s.csv", index=False)
    joined = pd.concat([table.assign(imageid=name) for name, table in pilot_tables.items()])
    shuffled = pilot_tables | {
        "3": pilot_tables["3"][
            ["CellID", *pilot_tables["3"].columns[20:0:-1], *joined.columns[21:-1]]
        ]
    }
    sheet["slide"] = "TMA"
    expected = quick(pilot, size=4).panel
    for other, options in (
        (tmp_path / "tables", {"samples": sheet}),
        (tmp_path / "s.csv", {}),
        (joined, {"samples": sheet}),
        (joined.assign(slide="TMA", patient=(joined["imageid"].astype(int) + 1) // 2), {}),
        (shuffled, {"samples": sheet}),
    ):
        pd.testing.assert_frame_equal(quick(other, size=4, **options).panel, expected, atol=1e-3)


def test_one_slide_is_scored_on_a_region_and_says_so(pilot_tables):
    design = quick(pilot_tables["1"], size=6)
    assert design.model.description.held_out == "regions"
    assert "cannot show the shift between slides" in design.notes[-1]


def test_a_pilot_with_nothing_to_spare_says_so_and_its_model_works(pilot_tables, tmp_path):
    tables = {
        n: t[["CellID", "Ki67", "AFP", "X_centroid", "Y_centroid"]] for n, t in pilot_tables.items()
    }
    design = quick(tables, out=tmp_path)
    assert any("No marker is withheld" in note for note in design.notes)
    assert leanplex.impute(tables["1"], tmp_path / "model.leanplex").table.equals(tables["1"])


def test_a_copied_sample_and_a_missing_patient_are_refused(pilot_tables):
    with pytest.raises(InputError, match="samples 1 and copy hold the same cells"):
        quick(pilot_tables | {"copy": pilot_tables["1"].iloc[::-1]})
    with pytest.raises(InputError, match="no patient is given for 2"):
        quick(pilot_tables, samples=pd.DataFrame({"sample": ["1"], "patient": ["p"]}))


def test_a_seed_fixes_the_model(pilot_tables, tmp_path):
    for name in "ab":
        leanplex.save_model(
            leanplex.design(pilot_tables["1"], size=3, seed=5).model, tmp_path / name
        )
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_shared_sheet_does_not_make_two_pilots_in_memory_one(pilot_tables, tmp_path):
    (weights := tmp_path / "weights.csv").write_text("marker_name,weight\nCD5,2\n")
    options = {"panel": ["DNA1", "CD3", "PanCK"], "imputer": "linear", "weights": weights}
    tables = list(pilot_tables.items())
    leanplex.design(dict(tables[:3]), tmp_path / "out", **options)
    with pytest.raises(leanplex.InputError, match="would be lost"):
        leanplex.design(dict(tables[3:6]), tmp_path / "out", **options)
