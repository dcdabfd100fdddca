import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import leanplex
from leanplex import InputError, phenotype
from leanplex.phenotype.learner import Learner


def agreement(result, types):
    return phenotype.compare(types, result.cell_types).kappa


def test_it_learns_a_planted_type_from_its_own_markers(taught, planted):
    table, types = planted(1)
    assert agreement(phenotype.apply(table, taught.model), types) > 0.98
    assert set(taught.model.heaviest()["feature"][:2]) == {"CD3", "CD5"}
    assert len(taught.labels) == 22


@pytest.mark.parametrize("rule", ["uncertainty", "fisher"])
def test_several_types_at_once(planted, rule):
    table, types = planted(0)
    result = phenotype.learn(table, answers=types, queries=15, rule=rule)
    assert result.model.classes == ["B", "T", "tumour"]
    assert agreement(phenotype.apply(planted(1)[0], result.model), planted(1)[1]) > 0.95


def test_the_same_answers_in_any_order_give_the_same_file(taught, planted, tmp_path):
    taught.model.save(tmp_path / "replayed")
    phenotype.learn(planted(0)[0], labels=taught.labels[::-1]).model.save(tmp_path / "refitted")
    assert (tmp_path / "replayed").read_bytes() == (tmp_path / "refitted").read_bytes()


def test_manual_features_are_the_only_ones(planted):
    table, types = planted(0)
    result = phenotype.learn(table, answers=types, types=["T"], features=["cd5"], queries=5)
    assert result.model.encoder.names == ["CD5"]


@pytest.mark.parametrize(
    ("gains", "calm", "reached"),
    [
        ([1.0] * 9, 3, False),
        ([1.0] * 10, 3, True),
        ([9] * 6 + [1, 0.85, 0.7, 0.6], 3, True),
        ([9] * 6 + [1, 0.75, 0.7, 0.6], 2, False),
        ([1] * 9 + [1.3], 0, False),
    ],
)
def test_the_published_stopping_rule(gains, calm, reached):
    answers = ((0, "a"), *((n, "b") for n in range(1, len(gains) + 1)))
    scripted = SimpleNamespace(step=lambda given: SimpleNamespace(gain=gains[len(given) - 2]))
    found = Learner.convergence(scripted, answers)
    assert (found.calm, found.reached) == (calm, reached)


def test_stop_ends_a_replay_early(planted):
    table, types = planted(0)
    result = phenotype.learn(table, answers=types, types=["T"], queries=200, stop=True)
    assert 11 <= len(result.labels) < 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": ["Tcell"]}, "its types are B, T, tumour"),
        ({"types": ["=1+1"]}, "cannot name a cell type"),
        ({"features": ["CD33"]}, "nearest: CD3"),
        ({"rule": "best"}, "uncertainty, fisher"),
    ],
)
def test_mistakes_write_nothing(planted, tmp_path, options, message):
    table, types = planted(0)
    with pytest.raises(InputError, match=message):
        phenotype.learn(table, tmp_path / "out", answers=types, **options)
    assert not list(tmp_path.iterdir())


def test_gain_is_divided_out_unless_kept(taught, planted):
    table, types = planted(1)
    table[["CD3", "CD5"]] *= 10
    corrected = phenotype.apply(table, taught.model)
    assert agreement(corrected, types) > 0.98
    assert "unlike the labelled samples" in corrected.notes[0]
    assert agreement(phenotype.apply(table, taught.model, keep_gain=True), types) < 0.9


def test_a_sample_without_the_type_gets_none(taught, planted):
    table, types = planted(1)
    result = phenotype.apply(table[types["cell_type"] != "T"], taught.model)
    assert result.counts.set_index("cell_type").loc["T", "cells"] == 0


def test_a_result_does_not_depend_on_other_samples(taught, planted):
    table = planted(1)[0]
    alone = phenotype.apply({"a": table}, taught.model).cell_types
    both = phenotype.apply({"a": table, "b": planted(2)[0] * 7}, taught.model).cell_types
    pd.testing.assert_frame_equal(alone, both[: len(table)])


def test_a_missing_marker_is_predicted_or_refused(taught, planted):
    table, types = planted(1)
    result = phenotype.apply(table.drop(columns="CD5"), taught.model)
    assert agreement(result, types) > 0.95
    assert "CD5 could not be read" in result.notes[0]
    with pytest.raises(InputError, match=r"lacks CD., CD."):
        phenotype.apply(table.drop(columns=["CD3", "CD5", "CD20"]), taught.model)


def test_cells_that_lost_their_markers_are_unknown(taught, planted):
    table, _ = planted(1)
    table.loc[:9, ["CD3", "CD5", "CD20"]] = np.nan
    result = phenotype.apply(table, taught.model)
    assert (result.cell_types["cell_type"] == "unknown").tolist() == [True] * 10 + [False] * 490
    assert result.counts["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("lost", ["classifier/weights.npy", "view1/spread.npy"])
def test_a_damaged_model_is_refused(taught, planted, tmp_path, lost):
    taught.model.save(tmp_path / "whole")
    with (
        zipfile.ZipFile(tmp_path / "whole") as whole,
        zipfile.ZipFile(tmp_path / "bad", "w") as bad,
    ):
        for name in whole.namelist():
            bad.writestr(name, whole.read("classifier/means.npy" if name == lost else name))
    with pytest.raises(InputError, match="damaged"):
        phenotype.apply(planted(1)[0], tmp_path / "bad")


def test_from_answers_through_design_to_imputed_cell_types(cli, cores, tmp_path):
    truth, learned = cores / "cell_types.csv", tmp_path / "learned"
    run = cli("phenotype", "learn", cores, "-o", learned, "--answers", truth, "--queries", 25)
    assert run.code == 0, run.err
    assert len(pd.read_csv(learned / "labels.csv")) == 30
    types = learned / "cell_types.csv"
    assert list(pd.read_csv(types)) == ["sample", "CellID", "cell_type", "probability"]

    design = leanplex.design(cores, size=7, cell_types=types, imputer="linear")
    from leanplex.simulation import write_tma

    write_tma(tmp_path / "new", range(9, 10), stained=design.stain)
    leanplex.impute(tmp_path / "new", design.model, tmp_path / "imputed", force=True)
    model, out = learned / "model.leanplex", tmp_path / "applied"
    run = cli("phenotype", "apply", tmp_path / "imputed", "--model", model, "-o", out)
    assert run.code == 0, run.err
    assert "rest on imputed" in run.out
    assert phenotype.compare(tmp_path / "new/cell_types.csv", out / "cell_types.csv").kappa > 0.9
