"""scimap's phenotype workflows, and types in a column."""

import subprocess

import anndata
import numpy as np
import pandas as pd
import pytest

from leanplex import InputError
from leanplex.cells.sample import Cells
from leanplex.io.project.cell_types import type_source, with_types
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.io.sheets.annotations import with_gates
from leanplex.io.sheets.workflow import read_workflow

MARKERS = ("CK", "CD45", "CD3", "CD4", "CD68", "CD163")
WORKFLOW = """,,ck,CD45,CD3,CD4,CD68,CD163,Unused
all,Tumour,pos,,,,,,
all,Immune,,pos,,,,,
Immune,T,,,pos,pos,,,
Immune,Myeloid,,,,,anypos,anypos,
Myeloid,M1,,,,,allpos,allneg,
"""
# Each cell's markers, with the gate at 100, and the type that follows.
CASES = [
    ([1000, 10, 10, 10, 10, 10], "Tumour"),
    ([200, 1000, 10, 10, 10, 10], "Immune"),
    ([10, 10, 1000, 1000, 10, 10], "Unknown"),
    ([10, 1000, 1000, 1000, 10, 10], "T"),
    ([10, 1000, 1000, 90, 10, 10], "likely-T"),
    ([10, 1000, 10, 10, 10, 1000], "Myeloid"),
    ([10, 1000, 10, 10, 1000, 10], "M1"),
    ([100, 100, 10, 10, 10, 10], "Unknown"),
    ([1000, 10, np.nan, 10, 10, 10], "Tumour"),
    ([10, 1000, np.nan, 10, 10, 10], None),
]
SCIMAP = """
import sys, pandas, scimap
table, workflow, out = sys.argv[1:]
data = scimap.pp.rescale(scimap.pp.mcmicro_to_scimap([table]))
scimap.tl.phenotype_cells(data, pandas.read_csv(workflow)).obs.to_csv(f"{out}/types.csv")
data.uns["gates"].to_csv(f"{out}/gates.csv")
"""


def written(text, tmp_path):
    (tmp_path / "workflow.csv").write_text(text)
    return tmp_path / "workflow.csv"


def called(cells, source):
    (typed,), names = with_types([cells], source, fewest=1)
    return np.array([*names, None])[typed.types].tolist()


@pytest.mark.parametrize("load", [str, pd.read_csv])
def test_each_kind_of_rule(load, tmp_path):
    values, expected = zip(*CASES, strict=True)
    cells = Cells("s", MARKERS, np.array(values), gates=dict.fromkeys(MARKERS, 100.0))
    workflow = read_workflow(load(written(WORKFLOW, tmp_path)), MARKERS)
    assert called(cells, workflow) == list(expected)
    assert with_types([cells], workflow)[1] == ["Tumour", "Immune", "T", "Myeloid", "M1"]
    assert set(workflow.types_of(cells.only(MARKERS[:-1]).only(MARKERS))) == {-1}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("CD163,", "CD136,", "nearest: CD163"),
        ("anypos,anypos", "anypos,yes", "row for Myeloid holds"),
        ("Myeloid,M1", "Myleoid,M1", "no earlier row defines Myleoid"),
        ("Immune,T", "Immune,Myeloid", "defines Myeloid twice"),
        ("all,Immune,,pos", "all,Immune,,", "Each row needs"),
    ],
)
def test_faulty_workflows(old, new, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_workflow(written(WORKFLOW.replace(old, new), tmp_path), MARKERS)


@pytest.mark.parametrize("form", ["file", "frame", "anndata"])
def test_types_from_a_column(form, tmp_path):
    obs = pd.DataFrame({"imageid": list("abab"), "kind": ["T", "Unknown", None, "B"]})
    table = pd.concat([pd.DataFrame({"CD3": [1.0, 2, 3, 4], "CD20": [4.0, 1, 2, 9]}), obs], axis=1)
    table.assign(CellID=[5, 5, 6, 6]).to_csv(tmp_path / "cells.csv", index=False)
    data = anndata.AnnData(table[["CD3", "CD20"]].rename(index=str), obs.rename(index=str))
    project = open_project({"file": tmp_path / "cells.csv", "frame": table, "anndata": data}[form])
    typed, names = with_types(
        read_pilot(project).samples, type_source("kind", project, []), fewest=1
    )
    assert names == ["B", "T", "Unknown"]
    assert {cells.sample: cells.types.tolist() for cells in typed} == {"a": [1, -1], "b": [2, 0]}
    with pytest.raises(InputError, match="neither a file nor a column"):
        type_source("sort", project, [])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["exemplar-001", "cycif-lymphoid"])
def test_types_agree_with_scimap(name, data, scimap_bin, tmp_path):
    project, workflow = open_project(data / name), data / name / "phenotype_workflow.csv"
    source, cells = project.tissues[0], read_pilot(project).samples[0]
    subprocess.run(
        [scimap_bin / "python", "-c", SCIMAP, source.path, workflow, tmp_path], check=True
    )
    (cells,) = with_gates([cells], tmp_path / "gates.csv", [c.name for c in source.channels])
    ours = pd.Series(called(cells, read_workflow(workflow, cells.markers)))
    theirs = pd.read_csv(tmp_path / "types.csv")["phenotype"]
    # Cells that were lost with the tissue have no type here.
    assert ours.notna().mean() > 0.8
    assert (ours == theirs)[ours.notna()].mean() > 0.995
