"""A pixel model gives through Nextflow what the command line gives."""

import json

import numpy as np
import pytest
import tifffile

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
    write_tma(fully_stained := tmp_path / "full", range(9, 10))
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

    scored = pipeline(*profile, "--step", "evaluate", "--input", fully_stained, *options[:2])
    assert "stand-in:gpu" in scored.files(".command.run", "LEANPLEX_EVALUATE")[0]
    assert scored.given_images == {"LEANPLEX_EVALUATE"}
