"""The ME-VAE's score on unseen samples as it trains. Each run goes on from the last one's steps."""

import tempfile
from pathlib import Path

import pandas as pd
from datasets import report
from pixels_data import DATA, SIZES, cropped, withheld_spearman

from leanplex.cells.sample import positions_of
from leanplex.imputation import MevaeImputer
from leanplex.imputation.pixel.settings import Training
from leanplex.io.output.checkpoints import Checkpoints

CELLS, STEPS = 4000, (1000, 2000, 3000, 4000, 5000, 6000, 8000)


def score(data, size, training):
    split, pilot, new = cropped(data)
    imputer = MevaeImputer(training=training).fit(pilot, split.correlation_panel(size))
    withheld, (views, truths) = split.withheld(imputer.panel), imputer.excerpts(new, CELLS)
    return withheld_spearman(
        [truth[:, positions_of(withheld, imputer.markers)] for truth in truths],
        [imputer.estimate(part, withheld).order for part in views],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = Checkpoints(Path(folder))
        curves = {
            (data, size): {
                n: score(data, size, Training(steps=n, checkpoints=store)) for n in STEPS
            }
            for data in DATA
            for size in SIZES
        }
    report("pixels-convergence", pd.DataFrame(curves).T)
