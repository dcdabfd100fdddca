"""How long a proof takes, and how close the search behind the controls comes to it."""

import time

import numpy as np
import pandas as pd
from datasets import folder, report

from leanplex.order.resampling import correlations
from leanplex.order.scores import read_scores
from leanplex.order.search import best_order, quick_order

LIMIT = 10


def timed(data, scores, references):
    matrix = correlations(scores, references)
    wall, cpu = time.perf_counter(), time.process_time()
    fit = best_order(matrix, LIMIT)
    return {
        "problem": f"{data}, {references} references, {matrix.shape[1]} tests",
        "cpu_s": time.process_time() - cpu,
        "wall_s": time.perf_counter() - wall,
        "proven": fit.proven,
        "quick_share": quick_order(matrix).explained / fit.explained,
    }


if __name__ == "__main__":
    rng = np.random.default_rng(2016)
    cores = read_scores(folder("mibi-breast-tma"), [], None, None).table.to_numpy()
    rows = []
    for references, draws in ((4, 10), (6, 40)):
        for _ in range(draws):
            markers = references + 30
            rows.append(timed("simulated noise", rng.normal(size=(100, markers)), references))
            rows.append(timed("mibi", rng.permutation(cores, axis=1)[:, :markers], references))
    table = pd.DataFrame(rows).groupby("problem")
    report(
        "order-proofs",
        table.agg(
            draws=("proven", "size"),
            proven=("proven", "sum"),
            median_cpu_s=("cpu_s", "median"),
            most_cpu_s=("cpu_s", "max"),
            most_wall_s=("wall_s", "max"),
            least_quick_percent=("quick_share", lambda shares: 100 * shares.min()),
        ),
    )
