"""The pipeline writes what the command line writes."""

import shutil

import numpy as np
import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow

PANEL = ["DNA1", "CD3", "PanCK", "CD20", "SMA", "CD68", "Ki67", "AFP"]


def test_designs_on_part_of_a_real_tma_and_imputes_the_rest_in_docker(
    pipeline, image, data, cli, assert_same_files, tmp_path
):
    tma = data / "mibi-breast-tma"
    tables = sorted(tma.glob("quantification/*.csv"))
    pilot = pd.DataFrame({"sample": [t.name.split("--")[0] for t in tables], "table": tables})[::4]
    pilot.assign(markers=tma / "markers.csv").to_csv(tmp_path / "pilot.csv", index=False)
    names = [table.name for table in pilot["table"]]
    new = shutil.copytree(tma, tmp_path / "new", ignore=shutil.ignore_patterns(*names))
    # Copied inputs and scratch folders: a task sees only what was staged, as in the cloud.
    (tmp_path / "apart.config").write_text("process.stageInMode = 'copy'\nprocess.scratch = true\n")
    options = ["--all_markers", "--force", "--suffix", "_imputed"]

    done = pipeline(
        *["-profile", "docker", "--container", image, "-c", "apart.config", "--step", "impute"],
        *["--pilot", "pilot.csv", "--pilot_samples", tma / "samples.csv", "--size", 9],
        *["--input", new, "--batch_mb", 6, *options],
    )

    results = tmp_path / "results"
    panel = pd.read_csv(results / "design/panel.csv")
    assert (panel["role"] == "stain").sum() == 9
    options[0] = "--all-markers"
    model = results / "design/model.leanplex"
    assert cli("impute", new, "--model", model, "-o", tmp_path / "cli", *options).code == 0
    assert_same_files(results / "impute", tmp_path / "cli")
    written = list(results.glob("impute/quantification/*"))
    assert len(written) == 39
    assert pd.read_csv(written[0]).columns.str.endswith("_imputed").sum() == len(panel) - 9
    assert 1 < len(done.ran("IMPUTE")) < 10
    staging = [script.read_text() for script in tmp_path.glob("work/*/*/.command.run")]
    assert staging
    assert not any(".tif" in script for script in staging)


def test_the_test_profile_needs_no_data_and_runs_in_the_strict_syntax(pipeline, image, tmp_path):
    done = pipeline(
        "-profile", "test,docker", "--container", image, "--imputer", "linear", strict=True
    )

    assert "simulated" in done.log
    panel = pd.read_csv(tmp_path / "results/design/panel.csv")
    imputed = set(panel["marker_name"][panel["role"] == "impute"])
    table = pd.read_csv(tmp_path / "results/impute/quantification/9--simulated_cell.csv")
    sheet = pd.read_csv(tmp_path / "results/impute/markers.csv")
    assert imputed
    assert imputed == set(sheet["marker_name"][sheet["imputed"]]) < set(table)
    assert "LEANPLEX_DESIGN" in (tmp_path / "results/pipeline_info/versions.yml").read_text()


@pytest.fixture(scope="module")
def model(pilot, tmp_path_factory):
    out = tmp_path_factory.mktemp("linear") / "design"
    leanplex.design(pilot, out, panel=PANEL, imputer="linear")
    return out / "model.leanplex"


def test_resume_redoes_what_changed_and_a_refused_sample_loses_its_table(
    pipeline, pilot, unseen, model, cli, assert_same_files, tmp_path
):
    new = shutil.copytree(unseen, tmp_path / "new")
    model = shutil.copy(model, tmp_path)
    (new / "quantification/12--simulated_cell.csv").unlink()
    _, eleven, _ = sorted(new.glob("quantification/*"))
    cells = pd.read_csv(eleven)
    # Output tables follow the first table's column order, in whichever task they are written.
    cells = cells[["CellID", *cells.columns[2:5], cells.columns[1], *cells.columns[5:]]]
    cells.to_csv(eleven, index=False)
    out, arguments = tmp_path / "results/impute", [new, "--model", model, "--suffix", "_i"]

    def impute(*options, code=0):
        return pipeline(
            "-resume",
            "--step",
            "impute",
            "--batch_mb",
            0,
            "--input",
            *arguments,
            *options,
            code=code,
        )

    assert impute("--force").ran("IMPUTE") == ["10", "11", "9"]
    assert cli("impute", *arguments, "--force", "-o", tmp_path / "cli").code == 0
    assert_same_files(out, tmp_path / "cli")
    assert {task["status"] for task in impute("--force").tasks} == {"CACHED"}

    cells.assign(**np.log1p(cells[PANEL])).to_csv(eleven, index=False)
    assert impute("--force").ran("IMPUTE") == ["11"]

    # One flag in place of another, which Nextflow's hash of a map would miss.
    (out / "notes.txt").write_text("mine")
    refused = impute("--all_markers", code=1)
    assert "11: the intensity scales differ" in refused.log
    assert not (out / "quantification" / eleven.name).exists()
    assert cli("impute", *arguments, "--all-markers", "-o", tmp_path / "cli").code == 3
    (out / "notes.txt").unlink()
    assert_same_files(out, tmp_path / "cli")

    leanplex.design(pilot, tmp_path / "other", panel=PANEL[:-1], imputer="substitution")
    shutil.copy(tmp_path / "other/model.leanplex", model)
    assert impute("--all_markers", code=1).ran("IMPUTE") == ["10", "11", "9"]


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


def test_a_lone_table_keeps_its_record_of_imputed_columns(pipeline, unseen, model, tmp_path):
    leanplex.impute(unseen, model, tmp_path / "once", suffix="_i")
    table = tmp_path / "once/quantification/9--simulated_cell.csv"
    (tmp_path / "apart.config").write_text("process.stageInMode = 'copy'\n")

    done = pipeline(
        *["-c", "apart.config", "--step", "impute", "--input", table],
        *["--model", model, "--suffix", "_i"],
        code=1,
    )

    assert "already has" in done.log
    assert not (tmp_path / "results/impute").exists()


def test_evaluate(pipeline, unseen, model, cli, assert_same_files, tmp_path):
    types = unseen / "cell_types.csv"
    pipeline("--step", "evaluate", "--input", unseen, "--model", model, "--cell_types", types)

    assert (
        cli(
            "evaluate", unseen, "--model", model, "--cell-types", types, "-o", tmp_path / "cli"
        ).code
        == 0
    )
    assert_same_files(tmp_path / "results/evaluate", tmp_path / "cli")


def test_repair_from_a_samplesheet(pipeline, unseen, cli, assert_same_files, tmp_path):
    new = shutil.copytree(unseen, tmp_path / "new")
    (new / "sheet.csv").write_text(
        "sample,table,image,markers,site\n"
        "x,quantification/9--simulated_cell.csv,dearray/9.ome.tif,markers.csv,left\n"
        f"y,{new}/quantification/10--simulated_cell.csv,,../new/markers.csv,right\n"
    )
    pipeline("--step", "repair", "--input", new / "sheet.csv", "--failed", "y:CD5")

    assert cli("repair", new / "sheet.csv", "--failed", "y:CD5", "-o", tmp_path / "cli").code == 0
    assert_same_files(tmp_path / "results/repair", tmp_path / "cli")
