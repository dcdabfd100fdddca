"""`impute`: the tables that it writes, and the samples that it refuses."""

import json
import os
import shutil
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest

import leanplex
from leanplex import InputError
from leanplex.simulation import simulate_core, write_tma

TABLE = "quantification/9--simulated_cell.csv"


def text(path):
    return pd.read_csv(path, dtype=str, na_filter=False)


def test_the_input_comes_through_exactly_with_imputed_markers_before_the_positions(
    cli, new_project, model, tmp_path
):
    given = text(new_project / TABLE).iloc[::-1]
    given.insert(2, "NewAntibody", "0.10000000000000000555")
    given.assign(note='a, "b"').to_csv(new_project / TABLE, index=False)
    before = (new_project / TABLE).read_bytes()
    assert cli("impute", new_project, "--model", model, "-o", tmp_path / "out").code == 0
    assert (new_project / TABLE).read_bytes() == before
    given, written = text(new_project / TABLE), text(tmp_path / "out" / TABLE)
    withheld, place = leanplex.load_model(model).withheld, given.columns.get_loc("X_centroid")
    assert list(written) == [*given.columns[:place], *withheld, *given.columns[place:]]
    pd.testing.assert_frame_equal(written[given.columns], given)
    sheet = pd.read_csv(tmp_path / "out/markers.csv")
    assert sheet["marker_name"][sheet["imputed"]].tolist() == withheld
    assert json.loads((tmp_path / "out/qc/9.check.json").read_text())["imputed"] == withheld


def test_a_folder_and_memory_agree_and_a_sample_does_not_depend_on_the_others(
    new_project, model, cut, tmp_path
):
    leanplex.impute(new_project, model, tmp_path / "out")
    alone = leanplex.impute(cut(model), model)
    written = pd.read_csv(tmp_path / "out" / TABLE)
    pd.testing.assert_frame_equal(alone.table, written, check_exact=True)
    pd.testing.assert_frame_equal(
        alone.intervals["sample"], pd.read_parquet(tmp_path / "out/qc/9.intervals.parquet")
    )
    others = pd.read_csv(new_project / "quantification/10--simulated_cell.csv")
    joined = pd.concat([others.assign(imageid="b"), cut(model).assign(imageid="a")]).sort_values(
        "CellID"
    )
    together = leanplex.impute(joined, model).table.query("imageid == 'a'").drop(columns="imageid")
    pd.testing.assert_frame_equal(together, alone.table)


def test_results_are_the_same_on_another_blas_kernel_and_load_no_tensorflow(
    new_project, model, tmp_path
):
    leanplex.impute(new_project, model, tmp_path / "here")
    script = (
        "import leanplex, sys; leanplex.impute(*sys.argv[1:]); assert 'keras' not in sys.modules"
    )
    other = os.environ | {"OPENBLAS_CORETYPE": "Nehalem", "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", script, new_project, model, tmp_path / "there"],
        env=other,
        check=True,
    )
    assert (tmp_path / "there" / TABLE).read_bytes() == (tmp_path / "here" / TABLE).read_bytes()


def test_intervals_hold_the_value_and_most_of_the_truth(model, unseen):
    result, withheld = (
        leanplex.impute(unseen, model, suffix="_i"),
        leanplex.load_model(model).withheld,
    )
    table, bounds = pd.concat(result.tables.values()), pd.concat(result.intervals.values())
    low, high = (bounds[[f"{m}_i_{end}" for m in withheld]].to_numpy() for end in ("low", "high"))
    values, truth = table[[f"{m}_i" for m in withheld]].to_numpy(), table[withheld].to_numpy()
    assert ((low <= values) & (values <= high)).all()
    assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.99


def test_images_and_masks_are_linked_into_a_project_that_opens(model, tmp_path):
    write_tma(tmp_path / "new", range(9, 10), stained=leanplex.load_model(model).panel)
    leanplex.impute(tmp_path / "new", model, tmp_path / "out")
    for link in ("dearray/9.ome.tif", "segmentation/simulated-9/cell.ome.tif"):
        assert (tmp_path / "out" / link).resolve() == tmp_path / "new" / link
    sheet = pd.read_csv(tmp_path / "out/markers.csv")
    assert sheet["marker_name"].tolist() == list(text(tmp_path / "out" / TABLE))[1:-9]
    assert sheet["channel_number"].tolist() == list(range(1, len(sheet) + 1))


def test_all_tables_get_the_same_columns_however_small_or_shuffled(new_project, model, tmp_path):
    paths = sorted(new_project.glob("quantification/1*"))
    text(paths[0]).head(0).to_csv(paths[0], index=False)
    text(paths[1]).head(3).to_csv(paths[1], index=False)
    text(paths[2]).iloc[:, ::-1].to_csv(paths[2], index=False)
    shutil.copy(new_project / TABLE, new_project / "quantification/9--simulated_cellRing.csv")
    assert not leanplex.impute(new_project, model, tmp_path / "out").refused
    tables = [pd.read_csv(path) for path in sorted(tmp_path.glob("out/quantification/*"))]
    assert [list(table) for table in tables] == [list(tables[0])] * 5
    assert [len(table) for table in tables[:2]] == [0, 3]
    assert not any(table.isna().any(axis=None) for table in tables)
    assert len(list(tmp_path.glob("out/qc/*.check.json"))) == 5


def test_other_spellings_and_older_conventions_give_the_same_values(budget_model, cut):
    table = cut(budget_model)
    expected = leanplex.impute(table, budget_model).table
    older = table.rename(columns={"PanCK": "pan-CK"}).rename(
        columns=lambda c: f"{c}_cellMask" if c in table.columns[1:7] or c == "pan-CK" else c
    )
    older = older.rename(columns={"X_centroid": "Y_position", "Y_centroid": "X_position"})
    result = leanplex.impute(older, budget_model).table
    assert result["CD5_cellMask"].equals(expected["CD5"].rename("CD5_cellMask"))
    assert result.shape == expected.shape


def test_poor_markers_stay_out_and_measured_ones_are_kept(budget_model, cut, full_table):
    assert "AFP" not in leanplex.impute(cut(budget_model), budget_model).table
    assert "AFP" in leanplex.impute(cut(budget_model), budget_model, all_markers=True).table
    assert leanplex.impute(full_table, budget_model).table.equals(full_table)


def test_imputed_columns_are_never_taken_for_measurements(new_project, model, tmp_path):
    leanplex.impute(new_project, model, out := tmp_path / "out")
    loaded = leanplex.load_model(model)
    in_memory = leanplex.impute(new_project, model).tables
    for given in (out, out / "quantification", out / TABLE, in_memory):
        design = leanplex.design(given, size=2, imputer="linear")
        assert design.panel["marker_name"].tolist() == loaded.panel
        with pytest.raises(InputError, match="Imputed columns do not count"):
            leanplex.evaluate(given, model)
        with pytest.raises(InputError, match=r"already has .* imputed"):
            leanplex.impute(given, model)
    table = text(out / TABLE)
    table.loc[0, loaded.withheld[0]] = ""
    table.to_csv(out / TABLE, index=False)
    assert leanplex.repair(out).summary["values_filled"].sum() == 0


def test_a_mislabelled_sample_is_refused_and_the_others_finish(cli, new_project, model, tmp_path):
    table, panel = text(new_project / TABLE), leanplex.load_model(model).panel
    table.rename(columns=dict(zip(panel, np.roll(panel, 2), strict=True))).to_csv(
        new_project / TABLE, index=False
    )
    command = "impute", new_project, "--model", model, "-o", tmp_path / "out"
    assert cli(*command, "--force").code == 0
    assert (tmp_path / "out" / TABLE).exists()
    run = cli(*command)
    assert (run.code, "--overwrite" in run.err, (tmp_path / "out" / TABLE).exists()) == (2, 1, 1)
    run = cli(*command, "--overwrite")
    assert (run.code, "Refused 9" in run.err) == (3, True)
    assert sorted(path.name[:2] for path in tmp_path.glob("out/quantification/*")) == [
        "10",
        "11",
        "12",
    ]
    assert json.loads((tmp_path / "out/qc/9.check.json").read_text())["status"] == "refused"


def test_other_gains_and_an_all_negative_marker_are_no_reason_to_refuse(budget_model, cut):
    table = cut(budget_model)
    plain = leanplex.impute(table, budget_model).table
    gained = table.assign(CD3=table["CD3"] * 21, SMA=table["SMA"] / 8)
    assert leanplex.impute(gained, budget_model).table["CD5"].corr(plain["CD5"], "spearman") > 0.99
    core = simulate_core(9)
    assert not leanplex.impute(
        cut(budget_model, core.table[core.types != "B cell"]), budget_model
    ).refused


def test_unrelated_cells_are_refused(model, cut):
    table, rng = cut(model), np.random.default_rng(0)
    scrambled = {name: rng.permutation(table[name]) for name in leanplex.load_model(model).panel}
    assert leanplex.impute(table.assign(**scrambled), model).refused


@pytest.mark.parametrize("transform", [np.log1p, np.log10, lambda x: (x - x.mean()) / x.std()])
def test_another_scale_is_an_error(transform, model, cut):
    table = cut(model)
    table = table.assign(**transform(table[leanplex.load_model(model).panel]))
    with pytest.raises(InputError, match="scales differ"):
        leanplex.impute(table, model)


def test_a_failed_stain_is_not_read_and_what_hangs_on_it_is_left_out(pilot, cut, tmp_path):
    leanplex.design(pilot, tmp_path, panel=["DNA1", "CD20", "PanCK", "SMA"], imputer="linear")
    budget_model = tmp_path / "model.leanplex"
    table = cut(budget_model)
    plain = leanplex.impute(table, budget_model)
    without = leanplex.impute(table, budget_model, failed=["CD20"])
    assert {"CD19", "ECAD"} & set(without.table) == {"ECAD"}
    assert "CD19" in without.checks[0]["left_out"]
    garbled, absent = (
        leanplex.impute(given, budget_model, failed=["CD20"], all_markers=True)
        for given in (table.assign(CD20=table["SMA"]), table.drop(columns="CD20"))
    )
    assert garbled.table["CD19"].equals(absent.table["CD19"])
    assert garbled.checks[0]["grades"]["CD19"] == "poor" != garbled.checks[0]["grades"]["ECAD"]
    widths = [
        np.log(r.intervals["sample"].eval("CD19_high / (1 + CD19_low)")).mean()
        for r in (plain, absent)
    ]
    assert widths[1] > 1.5 * widths[0]
    assert (
        "most cells lack CD20"
        in leanplex.impute(table.assign(CD20=np.nan), budget_model).refused["sample"]
    )


def test_values_lost_with_the_tissue_count_as_missing(budget_model, full_table):
    lost = full_table["X_centroid"] < 50
    faded, emptied = full_table.copy(), full_table.copy()
    faded.loc[lost, ["DNA2", "CD20"]] *= 0.05
    emptied.loc[lost, "CD20"] = np.nan
    faded, emptied = (leanplex.impute(t, budget_model, suffix="_i") for t in (faded, emptied))
    assert faded.checks[0]["missing_values"] == {"CD20": lost.sum()}
    assert faded.table["CD19_i"].equals(emptied.table["CD19_i"])


def test_anndata_keeps_scimaps_layout_and_records_what_is_imputed(budget_model, cut, tmp_path):
    table = cut(budget_model).set_index(cut(budget_model)["CellID"].astype(str).rename(None))
    markers = table.columns[1:7]
    data = anndata.AnnData(
        table[markers], obs=table.drop(columns=markers).assign(imageid="9", leiden=1)
    )
    data.raw = data.copy()
    data.X = data.layers["log"] = np.log1p(data.X)
    data.uns["all_markers"] = list(markers)
    data.write_h5ad(tmp_path / "9.h5ad")
    leanplex.impute(tmp_path / "9.h5ad", budget_model, tmp_path / "out")
    result = anndata.read_h5ad(tmp_path / "out/quantification/9.h5ad")
    expected = leanplex.impute(table, budget_model).table
    assert np.array_equal(result.raw.X, expected[result.var_names])
    assert np.array_equal(result.X, np.log1p(result.raw.X))
    assert np.array_equal(result.layers["log"], result.X)
    assert result.var_names[result.var["imputed"]].tolist() == expected.columns[7:-9].tolist()
    assert result.obs.equals(data.obs)
    with pytest.raises(InputError, match="Imputed columns do not count"):
        leanplex.evaluate(result, budget_model)
    data.X = data.X / data.X.max()
    with pytest.raises(InputError, match="X is neither the raw intensities nor their log1p"):
        leanplex.impute(data, budget_model)


def no_input(project, model):
    shutil.rmtree(project)
    return "does not exist"


def no_model(project, model):
    model.unlink()
    return "does not exist"


def damaged_model(project, model):
    content = bytearray(model.read_bytes())
    content[len(content) // 2] ^= 1
    model.write_bytes(content)
    return "is damaged"


def missing_marker(project, model):
    table = project / "quantification/12--simulated_cell.csv"
    text(table).drop(columns="Ki67").to_csv(table, index=False)
    return "12--simulated_cell.csv has no column for the stained marker Ki67"


def text_for_a_number(project, model):
    table = project / "quantification/12--simulated_cell.csv"
    text(table).assign(Ki67=lambda t: t["Ki67"].mask(t.index == 4, "high")).to_csv(
        table, index=False
    )
    return "column Ki67 holds 'high' in row 5"


def empty_file(project, model):
    (project / "quantification/12--simulated_cell.csv").write_text("")
    return "12--simulated_cell.csv is empty"


def ragged_row(project, model):
    with (project / "quantification/12--simulated_cell.csv").open("a") as table:
        table.write("1,2\n")
    return "12--simulated_cell.csv cannot be read"


def measured_in_one(project, model):
    table, marker = project / "quantification/12--simulated_cell.csv", "CD5"
    text(table).assign(**{marker: "1"}).to_csv(table, index=False)
    return f"{marker} is measured in only one of"


@pytest.mark.parametrize(
    "spoil", [missing_marker, text_for_a_number, empty_file, ragged_row, measured_in_one]
)
def test_a_bad_table_fails_alone_and_is_imputed_once_mended(
    spoil, cli, new_project, model, tmp_path
):
    table, out = new_project / "quantification/12--simulated_cell.csv", tmp_path / "out"
    sound, cause = table.read_bytes(), spoil(new_project, model)
    run = cli("impute", new_project, "--model", model, "-o", out)
    assert (run.code, cause in run.err, "Traceback" in run.err) == (3, True, False)
    assert len(list(out.glob("quantification/*"))) == 3
    assert not list(out.rglob("12*"))
    assert "in 3 of 4 samples" in (out / "report.html").read_text()
    table.write_bytes(sound)
    assert cli("impute", new_project, "--model", model, "-o", out).code == 0


@pytest.mark.parametrize(
    "spoil", [no_input, no_model, damaged_model, missing_marker, text_for_a_number, empty_file]
)
def test_a_mistake_exits_2_with_one_message_and_writes_nothing(
    spoil, cli, new_project, model, tmp_path
):
    model = shutil.copy(model, tmp_path / "m")
    cause = spoil(new_project, model)
    lone = new_project / "quantification/12--simulated_cell.csv"
    run = cli("impute", lone, "--model", model, "-o", tmp_path / "out")
    assert (run.code, run.err.count("Error:"), cause in run.err) == (2, 1, True)
    assert {path.name for path in tmp_path.iterdir()} <= {"m", "new"}


@pytest.mark.parametrize("given", [".", "quantification", TABLE])
def test_writing_over_the_input_is_refused(given, cli, new_project, model):
    run = cli("impute", new_project / given, "--model", model, "-o", new_project)
    assert (run.code, "would overwrite" in run.err) == (2, True)


def test_a_full_disk_leaves_no_table(new_project, model, tmp_path):
    limited = [
        "bash",
        "-c",
        'trap "" XFSZ; ulimit -f 60; exec "$@"',
        "-",
        sys.executable,
        "-m",
        "leanplex",
    ]
    command = [*limited, "impute", new_project, "--model", model, "-o", tmp_path / "out"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, "Traceback" in run.stderr) == (2, False)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_cell_ids_in_the_index_key_the_intervals(budget_model, cut):
    table = cut(budget_model).iloc[::-1]
    result = leanplex.impute(table.set_index("CellID"), budget_model)
    assert result.intervals["sample"]["CellID"].tolist() == table["CellID"].tolist()
    assert result.table.equals(leanplex.impute(table, budget_model).table.set_index("CellID"))


def test_two_tables_cannot_share_a_samples_name(budget_model, cut, tmp_path):
    joined = pd.concat([cut(budget_model).assign(imageid=name) for name in "xy"])
    with pytest.raises(InputError, match="Another table would also write qc/x"):
        leanplex.impute({"a": joined, "b": joined}, budget_model, tmp_path / "out")


def test_a_second_batch_or_a_refusal_costs_no_earlier_table(cli, new_project, model, tmp_path):
    out, ten = tmp_path / "out", new_project / "quantification/10--simulated_cell.csv"
    leanplex.impute(new_project / TABLE, model, out)
    earlier = (out / TABLE).read_bytes()
    namesake = shutil.copy(ten, tmp_path / "9--simulated_cell.csv")
    cells = text(new_project / TABLE)
    cells.assign(**dict.fromkeys(leanplex.load_model(model).panel, "")).to_csv(
        new_project / TABLE, index=False
    )
    for given in (ten, namesake, new_project / TABLE):
        run = cli("impute", given, "--model", model, "-o", out)
        assert (run.code, "--overwrite" in run.err) == (2, True)
        assert (out / TABLE).read_bytes() == earlier


@pytest.mark.parametrize("nothing", [np.nan, 0])
def test_a_cell_with_no_stain_gets_no_value(nothing, budget_model, cut):
    table = cut(budget_model)
    table.loc[:4, leanplex.load_model(budget_model).panel] = nothing
    table.loc[5, "CD3"] = nothing
    result = leanplex.impute(table, budget_model)
    for column in (result.table["CD5"], result.intervals["sample"]["CD5_high"]):
        assert np.flatnonzero(column.isna()).tolist() == [0, 1, 2, 3, 4]


def test_an_empty_column_is_filled_where_it_stands(budget_model, cut):
    table = cut(budget_model)
    expected = leanplex.impute(table, budget_model).table
    table.insert(1, "CD5", np.nan)
    result = leanplex.impute(table, budget_model)
    assert result.table.columns[1] == "CD5"
    assert result.table[expected.columns].equals(expected)
    assert ("CD5" in result.checks[0]["imputed"], result.checks[0]["measured_and_kept"]) == (1, [])
    assert set(leanplex.impute(table.assign(CD5="high"), budget_model).table["CD5"]) == {"high"}


@pytest.mark.parametrize(
    "change", [pd.DataFrame.copy, lambda t: t.round(1), lambda t: t.iloc[::-1].iloc[50:]]
)
def test_the_models_own_output_is_recognised_without_its_record(change, model, cut, tmp_path):
    change(leanplex.impute(cut(model), model).table).to_csv(tmp_path / "copy.csv", index=False)
    with pytest.raises(InputError, match="imputed by this model"):
        leanplex.impute(tmp_path / "copy.csv", model)


def test_a_sample_too_small_to_check_gets_no_grade(budget_model, cut):
    (check,) = leanplex.impute(cut(budget_model).head(30), budget_model).checks
    assert set(check["grades"].values()) == {None}
