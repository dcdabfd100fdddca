"""Train the networks on a GPU, and compare what they give with the CPU. The data is real CODEX.

    KERAS_BACKEND=jax python benchmarks/gpu.py table mae mevae mae:published:5000 mevae:published

Each argument is an imputer, with its preset and its steps if they are not the default. Run it
again with --device cpu for the scores of training on the CPU. The GPU's load is nvidia-smi's.
"""

import argparse
import subprocess
import time
from contextlib import contextmanager
from copy import copy
from threading import Thread

import numpy as np
import pandas as pd
from datasets import report
from pixels_data import cropped, withheld_spearman

from leanplex.imputation import IMPUTERS
from leanplex.imputation.backend import keras
from leanplex.imputation.devices import device_name, running_on
from leanplex.imputation.pixel.settings import Training
from leanplex.progress import listener

DATA, SIZE, COMPARED_CELLS = "codex-lymphoid", 9, 256
LOAD = "nvidia-smi --id=0 --query-gpu=utilization.gpu --format=csv,noheader,nounits --loop-ms=100"


@contextmanager
def watched(device):
    """The wall and CPU times at which the last training's steps began, and the GPU's loads."""
    moments, loads = [], []

    def listen(steps, _):
        moments.clear()
        for step in steps:
            moments.append((time.monotonic(), time.process_time()))
            yield step
        moments.append((time.monotonic(), time.process_time()))

    with listener.set(listen):
        if device == "cpu":
            yield moments, loads
            return
        with subprocess.Popen(LOAD.split(), stdout=subprocess.PIPE) as meter:
            readings = ((time.monotonic(), int(line)) for line in meter.stdout)
            (reader := Thread(target=loads.extend, args=[readings])).start()
            try:
                yield moments, loads
            finally:
                meter.terminate()
                reader.join()


def steady(moments, loads):
    """Speed and load once the network is compiled."""
    wall, cpu = np.transpose(moments)
    first = len(wall) // 5
    began, ended, steps = wall[first], wall[-1], len(wall) - 1 - first
    return {
        "ms a step": 1000 * (ended - began) / steps,
        "CPU ms a step": 1000 * (cpu[-1] - cpu[first]) / steps,
        "GPU busy, %": pd.Series([load for when, load in loads if began < when < ended]).mean(),
    }


def timing_batches(kind, seconds):
    """A pixel imputer's class, made to note the CPU time that each of its batches takes."""

    class Timed(kind):
        def prepare(self, pilot, rng):
            draw = super().prepare(pilot, rng)

            def timed(rng):
                start, batch = time.thread_time(), draw(rng)
                seconds.append(time.thread_time() - start)
                return batch

            return timed

    return Timed


def measure(device, name, preset="cpu", steps=None):
    training, batches = Training(preset=preset, steps=steps and int(steps)), []
    imputer = timing_batches(IMPUTERS[name], batches)(training=training)
    split, pilot, (new,) = cropped(DATA, imputer.crop_side)
    panel = split.correlation_panel(SIZE)
    withheld = split.withheld(panel)
    with running_on(device), watched(device) as record:
        start = time.monotonic()
        imputer.fit(pilot, panel)
        seconds = time.monotonic() - start
        some = imputer.view(new, slice(COMPARED_CELLS))
        here = imputer.estimate(some, withheld).level
        imputed = imputer.impute(imputer.view(new), withheld)
    with running_on("cpu"):
        (again := copy(imputer)).weights = dict(imputer.weights)
        there = again.estimate(some, withheld).level
    return {
        "spearman": withheld_spearman([new.values(withheld)], [imputed]),
        "training s": seconds,
        **steady(*record),
        "CPU ms to prepare a batch": 1000 * pd.Series(batches).median(),
        "largest difference on the CPU, in SD": np.abs(here - there).max(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="IMPUTER[:PRESET[:STEPS]]")
    parser.add_argument("--device", default="gpu", choices=["gpu", "cpu"])
    asked, results = parser.parse_args(), {}
    with running_on(asked.device):
        print(f"Keras's {keras.backend.backend()} backend, on {device_name()}")
    for run in asked.runs:
        results[run] = measure(asked.device, *run.split(":"))
        print(run, results[run], flush=True)
    report(f"networks-on-{asked.device}", pd.DataFrame(results).T)
