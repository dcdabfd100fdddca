"""The image writer, SSIM and its yardsticks."""

import numpy as np
import pytest
import tifffile
from skimage.metrics import structural_similarity
from skimage.transform import downscale_local_mean

from leanplex.evaluation.similarity import MEASURES, CellImages, Similarity, ssim
from leanplex.io.images import image_writer
from leanplex.io.images.segmented import open_segmented


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_pyramid_keeps_its_stains_and_each_painted_cells_mean(
    write, dtype, monkeypatch, tmp_path
):
    monkeypatch.setattr(image_writer, "TILE", 32)
    monkeypatch.setattr(image_writer, "TOP", 40)
    image = np.random.default_rng(0).uniform(0, 255, (2, 101, 140)).astype(dtype)
    mask = np.zeros((101, 140), np.uint16)
    mask[22:42, 54:74], mask[90:, 130:], mask[:5, :5] = 1, 2, 3
    means = np.array([0, 0.03, 100.4, 1000])
    sizes = {"axes": "CYX", "PhysicalSizeX": 0.65, "PhysicalSizeY": 0.5}
    out = tmp_path / "out" / "a.ome.tif"
    with open_segmented(write("a.ome.tif", image, metadata=sizes), write("m.tif", mask)) as slide:
        channels = [("B", 1), ("µ & <new>", 2), ("A", 0)]
        image_writer.write_image(out, slide, channels, lambda cells: means[cells.labels][None])
    with tifffile.TiffFile(out) as tiff:
        full, half, quarter = (level.asarray() for level in tiff.series[0].levels)
        header = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [channel["Name"] for channel in header["Channel"]] == ["B", "µ & <new>", "A"]
    assert (header["PhysicalSizeX"], header["PhysicalSizeY"]) == (0.65, 0.5)
    assert header["PhysicalSizeXUnit"] == header["PhysicalSizeYUnit"] == "µm"
    np.testing.assert_array_equal(full[[2, 0]], image, strict=True)
    stored = means.clip(0, 255) if dtype is np.uint8 else means
    assert [full[1][mask == label].mean() for label in range(4)] == pytest.approx(stored, abs=0.005)
    for larger, smaller in ((full, half), (half, quarter)):
        np.testing.assert_allclose(smaller, downscale_local_mean(larger, (1, 2, 2)), atol=0.501)
    assert list(out.parent.iterdir()) == [out]


def test_ssim_is_scikit_images():
    first, noise = np.random.default_rng(0).random((2, 3, 20, 20))
    second = 0.6 * first + 0.3 * noise
    expected = [
        structural_similarity(a, b, data_range=1) for a, b in zip(first, second, strict=True)
    ]
    np.testing.assert_allclose(ssim(first, second), expected)


def test_a_perfect_picture_beats_every_yardstick_and_a_lost_stain_is_not_scored():
    stained = np.random.default_rng(0).random((2, 6, 20, 20))
    inside = np.pad(np.ones((6, 10, 10), bool), [(0, 0), (5, 5), (5, 5)])
    known = np.array([[True] * 6, [False] * 6])
    images = CellImages("s", stained, stained * inside, inside, known)
    scores = Similarity.of([images], ["A", "lost"]).table.set_index("marker_name")
    assert scores.loc["A", "ssim"] == pytest.approx(1)
    assert scores.loc["A", list(MEASURES[1:4])].between(0.3, 0.97).all()
    assert scores.loc["A", "blank"] < 0.05
    assert scores.loc["lost"].isna().all()
