"""How an order compares with chance, with resampled cohorts and with other partitions."""

import time
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.order.search import TOLERANCE, Fit, best_order, quick_order
from leanplex.progress import track

CONTROLS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "shuffle": lambda scores, rng: rng.permutation(scores.ravel()).reshape(scores.shape),
    "per-column": lambda scores, rng: rng.permuted(scores, axis=0),
}


def correlations(scores: Array, references: int) -> Array:
    """Pearson's r of the first `references` columns with the rest."""
    return np.asarray(np.corrcoef(scores, rowvar=False)[:references, references:])


def fits_of(draw: Callable[[], Array], references: int, count: int, name: str) -> list[Fit]:
    """Fits to `count` draws, less those in which a marker is constant and has no correlation."""
    draws = (draw() for _ in track(range(count), name))
    return [quick_order(correlations(d, references)) for d in draws if np.ptp(d, axis=0).all()]


def control(
    scores: Array, references: int, name: str, count: int, rng: np.random.Generator
) -> tuple[dict[str, object], Array]:
    """A control's row of the table, and the sum of squares explained in each of its draws.

    The residual itself cannot be tested: chance has small correlations, so it has small residuals.
    """
    fits = fits_of(lambda: CONTROLS[name](scores, rng), references, count, f"Control: {name}")
    by_chance = np.array([fit.explained for fit in fits])
    # The same search as for the draws, or its misses would count as evidence.
    observed = quick_order(correlations(scores, references)).explained
    as_large = np.count_nonzero(by_chance >= observed * (1 - TOLERANCE))
    return {
        "control": name,
        "draws": len(fits),
        "explained": observed,
        "median_explained_by_chance": pd.Series(by_chance).median(),
        "median_residual_by_chance": pd.Series([fit.residual for fit in fits]).median(),
        "p_value": (1 + as_large) / (1 + len(fits)),
    }, by_chance


def bootstrap(
    scores: Array, references: int, positions: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draws by tests: positions in resampled cohorts, each turned to agree with `positions`."""
    fits = fits_of(lambda: rng.choice(scores, len(scores)), references, count, "Bootstrap")
    drawn = np.array([fit.positions for fit in fits]).reshape(-1, len(positions))
    reverse = drawn @ (positions - positions.mean()) < 0
    return np.where(reverse[:, None], len(positions) + 1 - drawn, drawn)


def scan_partitions(
    scores: Array, markers: Sequence[str], size: int, seconds: float
) -> pd.DataFrame:
    """The best order for every choice of `size` references. They share the time for proofs."""
    deadline, rows = time.monotonic() + seconds, []
    matrix, named = np.corrcoef(scores, rowvar=False), np.array(markers)
    partitions = list(combinations(range(len(markers)), size))
    for done, references in enumerate(track(partitions, "Scanning partitions")):
        tests = np.delete(np.arange(len(markers)), references)
        allowed = 4 * (deadline - time.monotonic()) / (len(partitions) - done + 3)
        fit = best_order(matrix[np.ix_(np.array(references), tests)], allowed)
        rows.append(
            {
                "references": ", ".join(named[list(references)]),
                "order": ", ".join(named[tests[fit.positions.argsort()]]),
                "share_explained": fit.share,
                "explained": fit.explained,
                "residual": fit.residual,
                "residual_bound": fit.residual_bound,
                "proven": fit.proven,
                "chosen": done == 0,
            }
        )
    return pd.DataFrame(rows).sort_values("share_explained", ascending=False, ignore_index=True)
