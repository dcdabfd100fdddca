"""Cell types from design to comparison, on simulated patients with planted answers."""

import numpy as np
import pandas as pd
import pytest
from reading import boxes, opened, squares

import leanplex
from leanplex import InputError
from leanplex.steps.downstream import downstream

# One type shares its name with a marker, and one would run as a formula.
TYPES = {"CD3": "CD3", "CD20": "B", "CK": "=tumour", "FOXP3": "Treg"}
PANEL, WITHHELD = ["DNA1", "CD3", "CD20", "CK"], ["FOXP3", "CD5", "Ki67"]
GATES = pd.DataFrame({"markers": PANEL + WITHHELD, "gates": np.log1p(1000)})
WORKFLOW = pd.DataFrame(
    [
        {"parent": "CD3" if name == "Treg" else "all", "type": name, marker: "pos"}
        for marker, name in TYPES.items()
    ]
)
LEVELS = {"CD20": (20_000, 300), "CK": (2500, 50)}


def patient(seed, more_b_cells=0.0, cells=300):
    """Only FOXP3 tells a Treg from other T cells. `kind` holds the truth."""
    rng = np.random.default_rng(seed)
    shares = rng.uniform([0.15, 0.02, 0.1, 0], [0.3, 0.15, 0.25, 0.1])
    shares[1] += more_b_cells
    kind = rng.choice([*TYPES.values(), "Unknown"], cells, p=[*shares, 1 - shares.sum()])
    lit = {"DNA1": kind != "", **{marker: kind == name for marker, name in TYPES.items()}}
    lit["CD3"] = lit["CD5"] = np.isin(kind, ["CD3", "Treg"])
    lit["Ki67"] = rng.random(cells) < 0.2
    haze = rng.lognormal(0, 0.2, cells)
    columns = {
        marker: np.where(on, *LEVELS.get(marker, (4000, 250))) * haze * rng.lognormal(0, 0.1, cells)
        for marker, on in lit.items()
    }
    x, y = np.divmod(np.arange(cells), 20)
    places = {"X_centroid": 10.0 * x, "Y_centroid": 10.0 * y}
    return pd.DataFrame({"CellID": np.arange(cells) + 1, **columns, **places, "kind": kind})


def sheet(tables, **columns):
    return pd.DataFrame({"sample": list(tables), "patient": list(tables), **columns})


def reduced(tables, full=()):
    return {n: t if n in full else t.drop(columns=[*WITHHELD, "kind"]) for n, t in tables.items()}


def design(pilot, out=None, **options):
    options = {"cell_types": WORKFLOW, "gates": GATES, "imputer": "linear"} | options
    return leanplex.design(pilot, out, samples=sheet(pilot), **options)


@pytest.fixture(scope="module")
def pilot():
    return {f"pilot{n}": patient(n) for n in range(12)}


@pytest.fixture(scope="module")
def typed(pilot, tmp_path_factory):
    design(pilot, out := tmp_path_factory.mktemp("typed"), panel=PANEL)
    return out


@pytest.fixture(scope="module")
def model(typed):
    return leanplex.load_model(typed / "model.leanplex")


@pytest.fixture(scope="module")
def new():
    """Twelve controls, and twelve cases with more B cells."""
    return {f"p{n}": patient(100 + n, 0.15 * (n >= 12)) for n in range(24)}


@pytest.fixture(scope="module")
def controls(new):
    return dict(list(new.items())[:12])


@pytest.fixture(scope="module")
def imputed(controls, model):
    return leanplex.impute(reduced(controls), model)


def test_the_design_names_the_marker_that_would_rescue_a_type(typed):
    types = pd.read_csv(typed / "cell_type_grades.csv", index_col="cell_type")
    assert types.index[types["grade"] == "poor"].tolist() == ["Treg"]
    assert types.loc["Treg", "rescue"] == "FOXP3"
    assert pd.isna(types.loc["B", "rescue"])
    assert types.loc["Treg", "taken_for"] == "CD3"
    assert types.loc["B", "share_grade"] == "good"
    page = (typed / "report.html").read_text()
    assert page.index("also staining FOXP3 would rescue it") < page.index("Stain these")


@pytest.mark.slow
def test_with_no_size_the_panel_is_the_smallest_that_leaves_no_type_poor(pilot):
    # Nothing can tell this type, so it must not draw markers in.
    tables = {
        name: t.assign(kind=t["kind"].mask(t.index % 40 == 0, "luck")) for name, t in pilot.items()
    }
    result = design(tables, cell_types="kind")
    types, panel = (
        result.cell_type_grades.set_index("cell_type"),
        result.panel.set_index("marker_name"),
    )
    assert "FOXP3" in result.stain
    assert "Ki67" not in result.stain
    assert not {"CD3", "CD5"} <= set(result.stain)
    assert types.index[types["grade"] == "poor"].tolist() == ["luck"]
    assert not types.loc["luck", "within_reach"]
    assert panel.loc["FOXP3", "cell_types"].startswith("Treg")


def test_calls_are_as_sure_as_they_say(imputed, controls):
    calls = imputed.cell_types
    right = calls["cell_type"] == np.concatenate([table["kind"] for table in controls.values()])
    assert right[calls["cell_type"] == "B"].mean() > 0.98
    assert set(calls["grade"][calls["cell_type"] == "Treg"]) == {"poor"}
    for name in ("CD3", "Treg"):
        rows = calls["cell_type"] == name
        assert calls["probability"][rows].mean() == pytest.approx(right[rows].mean(), abs=0.12)


def test_shares_sum_to_one_and_their_intervals_hold(imputed, controls):
    shares = imputed.shares.query("kind == 'cell_type'")
    true = pd.Series(
        [(controls[row.sample]["kind"] == row.name).mean() for row in shares.itertuples()],
        shares.index,
    )
    assert np.allclose(shares.groupby("sample")["share"].sum(), 1)
    assert true.between(shares["low"], shares["high"]).mean() > 0.8
    widths = (shares["high"] ** 0.5 - shares["low"] ** 0.5).groupby(shares["name"]).mean()
    assert widths["Treg"] > 1.5 * widths["B"]
    assert set(shares["grade"][shares["name"] == "Treg"]) == {"poor"}


def test_the_sheet_is_the_tables_in_memory_whatever_else_was_stained(
    imputed, controls, typed, tmp_path
):
    leanplex.impute(controls, typed / "model.leanplex", tmp_path / "out")
    written = pd.read_csv(tmp_path / "out/cell_types.csv")
    expected = imputed.cell_types.astype({"cell_type": str}).replace("=tumour", "'=tumour")
    assert written.drop(columns="probability").to_dict("list") == expected.drop(
        columns="probability"
    ).to_dict("list")
    assert np.allclose(written["probability"], expected["probability"])
    with pytest.raises(InputError, match="cannot stand in for true ones"):
        leanplex.evaluate(controls, typed / "model.leanplex", cell_types=imputed.cell_types)

    reduced(controls)["p0"].to_csv(tmp_path / "p0.csv", index=False)
    downstream(tmp_path / "p0.csv", typed / "model.leanplex", tmp_path / "slot")
    alone = pd.read_csv(tmp_path / "slot/qc/p0.cell_types.csv")
    pd.testing.assert_frame_equal(alone, written[written["sample"] == "p0"])


def test_a_failed_stain_spoils_its_type_and_a_lost_cell_has_none(controls, model):
    table = reduced(controls)["p0"]
    table.loc[:4, PANEL] = np.nan
    result = leanplex.impute(table, model, failed=["CD20"], force=True)
    assert result.cell_types[["cell_type", "probability"]][:5].isna().all(axis=None)
    assert result.cell_types["cell_type"][5:].notna().all()
    shares = result.shares.query("kind == 'cell_type'").set_index("name")
    assert shares.loc["B", "grade"] == "poor"
    assert shares.loc["B", "low"] < (controls["p0"]["kind"] == "B").mean() < shares.loc["B", "high"]


@pytest.mark.parametrize("cells", [1, 15])
def test_a_few_cells_with_no_positions_get_types_but_no_share_grade(cells, controls, model):
    result = leanplex.impute(controls["p0"][["CellID", *PANEL]][:cells], model)
    assert result.cell_types["cell_type"].notna().sum() == cells
    assert set(result.shares.query("kind == 'cell_type'")["grade"]) == {"poor"}


@pytest.mark.slow
def test_evaluate_finds_true_types_by_the_stored_workflow(controls, model, tmp_path):
    some = dict(list(controls.items())[:4])
    result = leanplex.evaluate(some, model, tmp_path)
    scores = result.cell_type_scores.set_index("cell_type")
    assert scores.loc["B", "f1"] > 0.97
    assert scores.loc["Treg", "grade"] == scores.loc["Treg", "pilot_grade"] == "poor"
    shares = result.cell_type_shares.query("cell_type == 'Treg'")
    planted = [(table["kind"] == "Treg").mean() for table in some.values()]
    assert shares["true_share"].tolist() == pytest.approx(planted)
    assert "as impute calls them" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("source", [None, "kind"])
def test_compare_finds_the_planted_difference_in_a_type(source, new, model):
    full = [f"p{first + n}" for first in (0, 12) for n in range(8)]
    result = leanplex.compare(
        reduced(new, full),
        model,
        by="arm",
        reference="control",
        samples=sheet(new, arm=np.repeat(["control", "case"], 12)),
        cell_types=source,
    )
    b_cells = result.comparisons.set_index(["kind", "name"]).loc["cell_type", "B"]
    planted = np.reshape([(table["kind"] == "B").mean() for table in new.values()], (2, -1))
    assert b_cells["difference"] == pytest.approx(np.diff(planted.mean(axis=1))[0], abs=0.01)
    assert b_cells["q_value"] < 0.01
    assert (b_cells["source"], b_cells["group_stained"]) == ("imputed", 8)


@pytest.mark.slow
def test_cell_types_have_their_own_grid_and_their_misses_head_the_page(page, model, tmp_path):
    new = {"a": patient(100), "b": patient(101, more_b_cells=0.2)}
    leanplex.impute(reduced(new), model, tmp_path / "impute")
    assert boxes(opened(page, tmp_path / "impute"))["These cell types do not come back"] == ["Treg"]
    heads = page.locator(".grid").first.locator("thead th").all_inner_texts()
    assert {"B\ncells good", "Treg\ncells poor"} <= {head.rpartition("\n")[0] for head in heads}
    new["b"] = new["b"].replace({"kind": {"B": "Unknown"}})
    leanplex.evaluate(new, model, tmp_path / "evaluate", cell_types="kind")
    assert "far off in 1 of 2 samples" in opened(page, tmp_path / "evaluate").inner_text("h1")
    assert [squares(page)[sample, "B"][0] == "poor" for sample in "ab"] == [False, True]


def test_controls_teach_a_batchs_types_and_grade_them(new, model):
    # In this batch the CK antibody also binds B cells, and CD20's is weak.
    batch = {
        name: table.assign(CD20=table["CD20"] / 40 + 290, CK=table["CK"] + table["CD20"] / 80)
        for name, table in list(new.items())[12:17]
    }
    stained, unseen = dict(list(batch.items())[:3]), dict(list(batch.items())[3:])
    adapted = leanplex.adapt(stained, model, cell_types="kind", force=True)

    def b_cells_found(model):
        calls = leanplex.impute(reduced(unseen), model, force=True).cell_types["cell_type"]
        return (calls[pd.concat(unseen.values())["kind"].to_numpy() == "B"] == "B").mean()

    assert b_cells_found(adapted.model) > max(0.85, b_cells_found(model) + 0.3)
    grades = adapted.cell_type_grades.set_index("cell_type")
    assert grades.loc[["B", "Treg"], "grade"].tolist() == ["good", "poor"]
    assert len(adapted.model.types.pilot_shares) == len(model.types.pilot_shares) + 3
    by_workflow = leanplex.adapt(dict(list(new.items())[:3]), model).cell_type_grades
    assert by_workflow.set_index("cell_type").loc["B", "f1_after"] > 0.95
