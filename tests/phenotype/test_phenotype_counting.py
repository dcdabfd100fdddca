"""Pixel features, analytes and agreement."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score

from leanplex import InputError, phenotype
from leanplex.io.project.opening import open_project
from leanplex.phenotype import pixels
from leanplex.phenotype.cohort import Cohort
from leanplex.phenotype.features import PIXEL_KINDS


@pytest.mark.parametrize("tile", [64, 1024])
def test_pixel_features_match_a_cell_by_cell_count(cores, monkeypatch, tile):
    monkeypatch.setattr(pixels, "TILE", tile)
    cohort = Cohort.read(open_project(cores))
    source, cells = cohort.sources[0], cohort.samples[0]
    found = pixels.measure(source, cells, pixels.channel_numbers(source, ["CD3"]))
    np.testing.assert_allclose(found.mean, cells.values(["CD3"]))
    plane, mask = tifffile.imread(source.image)[2].astype(float), tifffile.imread(source.mask)
    disc = np.hypot(*np.mgrid[-2:3, -2:3]) <= 2
    for row in range(0, len(cells), 9):
        own = mask == cells.ids[row]
        ring = ndimage.binary_dilation(own, disc) & ~own
        expected = plane[own].sum(), plane[ring].mean(), plane[own].std()
        assert [getattr(found, kind)[row, 0] for kind in PIXEL_KINDS] == pytest.approx(expected)


def test_the_mask_of_another_segmentation_is_refused(cores, tmp_path):
    copy = shutil.copytree(cores, tmp_path / "copy")
    mask = copy / "segmentation/simulated-1/cell.ome.tif"
    tifffile.imwrite(mask, tifffile.imread(mask)[:, ::-1])
    with pytest.raises(InputError, match="does not hold the cells"):
        phenotype.learn(copy, answers=copy / "cell_types.csv")


def test_the_image_of_another_core_is_refused(cores, tmp_path):
    copy = shutil.copytree(cores, tmp_path / "copy")
    shutil.copy(copy / "dearray/2.ome.tif", copy / "dearray/1.ome.tif")
    options = {"cell_type": "tumour", "marker": "Ki67", "threshold": 1500}
    with pytest.raises(InputError, match=r"does not agree with .*1\.ome\.tif"):
        phenotype.analyte(copy, cell_types=copy / "cell_types.csv", **options)


@pytest.fixture
def squares(tmp_path):
    """Three images of 16 square cells on backgrounds of 10, 200 and 50. Eight cells are vessels,
    and 2, 4 and 8 of those are 100 above the background."""
    labels = np.arange(1, 17)
    mask = np.kron(labels.reshape(4, 4), np.pad(np.ones((4, 4), int), 2)).astype(np.int32)
    (tmp_path / "markers.csv").write_text("marker_name\nDNA\nKi67\n")
    sheet, types = [], []
    for name, background, positive in (("a", 10, 2), ("b", 200, 4), ("c", 50, 8)):
        ki67 = background + 100 * np.isin(mask, [*labels[:positive], 16])
        image = np.array([mask, ki67], np.uint16)
        tifffile.imwrite(tmp_path / f"{name}.tif", image, photometric="minisblack")
        tifffile.imwrite(tmp_path / f"{name}-mask.tif", mask)
        table = {"CellID": labels, "DNA": labels, "Ki67": ndimage.mean(ki67, mask, labels)}
        pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
        files = [f"{name}.csv", f"{name}.tif", f"{name}-mask.tif", "markers.csv"]
        sheet.append([name, *files, "q" if name == "c" else "p"])
        types += [(name, label, "vessel" if label <= 8 else "other") for label in labels]
    columns = ["sample", "table", "image", "mask", "markers", "patient"]
    pd.DataFrame(sheet, columns=columns).to_csv(tmp_path / "sheet.csv", index=False)
    types = pd.DataFrame(types, columns=["sample", "CellID", "cell_type"])
    types.to_csv(tmp_path / "types.csv", index=False)
    return tmp_path


def count(cli, squares, *more):
    options = ["--cell-types", squares / "types.csv", "--type", "vessel", "--marker", "Ki67"]
    given = [squares / "sheet.csv", "-o", squares / "out", "--threshold", 55, *options, *more]
    return cli("phenotype", "analyte", *given)


def test_analyte_subtracts_each_images_background(cli, squares):
    assert count(cli, squares).code == 0
    table = pd.read_csv(squares / "out/analyte.csv")
    assert table["background"].tolist() == [10, 200, 50]
    assert table["positive_share"].tolist() == [0.25, 0.5, 1]
    assert table["type_share"].tolist() == [0.5] * 3
    assert pd.read_csv(squares / "out/quartiles.csv").to_numpy().tolist() == [
        ["all samples", 3, 0.375, 0.5, 0.75],
        ["patient p", 2, 0.3125, 0.375, 0.4375],
        ["patient q", 1, 1, 1, 1],
    ]
    assert "No background was subtracted" in count(cli, squares, "--no-background").out
    assert pd.read_csv(squares / "out/analyte.csv")["positive_share"].tolist() == [0.25, 1, 1]


def test_analyte_groups_by_a_tables_own_patient_and_makes_no_group_of_the_rest(planted):
    (a, types), (b, _), (c, _) = map(planted, range(3))
    tables = {"a": a.assign(patient="p"), "b": b, "c": c}
    types = pd.concat(types.assign(sample=name) for name in tables)
    result = phenotype.analyte(tables, cell_types=types, cell_type="T", marker="Ki67", threshold=99)
    assert result.quartiles[["group", "samples"]].to_numpy().tolist() == [
        ["all samples", 3],
        ["patient p", 1],
    ]


def test_analyte_refuses_to_mix_subtracted_and_raw_values(cli, squares):
    sheet = squares / "sheet.csv"
    sheet.write_text(sheet.read_text().replace("b.tif,b-mask.tif", ","))
    run = count(cli, squares)
    assert (run.code, "--no-background" in run.err) == (2, True)
    assert not (squares / "out").exists()


def labels(names):
    return pd.DataFrame({"sample": "s", "CellID": range(len(names)), "cell_type": names})


def test_compare_by_hand():
    reference = labels(["T"] * 4 + ["B"] * 3 + ["NK"] * 3 + ["unknown"])
    other = labels(["T"] * 3 + ["not T"] + ["T"] * 2 + ["not T"] * 5)
    result = phenotype.compare(reference, other[::-1])
    (row,) = result.types.to_dict("records")
    scores = [row[name] for name in ("sensitivity", "specificity", "ppv", "npv", "kappa")]
    assert scores == pytest.approx([3 / 4, 4 / 6, 3 / 5, 4 / 5, 0.4])
    assert result.kappa == pytest.approx(0.4)
    assert "Left out: 1 cells" in result.notes[1]


def test_kappa_over_several_types_is_scikit_learns(cli, tmp_path):
    rng = np.random.default_rng(0)
    one = rng.choice(["T", "B", "NK"], 300)
    other = np.where(rng.random(300) < 0.3, rng.choice(["T", "DC"], 300), one)
    for name, types in {"one.csv": one, "other.csv": other}.items():
        labels(types).to_csv(tmp_path / name, index=False)
    cli(
        "phenotype", "compare", tmp_path / "one.csv", tmp_path / "other.csv", "-o", tmp_path / "out"
    )
    table = pd.read_csv(tmp_path / "out/agreement.csv", index_col="cell_type")
    assert table.loc["all types", "kappa"] == pytest.approx(cohen_kappa_score(one, other), 1e-5)
    assert np.isnan(table.loc["DC", "sensitivity"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (labels(["T", "B"]).assign(sample="t"), "no cell in common"),
        (labels(["t cell", "b cell"]), "share no type"),
        (labels(["t cell", "not t cell"]), "share no type"),
    ],
)
def test_compare_refuses_files_that_do_not_meet(other, message):
    with pytest.raises(InputError, match=message):
        phenotype.compare(labels(["T", "B"]), other)


def test_an_analyte_leaves_out_the_cells_lost_in_its_own_round_only():
    table = pd.DataFrame({"CellID": range(1, 101)})
    table[["DNA1", "CD3", "DNA2", "Ki67", "DNA3", "CD20"]] = 1000.0
    table.loc[:9, "DNA2"] = table.loc[10:29, "DNA3"] = 5
    types = table[["CellID"]].assign(cell_type=["T", "B"] * 50)
    result = phenotype.analyte(table, cell_types=types, cell_type="T", marker="Ki67", threshold=1)
    assert result.cells["CellID"].tolist() == list(range(11, 101, 2))
