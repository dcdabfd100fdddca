"""One faulty stain in a simulated sample is named, and spoils nothing unnoticed."""

import numpy as np
import pytest

import leanplex

FAULTS = {
    "zeros": (lambda cells: 0, "constant"),
    "saturated": (lambda cells: 65535, "constant"),
    "background": (lambda cells: np.random.default_rng(0).normal(400, 30, cells), "noise"),
}


def checked(table, model, **options):
    (check,) = leanplex.impute(table, model, **options).checks
    return check


@pytest.mark.parametrize("fault", FAULTS)
def test_a_dead_stain_refuses_the_sample_until_it_is_named(fault, budget_model, cut):
    values, symptom = FAULTS[fault]
    table = cut(budget_model)
    table = table.assign(CD20=values(len(table)))
    check = checked(table, budget_model)
    assert (check["status"], check["faulty_stains"]) == ("refused", {"CD20": symptom})
    (problem,) = check["problems"]
    assert "CD19" in problem
    assert "--failed CD20" in problem
    mended = leanplex.impute(table, budget_model, failed=["CD20"]).table
    sound = leanplex.impute(cut(budget_model), budget_model, failed=["CD20"]).table
    assert mended.drop(columns="CD20").equals(sound.drop(columns="CD20"))


def test_two_swapped_columns_are_named(budget_model, cut):
    table = cut(budget_model).rename(columns={"CD20": "SMA", "SMA": "CD20"})
    check = checked(table, budget_model)
    assert (check["status"], check["faults"]) == ("refused", ["swapped_stains"])
    assert set(check["faulty_stains"]) == {"CD20", "SMA"}
    assert checked(table, budget_model, force=True)["grades"]["CD19"] == "poor"


def test_a_constant_stain_that_nothing_rests_on_counts_as_missing(budget_model, cut):
    table = cut(budget_model)
    result = leanplex.impute(table.assign(DNA1=65535), budget_model)
    assert result.checks[0]["faulty_stains"] == {"DNA1": "constant"}
    without = leanplex.impute(table, budget_model, failed=["DNA1"])
    assert result.table["CD5"].equals(without.table["CD5"])


def test_a_constant_stain_is_found_in_a_few_cells(budget_model, cut):
    check = checked(cut(budget_model).head(30).assign(CD20=65535), budget_model)
    assert check["faulty_stains"] == {"CD20": "constant"}
    assert check["missing_values"] == {"CD20": 30}
    assert not any(check["grades"].values())


def test_another_panel_is_told_what_would_work(cli, budget_model, cut, full_table, tmp_path):
    with pytest.raises(leanplex.InputError, match=r"--failed CD20 .*`design --panel`"):
        leanplex.impute(cut(budget_model).drop(columns="CD20"), budget_model)
    full_table.drop(columns="CD5").to_csv(tmp_path / "a.csv", index=False)
    run = cli("impute", tmp_path / "a.csv", "--model", budget_model, "-o", tmp_path / "out")
    assert "`design --panel` would" in run.out
