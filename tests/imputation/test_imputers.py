"""One conformance suite for every table imputer."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from leanplex.cells.ranks import spearman
from leanplex.imputation import IMPUTERS
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot

PANEL = ["DNA1", "CD3", "PanCK", "CD20", "SMA", "CD68"]
COPIES = ["CD5", "ECAD", "CD19", "CD163", "Vimentin"]


def with_zeros(cells):
    """CD19 as a sparse count: zero in all but the B cells."""
    values = cells.intensities.copy()
    column = values[:, cells.markers.index("CD19")]
    column[column < 1200] = 0
    return replace(cells, intensities=values)


@pytest.fixture(scope="module", params=[n for n, kind in IMPUTERS.items() if not kind.needs_pixels])
def imputer(request, pilot):
    samples = list(map(with_zeros, read_pilot(open_project(pilot)).samples))
    return IMPUTERS[request.param](seed=0).fit(samples, PANEL)


@pytest.fixture(scope="module")
def new(unseen):
    samples = map(with_zeros, read_pilot(open_project(unseen)).samples)
    return max(samples, key=lambda cells: np.count_nonzero(cells.values(["CD19"])))


def imputed(imputer, cells, markers=COPIES):
    return imputer.impute(imputer.view(cells), markers)


def test_planted_copies_are_recovered_and_an_independent_marker_is_not(imputer, new):
    assert (spearman(new.values(COPIES), imputed(imputer, new)) > 0.6).all()
    assert abs(spearman(new.values(["AFP"]), imputed(imputer, new, ["AFP"]))) < 0.45


def test_changing_a_withheld_channel_changes_no_prediction(imputer, new):
    noise = np.random.default_rng(0).random(new.intensities.shape)
    changed = replace(
        new, intensities=np.where(np.isin(new.markers, PANEL), new.intensities, noise)
    )
    assert np.array_equal(imputed(imputer, changed), imputed(imputer, new))


def test_results_do_not_depend_on_chunk_size_or_on_the_other_markers_asked_for(
    imputer, new, monkeypatch
):
    whole = imputed(imputer, new)
    monkeypatch.setattr("leanplex.imputation.base.CHUNK", 7)
    assert np.array_equal(imputed(imputer, new), whole)
    assert np.array_equal(imputed(imputer, new, COPIES[:1]), whole[:, :1])


def test_each_stain_is_estimated_as_if_it_were_missing(imputer, new):
    views = imputer.view(new.only(imputer.panel[1:]))
    stains = imputer.estimate_stains(views)
    if imputer.name == "table":
        imputer = copy(imputer)
        imputer.weights = {name: members[:1] for name, members in imputer.weights.items()}
    for column, marker in enumerate(imputer.panel):
        alone = imputer.estimate(views.showing(np.array(imputer.panel) != marker), [marker])
        assert np.array_equal(np.array(stains)[..., [column]], alone)


def test_row_order_and_pixel_size_do_not_matter(imputer, new):
    order = np.random.default_rng(0).permutation(len(new))
    scaled = {
        name: size * {"Area": 9, "Eccentricity": 1}.get(name, 3)
        for name, size in new.shapes.items()
    }
    other = replace(new, positions=new.positions * 3 + 500, shapes=scaled).take(order)
    assert (
        np.mean(np.isclose(imputed(imputer, other), imputed(imputer, new)[order], rtol=0.01)) > 0.99
    )


def test_columns_spread_as_stained_ones_do_and_keep_their_zeros(imputer, new):
    truth, values = new.values(COPIES), imputed(imputer, new)
    assert np.log1p(values).std(axis=0) == pytest.approx(np.log1p(truth).std(axis=0), rel=0.25)
    assert (values == 0).mean(axis=0) == pytest.approx((truth == 0).mean(axis=0), abs=0.1)
    assert values.min() >= 0


def test_a_sample_without_b_cells_gains_none(imputer, new):
    without = new.take(new.values(["CD19"])[:, 0] == 0)
    assert np.mean(imputed(imputer, new, ["CD19"]) > 1500) > 0.1
    assert np.mean(imputed(imputer, without, ["CD19"]) > 1500) < 0.01


def test_any_subset_of_the_panel_serves(imputer, new):
    fewer = replace(new.only(["CD3", "PanCK"]), positions=None, shapes={})
    assert (spearman(new.values(COPIES[:2]), imputed(imputer, fewer, COPIES[:2])) > 0.6).all()


@pytest.mark.parametrize("cells", [0, 1, 3])
def test_tiny_samples_get_finite_values(imputer, new, cells):
    values = imputed(imputer, new.take(np.arange(cells)))
    assert values.shape == (cells, len(COPIES))
    assert np.isfinite(values).all()
