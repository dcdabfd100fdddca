"""Fill in a data set's lost values from its own intact cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells, spaced_rows, thin_out
from leanplex.cells.scaling import Scale
from leanplex.cells.views import Views
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import Allowance, graded
from leanplex.evaluation.scores import Comparison, gates_of, score
from leanplex.evaluation.splits import FOLDS, Units, in_held_out_strips
from leanplex.imputation.table.imputer import TableImputer
from leanplex.imputation.table.training_set import Regularisation
from leanplex.threads import in_parallel
from leanplex.trust.check import FEWEST_CELLS, ONE_SLIDE_TRUST
from leanplex.trust.grading import Grading
from leanplex.trust.intervals import Intervals

TRIAL_CELLS = 4000
PATTERNS = 20_000


@dataclass(frozen=True, eq=False)
class Filled:
    """Estimates for some rows of one marker in one sample, with 90% bounds."""

    sample: int
    marker: str
    grade: str
    rows: Array
    value: Array
    low: Array
    high: Array
    whole_channel: bool = False

    def take(self, some: Array) -> Filled:
        arrays = {name: getattr(self, name)[some] for name in ("rows", "value", "low", "high")}
        return replace(self, **arrays)


class PatchImputer(TableImputer):
    """It fills gaps in the slides that it learns from, so it needs little guard against shift.

    Training hides the sets of markers that the damaged cells lack.
    """

    regularisation = Regularisation(
        whole_share=1, noise=0.02, level_noise=0, alone_share=0.02, weight_decay=0.3
    )

    def __init__(self, patterns: Array, *, seed: int) -> None:
        super().__init__(seed=seed, any_panel=True)
        self.patterns = patterns

    def schedule(self, cells: int) -> tuple[int, int]:
        return 2, int(np.clip(cells / 4, 1000, 2500))

    def hidden(self, cells: int, rng: np.random.Generator) -> Array:
        # Markers take turns, so that a rare loss is learned as well as a common one.
        shares = self.patterns / np.maximum(self.patterns.sum(axis=0), 1)
        chances = shares.max(axis=1)
        return np.asarray(rng.choice(self.patterns, cells, p=chances / chances.sum()))


def fill_patches(samples: Sequence[Cells], gaps: Sequence[Array], seed: int) -> list[Filled]:
    """Fill the values that are True in `gaps`, in samples that have the marker elsewhere."""
    patterns = np.concatenate([gap[gap.any(axis=1)] for gap in gaps])
    if not len(patterns):
        return []
    patterns = patterns[np.union1d(spaced_rows(len(patterns), PATTERNS), patterns.argmax(axis=0))]
    markers, common = samples[0].markers, Scale.fit([cells for cells in samples if len(cells)])
    # A sparse marker's faintest values follow its abundance, not a gain.
    gains = [
        np.exp(
            common.log_gains(cells.intensities)
            * (np.sum(cells.intensities <= 0, axis=0) < 0.1 * len(cells))
        )
        for cells in samples
    ]
    level = [replace(c, intensities=c.intensities / g) for c, g in zip(samples, gains, strict=True)]
    learned = [cells for cells in level if len(cells) >= FEWEST_CELLS]
    strips = [in_held_out_strips(cells) for cells in learned]
    rest = [cells.take(~strip) for cells, strip in zip(learned, strips, strict=True)]
    tester = PatchImputer(patterns, seed=seed).fit(rest, markers)
    trust = try_markers(tester, learned, strips, patterns)
    intact = np.concatenate(
        [c.intensities[r] for c, r in zip(learned, thin_out(learned, PATTERNS), strict=True)]
    )
    usual = pd.DataFrame(intact).quantile([0.001, 0.9995]).to_numpy()
    imputer = PatchImputer(patterns, seed=seed).fit(learned, markers)

    def fill(number: int) -> list[Filled]:
        cells, gap, filled = level[number], gaps[number], []
        damaged = np.flatnonzero(gap.any(axis=1))
        levels = imputer.estimate(imputer.view(cells, damaged), markers).level
        # An odd cell can throw a network far outside what any stain shows.
        values = imputer.scale.from_levels(levels).clip(*usual)
        for column in np.flatnonzero(gap.any(axis=0)).tolist():
            lost, (intervals, grade) = gap[damaged, column], trust[column]
            value = values[lost][:, [column]]
            bounds = intervals.around(value, tester.scale_of([markers[column]]), np.ones((1, 1)))
            value, low, high = (gains[number][column] * part[:, 0] for part in (value, *bounds))
            filled.append(Filled(number, markers[column], grade, damaged[lost], value, low, high))
        return filled

    return list(chain(*in_parallel(fill, (n for n, gap in enumerate(gaps) if gap.any()))))


def try_markers(
    imputer: TableImputer, samples: Sequence[Cells], strips: Sequence[Array], patterns: Array
) -> dict[int, tuple[Intervals, str]]:
    """Each lost column's intervals and grade, from held-out cells with real patterns of loss."""

    def excerpt(number: int) -> tuple[Cells, Views, Array]:
        cells, held_out = samples[number], np.flatnonzero(strips[number])
        rows = held_out[spaced_rows(len(held_out), max(TRIAL_CELLS // len(samples), 50))]
        return cells.take(rows), imputer.view(cells, rows), gates_of(cells, imputer.markers)

    excerpts = list(in_parallel(excerpt, range(len(samples))))

    def attempt(column: int) -> tuple[Intervals, str]:
        marker, rng, tried = [imputer.markers[column]], np.random.default_rng(0), []
        scale, losses = imputer.scale_of(marker), patterns[patterns[:, column]]
        for cells, views, gates in excerpts:
            levels = imputer.estimate(views.showing(~rng.choice(losses, len(cells))), marker).level
            gate = gates[[column]]
            tried.append(Comparison(cells.values(marker), scale.from_levels(levels), gate, gate))
        truth = np.concatenate([sample.truth for sample in tried])
        imputed = np.concatenate([sample.imputed for sample in tried])
        (grade,) = graded(score(tried, marker))["grade"]
        return Intervals.fit([truth], [imputed], truth, scale), grade

    columns = np.flatnonzero(patterns.any(axis=0)).tolist()
    return dict(zip(columns, in_parallel(attempt, columns), strict=True))


def fill_channels(
    failures: Mapping[int, Cells], failed: Sequence[str], donors: Sequence[Cells], seed: int
) -> list[Filled]:
    """Impute channels that failed on whole samples, with `donors` as their pilot."""
    panel = [marker for marker in donors[0].markers if marker not in failed]
    gates = Gates.fit(donors)
    units = Units.of(gates.applied(donors, donors[0].markers))
    split, one_slide = units.folds(FOLDS, np.random.default_rng(seed))[0], units.unit == "regions"
    tester = dict.fromkeys(split.held_out, TableImputer(seed=seed).fit(split.rest, panel))
    grading = Grading.of(tester, units, gates.threshold, Allowance(gates.have_gain & one_slide))
    imputer = TableImputer(seed=seed).fit(donors, panel)
    scale = imputer.scale_of(grading.withheld)
    intervals = grading.intervals(donors, scale)
    trust = np.full((1, len(failed)), ONE_SLIDE_TRUST if one_slide else 1)
    filled = []
    for number, cells in failures.items():
        values = imputer.impute(imputer.view(cells), grading.withheld)
        columns = zip(
            values.T, *(bound.T for bound in intervals.around(values, scale, trust)), strict=True
        )
        filled += [
            Filled(
                number,
                str(marker),
                grade,
                np.arange(len(cells)),
                value,
                low,
                high,
                whole_channel=True,
            )
            for (value, low, high), (marker, grade) in zip(
                columns, grading.scores["grade"].items(), strict=True
            )
        ]
    return filled
