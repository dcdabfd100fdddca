"""The main job on real tissue: from the command line, through Nextflow, and on into scimap."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow

SAVE_H5AD = """
import scimap
scimap.pp.mcmicro_to_scimap(["B.csv"], remove_dna=False).write("B.h5ad")
"""
LOAD = """
import json, sys, anndata, scimap
def load(path):
    if path.endswith(".csv"):
        return scimap.pp.mcmicro_to_scimap([path], remove_dna=False)
    return scimap.pp.rescale(anndata.read_h5ad(path))
print(json.dumps([list(load(path).var_names) for path in sys.argv[1:]]))
"""


def test_a_design_on_lymphoid_a_gives_tables_of_b_that_scimap_loads(
    together, image, apart, run, cli, data, scimap_bin, assert_same_files
):
    project = data / "cycif-lymphoid"
    pilot, sheet = project / "quantification/A.csv", project / "markers.csv"
    assert cli("design", pilot, "--markers", sheet, "--size", 18, "-o", "design").code == 0
    model = leanplex.load_model(saved := "design/model.leanplex")
    table = pd.read_csv(project / "quantification/B.csv", dtype=str)
    # scimap cannot read B's older position columns, with or without Leanplex.
    table = table.rename(columns={"X_position": "Y_centroid", "Y_position": "X_centroid"})
    rest = ["X_centroid", "Y_centroid", *table.columns[-7:]]
    table[["CellID", *model.panel, *rest]].to_csv("B.csv", index=False)
    run(scimap_bin / "python", "-c", SAVE_H5AD)
    # A pilot of one slide cannot vouch for another slide, so its markers must be asked for.
    for form in ("csv", "h5ad"):
        assert (
            cli("impute", f"B.{form}", "--model", saved, "--all-markers", "-o", f"{form}/cli").code
            == 0
        )

    designing = {"pilot": pilot, "pilot_markers": sheet, "size": 18}
    together(
        {
            "csv": {"step": "impute", "input": "B.csv", **designing},
            "h5ad": {"step": "impute", "input": "B.h5ad", "model": saved},
        },
        *["-profile", "docker", "--container", image, "--all_markers"],
    )

    written = [str(path) for path in Path().glob("*/*/quantification/B.*")]
    markers = json.loads(run(scimap_bin / "python", "-c", LOAD, *written).splitlines()[-1])
    assert markers == [[*model.panel, *model.withheld]] * 4
    assert_same_files(Path("h5ad/impute"), Path("h5ad/cli"))
    # Training differs in its last digits between the image and this Python, and imputing does not.
    own = "--model", "csv/design/model.leanplex", "--all-markers"
    assert cli("impute", "B.csv", *own, "-o", "again").code == 0
    assert_same_files(Path("csv/impute"), Path("again"))


def test_a_design_on_part_of_a_tma_and_the_rest_imputed_in_batches(
    pipeline, data, cli, assert_same_files, tmp_path
):
    tma = data / "mibi-breast-tma"
    tables = sorted(tma.glob("quantification/*.csv"))
    pilot = pd.DataFrame({"sample": [t.name.split("--")[0] for t in tables], "table": tables})[::4]
    pilot.assign(markers=tma / "markers.csv").to_csv(tmp_path / "pilot.csv", index=False)
    names = [table.name for table in pilot["table"]]
    new = shutil.copytree(tma, tmp_path / "new", ignore=shutil.ignore_patterns(*names))
    options = ["--force", "--suffix", "_imputed"]

    done = pipeline(
        *["--step", "impute", "--pilot", "pilot.csv", "--pilot_samples", tma / "samples.csv"],
        *["--size", 9, "--imputer", "linear", "--input", new, "--all_markers", *options],
    )

    results = tmp_path / "results"
    panel = pd.read_csv(results / "design/panel.csv")
    assert (panel["role"] == "stain").sum() == 9
    options += ["--model", results / "design/model.leanplex", "--all-markers"]
    assert cli("impute", new, *options, "-o", tmp_path / "cli").code == 0
    assert_same_files(results / "impute", tmp_path / "cli")
    written = list(results.glob("impute/quantification/*"))
    assert len(written) == 39
    assert pd.read_csv(written[0]).columns.str.endswith("_imputed").sum() == len(panel) - 9
    assert len(done.fresh("LEANPLEX_IMPUTE")) == 2
    assert not done.given_images
