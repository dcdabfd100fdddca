"""From an answer to the next cell, among a million: python benchmarks/phenotype_speed.py

The cells are simulated, on one slide with 36 markers. Each time covers both of the page's
requests: saving the answer with refitting and choosing, and fetching the cell's surroundings.
"""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
from datasets import report

from leanplex import phenotype

CELLS, MARKERS, ANSWERS = 1_000_000, 36, 50


def main():
    rng = np.random.default_rng(0)
    kinds = rng.integers(12, size=CELLS)
    logs = rng.standard_normal((CELLS, MARKERS), np.float32)
    logs += 2 * (np.arange(MARKERS) % 12 == kinds[:, None])
    table = pd.DataFrame(np.exp(logs), columns=[f"M{n}" for n in range(MARKERS)])
    table[["X_centroid", "Y_centroid"]] = rng.uniform(0, 12_000, (CELLS, 2))
    names, addresses, times = np.where(kinds == 0, "A", "not A"), Queue(), []
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor() as threads:
        threads.submit(phenotype.learn, table, out, types=["A"], announce=addresses.put)
        address, opener = addresses.get(timeout=600), build_opener(ProxyHandler({}))

        def ask(action, **given):
            return json.load(opener.open(address + action, json.dumps(given).encode()))

        for name in ("A", "not A"):
            cell = ask("answer", cell=int((names == name).argmax()), name=name)["query"]
        for _ in range(ANSWERS - 2):
            start = np.array([time.perf_counter(), time.process_time()])
            cell = ask("answer", cell=cell, name=names[cell])["query"]
            ask("show", cell=cell, markers=["M0", "M12", "M24"], zoom=1)
            times.append([time.perf_counter(), time.process_time()] - start)
        ask("finish")
    report("phenotype-speed", pd.DataFrame(times, columns=["wall", "CPU"]).agg(["median", "max"]))


if __name__ == "__main__":
    main()
