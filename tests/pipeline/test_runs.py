"""The pipeline writes what the command line writes."""

import shutil
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import zarr

import leanplex
from leanplex.pipeline.staging import flags

pytestmark = pytest.mark.slow


def test_the_command_the_api_and_nextflow_write_the_same_files(
    pipeline, run, stained, model, assert_same_files, tmp_path
):
    new = shutil.copytree(stained, tmp_path / "new")
    (new / "quantification/10--simulated_cell.csv").write_text("")
    # Output tables follow the first table's column order, in whichever task they are written.
    cells = pd.read_csv(eleven := new / "quantification/11--simulated_cell.csv", dtype=str)
    cells.iloc[:, ::-1].to_csv(eleven, index=False)

    program = Path(sys.executable).with_name("leanplex")
    run(program, "impute", new, "--model", model, "--failed", "AFP", "-o", tmp_path / "cli", code=3)
    leanplex.impute(new, model, tmp_path / "api", failed=["AFP"])
    arguments = ["--input", new, "--model", model, "--failed", "AFP", "--batch_mb", 0]
    pipeline("--step", "impute", *arguments, code=1)

    assert len(list(tmp_path.glob("cli/quantification/*"))) == 3
    for name in ("shares.csv", "gates.csv", "cell_types.csv", "qc/9.calls.parquet"):
        assert (tmp_path / "cli" / name).exists()
    assert_same_files(tmp_path / "api", tmp_path / "cli")
    assert_same_files(tmp_path / "results/impute", tmp_path / "cli")


def test_names_stay_text(pipeline, image, pilot, cli, assert_same_files, tmp_path):
    folder = tmp_path / "it's a $(touch ran) folder"
    folder.mkdir()
    marker = "CD3 $(touch ran) 'α'"  # noqa: RUF001
    # The shell would take core[1].csv for core1.csv.
    names = ["a \"b\" 'c'", "$(touch ran)`touch ran`", "$HOME", "core[1]", "core1"]
    for name, table in zip(names, sorted(pilot.glob("quantification/*")), strict=False):
        (folder / f"{name}.csv").write_text(table.read_text().replace("CD3", marker, 1))
    weights = tmp_path / "the lab's $(touch ran) weights.csv"
    pd.DataFrame({"marker_name": ["CD5"], "weight": [2]}).to_csv(weights, index=False)
    suffix, out = "_$(touch ran)'", tmp_path / "out 'put'"

    pipeline(
        *["-profile", "docker", "--container", image, "--step", "impute", "--outdir", out],
        *["--pilot", folder, "--imputer", "linear", "--size", 8, "--keep", marker],
        *["--weights", weights, "--input", folder, "--suffix", suffix, "--all_markers"],
    )

    assert pd.read_csv(out / "design/panel.csv", index_col=0).loc[marker, "role"] == "stain"
    options = ["--model", out / "design/model.leanplex", "--suffix", suffix, "--all-markers"]
    assert cli("impute", folder, *options, "-o", tmp_path / "cli").code == 0
    assert_same_files(out / "impute", tmp_path / "cli")
    assert not list(tmp_path.rglob("ran"))


def test_every_kind_of_input_gives_the_command_lines_files(
    together, apart, unseen, stained, model, cli, assert_same_files, subtests
):
    runs = {case.__name__: case(Path(case.__name__), unseen, stained, model) for case in CASES}

    done = together(runs)

    for name, parameters in runs.items():
        with subtests.test(name):
            step, source = parameters.pop("step"), parameters.pop("input")
            code = cli(
                step, source, *flags(parameters | {"batch_mb": None}), "-o", f"{name}/cli"
            ).code
            assert code == (3 if name == "too_few_stained" else 0)
            assert_same_files(Path(name, step), Path(name, "cli"))
    assert "WARN: Not compared between b and a" in done["too_few_stained"].log
    assert Path("subtracted/impute/background/markers_bs.csv").exists()
    cells = pd.read_csv("repaired/evaluate/metrics.csv", index_col="marker_name")["cells"]
    assert cells[leanplex.load_model(model).withheld[0]] == cells.max() - 10


def samplesheet(folder, unseen, stained, model):
    new = shutil.copytree(unseen, folder.absolute() / "new")
    (new / "sheet.csv").write_text(
        "sample,table,image,markers,site\n"
        "x,quantification/9--simulated_cell.csv,dearray/9.ome.tif,markers.csv,left\n"
        f"y,{new}/quantification/10--simulated_cell.csv,,../new/markers.csv,right\n"
    )
    return {"step": "repair", "input": new / "sheet.csv", "failed": "y:CD5"}


def subtracted(folder, unseen, stained, model):
    (new := folder / "new/background").mkdir(parents=True)
    shutil.copy(stained / "dearray/9.ome.tif", new / "a_backsub.ome.tif")
    shutil.copy(stained / "markers.csv", new / "markers_bs.csv")
    shutil.copy(stained / "quantification/9--simulated_cell.csv", new.parent / "a_backsub.csv")
    return {"step": "impute", "input": new.parent, "model": model}


def repaired(folder, unseen, stained, model):
    table = pd.read_csv(unseen / "quantification/9--simulated_cell.csv")
    table.loc[:9, leanplex.load_model(model).withheld[0]] = np.nan
    # Its repairs are on record under the names of its images, which no file name tells.
    table["imageid"] = np.where(table.index % 2, "odd", "even")
    leanplex.repair(table, folder / "new", all_markers=True)
    return {"step": "evaluate", "input": folder / "new", "model": model}


def score_table(folder, unseen, stained, model):
    folder.mkdir()
    scores = pd.DataFrame(np.random.default_rng(0).random((30, 7)), columns=list("ABCDEFG"))
    scores.rename_axis("core").to_csv(folder / "scores.tsv", sep="\t")
    return {"step": "order", "input": folder / "scores.tsv", "reference": "A,B", "resamples": 20}


def steinbock(folder, unseen, stained, model):
    for name in ("intensities", "regionprops"):
        (folder / "new" / name).mkdir(parents=True)
    names = {"CellID": "Object", "Area": "area"}
    names |= {"Y_centroid": "centroid-0", "X_centroid": "centroid-1"}
    panel = leanplex.load_model(model).panel
    for core in (9, 10):
        cells = pd.read_csv(stained / f"quantification/{core}--simulated_cell.csv")
        cells = cells.rename(columns=names).set_index("Object")
        cells[panel].to_csv(folder / f"new/intensities/{core}.csv")
        cells[["area", "centroid-0", "centroid-1"]].to_csv(folder / f"new/regionprops/{core}.csv")
    pd.DataFrame({"name": panel}).to_csv(folder / "new/panel.csv", index_label="channel")
    # Each batch writes the same panel.csv.
    return {"step": "impute", "input": folder / "new", "model": model, "batch_mb": 0}


def zarr_store(folder, unseen, stained, model):
    cells = pd.read_csv(stained / "quantification/9--simulated_cell.csv").rename(index=str)
    places = {"spatial": cells[["X_centroid", "Y_centroid"]].to_numpy()}
    data = anndata.AnnData(cells[leanplex.load_model(model).panel], obsm=places)
    store = zarr.open_group(folder / "new/cells.zarr", mode="w", zarr_format=2)
    anndata.io.write_elem(store.create_group("tables"), "table", data)
    return {"step": "impute", "input": folder / "new", "model": model}


def named_columns(folder, unseen, stained, model):
    """Every table has the same image's name, which no batch of one can tell."""
    (folder / "new").mkdir(parents=True)
    for core in (9, 10):
        cells = pd.read_csv(stained / f"quantification/{core}--simulated_cell.csv").assign(Scan="a")
        cells = cells.rename(columns={"CellID": "Nr", "X_centroid": "Pos X", "Y_centroid": "Pos Y"})
        cells.to_csv(folder / f"new/{core}.csv", index=False)
    given = {"columns": "id=Nr,x=Pos X,y=Pos Y,sample=Scan", "batch_mb": 0}
    return {"step": "impute", "input": folder / "new", "model": model, **given}


def too_few_stained(folder, unseen, stained, model):
    """Only the stained markers can be compared."""
    shutil.copytree(stained / "quantification", folder / "new")
    groups = pd.DataFrame({"sample": range(9, 13), "patient": range(4), "arm": list("aabb")})
    groups.to_csv(folder / "new/samples.csv", index=False)
    return {"step": "compare", "input": folder / "new", "model": model, "by": "arm"}


CASES = [
    *(samplesheet, subtracted, repaired, score_table),
    *(steinbock, zarr_store, named_columns, too_few_stained),
]
