"""The pipeline writes what the command line writes."""

import shutil

import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow


def test_designs_on_part_of_a_real_tma_and_imputes_the_rest_in_docker(
    pipeline, image, apart, data, cli, assert_same_files, tmp_path
):
    tma = data / "mibi-breast-tma"
    tables = sorted(tma.glob("quantification/*.csv"))
    pilot = pd.DataFrame({"sample": [t.name.split("--")[0] for t in tables], "table": tables})[::4]
    pilot.assign(markers=tma / "markers.csv").to_csv(tmp_path / "pilot.csv", index=False)
    names = [table.name for table in pilot["table"]]
    new = shutil.copytree(tma, tmp_path / "new", ignore=shutil.ignore_patterns(*names))
    options = ["--all_markers", "--force", "--suffix", "_imputed"]

    done = pipeline(
        *["-profile", "docker", "--container", image, "--step", "impute"],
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
    assert 1 < len(done.fresh("FILL")) < 10
    assert not done.given_images


def test_resume_follows_tables_options_and_the_model(
    pipeline, configure, pilot, unseen, model, cli, assert_same_files, tmp_path
):
    new = shutil.copytree(unseen, tmp_path / "new")
    model = shutil.copy(model, tmp_path)
    nine, eleven = (new / f"quantification/{core}--simulated_cell.csv" for core in (9, 11))

    def reorder(table):
        cells = pd.read_csv(table)
        order = ["CellID", *cells.columns[2:5], cells.columns[1], *cells.columns[5:]]
        cells[order].to_csv(table, index=False)

    def impute(*options):
        arguments = ["--input", new, "--model", model, "--suffix", "_i", *options]
        return pipeline("-resume", "--step", "impute", *arguments)

    def assert_as_the_command_line(*options):
        arguments = [new, "--model", model, "--suffix", "_i", *options]
        assert cli("impute", *arguments, "-o", tmp_path / "cli").code == 0
        assert_same_files(tmp_path / "results/impute", tmp_path / "cli")

    # Output tables follow the first table's column order, in whichever task they are written.
    reorder(eleven)
    every = {"9", "10", "11", "12"}
    assert impute("--force", "--batch_mb", 0).imputed == every
    assert_as_the_command_line("--force")
    assert not impute("--force").fresh()

    reorder(nine)
    impute("--force")
    assert_as_the_command_line("--force")

    configure("process { withName: LEANPLEX_IMPUTE { ext.args = '--failed AFP' } }")
    impute("--force")
    assert_as_the_command_line("--force", "--failed", "AFP")

    panel = leanplex.load_model(model).panel
    leanplex.design(pilot, tmp_path / "other", panel=panel, imputer="substitution")
    shutil.copy(tmp_path / "other/model.leanplex", model)
    impute("--force")
    assert_as_the_command_line("--force", "--failed", "AFP")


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


def test_a_linked_table_keeps_its_record_of_imputed_columns(
    pipeline, image, apart, unseen, model, tmp_path
):
    leanplex.impute(unseen, model, tmp_path / "once", suffix="_i")
    (table := tmp_path / "chosen.csv").symlink_to("once/quantification/9--simulated_cell.csv")

    done = pipeline(
        *["-profile", "docker", "--container", image, "--step", "impute"],
        *["--input", table, "--model", model, "--suffix", "_i"],
        code=1,
    )

    assert "Impute the original table" in done.log
    assert not (tmp_path / "results/impute").exists()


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


def test_a_background_subtracted_project_gets_its_second_sheet(
    pipeline, stained, model, cli, assert_same_files, tmp_path
):
    (new := tmp_path / "new/background").mkdir(parents=True)
    shutil.copy(stained / "dearray/9.ome.tif", new / "a_backsub.ome.tif")
    shutil.copy(stained / "markers.csv", new / "markers_bs.csv")
    shutil.copy(stained / "quantification/9--simulated_cell.csv", new.parent / "a_backsub.csv")
    pipeline("--step", "impute", "--input", new.parent, "--model", model)

    assert cli("impute", new.parent, "--model", model, "-o", tmp_path / "cli").code == 0
    assert (tmp_path / "cli/background/markers_bs.csv").exists()
    assert_same_files(tmp_path / "results/impute", tmp_path / "cli")
