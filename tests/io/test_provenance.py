"""Estimates stay on record through every kind of output, and never pass for measurements."""

import anndata
import numpy as np
import pandas as pd
import pytest

from leanplex import InputError
from leanplex.io.project.opening import open_project
from leanplex.io.project.records import record_files
from leanplex.io.tables.base import Edit
from leanplex.io.tables.provenance import Origin

TABLE = pd.DataFrame(
    {"CellID": [1, 2, 1, 2], "DNA": 9.5, "CD3": [1.5, 2, 3, 4], "imageid": ["007", "007", "b", "b"]}
)
GRADED = Origin("imputed", "good", "fair")


def as_anndata(table):
    table = table.set_axis(list("wxyz"))
    return anndata.AnnData(table[["DNA", "CD3"]], obs=table.drop(columns=["DNA", "CD3"]))


def repaired(source):
    values = np.array([np.nan, np.nan, np.nan, 40])
    return Edit(source.table.header, replaced={"CD3": values}, kept=np.arange(4) > 0)


def imputed(source):
    return Edit([*source.table.header, "CD8"], {"CD8": np.ones(3)}, origins={"CD8": GRADED})


def in_memory(source, edit, _):
    return source.table.edited(edit)


def on_disk(source, edit, folder):
    (folder / "quantification").mkdir(parents=True)
    source.table.write(folder / "quantification" / f"t{source.table.extension}", edit)
    source.sheet_with(edit.origins).rows.to_csv(folder / "markers.csv", index=False)
    return folder


def stained(given):
    (source,) = open_project(given).sources
    parts = source.read(source.find(["CD3"]))
    return {
        p.cells.sample: np.nan_to_num(p.cells.intensities[:, 0], nan=-1).tolist() for p in parts
    }


@pytest.mark.parametrize("form", [pd.DataFrame, as_anndata])
@pytest.mark.parametrize("first", [in_memory, on_disk])
@pytest.mark.parametrize("second", [in_memory, on_disk])
def test_repairs_and_grades_outlast_the_next_step(form, first, second, tmp_path):
    given = form(TABLE)
    for output, step in ((first, repaired), (second, imputed)):
        (source,) = open_project(given).sources
        given = output(source, step(source), tmp_path / step.__name__)
    assert stained(given) == {"007": [2], "b": [3, -1]}
    (source,) = open_project(given).sources
    assert (source.imputed, source.provenance["CD8"]) == ({"CD8"}, GRADED)
    again = source.table.edited(Edit(source.table.header))
    assert open_project(again).imputed == {"CD8"}


def test_a_table_without_cell_ids_keeps_track_of_its_rows():
    (source,) = open_project(TABLE[["DNA", "CD3"]]).sources
    assert stained(source.table.edited(repaired(source))) == {"sample": [2, 3, -1]}


def test_the_record_travels_with_a_renamed_sample(tmp_path):
    (source,) = open_project(TABLE.drop(columns="imageid").assign(CellID=range(4))).sources
    table = on_disk(source, repaired(source), tmp_path / "a") / "quantification/t.csv"
    for file in filter(lambda file: file.exists(), [table, *record_files(table)]):
        copy = tmp_path / "b" / file.relative_to(tmp_path / "a")
        copy.parent.mkdir(parents=True, exist_ok=True)
        file.copy(copy)
    (tmp_path / "sheet.csv").write_text("sample,table\nnew,b/quantification/t.csv\n")
    assert stained(tmp_path / "sheet.csv") == {"new": [2, 3, -1]}
    (tmp_path / "b/qc/t.csv.provenance.json").write_text('{"CD3": {"ki')
    with pytest.raises(InputError, match=r"provenance.json: the record .* is damaged"):
        open_project(tmp_path / "sheet.csv")


def test_older_outputs_are_recognised(tmp_path):
    for folder in ("quantification", "qc"):
        (tmp_path / folder).mkdir()
    TABLE.assign(CD8=1).to_csv(tmp_path / "quantification/t.csv", index=False)
    (tmp_path / "markers.csv").write_text("marker_name,imputed\nDNA,FALSE\nCD3,FALSE\nCD8,TRUE\n")
    repairs = pd.DataFrame({"CellID": [1], "marker_name": ["CD3"]})
    repairs.to_parquet(tmp_path / "qc/b.repaired.parquet")
    assert stained(tmp_path) == {"007": [1.5, 2], "b": [-1, 4]}
    frame, data = TABLE.copy(), as_anndata(TABLE)
    frame.attrs["imputed"], data.var["imputed"] = ["CD3"], [False, True]
    assert [open_project(x).imputed for x in (tmp_path, frame, data)] == [{"CD8"}, {"CD3"}, {"CD3"}]


@pytest.mark.parametrize("form", [pd.DataFrame, as_anndata, str])
def test_an_empty_column_is_no_measurement_and_can_be_filled(form, tmp_path):
    table = TABLE.assign(CD3=np.nan)
    table.to_csv(tmp_path / "t.csv", index=False)
    (source,) = open_project(tmp_path / "t.csv" if form is str else form(table)).sources
    assert source.empty(["DNA", "CD3"]) == ["CD3"]
    lost = {"DNA": np.arange(4) == 0}
    edit = Edit(source.table.header, added={"CD3": np.ones(4)}, emptied=lost)
    (source,) = open_project(source.table.edited(edit)).sources
    assert (source.empty(["CD3"]), source.imputed) == ([], {"CD3"})
    assert np.isnan(source.read({"DNA": "DNA"})[0].cells.intensities[:, 0]).tolist() == [1, 0]


def test_anndatas_annotations_keep_their_types(tmp_path):
    data = as_anndata(TABLE)[:3].copy()
    data.var = data.var.assign(use=[True, False], cycle=[1, 2], dye=["a", "b"])
    data.X = data.X.astype(np.float32)
    data.varm = {"counts": np.array([[1], [2]]), "flags": np.ones((2, 1), bool), "var": data.var}
    (source,) = open_project(data).sources
    source.table.write(tmp_path / "t.h5ad", imputed(source))
    result = anndata.read_h5ad(tmp_path / "t.h5ad")
    for var in (result.var, result.varm["var"]):
        assert (var["use"].dtype, var["use"].tolist()) == (bool, [True, False, False])
        assert var["cycle"].tolist() == [1, 2, pd.NA]
    assert np.array_equal(result.varm["counts"], [[1], [2], [np.nan]], equal_nan=True)
    assert result.var.loc["CD8", ["imputed", "grade", "share_grade"]].tolist() == [
        1,
        "good",
        "fair",
    ]
    assert result.X.dtype == np.float32
    assert result.obs["imageid"].tolist() == ["007", "007", "b"]
