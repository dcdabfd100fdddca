"""Real data through Leanplex and on into scimap and MCMICRO."""

import shutil
import subprocess

import pandas as pd
import pytest

import leanplex
from leanplex.simulation import write_tma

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
