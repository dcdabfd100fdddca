"""What a whole slide goes through, tried on a core: blocks, threads and arrays on disk."""

import json
import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import leanplex
from leanplex import memory
from leanplex.threads import in_parallel, thread_count


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.mark.parametrize("layout", ["one sample", "joined", "interleaved"])
def test_a_slide_worked_in_pieces_on_disk_gives_the_same_files(
    layout, designed, full_table, tmp_path, monkeypatch
):
    model = leanplex.load_model(designed / "model.leanplex")
    table = full_table.drop(columns=model.withheld)
    table.loc[::9, "CD3"] = np.nan
    table.loc[:30, "DNA5"] = 1
    if layout != "one sample":
        table = pd.concat([table.assign(imageid="a"), table[50:].assign(imageid="b")])
    table = table.sort_values("CellID") if layout == "interleaved" else table
    table.to_csv(slide := tmp_path / "slide.csv", index=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert not leanplex.impute(slide, model, tmp_path / "whole").refused

    mapped, real = [], memory.Scratch.zeros
    monkeypatch.setattr(memory.Scratch, "zeros", lambda *call: mapped.append(1) or real(*call))
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    for name, value in {
        "memory.MOST_ROWS_IN_MEMORY": 200,
        "memory.RELEASE_SECONDS": 0.0005,
        "cells.views.MOST_CELLS_AT_ONCE": 100,
        "cells.neighbours.BLOCK": 64,
        "imputation.base.CHUNK": 50,
        "trust.model.BLOCK": 70,
        "io.tables.delimited.BATCH_BYTES": 2**13,
    }.items():
        monkeypatch.setattr(f"leanplex.{name}", value)
    leanplex.impute(slide, model, tmp_path / "pieces")
    assert len(mapped) > 5
    assert contents(tmp_path / "pieces") == contents(tmp_path / "whole")


@pytest.mark.slow
def test_a_design_and_its_evaluation_are_the_same_on_disk(pilot, unseen, tmp_path, monkeypatch):
    def run(out):
        leanplex.design(pilot, out / "design", size=6, imputer="linear")
        leanplex.evaluate(unseen, out / "design/model.leanplex", out / "evaluation")
        return contents(out)

    in_memory = run(tmp_path / "memory")
    monkeypatch.setattr("leanplex.memory.MOST_ROWS_IN_MEMORY", 400)
    assert run(tmp_path / "disk") == in_memory


@pytest.mark.slow
def test_a_seed_fixes_a_design_on_any_number_of_threads(pilot, tmp_path):
    def checksum(threads):
        out = tmp_path / str(threads)
        own = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        command = "design", pilot, "--size=6", "--seed=3", "-o", out
        env = own | {"OMP_NUM_THREADS": str(threads)}
        subprocess.run([sys.executable, "-m", "leanplex", *command], env=env, check=True)
        return json.loads((out / "run.json").read_text())["settings"]["model_sha256"]

    assert checksum(1) == checksum(12)


@pytest.mark.parametrize("allowed", [1, 3])
def test_work_keeps_its_order_and_uses_the_allowed_threads_alone(allowed, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(allowed))
    all_busy, before = threading.Barrier(allowed, timeout=60), threadpool_info()

    def work(item):
        all_busy.wait()
        nested = set(in_parallel(lambda _: threading.get_ident(), range(4)))
        return item, nested, thread_count()

    items, threads, counts = zip(*in_parallel(work, range(30)), strict=True)
    assert items == tuple(range(30))
    assert (len(set().union(*threads)), set(counts)) == (allowed, {1})
    assert threadpool_info() == before


def test_the_first_mistake_stops_the_work_that_is_still_to_come(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    started = []

    def work(item):
        started.append(item)
        raise leanplex.InputError(f"table {item}")

    with pytest.raises(leanplex.InputError, match="table 0"):
        list(in_parallel(work, range(1000)))
    assert len(started) < 10
