"""The model file: whole after saving, and harmless whatever it holds."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import leanplex
from leanplex import InputError

RELEASED = Path(__file__).parent / "released"


def altered(model, path, changes):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile(path, "w") as new:
        for name, content in ({n: old.read(n) for n in old.namelist()} | changes).items():
            if content is not None:
                new.writestr(name, content)
    return path


def as_npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


@pytest.fixture
def model(designed):
    return designed / "model.leanplex"


def test_a_model_saves_again_to_the_same_bytes(model, tmp_path):
    leanplex.save_model(leanplex.load_model(model), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model.read_bytes()


def test_a_model_describes_itself(model):
    with zipfile.ZipFile(model) as archive:
        description = json.loads(archive.read("model.json"))
    assert (description["format"], description["seed"], description["imputer"]) == (2, 0, "table")
    assert description["markers"][0]["name"] == "DNA1"


def test_a_model_of_format_1_gives_the_values_that_it_gave_when_saved():
    expected = pd.read_csv(RELEASED / "format-1.csv")
    model = leanplex.load_model(RELEASED / "format-1.leanplex")
    table = leanplex.impute(expected.drop(columns=model.withheld), model, all_markers=True).table
    assert model.withheld
    pd.testing.assert_frame_equal(table, expected, rtol=1e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"model.json": "[]"},
        {"model.json": "[" * 100_000},
        {"weights/first.npy": None},
        {"weights/first.npy": as_npy(np.zeros((2, 2)))},
        {"scale/spread.npy": as_npy(np.full(15, np.nan))},
        {"../../escape.npy": as_npy(np.zeros(1))},
    ],
    ids=["list", "deep", "missing", "shape", "nan", "path"],
)
def test_a_damaged_model_is_refused(changes, model, tmp_path):
    with pytest.raises(InputError, match="is damaged"):
        leanplex.load_model(altered(model, tmp_path / "m", changes))
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize("kind", ["mae", "signatures"])
def test_a_library_that_fails_to_load_is_not_blamed_on_the_model(kind, tmp_path):
    (tmp_path / "keras.py").write_text("raise ValueError('numpy.dtype size changed')")
    load = "leanplex.signatures.load_model" if kind == "signatures" else "leanplex.load_model"
    code = f"import leanplex; {load}({str(RELEASED / f'{kind}-1.leanplex')!r})"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.stderr.endswith(b"numpy.dtype size changed\n")
    assert b"damaged" not in done.stderr


def test_a_lack_of_memory_is_not_blamed_on_the_model(model, monkeypatch):
    monkeypatch.setattr(np, "load", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        leanplex.load_model(model)


@pytest.mark.parametrize("start", [0, 200, 20_000, -30])
def test_spoilt_bytes_are_damage(start, model, tmp_path):
    content = bytearray(model.read_bytes())
    content[start : start + 16] = b"\xff" * 16
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        leanplex.load_model(tmp_path / "m")


def test_a_pickle_in_a_model_is_not_run(model, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickled = {"scale/centre.npy": as_npy(np.array([Touch()]))}
    with pytest.raises(InputError, match="is damaged"):
        leanplex.load_model(altered(model, tmp_path / "m", pickled))
    assert not (tmp_path / "ran").exists()


def test_newer_and_oversized_models_are_named_as_such(model, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="newer Leanplex"):
        leanplex.load_model(altered(model, tmp_path / "m", {"model.json": '{"format": 99}'}))
    monkeypatch.setattr("leanplex.io.model_file.MOST_MODEL_BYTES", model.stat().st_size)
    with pytest.raises(InputError, match="the limit"):
        leanplex.load_model(model)
