"""Draw the README's picture: real markers beside their imputation. Run accuracy.py first."""

from pathlib import Path

import numpy as np
from accuracy import imputed, model_path
from datasets import splits
from matplotlib.figure import Figure
from peers import marker_scores

import leanplex

(split,) = splits("codex-lymphoid")
model = leanplex.load_model(model_path(split))
(table,), (values,) = split.new.values(), imputed(split, model)
scores = marker_scores(split, model.withheld, [values])["within"].sort_values(ascending=False)
figure = Figure((9, 3.4), layout="constrained")
panels = figure.subfigures(1, 3)
for panel, place in zip(panels, (0, len(scores) // 2, -1), strict=True):
    marker = scores.index[place]
    panel.suptitle(f"{marker}: Spearman {scores[marker]:.2f}")
    columns = {"stained": table[marker], "imputed": values[:, model.withheld.index(marker)]}
    low, high = np.quantile(table[marker], [0.01, 0.99])
    for axes, (name, column) in zip(panel.subplots(1, 2), columns.items(), strict=True):
        axes.scatter(
            table["X_centroid"], -table["Y_centroid"], 5, column, vmin=low, vmax=high, lw=0
        )
        axes.set(title=name, aspect="equal")
        axes.title.set_size(9)
        axes.set_axis_off()
figure.savefig(Path(__file__).parents[1] / "docs/pictures/result.png", dpi=100)
