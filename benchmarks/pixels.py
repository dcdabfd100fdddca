"""`mevae`, `mae` and `table` on unseen samples, with the same correlation panels.

Trained imputers are kept under results/pixels/. Times are CPU seconds of this process.
"""

import time

import pandas as pd
from datasets import report
from pixels_data import DATA, cropped, cropper, withheld_spearman
from pixels_training import trained

from leanplex.evaluation.similarity import Similarity
from leanplex.steps.cell_images import cell_images_of
from leanplex.threads import thread_count

SIZES, IMPUTERS = (9, 18), ("mevae", "mae", "table")


def scores(data, size, name):
    (split, _, new), (imputer, seconds, _) = cropped(data), trained(data, size, name)
    withheld, start = split.withheld(imputer.panel), time.process_time()
    imputed = [imputer.impute(imputer.view(cells), withheld) for cells in new]
    imputing = time.process_time() - start
    similarity = Similarity.of(cell_images_of(imputer, new, withheld, cropper(data)), withheld)
    return {
        "spearman": withheld_spearman([cells.values(withheld) for cells in new], imputed),
        "training s": seconds,
        "imputing s": imputing,
        **similarity.table.mean(numeric_only=True),
    }


if __name__ == "__main__":
    print(f"Threads: {thread_count()}")
    runs = [(data, size, name) for data in DATA for size in SIZES for name in IMPUTERS]
    report("pixels", pd.DataFrame({run: scores(*run) for run in runs}).T)
    curves = {run: trained(*run)[2].set_index("steps") for run in runs if run[2] != "table"}
    for column in ("spearman", "seconds"):
        report(f"pixels-curves-{column}", pd.DataFrame({r: c[column] for r, c in curves.items()}).T)
