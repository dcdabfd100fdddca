"""`adapt`, on a simulated batch whose staining differs from the pilot's in known ways."""

import json
import shlex
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from manual import ROOT, commands
from scipy.stats import spearmanr

import leanplex
from leanplex.simulation import CHANNELS, simulate_core, write_tma

PANEL = ["DNA1", "CD3", "PanCK", "CD20", "SMA", "CD68"]
GAINS = {"CD5": 6, "ECAD": 0.2, "CD19": 3, "CD3": 2.5}


def restained(table):
    """Other gains, and a CD163 antibody that binds B cells in place of macrophages."""
    table = table.assign(CD163=0.5 * table["CD19"] + 0.02 * table["CD163"])
    return table.assign(**{marker: gain * table[marker] for marker, gain in GAINS.items()})


def panel_only(table):
    return table.drop(columns=[marker for marker in CHANNELS if marker not in PANEL])


def around(table, x, y, cells):
    distance = np.hypot(table["X_centroid"] - x, table["Y_centroid"] - y)
    return table.loc[distance.nsmallest(cells).index].sort_index()


@pytest.fixture(scope="module")
def slide():
    return restained(simulate_core(77, side=620).table)


@pytest.fixture(scope="module")
def fields(slide):
    places = {"a": (310, 100), "b": (130, 410), "c": (490, 410)}
    return {name: around(slide, *place, 200) for name, place in places.items()}


@pytest.fixture(scope="module")
def others(slide, fields):
    return ~slide.index.isin(pd.concat(fields.values()).index)


@pytest.fixture(scope="module")
def adapted(fields, budget_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("adapted")
    leanplex.adapt(fields, budget_model, out)
    return out


def impute(table, model):
    return leanplex.impute(panel_only(table), model, all_markers=True)


def by_marker(result):
    return result.panel.set_index("marker_name")


def test_a_changed_marker_is_learnt_and_the_others_are_no_worse(
    adapted, budget_model, slide, others
):
    def scores(model):
        table = impute(slide, model).table[others]
        return pd.Series({m: spearmanr(table[m], slide[m][others])[0] for m in markers})

    markers = ["CD163", "CD5", "ECAD", "CD19", "CK19", "Vimentin"]
    before, after = scores(budget_model), scores(adapted / "model.leanplex")
    assert after["CD163"] > max(before["CD163"] + 0.4, 0.7)
    assert (after > before - 0.02).all()
    panel = pd.read_csv(adapted / "panel.csv", index_col="marker_name")
    assert np.allclose(panel.loc[markers, "spearman_after"], after, atol=0.12)
    assert np.allclose(panel.loc[markers, "spearman_before"], before, atol=0.2)
    assert panel.loc[["CD163", "AFP"], "role"].tolist() == ["impute", "drop"]
    assert panel.index[panel["role"] == "stain"].sort_values().tolist() == sorted(PANEL)


def test_values_intervals_gates_and_shares_are_on_the_batchs_scale(adapted, slide, others):
    result = impute(slide, adapted / "model.leanplex")
    gates = pd.read_csv(adapted / "panel.csv", index_col="marker_name")["threshold"]
    (bounds,), (calls,) = result.intervals.values(), result.calls.values()
    shares = result.shares.set_index("name")
    for marker in ("CD5", "ECAD", "CD19", "CD163"):
        truth, share = slide[marker].to_numpy(), (slide[marker] > gates[marker]).mean()
        assert np.median(result.table[marker] / truth) == pytest.approx(1, abs=0.15)
        covered = (bounds[f"{marker}_low"] <= truth) & (truth <= bounds[f"{marker}_high"])
        assert 0.8 < covered[others].mean() < 0.99
        assert 0.05 < share < 0.7
        assert shares.loc[marker, "low"] < share < shares.loc[marker, "high"]
        assert shares.loc[marker, "share"] == pytest.approx(share, abs=0.06)
        assert calls[marker].mean() == pytest.approx(share, abs=0.06)


def test_a_field_in_one_niche_is_not_taken_for_the_whole_slide(slide, budget_model):
    places = slide[["X_centroid", "Y_centroid"]].to_numpy()[::40]
    field = max((around(slide, *xy, 150) for xy in places), key=lambda f: f["CD19"].mean())
    assert field["CD19"].mean() > 1.5 * slide["CD19"].mean()
    table = impute(slide, leanplex.adapt(field, budget_model).model).table
    assert table["CD19"].mean() == pytest.approx(slide["CD19"].mean(), rel=0.15)


def test_markers_that_the_controls_lack_keep_their_values(fields, slide, budget_model):
    lacking = {name: table.drop(columns="CK19") for name, table in fields.items()}
    lacking["a"] = lacking["a"].drop(columns="CD163").assign(CD5=65535)
    result = leanplex.adapt(lacking, budget_model)
    panel = by_marker(result)
    assert panel.loc[["CK19", "CD163", "CD5"], "adapted"].tolist() == [False, True, True]
    assert panel.loc["CK19", "grade"] == panel.loc["CK19", "pilot_grade"]
    table = impute(slide, result.model).table
    assert table["CK19"].equals(impute(slide, budget_model).table["CK19"])
    assert np.median(table["CD5"] / slide["CD5"]) == pytest.approx(1, abs=0.15)


def test_a_marker_that_controls_spoil_is_graded_poor(fields, budget_model):
    rng = np.random.default_rng(0)
    noisy = {n: t.assign(CK19=rng.lognormal(6, 0.3, len(t))) for n, t in fields.items()}
    row = by_marker(leanplex.adapt(noisy, budget_model)).loc["CK19"]
    assert row["pilot_grade"] != "poor"
    assert row[["grade", "share_grade", "role"]].tolist() == ["poor", "poor", "drop"]


def test_where_controls_do_not_help_cells_keep_their_order(full_table, budget_model):
    result = leanplex.adapt(around(full_table, 144, 144, 60), budget_model)
    kept = by_marker(result).query("pilot_weight == 1").index
    assert len(kept)
    old, new = (impute(full_table, model).table[kept] for model in (budget_model, result.model))
    assert old.corrwith(new, method="spearman").min() > 0.9999


def test_given_gates_become_the_batchs(fields, budget_model):
    gates = pd.DataFrame({"marker_name": ["CD5"], "gates": [np.log1p(5000)]})
    row = by_marker(leanplex.adapt(fields, budget_model, gates=gates)).loc["CD5"]
    assert row[["threshold", "gate"]].tolist() == [pytest.approx(5000), "given"]
    assert row["positive_share"] == (pd.concat(fields.values())["CD5"] > 5000).mean()


def test_the_manuals_commands_give_the_same_values_from_files(
    cli, fields, adapted, budget_model, slide, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for folder, tables in {"controls": fields, "slide2": {"all": panel_only(slide)}}.items():
        (tmp_path / folder).mkdir()
        for name, table in tables.items():
            table.to_csv(f"{folder}/{name}.csv", index=False)
    shutil.copytree(budget_model.parent, "design")
    assert [cli(*shlex.split(line)[1:]).code for line in commands("docs/controls.md")] == [0, 0]
    ours = pd.read_csv("imputed/quantification/all.csv")
    theirs = impute(slide, adapted / "model.leanplex").table[ours.columns]
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-3, check_dtype=False)
    assert "Spearman before" in (tmp_path / "adapted" / "report.html").read_text()


def test_the_model_knows_its_controls_by_their_held_out_shares_and_holds_no_cell(
    adapted, fields, budget_model
):
    model, pilot = map(leanplex.load_model, (adapted / "model.leanplex", budget_model))
    assert model.description.pilot_fingerprints[:-3] == pilot.description.pilot_fingerprints
    gate, column = model.gates(["CD19"]).threshold[0], model.withheld.index("CD19")
    true = [(table["CD19"] > gate).mean() for table in fields.values()]
    assert model.caller.pilot_shares[-3:, column] == pytest.approx(true, abs=0.08)
    with zipfile.ZipFile(adapted / "model.leanplex") as archive:
        shapes = [np.load(archive.open(n)).shape for n in archive.namelist() if n.endswith("npy")]
        assert json.loads(archive.read("model.json"))["settings"]["controls"]["cells"] == 600
    assert not {200, 600} & {size for shape in shapes for size in shape}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (panel_only, "no stain of a withheld marker"),
        (lambda table: table.head(15), "too small"),
        (lambda table: table.assign(**np.log1p(table[CHANNELS])), "pilot's scale"),
        (lambda table: table.assign(CD20=65535), "CD20 is empty or has failed"),
        (lambda table: table.rename(columns={"CD20": "SMA", "SMA": "CD20"}), "swapped"),
    ],
)
def test_unfit_controls_are_refused(change, message, fields, budget_model, tmp_path):
    with pytest.raises(leanplex.InputError, match=message):
        leanplex.adapt({n: change(t) for n, t in fields.items()}, budget_model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_neither_imputed_values_nor_an_adapted_model_can_be_adapted_to(
    fields, slide, adapted, budget_model
):
    with pytest.raises(leanplex.InputError, match="already adapted"):
        leanplex.adapt(fields, adapted / "model.leanplex")
    with pytest.raises(leanplex.InputError, match=r"[Ii]mputed"):
        leanplex.adapt(impute(slide, budget_model).table, budget_model)


@pytest.mark.parametrize(
    "name", ["format-1", *(pytest.param(n, marks=pytest.mark.slow) for n in ("mae-1", "mevae-1"))]
)
def test_any_imputer_adapts_even_from_format_1(name, tmp_path):
    pilot = leanplex.load_model(ROOT / f"tests/io/released/{name}.leanplex")
    write_tma(tmp_path / "controls", range(12, 13))
    write_tma(tmp_path / "new", range(13, 14), stained=pilot.panel)
    leanplex.adapt(tmp_path / "controls", pilot, tmp_path / "out")
    truth = simulate_core(13).table[pilot.withheld]
    before, after = (
        leanplex.impute(tmp_path / "new", model, all_markers=True, force=True).table[truth.columns]
        for model in (pilot, tmp_path / "out" / "model.leanplex")
    )
    assert not after.equals(before)
    scores = [truth.corrwith(table, method="spearman").mean() for table in (before, after)]
    assert scores[1] > scores[0] - 0.03
