"""Shares, calls and group comparisons, on simulated patients with planted answers."""

import numpy as np
import pandas as pd
import pytest

import leanplex
from leanplex import InputError

PANEL, WITHHELD = ["DNA1", "CD3", "CD20", "CK"], ["CD5", "CD19", "Ki67"]
GATES = pd.DataFrame({"markers": PANEL + WITHHELD, "gates": np.log1p(1000)})
LEVELS = {"CD20": (20_000, 300), "CK": (2500, 50)}


def patient(seed, more_t_cells=0.0, cells=300):
    """CD5 follows CD3, and CD19 follows CD20. Nothing tells of Ki67."""
    rng = np.random.default_rng(seed)
    t, b = rng.uniform(0.05, 0.35) + more_t_cells, rng.uniform(0.02, 0.25)
    kind = rng.choice(4, cells, p=[t, b, (1 - t - b) / 2, (1 - t - b) / 2])
    lit = {"DNA1": kind >= 0, "CD3": kind == 0, "CD20": kind == 1, "CK": kind == 2}
    lit |= {"CD5": kind == 0, "CD19": kind == 1, "Ki67": rng.random(cells) < rng.uniform(0, 0.4)}
    haze = rng.lognormal(0, 0.25, cells)
    columns = {
        marker: np.where(on, *LEVELS.get(marker, (4000, 250))) * haze * rng.lognormal(0, 0.1, cells)
        for marker, on in lit.items()
    }
    x, y = np.divmod(np.arange(cells), 20)
    places = {"X_centroid": 10.0 * x, "Y_centroid": 10.0 * y}
    return pd.DataFrame({"CellID": np.arange(cells) + 1, **columns, **places})


def sheet(tables, **columns):
    return pd.DataFrame({"sample": list(tables), "patient": list(tables), **columns})


def true_share(table, marker):
    return (table[marker] > 1000).mean()


@pytest.fixture(scope="module")
def pilot():
    return {f"pilot{n}": patient(n) for n in range(16)}


@pytest.fixture(scope="module")
def model(pilot):
    design = leanplex.design(
        pilot, panel=PANEL, gates=GATES, samples=sheet(pilot), imputer="linear"
    )
    return design.model


@pytest.fixture(scope="module")
def new():
    """Twenty controls, and twenty cases with more T cells."""
    return {f"p{n}": patient(100 + n, 0.15 * (n >= 20)) for n in range(40)}


def reduced(tables, full=()):
    return {n: t if n in full else t.drop(columns=WITHHELD) for n, t in tables.items()}


def cohort(new, stained=8):
    full = [f"p{first + n}" for first in (0, 20) for n in range(stained)]
    return reduced(new, full), sheet(new, arm=np.repeat(["control", "case"], 20))


@pytest.fixture(scope="module")
def imputed(new, model):
    return leanplex.impute(reduced(dict(list(new.items())[:20])), model)


def test_shares_follow_the_stains_and_poor_ones_stay_out(imputed, new, model):
    shares = imputed.shares.set_index("name")
    shares["true"] = [true_share(new[s], m) for m, s in shares["sample"].items()]
    assert set(shares.index) == {*PANEL, "CD5", "CD19"}
    assert shares["share"][PANEL].to_numpy() == pytest.approx(shares["true"][PANEL])
    estimated = shares.loc[["CD5", "CD19"]]
    assert (estimated["share"] - estimated["true"]).abs().max() < 0.04
    assert estimated["true"].between(estimated["low"], estimated["high"]).mean() >= 0.85
    assert (estimated["high"] - estimated["low"]).max() < 0.15
    everything = leanplex.impute(reduced(new)["p0"], model, all_markers=True).shares
    assert everything.set_index("name")["grade"]["Ki67"] == "poor"


def test_gates_and_probabilities_call_the_positive_cells(imputed, new):
    gates = np.expm1(imputed.gates.set_index("markers"))
    assert gates.loc["CD3"].to_numpy() == pytest.approx(1000)
    for row in imputed.shares.query("name == 'CD5'").itertuples():
        called = imputed.tables[row.sample]["CD5"] > gates[row.sample]["CD5"]
        assert called.mean() == pytest.approx(row.share, abs=0.004)
        assert (
            (imputed.calls[row.sample]["CD5"] > 0.5) == (new[row.sample]["CD5"] > 1000)
        ).mean() > 0.97


def test_probabilities_of_a_marker_that_nothing_tells_of_are_modest(new, model):
    chances = leanplex.impute(reduced(new)["p0"], model, all_markers=True).calls["sample"]["Ki67"]
    assert chances.between(0.05, 0.45).all()


def test_a_sample_unlike_the_pilot_gets_a_wider_interval(model):
    tables = reduced({"usual": patient(7000), "odd": patient(7000)})
    # The same shares, but the stains no longer go together as they did.
    tables["odd"][PANEL] = np.random.default_rng(0).permuted(tables["odd"][PANEL], axis=0)
    result = leanplex.impute(tables, model, all_markers=True, force=True)
    shares = result.shares.query("name == 'CD5'")
    usual, odd = shares["high"] - shares["low"]
    assert odd > 1.2 * usual


def test_a_stained_marker_is_counted_and_a_failed_stain_takes_its_shares_with_it(new, model):
    shares = leanplex.impute(new["p0"], model).shares.set_index("name")
    assert set(shares["source"]) == {"measured"}
    assert shares["share"]["Ki67"] == pytest.approx(true_share(new["p0"], "Ki67"))
    failed = leanplex.impute(reduced(new)["p0"], model, failed=["CD3"]).shares
    assert not {"CD3", "CD5"} & set(failed["name"])


def test_the_files_hold_what_the_api_returns(imputed, new, model, tmp_path):
    leanplex.impute({"p0": reduced(new)["p0"]}, model, tmp_path / "out")
    shares = pd.read_csv(tmp_path / "out/shares.csv")
    expected = imputed.shares.query("sample == 'p0'")
    assert list(shares)[:7] == ["sample", "name", "kind", "share", "low", "high", "grade"]
    assert shares["high"].to_numpy() == pytest.approx(expected["high"].to_numpy(), rel=1e-5)
    gates = pd.read_csv(tmp_path / "out/gates.csv")
    pd.testing.assert_frame_equal(gates, imputed.gates[["markers", "p0"]], rtol=1e-5)
    calls = pd.read_parquet(tmp_path / "out/qc/p0.calls.parquet")
    pd.testing.assert_frame_equal(calls, imputed.calls["p0"])
    assert (
        pd.read_csv(tmp_path / "out/markers.csv")["share_grade"].dropna().tolist() == ["good"] * 2
    )


def test_evaluate_names_one_sample_that_is_far_off(new, model):
    tables = dict(list(new.items())[20:26])
    tables["p20"] = tables["p20"].assign(CD5=tables["p20"]["CD5"].clip(upper=400))
    result = leanplex.evaluate(tables, model, samples=sheet(tables))
    row = result.sample_metrics.set_index(["sample", "marker_name"]).loc["p20", "CD5"]
    assert (row["true_share"], row["positives_found"], row["far_off"]) == (0, 0, True)
    assert row["false_positives"] == pytest.approx(300 * row["imputed_share"], abs=1)
    assert any("CD5 in p20 (0% stained" in note for note in result.notes)


def test_compare_finds_the_planted_difference_and_no_other(new, model):
    tables, samples = cohort(new)
    result = leanplex.compare(tables, model, by="arm", reference="control", samples=samples)
    rows = result.comparisons.set_index("name")
    assert set(result.found["name"]) - {"CK"} == {"CD3", "CD5"}
    for marker in ("CD3", "CD5"):
        shares = np.array([true_share(table, marker) for table in new.values()])
        planted = shares[20:].mean() - shares[:20].mean()
        assert rows["difference"][marker] == pytest.approx(planted, abs=0.01)
    assert rows["worth"][["CD3", "CD5", "Ki67"]].tolist() == pytest.approx([1, 2.5, 1], abs=0.2)
    assert (result.refused, result.flags) == ([], [])


def test_further_cores_of_a_patient_add_no_certainty(new, model):
    tables, samples = cohort(new)
    once = leanplex.compare(tables, model, by="arm", samples=samples).comparisons
    tables |= {f"{name}b": table for name, table in tables.items()}
    samples = pd.concat([samples, samples.assign(sample=samples["sample"] + "b")])
    pd.testing.assert_frame_equal(
        leanplex.compare(tables, model, by="arm", samples=samples).comparisons, once
    )


def test_with_too_few_fully_stained_only_the_stains_are_compared(cli, new, model, tmp_path):
    tables, samples = cohort(new, stained=3)
    (tmp_path / "in").mkdir()
    for name, table in tables.items():
        table.to_csv(tmp_path / f"in/{name}.csv", index=False)
    samples.replace("case", "=<b>case").to_csv(tmp_path / "in/samples.csv", index=False)
    leanplex.save_model(model, tmp_path / "model.leanplex")
    given = tmp_path / "in", "--model", tmp_path / "model.leanplex", "-o", tmp_path / "out"
    run = cli("compare", *given, "--by", "Arm", "--reference", "control")
    assert run.code == 3
    assert "CD5, CD19, Ki67. Each group needs 8 patients" in run.err
    rows = pd.read_csv(tmp_path / "out/comparisons.csv")
    assert rows["name"].tolist() == PANEL
    assert set(rows["group"]) == {"'=<b>case"}
    assert "Higher in =&lt;b&gt;case than in control" in (tmp_path / "out/report.html").read_text()


def test_staining_the_patients_with_most_t_cells_is_flagged(new, model):
    cases = sorted(list(new)[20:], key=lambda name: true_share(new[name], "CD3"))
    tables = reduced(new, [*list(new)[:8], *cases[-8:]])
    result = leanplex.compare(tables, model, by="arm", samples=cohort(new)[1])
    (flag,) = result.flags
    assert "patients of case differ from its others in CD" in flag
    assert result.comparisons.query("flag != ''")["name"].tolist() == WITHHELD


def test_pilot_samples_count_as_they_were_imputed_when_held_out(pilot, new, model):
    tables = pilot | {"again": patient(999)} | reduced(dict(list(new.items())[:3]))
    samples = sheet(tables, arm=["a", "b"] * 10).replace({"patient": {"again": "pilot0"}})
    result = leanplex.compare(tables, model, by="arm", samples=samples)
    shares = result.patient_shares.query("name == 'Ki67'").set_index("patient")
    assert shares["imputed"][list(pilot)].to_numpy() == pytest.approx(
        model.caller.pilot_shares[:, 2]
    )
    assert shares["measured"]["pilot0"] == true_share(pilot["pilot0"], "Ki67")
    assert any("Counted as reduced" in note and "again" in note for note in result.notes)


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ("aabb", {"by": "amr"}, r"no sample has a value for amr \(nearest: arm"),
        ("aabb", {"reference": "c"}, "No sample has arm c. Give one of a, b"),
        ("aaaa", {}, "at least two groups"),
        ("aaab", {}, "Too few patients"),
        ("aAbb", {}, "differ only in their capitals"),
    ],
)
def test_groups_that_cannot_be_compared_are_refused(new, model, arms, options, message):
    tables = dict(list(new.items())[:4])
    with pytest.raises(InputError, match=message):
        leanplex.compare(
            tables, model, samples=sheet(tables, arm=list(arms)), **{"by": "arm"} | options
        )
