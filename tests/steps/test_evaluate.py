"""`evaluate` on simulated cores that the model has not seen."""

import numpy as np
import pandas as pd
import pytest

import leanplex


@pytest.fixture(scope="module")
def evaluation(unseen, budget_model):
    samples = pd.DataFrame({"sample": [9, 10, 11, 12], "subtype": list("aabb")})
    return leanplex.evaluate(
        unseen, budget_model, samples=samples, cell_types=unseen / "cell_types.csv"
    )


def test_metrics_are_those_of_the_imputed_tables(evaluation, unseen, budget_model):
    tables = leanplex.impute(unseen, budget_model, suffix="_i").tables
    metrics = evaluation.metrics.set_index(["group", "marker_name"])
    for group, names in {"all": list(tables), "subtype=b": ["11", "12"]}.items():
        pooled = pd.concat([tables[name] for name in names])
        expected = {
            "spearman": np.mean(
                [tables[n]["CD5"].corr(tables[n]["CD5_i"], "spearman") for n in names]
            ),
            "pooled_spearman": pooled["CD5"].corr(pooled["CD5_i"], "spearman"),
            "mean_absolute_error": (pooled["CD5"] - pooled["CD5_i"]).abs().mean(),
            "cells": len(pooled),
        }
        assert metrics.loc[(group, "CD5"), list(expected)].to_dict() == pytest.approx(
            expected, rel=1e-4
        )


def test_an_independent_marker_is_poor_and_its_correlations_are_inflated(evaluation):
    overall = evaluation.overall.set_index("marker_name")
    assert overall["grade"][["ECAD", "AFP"]].tolist() == ["good", "poor"]
    assert overall["correlation_inflation"]["AFP"] > 0.05


def test_clusters_and_cell_types_survive(evaluation):
    clusters = evaluation.clusters.query("group == 'all'")
    assert clusters["method"].tolist() == ["k-means", "phenograph"]
    assert (clusters["nmi_imputed"] > 0.5).all()
    assert (clusters["nmi_shuffled"] < 0.1).all()
    assert len(evaluation.cell_type_scores) == 5
    assert evaluation.cell_type_scores["f1_imputed"].min() > 0.8


def test_given_gates_decide_the_positives(full_table, budget_model):
    gates = pd.DataFrame({"markers": ["CD5"], "gates": [np.log1p(full_table["CD5"].quantile(0.9))]})
    overall = leanplex.evaluate(full_table, budget_model, gates=gates).overall.set_index(
        "marker_name"
    )
    assert overall["positive_share"]["CD5"] == pytest.approx(0.1, abs=0.005)


def test_pilot_samples_are_left_out_or_flagged(pilot_tables, full_table, budget_model):
    mixed = leanplex.evaluate({"old": pilot_tables["1"], "new": full_table}, budget_model)
    assert set(mixed.metrics["cells"]) == {len(full_table)}
    assert not mixed.metrics["seen_in_training"].any()
    assert leanplex.evaluate(pilot_tables["1"], budget_model).metrics["seen_in_training"].all()
