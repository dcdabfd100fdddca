"""Reading images and masks: every layout, other people's writers, and damaged files."""

import sys
import tracemalloc

import numpy as np
import pytest
import tifffile

from leanplex import InputError
from leanplex.io.images import planes
from leanplex.io.images.segmented import open_segmented
from leanplex.io.images.slide import Mask, Slide, check_channels
from leanplex.memory import Scratch

MARKERS = ["DNA", "CD3", "CD8"]
LAYOUTS = {
    "plain": {},
    "big-endian": {"byteorder": ">"},
    "strips": {"compression": "lzw", "rowsperstrip": 7},
    "tiles": {"tile": (16, 32), "compression": "zlib", "predictor": True, "bigtiff": True},
    "raw tiles": {"tile": (48, 48)},
    "one page": {"planarconfig": "separate", "photometric": "rgb", "tile": (16, 16)},
    "ImageJ": {"imagej": True},
    "large ImageJ": {"imagej": True, "truncate": True},
    "OME": {"ome": True, "metadata": {"axes": "CYX"}},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_window_is_read_from_any_layout_with_zeros_outside(write, image, layout):
    padded = np.pad(image, [(0, 0), (50, 50), (50, 50)])
    with Slide(write("image.tif", image, **LAYOUTS[layout])) as slide:
        assert (slide.channels, slide.height, slide.width, slide.dtype) == (3, 64, 80, np.uint16)
        for top, left in [(-5, -9), (13, 29), (50, 60), (70, 0)]:
            expected = padded[[2, 0], top + 50 : top + 80, left + 50 : left + 85]
            np.testing.assert_array_equal(slide.read(top, left, 30, 35, [2, 0]), expected)


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16), "compression": "zlib"}])
def test_interleaved_channels(write, image, options):
    with Slide(write("rgb.tif", np.moveaxis(image, 0, -1), photometric="rgb", **options)) as slide:
        np.testing.assert_array_equal(slide.read(0, 0, 64, 80), image)


@pytest.mark.parametrize(("size", "unit"), [(650, "nm"), (0.65, "µm"), (0.65, "um"), (0.65, "μm")])
def test_pixel_size_is_in_microns(write, image, size, unit):
    sizes = {"axes": "CYX", "PhysicalSizeX": size, "PhysicalSizeXUnit": unit}
    with Slide(write("a.ome.tif", image, metadata=sizes)) as slide:
        assert slide.pixel_sizes == pytest.approx((0.65, 0.65))


def test_a_header_that_breaks_the_schema_keeps_its_names(write, image):
    header = {"axes": "CYX", "PhysicalSizeX": 1, "PhysicalSizeXUnit": "dots"}
    with Slide(
        write("a.ome.tif", image, metadata=header | {"Channel": {"Name": MARKERS}})
    ) as slide:
        assert (slide.names, slide.pixel_size) == (MARKERS, None)


def test_checking_a_sheet_does_not_load_ome_types(write, image, monkeypatch):
    monkeypatch.setitem(sys.modules, "ome_types", None)
    path = write("a.ome.tif", image, metadata={"axes": "CYX", "Channel": {"Name": MARKERS}})
    with pytest.raises(InputError, match="in the order"):
        check_channels(path, MARKERS[::-1], MARKERS[::-1], "markers.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "pixel_size"),
    [
        ("bioformats-48-channels.ome.tiff", (48, 100, 100), 10000),
        ("channels-last.ome.tiff", (2, 500, 500), None),
        ("header-contradicts-pixels.ome.tiff", (2, 512, 512), None),
        ("imagej.tiff", (5, 87, 103), None),
        ("steinbock-float.ome.tiff", (5, 87, 103), None),
    ],
)
def test_other_writers(data, write, name, shape, pixel_size):
    path = data / "tiff-writers" / name
    pixels = tifffile.imread(path)
    labels = np.zeros(shape[1:], np.uint8)
    labels[30:60, 40:70] = 1
    with open_segmented(path, write("mask.tif", labels)) as segmented:
        assert (segmented.slide.channels, segmented.slide.pixel_size) == (shape[0], pixel_size)
        np.testing.assert_array_equal(segmented.slide.read(0, 0, *shape[1:]), pixels)
        table = segmented.table(markers := [f"M{n}" for n in range(shape[0])])
    means = pixels[:, 30:60, 40:70].mean(axis=(1, 2), dtype=float)
    np.testing.assert_allclose(table.loc[0, markers].to_numpy(float), means)


@pytest.mark.parametrize("share", [0, 0.25, 0.6, 0.9])
@pytest.mark.parametrize("layout", ["plain", "strips", "tiles", "ImageJ", "OME"])
def test_a_cut_off_image_is_incomplete(write, image, layout, share):
    path = write("image.tif", image, **LAYOUTS[layout])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"image\.tif is incomplete"):
        Slide(path)


def test_a_damaged_tile_is_an_input_error(write, image):
    path = write("image.tif", image, **LAYOUTS["tiles"])
    content = path.read_bytes()
    path.write_bytes(content[:3000] + bytes(2000) + content[5000:])
    with pytest.raises(InputError, match="incomplete or damaged"), Slide(path) as slide:
        slide.read(0, 0, 64, 80)


def test_other_files_and_stacks_are_refused(write, image, tmp_path):
    (tmp_path / "text.tif").write_text("no image")
    with pytest.raises(InputError, match="not a TIFF"):
        Slide(tmp_path / "text.tif")
    with pytest.raises(InputError, match="2 x 3 x 64 x 80"):
        Slide(write("stack.tif", np.stack([image, image])))


@pytest.mark.parametrize("rows", [2, 4])
def test_a_sheet_of_another_length_gives_both_counts(write, image, rows):
    markers = [*MARKERS, "CD4"][:rows]
    with pytest.raises(InputError, match=rf"markers\.csv lists {rows} .*image\.tif has 3"):
        check_channels(write("image.tif", image), markers, markers, "markers.csv")


def test_channel_names_in_another_order_show_both_orders(write, image):
    named = {"axes": "CYX", "Channel": {"Name": ["DNA", "CD8", "CD3"]}}
    with pytest.raises(InputError, match=r"DNA, CD8, CD3.*DNA, CD3, CD8"):
        check_channels(write("a.ome.tif", image, metadata=named), MARKERS, MARKERS, "markers.csv")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda m: m[:63], {}, "63 x 80 pixels.*64 x 80"),
        (lambda m: np.dstack([m, m]), {}, "cell and nucleus"),
        (lambda m: np.dstack([m, m]), {"planarconfig": "contig"}, "cell and nucleus"),
        (lambda m: np.stack([m, m]), {}, "cell and nucleus"),
        (lambda m: m.astype("f") / 10, {}, "not cell labels"),
        (lambda m: -m, {}, "not cell labels"),
        (lambda m: m > 0, {}, "not cell labels"),
    ],
)
def test_faulty_masks(write, image, mask, change, options, message):
    files = write("image.tif", image), write("mask.tif", change(mask), **options)
    with pytest.raises(InputError, match=rf"mask\.tif.*{message}"), open_segmented(*files):
        pass


@pytest.mark.parametrize("shape", [(64, 80), (1, 64, 80), (64, 80, 1)])
def test_whole_floats_and_large_labels_are_labels(write, image, mask, shape):
    mask[mask == 9] = 70_000
    path = write("mask.tif", mask.astype("f").reshape(shape))
    with Slide(write("image.tif", image)) as slide, Mask(path, slide) as labels:
        assert labels.read(0, 0, 64, 80).dtype.kind == "i"
        np.testing.assert_array_equal(labels.read(0, 0, 64, 80), mask)


def test_a_tissue_mask_is_refused(write):
    ones = write("tissue.tif", np.ones((1100, 1000), np.uint8))
    with pytest.raises(InputError, match="not a tissue mask"), open_segmented(ones, ones):
        pass


def test_a_huge_slide_is_never_held_as_a_plane(write, monkeypatch):
    def tiles(count, value):
        tile = np.zeros((2000, 2000), np.uint8)
        tile[:10, :10] = value
        return (
            tile if number % 100 == 55 else None if number else 0 * tile for number in range(count)
        )

    options = {"tile": (2000, 2000), "dtype": np.uint8, "compression": "zlib"}
    image = write("image.tif", tiles(300, 200), shape=(3, 20_000, 20_000), **options)
    mask = write("mask.tif", tiles(100, 7), shape=(20_000, 20_000), **options)
    monkeypatch.setattr(planes, "KEPT_BYTES", 2**24)
    tracemalloc.start()
    with open_segmented(image, mask) as segmented:
        table = segmented.table(MARKERS)
        segmented.crop({"CD3": 1}, np.array([7]), 16, Scratch())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table[["CellID", "CD3", "X_centroid"]].to_numpy().tolist() == [[7, 200, 10_004.5]]
    assert peak < 20_000**2 / 4
