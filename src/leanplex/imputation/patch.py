"""The regressions of `repair`, which fill gaps in the very slides that they learn from.

They need no guard against the shift between slides, so they can be solved exactly, and quickly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import column_means
from leanplex.cells.sample import Array
from leanplex.cells.views import Views
from leanplex.threads import blocks, in_parallel

# A pattern of loss gets a regression of its own if this share of the damaged cells have it.
COMMON = 0.05
RIDGE, KERNEL_RIDGE, KERNEL_JITTER = 20, 1.0, 0.05
FEWEST_LANDMARKS, MOST_LANDMARKS = 150, 600
CELLS_PER_LANDMARK = 25
# How much the linear estimate, the cell's own markers and its neighbours' count towards likeness.
LIKENESS = (0.75, 0.5, 0.35)
CHUNK = 2048


@dataclass(eq=False)
class Regression:
    """Ridge regression for the `lost` markers, and kernel ridge regression of its errors.

    It learns under `patterns` of loss, and its work is a `share` of all the values to be filled.
    """

    lost: Array
    patterns: Array
    share: float

    def fit(self, views: Views, levels: Array, rng: np.random.Generator) -> Self:
        # The cost goes with the square of the landmarks, so many regressions cost as much as one.
        landmarks = max(int(MOST_LANDMARKS * self.share**0.5), FEWEST_LANDMARKS)
        known = views.present[:, self.lost].sum(axis=1)
        rows = rng.permutation(np.flatnonzero(known == known.max()))
        rows = np.sort(rows[: CELLS_PER_LANDMARK * landmarks])
        views = views.take(rows).showing(~rng.choice(self.patterns, len(rows)))
        inputs, levels = views.flat(), levels[rows][:, self.lost]
        self.used = np.ptp(inputs, axis=0) > 0
        inputs = inputs.compress(self.used, axis=1)
        self.input_means, self.means = inputs.mean(axis=0), column_means(levels)
        inputs, targets = inputs - self.input_means, levels - self.means
        self.slopes = ridge(inputs, np.nan_to_num(targets), RIDGE * np.eye(inputs.shape[1]))
        linear = inputs @ self.slopes
        spreads = np.sqrt([part.var(axis=0).sum() + 1e-3 for part in compared(views, linear)])
        self.weights = (LIKENESS / spreads).tolist()
        places = self.places(views, linear)
        self.landmarks = places[rng.permutation(len(places))[:landmarks]]
        penalty = KERNEL_RIDGE * self.kernel(self.landmarks)
        penalty += KERNEL_JITTER * np.eye(len(penalty), dtype=np.float32)
        self.corrections = ridge(self.kernel(places), np.nan_to_num(targets - linear), penalty)
        return self

    def places(self, views: Views, linear: Array) -> Array:
        parts = zip(self.weights, compared(views, linear), strict=True)
        return np.hstack([weight * part for weight, part in parts])

    def kernel(self, places: Array) -> Array:
        """The Gaussian of each cell's distance to each landmark."""
        own, theirs = (np.square(points).sum(axis=1) for points in (places, self.landmarks))
        exponents = np.column_stack([places, own, np.ones_like(own)]) @ np.vstack(
            [2 * self.landmarks.T, -np.ones_like(theirs), -theirs]
        )
        # Products of far smaller numbers are subnormal, which is very slow.
        return np.asarray(np.exp(exponents.clip(-20, 0, out=exponents), out=exponents))

    def predict(self, views: Views) -> Array:
        views = views.showing(~self.patterns.all(axis=0))
        linear = (views.flat().compress(self.used, axis=1) - self.input_means) @ self.slopes
        correction = self.kernel(self.places(views, linear)) @ self.corrections
        return np.asarray(self.means + linear + correction)

    def misfit(self, views: Views) -> Array:
        """Lacking a marker that the regression leans on is worse than having one to spare."""
        extra = ~views.present - self.patterns.mean(axis=0)
        return np.asarray(np.maximum(3 * extra, -extra).sum(axis=1))


def compared(views: Views, linear: Array) -> list[Array]:
    return [linear, views.markers[:, view.LEVEL], views.markers[:, view.AROUND.start + 1]]


def ridge(inputs: Array, targets: Array, penalty: Array) -> Array:
    normal = (inputs.T @ inputs).astype(np.float64) + penalty
    return np.asarray(np.linalg.solve(normal, inputs.T @ targets), np.float32)


def lost_together(patterns: Array) -> list[Array]:
    """The sets of markers that `patterns` never part."""
    columns = np.unique(np.unique(patterns, axis=0).T, axis=0, return_inverse=True)[1]
    return [columns == kind for kind in np.unique(columns[patterns.any(axis=0)])]


def regressions_for(patterns: Array) -> Iterator[Regression]:
    kinds, kind, counts = np.unique(patterns, axis=0, return_inverse=True, return_counts=True)
    common, values = counts >= COMMON * len(patterns), patterns.sum()
    for pattern, count in zip(kinds[common], counts[common], strict=True):
        yield Regression(pattern, pattern[None], count * pattern.sum() / values)
    if len(rare := patterns[~common[kind]]):
        for lost in lost_together(rare):
            yield Regression(lost, rare[rare[:, lost.argmax()]], rare[:, lost].sum() / values)


@dataclass(frozen=True, eq=False)
class Patcher:
    regressions: list[Regression]

    @classmethod
    def fit(cls, views: Views, levels: Array, patterns: Array, seed: int) -> Self:
        """`patterns` has a row for each damaged cell, True for the markers that it lacks."""
        views = replace(views, markers=np.ascontiguousarray(views.markers))

        def fit(job: tuple[int, Regression]) -> Regression:
            return job[1].fit(views, levels, np.random.default_rng([seed, job[0]]))

        return cls(list(in_parallel(fit, enumerate(regressions_for(patterns)))))

    def levels(self, views: Views, wanted: Array) -> Array:
        """Each `wanted` value, from the regression that learned under the most similar loss."""
        levels = np.zeros(wanted.shape, np.float32)
        for block in blocks(len(views), CHUNK):
            some = views.take(block)
            misfits = [np.where(r.lost, r.misfit(some)[:, None], np.inf) for r in self.regressions]
            best = np.where(wanted[block], np.argmin(misfits, axis=0), -1)
            for number, regression in enumerate(self.regressions):
                chosen = best[:, regression.lost] == number
                if len(rows := np.flatnonzero(chosen.any(axis=1))):
                    predicted = chosen[rows] * regression.predict(some.take(rows))
                    levels[block][np.ix_(rows, regression.lost)] += predicted
        return levels
