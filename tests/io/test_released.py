"""Files that a release wrote must open whole and give the same values. All are simulated."""

import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import tifffile
from scipy import ndimage

import leanplex
from leanplex.signatures.reading import open_cohort, read_tiled
from leanplex.signatures.tiles import Tiling

RELEASED = Path(__file__).parent / "released"
CORE = RELEASED / "core"


def contents(model):
    with zipfile.ZipFile(model) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return members | {"model.json": json.loads(members["model.json"]) | {"leanplex": "any"}}


def assert_pinned(table, name):
    pd.testing.assert_frame_equal(table, pd.read_csv(RELEASED / name), check_dtype=False, rtol=2e-3)


def results_of(model):
    """Everything that `impute` says of each cell, and of the sample."""
    stained = pd.read_csv(RELEASED / "format-1.csv").drop(columns=model.withheld, errors="ignore")
    result = leanplex.impute(stained, model, all_markers=True, force=True)
    parts = result.table[model.withheld], result.intervals["sample"], result.calls["sample"]
    cells = pd.concat([*parts, result.cell_types], axis=1, keys=["value", "bound", "call", "type"])
    cells.columns = list(map(" ".join, cells.columns))
    gates = result.gates.set_index("markers")["sample"].rename("log_gate")
    return cells.iloc[::4].reset_index(drop=True), result.shares.join(gates, on="name")


@pytest.mark.parametrize("name", ["format-2", "adapted-2"])
def test_a_model_with_shares_and_cell_types(name, tmp_path):
    model = leanplex.load_model(RELEASED / f"{name}.leanplex")
    leanplex.save_model(model, tmp_path / "again")
    assert contents(tmp_path / "again") == contents(RELEASED / f"{name}.leanplex")
    for table, part in zip(results_of(model), ("cells", "shares"), strict=True):
        pinned = pd.read_csv(RELEASED / f"{name}-{part}.csv")
        table = pd.read_csv(io.StringIO(table.to_csv(index=False)))
        pd.testing.assert_frame_equal(table, pinned, check_dtype=False, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("kind", ["mae", "mevae"])
def test_a_pixel_model(kind, tmp_path):
    model, out = leanplex.load_model(RELEASED / f"{kind}-1.leanplex"), tmp_path / "out"
    leanplex.save_model(model, tmp_path / "again")
    assert contents(tmp_path / "again") == contents(RELEASED / f"{kind}-1.leanplex")
    leanplex.impute(CORE, model, out, all_markers=True, force=True, images=True)
    table = pd.read_csv(out / "quantification/core--simulated_cell.csv")[["CellID", "ECAD", "CD5"]]
    table = table.merge(pd.read_parquet(out / "qc/core.intervals.parquet"))
    mask = tifffile.imread(CORE / "segmentation/simulated-core/cell.ome.tif")
    table["ECAD_peak"], table["CD5_peak"] = (
        ndimage.maximum(plane, mask, table["CellID"])
        for plane in tifffile.imread(out / "registration/core.ome.tif")[3:]
    )
    expected = pd.read_csv(RELEASED / f"{kind}-1.csv")
    # Painted pixels are whole numbers, so the least change can move one by 1.
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-3, atol=1.01)


def test_a_phenotype_model(tmp_path):
    result = leanplex.phenotype.apply(CORE, RELEASED / "phenotype-1.leanplex")
    assert_pinned(result.cell_types, "phenotype-1.csv")
    result.model.save(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(RELEASED / "phenotype-1.leanplex")


def test_phenotype_labels_teach_the_same_model_again():
    result = leanplex.phenotype.learn(CORE, labels=RELEASED / "phenotype-1-labels.csv")
    assert_pinned(result.labels, "phenotype-1-labels.csv")
    assert_pinned(result.cell_types, "phenotype-1.csv")


def test_a_signatures_model(tmp_path):
    model = leanplex.signatures.load_model(RELEASED / "signatures-1.leanplex")
    assert_pinned(leanplex.signatures.apply(RELEASED / "slide", model).tiles, "signatures-1.csv")
    leanplex.signatures.save_model(model, tmp_path / "again")
    assert contents(tmp_path / "again") == contents(RELEASED / "signatures-1.leanplex")


@pytest.mark.parametrize(
    ("shrink", "fingerprint"), [(1, "7caa1311415ebbd9"), (4, "b8146f81277c415f")]
)
def test_a_signatures_model_still_knows_the_images_that_trained_it(shrink, fingerprint):
    images = open_cohort(RELEASED / "slide", None, None).images
    (slide,) = read_tiled(images, images[0].channels, Tiling(16, shrink, 16))
    assert slide.fingerprint == fingerprint
