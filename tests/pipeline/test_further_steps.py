"""Steps on pixels and on whole cohorts give through Nextflow what the command line gives."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import leanplex
from leanplex.simulation import write_tma

pytestmark = pytest.mark.slow


def test_a_pixel_model_is_trained_and_paints_images(
    pipeline, pilot, cli, assert_same_files, tmp_path
):
    panel, new, out = (
        ["DNA1", "CD3", "PanCK", "CD20", "SMA"],
        tmp_path / "new",
        tmp_path / "results",
    )
    write_tma(new, range(9, 11), stained=panel)
    (tmp_path / "apart.config").write_text("process.stageInMode = 'copy'\n")
    pipeline(
        *["-c", "apart.config", "--step", "impute", "--pilot", pilot, "--input", new],
        *["--imputer", "mae", "--steps", 20, "--panel", ",".join(panel), "--batch_mb", 0],
        *["--images", "--all_markers", "--force"],
    )

    options = ["--model", out / "design/model.leanplex", "--images", "--all-markers", "--force"]
    assert cli("impute", new, *options, "-o", tmp_path / "cli").code == 0
    for name in ("dearray/9.ome.tif", "dearray/10.ome.tif"):
        # Each OME header has an identifier of its own, so the bytes differ.
        images = [folder / name for folder in (out / "impute", tmp_path / "cli")]
        assert np.array_equal(*map(tifffile.imread, images))
        assert len(tifffile.imread(images[0])) > len(panel)
        for image in images:
            image.unlink()
    assert_same_files(out / "impute", tmp_path / "cli")


def test_phenotype(pipeline, pilot, unseen, cli, assert_same_files, tmp_path):
    leanplex.phenotype.learn(
        pilot, tmp_path / "taught", types=["T cell"], answers=pilot / "cell_types.csv"
    )
    model = tmp_path / "taught/model.leanplex"
    pipeline("--step", "phenotype", "--input", unseen, "--model", model)

    assert cli("phenotype", "apply", unseen, "--model", model, "-o", tmp_path / "cli").code == 0
    assert_same_files(tmp_path / "results/phenotype", tmp_path / "cli")


def test_order_of_a_score_table(pipeline, cli, tmp_path):
    scores = pd.DataFrame(np.random.default_rng(0).random((30, 7)), columns=list("ABCDEFG"))
    scores.rename_axis("core").to_csv(table := tmp_path / "scores.tsv", sep="\t")
    options = ["--reference", "A,B", "--resamples", 20]
    pipeline("--step", "order", "--input", table, *options)

    assert cli("order", table, *options, "-o", tmp_path / "cli").code == 0
    assert (tmp_path / "results/order/order.csv").read_text() == (
        tmp_path / "cli/order.csv"
    ).read_text()


def test_signatures_are_learned_and_applied(pipeline, unseen, cli, tmp_path):
    write_tma(cohort := tmp_path / "cohort", range(1, 13))
    labels = pd.DataFrame({"sample": range(1, 13), "state": ["well", "ill"] * 6})
    labels.to_csv(cohort / "samples.csv", index=False)
    quick = ["--label", "state", "--normal", "well", "--folds", 3, "--repeats", 1, "--epochs", 1]
    pipeline("--step", "signatures", "--input", cohort, *quick, "--outdir", "learned")
    model = tmp_path / "learned/signatures/model.leanplex"
    pipeline("--step", "signatures", "--input", unseen, "--model", model)

    assert cli("signatures", "apply", unseen, "--model", model, "-o", tmp_path / "cli").code == 0
    scores = (pd.read_csv(tmp_path / f"{run}/scores.csv") for run in ("results/signatures", "cli"))
    pd.testing.assert_frame_equal(*scores, atol=1e-4)


def test_repaired_values_stay_out_of_a_later_step(pipeline, designed, unseen, tmp_path):
    table = pd.read_csv(unseen / "quantification/9--simulated_cell.csv")
    model = designed / "model.leanplex"
    marker = leanplex.load_model(model).withheld[0]
    table.loc[:9, marker] = np.nan
    leanplex.repair(table, tmp_path / "repaired")
    pipeline("--step", "evaluate", "--input", tmp_path / "repaired", "--model", model)

    metrics = pd.read_csv(tmp_path / "results/evaluate/metrics.csv", index_col="marker_name")
    assert metrics["cells"][marker] == len(table) - 10
