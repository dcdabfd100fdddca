"""`mevae`, `mae` and `table` on unseen samples, with the same correlation panels.

Times are CPU seconds of this process.
"""

import time

import pandas as pd
from datasets import report
from pixels_data import DATA, SIDE, SIZES, cropped, cropper, withheld_spearman

from leanplex.evaluation.similarity import Similarity
from leanplex.imputation import IMPUTERS
from leanplex.steps.cell_images import cell_images_of
from leanplex.threads import thread_count

NAMES = ("mevae", "mae", "table")


def scores(data, size, name):
    split, pilot, new = cropped(data)
    panel, start = split.correlation_panel(size), time.process_time()
    imputer = IMPUTERS[name]().fit(pilot, panel)
    seconds = time.process_time() - start
    withheld, start = split.withheld(imputer.panel), time.process_time()
    imputed = [imputer.impute(imputer.view(cells), withheld) for cells in new]
    imputing = time.process_time() - start
    similarity = Similarity.of(
        cell_images_of(imputer, new, withheld, cropper(data, SIDE)), withheld
    )
    return {
        "spearman": withheld_spearman([cells.values(withheld) for cells in new], imputed),
        "training s": seconds,
        "imputing s": imputing,
        **similarity.table.mean(numeric_only=True),
    }


if __name__ == "__main__":
    print(f"Threads: {thread_count()}")
    runs = [(data, size, name) for data in DATA for size in SIZES for name in NAMES]
    report("pixels", pd.DataFrame({run: scores(*run) for run in runs}).T)
