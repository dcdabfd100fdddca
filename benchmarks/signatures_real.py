"""Signatures on mibi-breast-tma, normal against the rest, cross-validated by patient.

python benchmarks/signatures_real.py            the true labels, with default settings
python benchmarks/signatures_real.py 1 2 3      labels shuffled among patients, with these seeds
python benchmarks/signatures_real.py medium     another magnification
"""

import sys
import time

import numpy as np
import pandas as pd
from datasets import RESULTS, folder, report

from leanplex import signatures

DATA = folder("mibi-breast-tma")


def shuffled(seed):
    samples = pd.read_csv(DATA / "samples.csv", dtype=str)
    labels = samples.groupby("patient")["diagnosis"].first()
    labels[:] = np.random.default_rng(seed).permutation(labels)
    return samples.assign(diagnosis=samples["patient"].map(labels))


def run(name, out=None, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    result = signatures.learn(DATA, out, label="diagnosis", normal="normal", **options)
    seconds = {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}
    report(name, result.metrics.set_index("comparison").assign(**seconds))


if __name__ == "__main__":
    for word in sys.argv[1:]:
        if word.isdigit():
            run(f"signatures-shuffled-{word}", samples=shuffled(int(word)), repeats=1)
        else:
            run(f"signatures-mibi-{word}", magnification=word)
    if not sys.argv[1:]:
        run("signatures-mibi", RESULTS / "signatures-mibi")
