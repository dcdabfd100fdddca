"""Gates, weights and cell types."""

import numpy as np
import pandas as pd
import pytest

from leanplex import InputError
from leanplex.cells.sample import Cells
from leanplex.io.sheets.annotations import read_weights, with_cell_types, with_gates

MARKERS = ("alpha-SMA", "CD3")
SAMPLES = [Cells(name, MARKERS, np.ones((3, 2)), ids=np.array([3, 7, 9])) for name in ("a", "b")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("markers,a--unmicst_cell,b\nalpha_SMA,7,8\nCD3,,\n", np.expm1([7, 8])),
        (",b,a,markers\n0,8,7,alpha-SMA\n", np.expm1([7, 8])),
        ("marker;gates\nalpha-SMA;7,5\n", np.expm1([7.5, 7.5])),
        ("slideName,alpha_SMA\nb,8\na,7\n", np.exp([7, 8])),
    ],
)
def test_gates_in_each_layout(text, expected, tmp_path):
    (tmp_path / "gates.csv").write_text(text)
    gated = with_gates(SAMPLES, tmp_path / "gates.csv", MARKERS)
    assert [cells.gates for cells in gated] == [{"alpha-SMA": pytest.approx(x)} for x in expected]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("markers,a\nCD3,1500\n", "natural logs"),
        ("markers,a\nCD33,7\n", "nearest: CD3"),
        ("markers,c\nCD3,7\n", "the samples are a, b"),
        ("markers,a,c\nCD3,7,8\n", "has c, which fits no sample, and lacks b"),
        ("markers,a\nCD3,high\n", "holds 'high'"),
    ],
)
def test_faulty_gates(text, cause, tmp_path):
    (tmp_path / "gates.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        with_gates(SAMPLES, tmp_path / "gates.csv", MARKERS)


def test_unlisted_markers_weigh_one():
    sheet = pd.DataFrame({"marker_name": ["cd3"], "weight": [3]})
    assert read_weights(sheet, MARKERS, MARKERS).tolist() == [0.5, 1.5]
    with pytest.raises(InputError, match="0 or more"):
        read_weights(sheet.assign(weight=-1), MARKERS, MARKERS)


def test_cell_types_join_by_sample_and_id_not_by_row():
    sheet = pd.DataFrame(
        {
            "sample": ["B.ome.tif", "a--x_cell", "a--x_cell"],
            "CellID": [3, 9, 3],
            "cell_type": list("BTB"),
        }
    )
    typed, types = with_cell_types(SAMPLES, sheet)
    assert types == ["B", "T"]
    assert [cells.types.tolist() for cells in typed] == [[0, -1, 1], [0, -1, -1]]
