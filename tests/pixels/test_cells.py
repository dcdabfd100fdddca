"""Measuring and cropping."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage.draw import ellipse
from skimage.measure import regionprops_table

from leanplex import InputError
from leanplex.cells.crops import WHITE, Frame, Stretch, flips_of, mirrored, read_crops
from leanplex.cells.measuring import measure
from leanplex.cells.pixels import CellPixels
from leanplex.io.images import planes
from leanplex.io.images.cropping import Cropper
from leanplex.io.images.segmented import open_segmented
from leanplex.io.project.opening import open_project
from leanplex.memory import Scratch
from leanplex.simulation import CHANNELS, simulate_core

MARKERS = ["DNA", "CD3", "CD8"]
UNIT = Stretch(np.zeros(1), np.ones(1))
PROPERTIES = [
    *("label", "intensity_mean", "centroid", "area", "axis_major_length", "axis_minor_length"),
    *("eccentricity", "solidity", "extent", "orientation"),
]


def test_ragged_split_and_tiny_cells_measure_as_in_scikit_image():
    rng = np.random.default_rng(0)
    blobs = ndimage.label(ndimage.gaussian_filter(rng.normal(size=(150, 170)), 1) > 0.15)[0]
    labels = np.where(blobs, blobs % 150 + 5, 0)  # some labels are in several pieces
    image = rng.normal(size=(1, *labels.shape))
    ours = measure(CellPixels.of(labels, image), ["CD3"]).to_numpy()
    theirs = pd.DataFrame(regionprops_table(labels, image[0], PROPERTIES)).to_numpy()
    np.testing.assert_allclose(ours[:, [0, 1, 3, 2, 4, 5, 6, 7, 8, 9]], theirs[:, :-1], atol=1e-6)
    decided = abs(abs(theirs[:, -1]) % (np.pi / 4) - np.pi / 8) < np.pi / 8 - 1e-9
    np.testing.assert_allclose(ours[decided, -1], theirs[decided, -1], atol=1e-9)


@pytest.mark.slow
def test_a_project_with_no_table_gets_mcquants(data, tmp_path):
    tonsil = data / "nf-core-tonsil"
    real = pd.read_csv(next(tonsil.rglob("*.csv")))
    for folder in ("registration", "segmentation"):
        (tmp_path / folder).symlink_to(tonsil / folder)
    (source,) = open_project(
        tmp_path, markers=pd.DataFrame({"marker_name": real.columns[1:5]})
    ).sources
    assert source.table.header == list(real.columns)
    np.testing.assert_allclose(source.table.frame, real, rtol=0, atol=1e-9)


def test_cells_on_tile_edges_come_out_whole(write, monkeypatch):
    core = simulate_core(1, side=128)
    channels, ids = {"CD3": 2, "DNA1": 0}, core.table["CellID"].to_numpy()[::-1]

    def read(name, **options):
        files = write(f"{name}.tif", core.image, **options), write("mask.tif", core.mask)
        with open_segmented(*files) as segmented:
            crop_index = segmented.crop(channels, ids, 16, Scratch())
            return len(segmented.slide.windows()), segmented.table(CHANNELS), crop_index

    _, _, whole = read("whole")
    monkeypatch.setattr(planes, "WINDOW", 16)
    windows, table, tiled = read("tiled", tile=(16, 16))
    assert windows == 64
    pd.testing.assert_frame_equal(table, core.table)
    np.testing.assert_equal(read_crops(tiled, ["DNA1", "CD3"]), read_crops(whole, ["DNA1", "CD3"]))
    crops, cover = read_crops(tiled, ["CD3"])
    means = (crops * cover.astype(float)).sum(axis=(1, 2, 3)) / cover.sum(axis=(1, 2, 3))
    assert np.corrcoef(means, core.table["CD3"][::-1])[0, 1] > 0.99


def lopsided_cell(angle):
    """An ellipse that is stained in one quadrant."""
    labels = np.zeros((81, 81), int)
    labels[ellipse(40, 40, 10, 24, rotation=angle)] = 1
    y, x = np.mgrid[-40:41, -40:41]
    stain = (x * np.cos(angle) > y * np.sin(angle)) & (x * np.sin(angle) > -y * np.cos(angle))
    return CellPixels.of(labels, stain[None].astype(float))


@pytest.mark.parametrize("side", [16, 64])
@pytest.mark.parametrize("angle", [0.1, 0.9, 2.0, -2.6])
def test_a_crop_is_masked_turned_and_mirrored_and_paints_back(angle, side):
    cell, frame = lopsided_cell(angle), Frame(side, 64)
    crop = frame.cut(cell, UNIT)
    stain, cover = mirrored(crop, flips_of(crop[:, :1]))[0]
    assert (cover > 0).any(axis=0).sum() > 1.8 * (cover > 0).any(axis=1).sum()
    np.testing.assert_array_equal(ndimage.binary_fill_holes(cover > 0), cover > 0)
    assert not stain[cover == 0].any()
    assert stain[: side // 2, : side // 2].sum() > 0.95 * stain.sum()
    painted = frame.paint(cell, np.array([[5.0]]), crop[:, :1] / WHITE)
    assert painted.mean() == pytest.approx(5)
    assert np.corrcoef(painted[0], cell.values[0])[0, 1] > 0.95


def test_the_stretch_clips_outliers_and_keeps_sparse_counts():
    counts = np.zeros(1001)
    counts[:3] = 2
    stretch = Stretch.fit(np.stack([np.arange(1001), counts, np.zeros(1001)]))
    assert (stretch.low.tolist(), stretch.high.tolist()) == ([10, 0, 0], [990, 2, 1])
    assert stretch(np.array([[0, 500, 5000]] * 3))[0] == pytest.approx([0, 0.5, 1])


@pytest.fixture
def project(write, image, mask, tmp_path):
    write("registration/s.ome.tif", image, metadata={"axes": "CYX"})
    write("segmentation/unmicst-s/cell.ome.tif", mask)
    (tmp_path / "markers.csv").write_text("marker_name\nDNA\nCD3\nCD8\n")
    return tmp_path


def cropped(source, markers=MARKERS):
    cells = source.read(source.find(markers))[0].cells
    return cells.ids, read_crops(Cropper([source], 16, None).crop(cells).crops, markers)[0]


def test_repeated_names_are_numbered_and_nuclear_masks_passed_over(project, write, image, mask):
    write("segmentation/unmicst-s/nuclei.ome.tif", mask)
    (project / "markers.csv").write_text("marker_name\nDNA\nCD3\nDNA\n")
    (source,) = open_project(project).sources
    assert source.path.name == "s--unmicst_cell.csv"
    assert source.table.frame["DNA_2"][1] == pytest.approx(image[2][mask == 7].mean())


def test_an_empty_mask_gives_the_same_columns(project, write, mask):
    header = open_project(project).sources[0].table.header
    write("segmentation/unmicst-s/cell.ome.tif", 0 * mask)
    table = open_project(project).sources[0].table
    assert (table.header, len(table.frame)) == (header, 0)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [("DNA\nCD3", "lists 2 markers"), ("DNA\nCD3\nArea", "Area is a column"), (None, "--markers")],
)
def test_measuring_needs_a_name_for_each_channel(project, sheet, message):
    path = project / "markers.csv"
    path.write_text(f"marker_name\n{sheet}\n") if sheet else path.unlink()
    with pytest.raises(InputError, match=message):
        open_project(project)


def test_masks_and_tables_are_joined_by_cell_id_and_markers_by_name(project, write, mask):
    (source,) = open_project(project).sources
    table, (_, crops) = source.table.frame, cropped(source)
    write("segmentation/unmicst-s/cellRing.ome.tif", np.where(mask == 3, 0, mask))
    (project / "quantification").mkdir()
    shuffled = table.iloc[[2, 1], [0, 3, 1, 2, *range(4, 13)]]
    shuffled.to_csv(project / "quantification/s--unmicst_cellRing.csv", index=False)
    ids, ring = cropped(open_project(project).sources[0])
    assert ids.tolist() == [9, 7]
    for crop, same in zip(ring.reshape(6, -1), crops[[2, 1]].reshape(6, -1), strict=True):
        assert np.corrcoef(crop, same)[0, 1] > 0.9


def test_cells_that_the_mask_lacks_are_named(project):
    table = open_project(project).sources[0].table.frame.assign(CellID=[3, 8, 11])
    (project / "quantification").mkdir()
    table.to_csv(project / "quantification/s--unmicst_cell.csv", index=False)
    with pytest.raises(InputError, match=r"cell\.ome\.tif lacks: CellID 8, 11"):
        cropped(open_project(project).sources[0])
