"""Every way that MCMICRO has named its files."""

from pathlib import PurePath

import pytest

from leanplex import InputError
from leanplex.io.project.layout import find_samples
from leanplex.io.project.opening import open_project

CLASSIC = "registration/my-s.1.ome.tif"
NF_CORE = "registration/ashlar/s.ome.tif"
# A table under quantification/, its image, and its mask under segmentation/.
SCHEMES = [
    ("my-s.1--unmicst_cell.csv", CLASSIC, "unmicst-my-s.1/cell.ome.tif"),
    ("my-s.1--mesmer_cell.csv", CLASSIC, "mesmer-my-s.1/cell.tif"),
    ("s--mccellpose_nucleus.csv", "registration/s.qptiff", "mccellpose-s/nucleus.ome.tif"),
    ("s--cellpose_s.csv", "registration/s.ome.tiff", "cellpose-s/s.ome_cp_masks.tif"),
    ("s.csv", "registration/s.ome.tif", "s/cellMask.tif"),
    ("unmicst-my-s.1.csv", CLASSIC, "unmicst-my-s.1/cellMask.tif"),
    ("unmicst-my-s.1_cellMask.csv", CLASSIC, "unmicst-my-s.1/cellMask.tif"),
    ("unmicst-my-s.1_cell.csv", CLASSIC, "unmicst-my-s.1/cell.ome.tif"),
    (
        "s_backsub--unmicst_cell.csv",
        "background/s_backsub.ome.tif",
        "unmicst-s_backsub/cell.ome.tif",
    ),
    ("3--unmicst_cell.csv", "dearray/3.ome.tif", "unmicst-3/cell.ome.tif"),
    ("unmicst-3.csv", "dearray/3.tif", "unmicst-3/cellMask.tif"),
    ("mcquant/mesmer/s_mask_s.csv", NF_CORE, "deepcell_mesmer/mask_s.tif"),
    ("mcquant/cellpose/s_s.csv", NF_CORE, "cellpose/s.ome_cp_masks.tif"),
    ("mcquant/mesmer/s.csv", NF_CORE, "deepcell_mesmer/s_mask.tif"),
    ("mcquant/mccellpose/s.csv", NF_CORE, "mccellpose/s_mask.ome.tif"),
    ("mcquant/mesmer/s.csv", "backsub/s_backsub.ome.tif", "deepcell_mesmer/s_mask.tif"),
    ("mcquant/cellpose/s_backsub_s_mask.csv", "backsub/s_backsub.ome.tif", "cellpose/s_mask.tif"),
    ("mcquant/mesmer/2_s_2_mask.csv", "tma_dearray/2.tif", "deepcell_mesmer/s_2_mask.tif"),
]
DECOYS = [
    "registration/other.ome.tif",
    "dearray/masks/3_mask.tif",
    "qc/s3seg/x/cellOutlines.ome.tif",
]


def found(*names):
    return find_samples(map(PurePath, names))


@pytest.mark.parametrize(("table", "image", "mask"), SCHEMES)
def test_a_table_is_paired_with_its_image_and_mask(table, image, mask):
    (sample,) = found(f"quantification/{table}", image, f"segmentation/{mask}", *DECOYS)
    assert (str(sample.image), str(sample.mask)) == (image, f"segmentation/{mask}")
    assert PurePath(image).name.startswith(sample.name + ".")


def test_cores_1_10_and_11_are_not_confused():
    files = ["registration/tma.ome.tif"]
    for core in (11, 1, 10):
        table = "10.csv" if core == 10 else f"{core}--unmicst_cell.csv"
        files += [f"dearray/{core}.ome.tif", f"segmentation/unmicst-{core}/cell.ome.tif"]
        files += [f"quantification/{table}"]
    pairs = [(s.name, s.image.name, s.mask.parent.name) for s in found(*files)]
    assert pairs == [(core, f"{core}.ome.tif", f"unmicst-{core}") for core in ("1", "10", "11")]


@pytest.mark.parametrize(
    "tables",
    [
        ["s--unmicst_cell.csv", "s--unmicst_cellRing.csv", "s--ilastik_nuclei.csv"],
        ["unmicst-s_cell.csv", "unmicst-s_cellRing.csv"],
        ["s_backsub--unmicst_cell.csv", "s--unmicst_cell.csv"],
    ],
)
def test_tables_of_one_tissue_are_one_sample(tables):
    samples = found(*reversed(tables))
    assert len({sample.name for sample in samples}) == 1
    assert samples[0].table.name == tables[0]


def test_two_segmenters_each_get_their_own_mask():
    tables = [f"quantification/mcquant/{name}/s.csv" for name in ("cellpose", "mccellpose")]
    masks = ["segmentation/cellpose/s_mask.tif", "segmentation/mccellpose/s_mask.ome.tif"]
    assert [str(sample.mask) for sample in found(NF_CORE, *tables, *masks)] == masks


@pytest.mark.parametrize(
    ("table", "image", "sheet"),
    [
        ("s--unmicst_cell.csv", "registration/s.ome.tif", "markers.csv"),
        (
            "s_backsub--unmicst_cell.csv",
            "background/s_backsub.ome.tif",
            "background/markers_bs.csv",
        ),
        ("3--unmicst_cell.csv", "dearray/3.ome.tif", "background/markers_bs.csv"),
    ],
)
def test_background_subtraction_has_its_own_sheet(table, image, sheet):
    (sample,) = found(f"quantification/{table}", image, "markers.csv", "background/markers_bs.csv")
    assert str(sample.markers) == sheet


def test_a_folder_of_tables_may_hold_other_sheets():
    samples = found("a.csv", "b--x.csv.gz", "markers.csv", "samples.csv", "._a.csv", "notes.txt")
    assert [sample.name for sample in samples] == ["a", "b"]


def test_an_ambiguous_pairing_is_refused():
    images = ["registration/s.ome.tif", "registration/a-s.ome.tif"]
    masks = ["segmentation/a-s/cell.tif", "segmentation/x/a-s_mask.tif"]
    with pytest.raises(InputError, match="more than one image"):
        found("quantification/a-s.csv", *images, *masks)


@pytest.mark.slow
def test_real_nf_core_output(data):
    (source,) = open_project(data / "nf-core-tonsil").sources
    assert (source.name, source.image.name, source.mask.name) == (
        "TEST1",
        "TEST1.ome.tif",
        "mask_TEST1.tif",
    )
    assert [channel.kind for channel in source.channels] == ["nuclear", *["antibody"] * 3]
