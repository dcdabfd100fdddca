"""Pilots whose panels overlap in part. CD19 is CD20's twin, CD163 CD68's, and CD5 CD3's."""

import numpy as np
import pytest

import leanplex
from leanplex.cells.sample import Cells
from leanplex.evaluation.splits import Units
from leanplex.selection.problem import Evidence

FIRST_ONLY, SECOND_ONLY = ["CD20", "CD19"], ["CD68", "CD163"]
PANEL = ["DNA1", "CD3", "PanCK", "CD20", "CD68"]


@pytest.fixture(scope="module")
def two_labs(pilot_tables):
    """One sample from each, so that no whole sample can be held out."""
    return {
        "first": pilot_tables["1"].drop(columns=SECOND_ONLY),
        "second": pilot_tables["3"].drop(columns=FIRST_ONLY).rename(columns={"DNA1": "DAPI"}),
    }


@pytest.fixture(scope="module", params=["linear", pytest.param("table", marks=pytest.mark.slow)])
def joined(request, two_labs):
    return leanplex.design(two_labs, panel=PANEL, imputer=request.param)


def test_each_marker_is_graded_on_the_samples_that_have_it(joined):
    withheld = joined.panel.set_index("marker_name").query("role != 'stain'")
    assert withheld[["score", "gate_f1"]].notna().all(axis=None)
    assert withheld["gate_f1"][["CD19", "CD163", "CD5"]].min() > 0.8
    notes = " ".join(joined.notes)
    assert "Never seen together: CD68, CD163 with CD20, CD19" in notes
    assert "on first alone, since the rest lack them: CD20, CD19" in notes


def test_a_stain_never_seen_with_a_marker_has_no_part_in_it(joined, full_table, tmp_path):
    leanplex.save_model(joined.model, path := tmp_path / "model.leanplex")
    table = full_table[["CellID", *PANEL, "X_centroid", "Y_centroid"]]
    turned = table.assign(CD68=table["CD68"].to_numpy()[::-1])
    usual = leanplex.impute(table, path, all_markers=True)
    other = leanplex.impute(turned, path, all_markers=True, force=True)
    assert usual.table["CD19"].equals(other.table["CD19"])
    assert not usual.table["CD163"].equals(other.table["CD163"])
    for marker in ("CD19", "CD163"):
        assert usual.table[marker].corr(full_table[marker]) > 0.8


def sample(name, stained, patient=None):
    shared = np.random.default_rng(0).normal(size=(400, 1))
    values = np.where(stained, shared, np.nan)
    return Cells(name, ("A", "B", "C"), values, np.tile(shared, 2), patient=patient)


def test_correlations_come_from_the_samples_that_have_both():
    evidence = Evidence([sample("1", [1, 1, 0]), sample("2", [1, 0, 1])], np.ones(3))
    assert evidence.spearman[0] == pytest.approx(1, abs=0.01)
    assert evidence.spearman[1, 2] == 0
    assert np.linalg.eigvalsh(evidence.within_samples).min() > -1e-9


@pytest.mark.parametrize("seed", range(5))
def test_no_fold_holds_out_every_sample_of_a_marker(seed):
    samples = [sample(str(n), [1, n < 2, n >= 2], f"p{n}") for n in range(12)]
    units = Units.of(samples)
    assert units.unit == "patients"
    for split in units.folds(4, np.random.default_rng(seed)):
        assert np.any([cells.stained for cells in split.rest], axis=0).all()


def test_tables_with_no_antibody_in_common_are_refused(two_labs):
    other = two_labs["second"][["CellID", "DAPI", *SECOND_ONLY, "X_centroid", "Y_centroid"]]
    with pytest.raises(leanplex.InputError, match="no antibody in common"):
        leanplex.design(two_labs | {"second": other})
