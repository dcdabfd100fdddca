"""The same simulated cells, as each tool exports them."""

import shlex
from pathlib import Path
from unittest.mock import Mock

import anndata
import numpy as np
import pandas as pd
import pytest
import tifffile
import typer
import zarr
from exports import (
    EXPORTS,
    MARKERS,
    STAINS,
    WITHHELD,
    as_anndata,
    halo,
    qupath,
    save,
    spatialdata,
    steinbock,
    unknown,
)
from manual import blocks, commands

import leanplex
from leanplex import InputError
from leanplex.cli.main import app
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.simulation import write_tma

every_export = pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.write.__name__)


@pytest.fixture(scope="module")
def cells(pilot):
    paths = sorted(pilot.glob("quantification/*"))[:3]
    cells = pd.concat(
        (pd.read_csv(path).assign(image=f"s{n}") for n, path in enumerate(paths)), ignore_index=True
    )
    cells = cells.rename(columns={"X_centroid": "x", "Y_centroid": "y"})
    return cells[["CellID", *MARKERS, "x", "y", "Area", "image"]].round(3)


@pytest.fixture(scope="module")
def model(cells):
    return leanplex.design(cells, panel=STAINS, imputer="linear").model


def read_back(path):
    if path.suffix == ".h5ad":
        return anndata.read_h5ad(path).to_df()
    if path.suffix == ".zarr":
        assert zarr.open_group(path / "tables/table").attrs["region_key"] == "region"
        return anndata.read_zarr(path / "tables/table").to_df()
    return pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t", dtype=str, na_filter=False)


@every_export
def test_an_export_gives_the_same_cells(export, cells, tmp_path):
    pilot = read_pilot(open_project(export.write(cells, tmp_path), columns=export.columns))
    assert [marker.name for marker in pilot.markers] == MARKERS
    assert [sample.sample for sample in pilot.samples] == ["s0", "s1", "s2"]
    for sample, (_, own) in zip(pilot.samples, cells.groupby("image"), strict=True):
        assert np.array_equal(sample.intensities, own[MARKERS])
        unit = np.ptp(sample.positions) / np.ptp(own[["x", "y"]])
        assert np.allclose(sample.positions, unit * own[["x", "y"]])
        assert np.corrcoef(sample.shapes["Area"], own["Area"])[0, 1] == pytest.approx(1)


@every_export
def test_an_export_gets_the_same_values_and_keeps_its_format(export, cells, model, tmp_path):
    reduced, out = cells.drop(columns=WITHHELD), tmp_path / "out"
    expected = leanplex.impute(reduced, model, all_markers=True).table
    (tmp_path / "in").mkdir()
    given = export.write(reduced, tmp_path / "in")
    leanplex.impute(given, model, out, all_markers=True, columns=export.columns)
    inputs = [source.path for source in open_project(given, columns=export.columns).sources]
    before = pd.concat(map(read_back, inputs))
    after = pd.concat(read_back(out / "quantification" / path.name) for path in inputs)
    added = [export.column.format(marker) for marker in WITHHELD]
    assert after.drop(columns=added).equals(before)
    assert np.allclose(after[added].astype(float), expected[WITHHELD], rtol=1e-4)
    again = open_project(out, columns=export.columns)
    assert again.imputed == set(WITHHELD)
    assert [marker.name for marker in read_pilot(again).markers] == STAINS
    assert read_pilot(again).samples[0].positions is not None
    if export.write is steinbock:
        assert read_back(out / "intensities/s0.csv").equals(
            read_back(out / "quantification/s0.csv")
        )
        assert read_back(out / "panel.csv")["name"].tolist() == MARKERS


@pytest.mark.parametrize("export", [EXPORTS[0], EXPORTS[-1]], ids=["qupath", "unknown"])
def test_a_dry_run_says_what_it_found_and_writes_nothing(export, cli, cells, tmp_path):
    given = export.write(cells, tmp_path)
    run = cli(
        "design", given, "-o", tmp_path / "out", "--dry-run", "--columns", export.columns or ""
    )
    assert (run.code, list(tmp_path.iterdir())) == (0, [given])
    assert ("Format: QuPath" in run.out) == (export.write is qupath)
    assert f"Markers (6): {', '.join(MARKERS)}" in run.out
    assert f"Samples (3): s0 ({sum(cells['image'] == 's0'):,} cells)" in run.out


def test_every_command_that_reads_cells_takes_columns():
    steps = dict(typer.main.get_command(app).commands)
    steps |= steps.pop("phenotype").commands
    flags = {name: {option.name for option in each.params} for name, each in steps.items()}
    assert not [name for name, own in flags.items() if "markers" in own and "columns" not in own]


def test_a_small_halo_table_with_semicolons_in_its_text_is_only_too_small(cli, cells, tmp_path):
    run = cli("design", halo(cells[:60], tmp_path), "--dry-run")
    assert (run.code, "a pilot needs 300 cells" in run.err) == (2, True)


def test_halos_annotation_layers_are_samples_only_if_they_number_their_cells_apart(cells, tmp_path):
    table = pd.read_csv(halo(cells, tmp_path))
    layers = {"Analysis Region": np.where(table["XMin"] < table["XMin"].median(), "in", "out")}
    table = table.assign(**layers).sort_values(["Image Location", *layers])
    assert len(read_pilot(open_project(table)).samples) == 3
    table["Object Id"] = table.groupby(["Image Location", *layers]).cumcount()
    assert [s.sample for s in read_pilot(open_project(table)).samples][:2] == ["s0_in", "s0_out"]


def test_a_folder_of_plain_text_files_holds_tables(cells, tmp_path):
    qupath(cells, tmp_path).rename(tmp_path / "cells.txt")
    assert len(read_pilot(open_project(tmp_path)).samples) == 3


def test_markers_named_with_their_dyes_are_kept_apart_in_another_format(cells, tmp_path):
    pilot = cells.rename(columns={"CK19": "PanCK (Cy7)", "CD3": "04_CD3_Argo515"})
    panel = ["DNA1", "04_CD3_Argo515", "PanCK"]
    model = leanplex.design(pilot, panel=panel, imputer="linear").model
    given = halo(cells.drop(columns=WITHHELD), tmp_path)
    leanplex.impute(given, model, tmp_path / "out", all_markers=True)
    assert open_project(tmp_path / "out").imputed == {"PanCK (Cy7)", "CD19"}
    with pytest.raises(InputError, match="no column for the stained marker PanCK"):
        leanplex.impute(pilot.drop(columns="PanCK"), model)


def test_an_unknown_layout_is_refused_with_what_settles_it(cells, tmp_path):
    with pytest.raises(InputError, match=r"Cell Number, Pos X, Pos Y could pass.*--columns id="):
        read_pilot(open_project(unknown(cells, tmp_path)))
    sheet = pd.DataFrame({"marker_name": STAINS})
    project = open_project(tmp_path, markers=sheet, columns=EXPORTS[-1].columns)
    assert [marker.name for marker in read_pilot(project).markers] == STAINS


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("id", "not understood"),
        ("colour=x", "not understood"),
        ("x=x", "Give both"),
        ("id=Cel", "nearest: CellID"),
    ],
)
def test_faulty_columns(columns, cause, cells):
    with pytest.raises(InputError, match=cause):
        open_project(cells, columns=columns)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        (lambda cells: 5000 + cells["x"] - 0.3 * cells["y"], "a coordinate"),
        (lambda cells: cells["CellID"] + 10, "an index"),
        (lambda cells: np.sqrt(cells["Area"]), "a size"),
        (lambda cells: 1.0 * (cells["CD3"] > cells["CD3"].median()), "a yes/no call"),
        (lambda cells: cells["CellID"] * 7 % 12, "an index, a count or a size in pixels"),
    ],
)
def test_a_column_that_is_no_stain_is_known_by_its_values(values, verdict, cells):
    table = cells.copy()
    table.insert(3, "Q7", values(cells))
    pilot = read_pilot(open_project(table))
    assert [marker.name for marker in pilot.markers] == MARKERS
    assert f"left out: by its values, {verdict}" in pilot.decisions["decision"].tolist()
    if "count" not in verdict:
        with pytest.raises(InputError, match=f"Q7 holds {verdict}"):
            read_pilot(open_project(table), named=["Q7"])


def test_coordinates_are_known_under_any_name(cells):
    table = cells[[*MARKERS, "x", "y", "image"]].rename(columns={"x": "u", "y": "v"})
    assert [marker.name for marker in read_pilot(open_project(table)).markers] == MARKERS


def test_the_cores_of_a_qupath_image_are_samples_on_one_slide(cells, tmp_path):
    table = pd.read_csv(qupath(cells, tmp_path), sep="\t")
    table = table.assign(Image="tma.svs", **{"TMA Core": cells["image"]})
    samples = read_pilot(open_project(table)).samples
    assert [(s.sample, s.slide) for s in samples] == [(f"tma_s{n}", "tma.svs") for n in range(3)]
    alone = read_pilot(open_project(save(table[cells["image"] == "s1"], tmp_path / "a.csv")))
    assert alone.samples[0].sample == "tma_s1"


def test_a_store_with_several_tables_needs_a_choice(cells, tmp_path):
    store = spatialdata(cells, tmp_path)
    (store / "tables/table").copy(store / "tables/nuclei")
    with pytest.raises(InputError, match=r"nuclei, table.*--columns table=NAME"):
        open_project(store)
    assert len(read_pilot(open_project(tmp_path, columns="table=nuclei")).samples) == 3


def test_an_anndata_store_is_written_back_as_one(cells, model, tmp_path):
    as_anndata(cells.drop(columns=WITHHELD)).write_zarr(tmp_path / "t.zarr")
    leanplex.impute(tmp_path / "t.zarr", model, tmp_path / "out", all_markers=True)
    assert list(anndata.read_zarr(tmp_path / "out/quantification/t.zarr").var_names) == MARKERS


def test_steinbocks_tables_must_hold_the_same_cells(cells, tmp_path):
    file = steinbock(cells, tmp_path) / "regionprops/s1.csv"
    save(pd.read_csv(file)[:-1], file)
    with pytest.raises(InputError, match=r"regionprops/s1\.csv needs one row for object"):
        read_pilot(open_project(tmp_path))


def test_a_qptiff_names_its_channels(tmp_path):
    for folder in ("registration", "segmentation/mesmer-s"):
        (tmp_path / folder).mkdir(parents=True)
    pages = ["<Name>DAPI</Name><Biomarker/>", "<Name>Cy5</Name><Biomarker>CD3</Biomarker>"]
    with tifffile.TiffWriter(tmp_path / "registration/s.qptiff") as tiff:
        for page in pages:
            tag = "PerkinElmer-QPI-ImageDescription"
            text = f'<?xml version="1.0" encoding="utf-16"?>\r\n<{tag}>{page}</{tag}>'
            tiff.write(
                np.ones((8, 8), np.uint8),
                description=text,
                software="PerkinElmer-QPI",
                metadata=None,
            )
    tifffile.imwrite(tmp_path / "segmentation/mesmer-s/cell.tif", np.ones((8, 8), np.int32))
    (source,) = open_project(tmp_path).sources
    assert [channel.name for channel in source.channels] == ["DAPI", "CD3"]


def test_the_manuals_examples_run(cli, cells, model, pilot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pilot").symlink_to(pilot)
    unknown(cells, tmp_path)
    save({"marker_name": STAINS}, tmp_path / "markers.csv")
    runs = [cli(*shlex.split(command)[1:]) for command in commands("docs/inputs.md")]
    assert ["Format: MCMICRO" in run.out for run in runs] == [True, False]
    assert "Markers (4)" in runs[1].out

    write_tma(Path("new"), range(9, 10), stained=STAINS)
    leanplex.impute("new", model, "imputed", suffix="_imputed")
    viewer = Mock()
    exec(blocks("docs/inputs.md", "python")[0], {"viewer": viewer})
    (points,), options = viewer.add_points.call_args
    assert options["features"][options["face_color"]].count() == len(points)
