"""The reports' figures, each returned as a data URL."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from leanplex.cells.ranks import standardise
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.cells.scaling import Scale, relative_gains
from leanplex.evaluation.scores import Comparison
from leanplex.report.drawing import BLUE, GREY, ORANGE, dots, picture
from leanplex.threads import in_parallel

SHOWN_CELLS = 4000
EMBEDDED_CELLS = 600


def curve(scores: pd.DataFrame, chosen: int) -> str:
    random = scores.dropna(subset="random_median")
    with picture(7, 3.2) as drawn:
        axes = drawn.figure.subplots()
        band = random["size"], random["random_low"], random["random_high"]
        axes.fill_between(*band, color=GREY, alpha=0.2, linewidth=0)
        axes.plot(scores["size"], scores["score"], ".-", color=BLUE, label="chosen panels")
        axes.plot(
            random["size"], random["random_median"], color=GREY, label="random panels, 5 to 95%"
        )
        axes.axvline(chosen, color=ORANGE, linestyle=":", label="this panel")
        axes.set(xlabel="markers stained", ylabel="mean Spearman of withheld markers")
        axes.locator_params(axis="x", integer=True)
        drawn.figure.legend(loc="outside upper center", ncols=3)
    return drawn.address


def steps(scores: pd.DataFrame) -> str:
    """Markers by panel size; a stained marker's square is left blank."""
    scores = scores.iloc[np.argsort(scores.notna().sum(axis=1).to_numpy(), kind="stable")]
    with picture(2.5 + 0.16 * scores.shape[1], 1 + 0.16 * len(scores)) as drawn:
        axes = drawn.figure.subplots()
        sizes = scores.columns.to_numpy(float)
        image = axes.imshow(scores.to_numpy(float), vmin=0, vmax=1, aspect="auto")
        every = max(len(sizes) // 15, 1)
        axes.set_xticks(range(0, len(sizes), every), sizes[::every].astype(int))
        axes.set_yticks(range(len(scores)), scores.index, fontsize=8)
        axes.set_xlabel("markers stained")
        drawn.figure.colorbar(image, label="Spearman", shrink=0.6)
    return drawn.address


def correlations(matrix: Array, markers: Sequence[str], stained: Sequence[str]) -> str:
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = (1 - matrix[np.triu_indices(len(matrix), 1)]).clip(0)
    order = leaves_list(linkage(distances, "average", optimal_ordering=True))
    labels = [markers[marker] + " •" * (markers[marker] in stained) for marker in order]
    with picture(2.8 + 0.15 * len(order), 1.8 + 0.15 * len(order)) as drawn:
        axes = drawn.figure.subplots()
        image = axes.imshow(matrix[order][:, order], vmin=-1, vmax=1, cmap="RdBu_r")
        axes.set_xticks(range(len(order)), labels, rotation=90, fontsize=8)
        axes.set_yticks(range(len(order)), labels, fontsize=8)
        drawn.figure.colorbar(image, label="Spearman", shrink=0.6)
    return drawn.address


def true_and_imputed(cells: Cells, sample: Comparison, shown: Mapping[int, str]) -> str:
    """For each shown column: a scatter, and tissue maps of the stain and of its imputation."""
    rows = spaced_rows(len(cells), SHOWN_CELLS)
    true, imputed = matched_levels(sample.truth[rows], sample.imputed[rows])
    maps = 0 if cells.positions is None else 2
    with picture(3 * (1 + maps), 2.5 * len(shown)) as drawn:
        grid = drawn.figure.subplots(len(shown), 1 + maps, squeeze=False)
        for (scatter, *tissue), (column, title) in zip(grid, shown.items(), strict=True):
            pair = {"stained": true[:, column], "imputed": imputed[:, column]}
            scatter.plot(*pair.values(), ".", color=BLUE, markersize=2, alpha=0.4, rasterized=True)
            scatter.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
            scatter.set(title=title, xlabel="stained level", ylabel="imputed level")
            low, high = np.quantile(pair["stained"], [0.01, 0.995])
            for axes, (name, levels) in zip(tissue, pair.items(), strict=False):
                dots(
                    axes,
                    np.asarray(cells.positions)[rows],
                    levels,
                    vmin=low,
                    vmax=max(high, low + 1),
                )
                axes.set_title(name)
            if tissue:
                drawn.figure.colorbar(
                    tissue[0].collections[0], ax=tissue, label="level", shrink=0.8
                )
    return drawn.address


def embeddings(stained: Array, sample: Comparison, written: Array) -> str:
    """t-SNE maps of all stains, and of the panel with the `written` columns, coloured alike."""
    rows = spaced_rows(len(stained), EMBEDDED_CELLS)
    true, imputed = matched_levels(
        *(np.hstack([stained[rows], values[rows]]) for values in (sample.truth, sample.imputed))
    )
    kept = np.append(np.ones(stained.shape[1], bool), written)
    titles = "all markers stained", "panel and imputed markers"
    maps = dict(zip(titles, tsne([true, standardise(imputed[:, kept])]), strict=True))
    first = next(iter(maps.values()))
    x, y = ((first - first.min(axis=0)) / (np.ptp(first, axis=0) + 1e-9)).T
    colours = 0.9 * np.column_stack([x, y, 1 - (x + y) / 2])
    with picture(8, 4) as drawn:
        for axes, (title, places) in zip(drawn.figure.subplots(1, 2), maps.items(), strict=True):
            dots(axes, places, colours)
            axes.set_title(title)
    return drawn.address


def tsne(sets: Sequence[Array]) -> list[Array]:
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    def embed(points: Array) -> Array:
        if not np.ptp(points, axis=0).any():
            return np.zeros((len(points), 2))
        method = TSNE(perplexity=min(15, len(points) / 4), max_iter=300, angle=0.8, random_state=0)
        with threadpool_limits(1, "openmp"):  # The map must not depend on the number of threads.
            return np.asarray(method.fit_transform(points))

    return list(in_parallel(embed, sets))


def matched_levels(truth: Array, imputed: Array) -> tuple[Array, Array]:
    """Both as levels on the truth's scale, with the slide's gain given to the imputed columns."""
    scale = Scale.fit([Cells("", (), truth)])
    imputed = imputed * relative_gains(truth, imputed)
    return np.nan_to_num(scale.to_levels(truth)), np.nan_to_num(scale.to_levels(imputed))
