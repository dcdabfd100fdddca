"""Steps on pixels and on whole cohorts give through Nextflow what the command line gives."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile

import leanplex
from leanplex.simulation import write_tma

pytestmark = pytest.mark.slow


def test_a_pixel_model_is_trained_and_paints_images(
    pipeline, run, image, apart, configure, pilot, cli, assert_same_files, tmp_path
):
    panel, new, out = (
        ["DNA1", "CD3", "PanCK", "CD20", "SMA"],
        tmp_path / "new",
        tmp_path / "results",
    )
    write_tma(new, range(9, 11), stained=panel)
    # The same image under another name stands in for the GPU's, and Docker is not asked for one.
    run("docker", "tag", image, "stand-in:gpu")
    configure("process { withName: '.*' { containerOptions = '' } }")
    profile = ["-profile", "docker,gpu", "--container", image, "--gpu_container", "stand-in:gpu"]

    done = pipeline(
        *profile,
        *["--step", "impute", "--pilot", pilot, "--input", new],
        *["--imputer", "mae", "--steps", 20, "--panel", ",".join(panel)],
        *["--images", "--all_markers", "--force"],
    )

    used = json.loads((out / "pipeline_info/impute.json").read_text())["versions"]
    on_gpu = {name.split(":")[-1] for name in used if used[name]["image"] == "stand-in:gpu"}
    assert on_gpu == done.given_images == {"LEANPLEX_DESIGN", "LEANPLEX_IMPUTE"}
    assert ".tif" not in "".join(done.files(".command.run", "SURVEY"))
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

    stub = pipeline(*profile, "-stub", "--step", "evaluate", "--input", pilot, *options[:2])
    assert "stand-in:gpu" in stub.files(".command.run", "EVALUATE")[0]


def test_order_of_a_score_table(pipeline, cli, tmp_path):
    scores = pd.DataFrame(np.random.default_rng(0).random((30, 7)), columns=list("ABCDEFG"))
    scores.rename_axis("core").to_csv(table := tmp_path / "scores.tsv", sep="\t")
    options = ["--reference", "A,B", "--resamples", 20]
    pipeline("--step", "order", "--input", table, *options)

    assert cli("order", table, *options, "-o", tmp_path / "cli").code == 0
    assert (tmp_path / "results/order/order.csv").read_text() == (
        tmp_path / "cli/order.csv"
    ).read_text()


def test_repaired_values_stay_out_of_a_later_step(pipeline, apart, model, unseen, tmp_path):
    table = pd.read_csv(unseen / "quantification/9--simulated_cell.csv")
    marker = leanplex.load_model(model).withheld[0]
    table.loc[:9, marker] = np.nan
    # Its repairs are on record under the names of its images, which no file name tells.
    table["imageid"] = np.where(table.index % 2, "odd", "even")
    leanplex.repair(table, tmp_path / "repaired", all_markers=True)
    pipeline("--step", "evaluate", "--input", tmp_path / "repaired", "--model", model)

    metrics = pd.read_csv(tmp_path / "results/evaluate/metrics.csv", index_col="marker_name")
    assert metrics["cells"][marker] == len(table) - 10
