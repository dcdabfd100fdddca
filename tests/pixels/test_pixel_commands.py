"""The commands on pixels, from end to end. The data is simulated."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

import leanplex
from leanplex.imputation import devices
from leanplex.io.images.segmented import open_segmented
from leanplex.io.images.slide import Slide

TABLE, IMAGE = "quantification/9--simulated_cell.csv", "dearray/9.ome.tif"
MASK = "segmentation/simulated-9/cell.ome.tif"


@pytest.fixture
def core(new_core, tmp_path):
    return shutil.copytree(new_core, tmp_path / "core")


def painted_means(out):
    markers = pd.read_csv(out / "markers.csv")["marker_name"].tolist()
    with open_segmented(out / IMAGE, out / MASK) as segmented:
        return segmented.table(markers)[markers], pd.read_csv(out / TABLE)[markers]


@pytest.mark.slow
def test_design_reports_pictures_and_leaves_nothing_behind(mae_design):
    scores = pd.read_csv(mae_design / "ssim.csv").set_index("marker_name")
    assert set(scores.index) == {"ECAD", "CD5", "CD19", "Ki67", "CK19"}
    assert scores.loc["ECAD", "ssim"] > scores.loc["ECAD", "blank"] + 0.2
    assert 'alt="Cells, stained and imputed"' in (mae_design / "report.html").read_text()
    assert list(mae_design.parent.iterdir()) == [mae_design]


@pytest.mark.slow
def test_images_agree_with_the_table_and_the_sheet(
    cli, shown, mae_design, new_core, stained_core, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new").symlink_to(new_core)
    (tmp_path / "design").symlink_to(mae_design)
    run, out = cli(*shown["impute"]), tmp_path / "imputed"
    assert run.code == 0
    assert f"Networks run on {devices.device_name()}" in run.err
    sheet = pd.read_csv(out / "markers.csv")
    with Slide(out / IMAGE) as slide:
        assert slide.names == list(
            sheet["marker_name"] + np.where(sheet["imputed"], " (imputed)", "")
        )
        assert slide.pixel_size == 0.65
    pixels = tifffile.imread(out / IMAGE)
    np.testing.assert_array_equal(pixels[:4], tifffile.imread(new_core / IMAGE))
    assert not pixels[4:, tifffile.imread(new_core / MASK) == 0].any()
    measured, table = painted_means(out)
    np.testing.assert_allclose(measured, table, atol=0.05)
    assert table["ECAD"].corr(pd.read_csv(stained_core / TABLE)["ECAD"]) > 0.9


@pytest.mark.slow
def test_evaluate_scores_pictures(mae_model, stained_core, tmp_path):
    result = leanplex.evaluate(stained_core, mae_model, tmp_path / "out")
    assert result.overall.set_index("marker_name").loc["CK19", "spearman"] > 0.7
    assert pd.read_csv(tmp_path / "out" / "ssim.csv")["ssim"].median() > 0.6
    assert "salt and pepper" in (tmp_path / "out" / "report.html").read_text()


def test_a_table_model_measures_and_paints_without_keras(linear_model, core, new_core, tmp_path):
    shutil.rmtree(core / "quantification")
    leanplex.save_model(linear_model, tmp_path / "model")
    script = (
        "import sys, leanplex; leanplex.impute(*sys.argv[1:], images=True, suffix='_guess');"
        "assert 'keras' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", script, core, tmp_path / "model", tmp_path / "out"], check=True
    )
    measured, table = painted_means(tmp_path / "out")
    np.testing.assert_allclose(measured, table, atol=0.05)
    np.testing.assert_allclose(
        table["ECAD_guess"], leanplex.impute(new_core, linear_model).table["ECAD"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("cells", [0, 3])
def test_a_core_with_few_cells_or_none(mae_model, core, tmp_path, cells):
    pd.read_csv(core / TABLE)[:cells].to_csv(core / TABLE, index=False)
    leanplex.impute(core, mae_model, tmp_path / "out", images=True)
    measured, table = painted_means(tmp_path / "out")
    assert len(table) == (measured["ECAD"] > 0).sum() == cells


def cut_off(core):
    (core / IMAGE).write_bytes((core / IMAGE).read_bytes()[:50_000])


def relabel(core):
    labels = tifffile.imread(core / MASK)
    tifffile.imwrite(core / MASK, labels[::-1, ::-1])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_off, "9.ome.tif is incomplete"),
        (relabel, "does not agree"),
        (lambda core: (core / MASK).unlink(), "has no mask"),
    ],
)
def test_bad_pixels_write_nothing(linear_model, core, tmp_path, damage, message):
    damage(core)
    with pytest.raises(leanplex.InputError, match=message):
        leanplex.impute(core, linear_model, tmp_path / "out", images=True)
    assert list(tmp_path.iterdir()) == [core]


@pytest.mark.slow
def test_a_pixel_model_refuses_a_bare_table(mae_model, new_core):
    with pytest.raises(leanplex.InputError, match="no image or mask"):
        leanplex.impute(new_core / TABLE, mae_model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--imputer", "mae", "--device", "gpu"], "no GPU was found"),
        (["--device", "tpu"], "--device tpu"),
        (["--imputer", "mae", "--preset", "huge"], "--preset huge"),
        (["--imputer", "mae", "--steps", "0"], "--steps is 0"),
        (["--steps", "10"], "do not apply"),
    ],
)
def test_bad_options(cli, small_pilot, tmp_path, monkeypatch, options, message):
    monkeypatch.setattr(devices, "gpus", list)
    run = cli("design", small_pilot, "-o", tmp_path / "out", *options)
    assert (run.code, message in run.err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.slow
def test_gradient_selection_with_the_mevae_on_one_slide(stained_core, hurried):
    ignore = ["SMA", "CD68", "CD163", "Vimentin", "AFP", "CD45", "CD19", "CD20", "Ki67", "CK19"]
    with hurried():
        design = leanplex.design(
            stained_core, size=3, ignore=ignore, method="gradient", imputer="mevae", steps=10
        )
    assert (len(design.stain), design.stain[0]) == (3, "DNA1")
    assert design.model.imputer.name == "mevae"
    assert list(design.similarity.table["marker_name"]) == design.model.withheld
