"""What is known of each sample: its name, patient and slide."""

import pandas as pd
import pytest

from leanplex import InputError
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_parts


def table(**columns):
    return pd.DataFrame({"CellID": [1, 2], "DNA": [3, 4], "CD3": [5, 6], **columns})


def samples_of(given, **options):
    sources = open_project(given, **options).sources
    return [part.cells for source in sources for part in source.read(source.find(["CD3"]))]


@pytest.mark.parametrize("column", ["slide", "Batch", "Slide ID"])
def test_the_slide_comes_from_the_samples_file_or_the_table(column):
    tables = {"a": table(**{column: "own"}), "b": table(**{column: "own"}), "c": table()}
    sheet = pd.DataFrame({"sample": ["a"], column: ["given"]})
    assert [cells.slide for cells in samples_of(tables, samples=sheet)] == ["given", "own", None]


def test_the_cores_of_a_tma_are_one_slide(pilot):
    assert {cells.slide for cells in samples_of(pilot)} == {"TMA"}


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        *(
            ({name: ["a", "b"]}, ["a", "b"])
            for name in ("Image", "Sample Name", "fov", "slide", "region")
        ),
        ({"slide": ["x", "y"], "fov": "1"}, ["1_x", "1_y"]),
        ({"sample": "p", "fov": ["1", "2"]}, ["p_1", "p_2"]),
        ({"imageid": ["007", "7"], "sample": "p"}, ["007", "7"]),
    ],
)
def test_joined_images_are_told_apart(columns, names):
    assert [cells.sample for cells in samples_of(table(CellID=1, **columns))] == names


def test_a_region_that_annotates_cells_is_no_image():
    cells = pd.concat([table(region=["tumour", "stroma"])] * 2).assign(CellID=range(4))
    assert len(samples_of(cells)) == 1
    assert len(samples_of(pd.concat([cells.assign(imageid=name) for name in "ab"]))) == 2


def test_fields_that_lie_on_each_other_are_refused(pilot):
    cores = [pd.read_csv(path) for path in sorted(pilot.glob("quantification/*"))[:3]]
    joined = pd.concat(cores).assign(CellID=lambda cells: range(len(cells)))
    with pytest.raises(InputError, match=r"on top of each other.*--columns sample=NAME"):
        samples_of(joined)
    with pytest.raises(InputError, match="on top of each other"):
        samples_of(joined.assign(sample="patient 1"))
    apart = [core.assign(X_centroid=core["X_centroid"] + 300 * n) for n, core in enumerate(cores)]
    assert len(samples_of(pd.concat(apart).drop(columns="CellID"))) == 1


@pytest.mark.parametrize("listed", ["core7", "export"])
def test_a_tables_one_imageid_names_it_and_finds_its_patient(listed, tmp_path):
    table(imageid="core7").to_csv(tmp_path / "export.csv", index=False)
    (tmp_path / "samples.csv").write_text(f"sample,patient\n{listed},p\nother,q\n")
    ((_, part),) = read_parts(open_project(tmp_path).sources, ["DNA", "CD3"])
    assert (part.cells.sample, part.cells.patient) == ("core7", "p")


def test_an_imageid_that_tables_share_names_none(tmp_path):
    for name in "ab":
        table(imageid="1").to_csv(tmp_path / f"{name}.csv", index=False)
    assert [cells.sample for cells in samples_of(tmp_path)] == ["a", "b"]


def patients(written):
    sheet = pd.DataFrame({"sample": written, "patient": list("pqr")[: len(written)]})
    project = open_project({"007": table(), "Core-9": table()}, samples=sheet)
    return [part.cells.patient for _, part in read_parts(project.sources, ["DNA", "CD3"])]


@pytest.mark.parametrize("name", ["007", "7", "7.0", "007--simulated_cell", "007.ome.tif", "7.csv"])
def test_a_samples_file_may_spell_a_name_in_any_sure_way(name):
    assert patients([name, "core_9", "elsewhere"]) == ["p", "q"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["7", "core 8"], "has core 8, which fits no sample, and lacks Core-9"),
        (["7", "7.0"], "007 could be 7, 7.0"),
    ],
)
def test_a_samples_file_that_does_not_fit_is_refused(written, cause):
    with pytest.raises(InputError, match=cause):
        patients(written)


def test_a_no_break_space_does_not_part_a_patient(tmp_path):
    (tmp_path / "samples.csv").write_text("sample,patient\na,P 1\nb,P\N{NO-BREAK SPACE}1\n")
    samples = samples_of({"a": table(), "b": table()}, samples=tmp_path / "samples.csv")
    assert [cells.patient for cells in samples] == ["P 1", "P 1"]


def test_a_table_may_be_named_after_its_markers(tmp_path):
    for name in ("Markers25_tonsil--unmicst_cell.csv", "markers_25_spleen.csv"):
        table().to_csv(tmp_path / name, index=False)
    for name in ("markers.csv", "markers (1).csv", "markers_cycle_9.csv"):
        (tmp_path / name).write_text("marker_name\nDNA\nCD3\n")
    assert {cells.sample for cells in samples_of(tmp_path)} == {
        "Markers25_tonsil",
        "markers_25_spleen",
    }
