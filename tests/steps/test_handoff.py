"""Real data through Leanplex and on into scimap and MCMICRO."""

import json
import shutil
import subprocess

import pandas as pd
import pytest

import leanplex
from leanplex.simulation import write_tma

LOAD = """
import json, sys, scimap
print(json.dumps(list(scimap.pp.mcmicro_to_scimap([sys.argv[1]]).var_names)))
"""
SAVE_H5AD = """
import sys, scimap
scimap.pp.mcmicro_to_scimap([sys.argv[1]], remove_dna=False).write(sys.argv[2])
"""
LOAD_H5AD = """
import json, sys, anndata, scimap
print(json.dumps(list(scimap.pp.rescale(anndata.read_h5ad(sys.argv[1])).var_names)))
"""
PHENOTYPE = """
import sys, pandas, scimap
imputed, stained, gates, workflow, out = sys.argv[1:]
calls = {}
for name, table in {"imputed": imputed, "stained": stained}.items():
    data = scimap.pp.rescale(scimap.pp.mcmicro_to_scimap([table]), gate=pandas.read_csv(gates))
    data = scimap.tl.phenotype_cells(data, phenotype=pandas.read_csv(workflow))
    calls[name] = data.obs["phenotype"].to_numpy()
pandas.DataFrame(calls).to_csv(out)
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_design_on_lymphoid_a_gives_a_table_of_b_that_scimap_loads(
    cli, data, scimap_bin, tmp_path
):
    project = data / "cycif-lymphoid"
    design = "design", project / "quantification/A.csv", "--markers", project / "markers.csv"
    assert cli(*design, "--size", 18, "-o", tmp_path / "design").code == 0
    model = leanplex.load_model(tmp_path / "design/model.leanplex")
    table = pd.read_csv(project / "quantification/B.csv", dtype=str)
    # scimap cannot read B's older position columns, with or without Leanplex.
    table = table.rename(columns={"X_position": "Y_centroid", "Y_position": "X_centroid"})
    rest = ["X_centroid", "Y_centroid", *table.columns[-7:]]
    table[["CellID", *model.panel, *rest]].to_csv(tmp_path / "B.csv", index=False)
    impute = "impute", tmp_path / "B.csv", "--model", tmp_path / "design/model.leanplex"
    assert cli(*impute, "-o", tmp_path / "out").code == 0
    printed = run(scimap_bin / "python", "-c", LOAD, tmp_path / "out/quantification/B.csv")
    imputed = model.description.having("impute")
    assert imputed
    assert json.loads(printed.splitlines()[-1]) == [*model.panel[1:], *imputed]

    run(scimap_bin / "python", "-c", SAVE_H5AD, tmp_path / "B.csv", tmp_path / "B.h5ad")
    leanplex.impute(tmp_path / "B.h5ad", model, tmp_path / "h5ad")
    printed = run(scimap_bin / "python", "-c", LOAD_H5AD, tmp_path / "h5ad/quantification/B.h5ad")
    assert json.loads(printed.splitlines()[-1]) == [*model.panel, *imputed]


@pytest.mark.slow
def test_scimap_gates_phenotypes_and_clusters_imputed_exemplar_001(data, scimap_bin, tmp_path):
    project = data / "exemplar-001"
    (path,) = project.glob("quantification/*")
    table = pd.read_csv(path)
    pilot, new = table[table["X_centroid"] < 1700], table[table["X_centroid"] > 1750]
    model = leanplex.design(pilot, size=8, withhold=["CD45", "ELANE"], imputer="linear").model
    new.to_csv(stained := tmp_path / path.name, index=False)
    name = path.stem
    leanplex.impute(
        {name: new.drop(columns=model.withheld)}, model, tmp_path / "out", all_markers=True
    )
    imputed = tmp_path / "out/quantification" / path.name
    sheets = project / "manual_gates.csv", project / "phenotype_workflow.csv"
    run(scimap_bin / "python", "-c", PHENOTYPE, imputed, stained, *sheets, tmp_path / "calls.csv")
    calls = pd.read_csv(tmp_path / "calls.csv")
    assert calls["imputed"].nunique() > 2
    # Immune cells are gated on CD45, which is imputed.
    assert (calls["imputed"][calls["stained"] == "Immune"] == "Immune").mean() > 0.8

    run(scimap_bin / "scimap-mcmicro", imputed, "--csv", "-o", tmp_path / "clusters")
    clusters = pd.read_csv(tmp_path / "clusters/combined_adata.h5ad.csv")
    assert len(clusters) == len(new)
    assert set(model.withheld) <= set(clusters)
    assert clusters["kmeans"].nunique() > 1


def test_a_background_subtracted_tma_gives_what_mcmicro_needs_to_start_downstream(
    budget_model, tmp_path
):
    new, out = tmp_path / "new", tmp_path / "out"
    write_tma(new, range(9, 10), stained=leanplex.load_model(budget_model).panel)
    for name in (
        "registration/s.ome.tif",
        "background/s_backsub.ome.tif",
        "dearray/masks/9_mask.tif",
    ):
        (new / name).parent.mkdir()
        shutil.copy(new / "dearray/9.ome.tif", new / name)
    shutil.copy(new / "markers.csv", new / "background/markers_bs.csv")
    with (new / "markers.csv").open("a") as sheet:
        sheet.write("7,5,A488,FITC\n")
    leanplex.impute(new, budget_model, out)
    needed = (
        "markers.csv registration/*.ome.tif background/*.ome.tif background/*.csv dearray/*.tif"
    )
    for pattern in [*needed.split(), "dearray/masks/*.tif", "quantification/*.csv"]:
        assert [path.is_file() for path in out.glob(pattern)] == [True], pattern
    (table,) = out.glob("quantification/*")
    assert (
        pd.read_csv(out / "markers.csv")["marker_name"].tolist() == list(pd.read_csv(table))[1:-9]
    )
