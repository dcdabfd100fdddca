"""Which cells count as positive for a marker."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.ranks import BRIGHT_SHARE, column_groups, column_means, positive_quantiles
from leanplex.cells.sample import Array, ByMarker, Cells, spaced_rows, thin_out

GATE_CELLS, TIE_CELLS = 50_000, 2000
# This quantile is background even where most cells are positive, so it shows a slide's gain.
BACKGROUND_SHARE = 0.05
# A marker with more zeros than this is a sparse count, whose faintest values show no gain.
MOST_ZEROS = 0.02
# A log gain under this is within the noise of measuring it.
NO_GAIN = 0.1
# Otsu's cut explains 64% of the variance of one Gaussian, and 75% of a flat distribution.
TWO_MODES = 0.75


def gate_from_data(values: Array) -> float:
    """The valley between two modes. With one mode, no more than the brightest 5% are positive."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values) or values[0] == values[-1]:
        return np.inf
    positives = values[values > 0]
    levels = np.arcsinh(2 * values / (np.median(positives) if len(positives) else 1))
    levels -= levels.mean()
    below = np.arange(1, len(levels))
    explained = np.cumsum(levels)[:-1] ** 2 / (below * (len(levels) - below)) / levels.var()
    cut = explained.argmax()
    valley = float(values[cut] + values[cut + 1]) / 2
    if explained[cut] > TWO_MODES:
        return valley
    return max(valley, float(np.quantile(values, 1 - BRIGHT_SHARE)))


def mixture_gate(values: Array) -> float:
    """scimap's gate where it is given none: midway between the upper two of three Gaussians."""
    from sklearn.mixture import GaussianMixture  # slow to load

    logs = np.log1p(values[~np.isnan(values)].clip(0))
    logs = logs.clip(*np.percentile(logs, [0.01, 99.99])) if len(logs) else logs
    if len(np.unique(logs)) < 3:
        return gate_from_data(values)
    means = GaussianMixture(3, random_state=0).fit(logs[:, None]).means_
    return float(np.expm1(np.sort(means.ravel())[1:].mean()))


def gates_for_shares(values: Array, shares: Array) -> Array:
    """For each column, the gate that has that share of its cells above it."""
    gates = np.full(len(shares), np.inf)
    for group in column_groups(values):
        rising = np.sort(values.T[group])
        counts = (rising == rising).sum(axis=1)
        below = counts - np.rint(np.nan_to_num(shares[group]) * counts).astype(int)
        low, high = rising[np.arange(len(rising)), np.clip([below - 1, below], 0, counts - 1)]
        between = np.where(below > 0, (low + high) / 2, high - np.abs(high) / 2)
        gates[group] = np.where(counts > 0, between, np.inf)
    return gates


def clear_of_ties(values: Array, gate: float) -> float:
    """A gate that parts the same cells, and is nearest to a positive one if negative ones tie.

    scimap cuts at the value that is nearest to a gate, and takes all cells with it for positive.
    """
    some = values[spaced_rows(len(values), TIE_CELLS)]
    below = some.max(where=some <= gate, initial=-np.inf)
    if (some == below).sum() < 2 or not (values > gate).any():
        return float(gate)
    lowest = values.min(where=values > gate, initial=np.inf)
    return float(max(gate, lowest - (lowest - below) / 4))


def log_backgrounds(values: Array) -> Array:
    excerpt = values[spaced_rows(len(values), GATE_CELLS)]
    return np.asarray(np.log(positive_quantiles(excerpt, BACKGROUND_SHARE)))


def by_slide(values: Array, slides: Sequence[str | None]) -> Array:
    """Each row replaced by the median of its slide's rows."""
    numbers, _ = pd.factorize(np.array(slides, dtype=object), use_na_sentinel=False)
    return np.asarray(pd.DataFrame(values).groupby(numbers).transform("median"))


@dataclass(frozen=True, eq=False)
class Gates(ByMarker):
    """One gate for each marker on the pilot's scale, and how it follows a slide's gain.

    A gate is `given` by the user or else a fallback, and `fixed` if all samples were given the
    same one. `background` is NaN for sparse counts, which have no gain. Samples of one slide
    differ in their log gain by `gain_low` to `gain_high`, so that much may be biology.
    """

    threshold: Array
    given: Array
    fixed: Array
    background: Array
    gain_low: Array
    gain_high: Array

    @classmethod
    def fit(cls, pilot: Sequence[Cells], as_in_scimap: Collection[str] = ()) -> Self:
        """The markers `as_in_scimap` get its fallback, so that a workflow gives the same types."""
        rows = thin_out(pilot, GATE_CELLS)
        excerpts = [cells.intensities[some] for cells, some in zip(pilot, rows, strict=True)]
        dense = np.mean(np.concatenate(excerpts) <= 0, axis=0) < MOST_ZEROS
        logs = np.where(dense, [log_backgrounds(cells.intensities) for cells in pilot], np.nan)
        slides = by_slide(logs, list(map(slide_of, pilot)))
        background = np.where(dense, column_means(slides), np.nan)
        gains = np.exp(np.nan_to_num(slides - background))

        theirs = pd.DataFrame([dict(c.gates) for c in pilot], columns=pilot[0].markers, dtype=float)
        given = theirs.notna().any().to_numpy()
        fixed = ((theirs.nunique() == 1) & (theirs.count() > 1)).to_numpy()
        pooled = np.concatenate([part / gain for part, gain in zip(excerpts, gains, strict=True)])
        threshold = np.select(
            [fixed, given],
            [theirs.max(), (theirs / gains).median()],
            np.array(
                [
                    (mixture_gate if marker in as_in_scimap and not own else gate_from_data)(values)
                    for marker, own, values in zip(pilot[0].markers, given, pooled.T, strict=True)
                ]
            ),
        )
        spread = np.nan_to_num(logs - np.where(fixed, background, slides))
        low, high = spread.min(axis=0, initial=-NO_GAIN), spread.max(axis=0, initial=NO_GAIN)
        return cls(threshold, given, fixed, background, low, high)

    @property
    def have_gain(self) -> Array:
        return np.asarray(~np.isnan(self.background))

    def gains(self, values: Array) -> Array:
        """One sample's gains, as far as they go beyond what samples of one slide differ by."""
        logs = np.nan_to_num(log_backgrounds(values) - self.background)
        beyond = logs - logs.clip(self.gain_low, self.gain_high)
        # A gain far outside the range is all the slide's, and one just outside is hardly so.
        return np.asarray(np.exp(np.sign(logs) * np.minimum(np.abs(logs), 2 * np.abs(beyond))))

    def at(self, gains: Array) -> Array:
        return np.where(self.fixed, self.threshold, self.threshold * gains)

    def applied(self, samples: Sequence[Cells], markers: Sequence[str]) -> list[Cells]:
        """The samples with a gate for each marker: their own, else this one on their slide."""
        values = [
            cells.take(spaced_rows(len(cells), GATE_CELLS)).values(markers) for cells in samples
        ]
        slides = list(map(slide_of, samples))
        logs = by_slide(np.array(list(map(log_backgrounds, values))), slides)
        gated = []
        for cells, own, slide, log in zip(samples, values, slides, logs, strict=True):
            gains = np.exp(np.nan_to_num(log - self.background)) if slide else self.gains(own)
            gates = dict(zip(markers, self.at(gains).tolist(), strict=True))
            gated.append(replace(cells, gates=gates | dict(cells.gates)))
        return gated


def slide_of(cells: Cells) -> str | None:
    """Patients with no slide named share one gate. With neither named, each sample is a slide."""
    return cells.slide or (None if cells.patient else f"sample {cells.sample}")
