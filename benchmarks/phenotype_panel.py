"""Do cell types survive a panel of 12? python benchmarks/phenotype_panel.py

Logistic regression on the panel's markers is trained on mibi-tnbc's pilot patients, and scored on
the others.
"""

import numpy as np
import pandas as pd
from datasets import folder, report, splits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import leanplex
from leanplex.cells.sample import spaced_rows
from leanplex.cells.scaling import Scale
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.io.sheets.annotations import with_cell_types

SIZE, TRAINING_CELLS = 12, 40_000


def main():
    (split,) = splits("mibi-tnbc")
    types = folder("mibi-tnbc") / "cell_types.csv.gz"
    samples = read_pilot(open_project(split.pilot | split.new)).samples
    samples, names = with_cell_types(samples, types)
    pilot, new = ([c for c in samples if c.sample in side] for side in (split.pilot, split.new))
    scale = Scale.fit(pilot)

    def labelled(side):
        codes = np.concatenate([cells.types for cells in side])
        levels = np.concatenate([scale.to_levels(cells.intensities) for cells in side])
        return levels[codes >= 0], codes[codes >= 0]

    (seen, taught), (unseen, truth) = labelled(pilot), labelled(new)
    rows = spaced_rows(len(seen), TRAINING_CELLS)
    # The imputer has no part in choosing a panel of a given size, and the linear one is quick.
    design = leanplex.design(
        split.pilot, size=SIZE, cell_types=types, samples=split.samples, imputer="linear"
    )
    panels = {
        "--cell-types": design.stain,
        "correlation": split.correlation_panel(SIZE),
        "all markers": split.markers,
    }
    scores = {}
    for name, panel in panels.items():
        print(f"{name}: {', '.join(panel)}")
        stained = np.isin(pilot[0].markers, panel)
        model = LogisticRegression(max_iter=1000).fit(seen[rows][:, stained], taught[rows])
        calls = model.predict(unseen[:, stained])
        scores[name] = f1_score(truth, calls, labels=np.unique(truth), average=None)
    table = pd.DataFrame(scores, np.array(names)[np.unique(truth)])
    table.loc["macro"] = table.mean()
    report("phenotype-panel", table)


if __name__ == "__main__":
    main()
