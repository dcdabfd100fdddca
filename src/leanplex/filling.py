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
from leanplex.imputation.patch import Patcher, lost_together
from leanplex.imputation.table.imputer import TableImputer
from leanplex.threads import in_parallel
from leanplex.trust.check import FEWEST_CELLS, ONE_SLIDE_TRUST
from leanplex.trust.grading import Grading
from leanplex.trust.intervals import Intervals

CELLS = 20_000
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


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some of a sample's cells, seen within all of it. `strips` marks those that are held out."""

    views: Views
    values: Array
    strips: Array
    gates: Array


def fill_patches(samples: Sequence[Cells], gaps: Sequence[Array], seed: int) -> list[Filled]:
    """Fill the values that are True in `gaps`, in samples that have the marker elsewhere."""
    patterns = np.concatenate([gap[gap.any(axis=1)] for gap in gaps])
    if not len(patterns):
        return []
    patterns = patterns[np.union1d(spaced_rows(len(patterns), PATTERNS), patterns.argmax(axis=0))]
    markers, gains = samples[0].markers, gains_of(samples)
    level = [replace(c, intensities=c.intensities / g) for c, g in zip(samples, gains, strict=True)]
    strips = {cells: in_held_out_strips(cells) for cells in level if len(cells) >= FEWEST_CELLS}
    learned = dict(zip(strips, thin_out(list(strips), CELLS), strict=True))
    scale = Scale.fit([cells.take(~strip) for cells, strip in strips.items()])

    def look(number: int) -> tuple[Views, Excerpt | None]:
        """The damaged cells and those to learn from, since one pass over the sample gives both."""
        cells, damaged = level[number], np.flatnonzero(gaps[number].any(axis=1))
        rows = learned.get(cells, damaged[:0])
        views = Views.of(cells, markers, scale, np.concatenate([damaged, rows]))
        own, others = views.take(slice(len(damaged))), views.take(slice(len(damaged), None))
        if cells not in learned:
            return own, None
        gates = gates_of(cells, markers)
        return own, Excerpt(others, cells.intensities[rows], strips[cells][rows], gates)

    seen = [n for n, cells in enumerate(level) if cells in learned or gaps[n].any()]
    looks = dict(zip(seen, in_parallel(look, seen), strict=True))
    excerpts = [excerpt for _, excerpt in looks.values() if excerpt]
    views = Views.join([excerpt.views for excerpt in excerpts])
    intact = np.concatenate([excerpt.values for excerpt in excerpts])
    levels, rest = scale.to_levels(intact), ~np.concatenate([part.strips for part in excerpts])
    tester = Patcher.fit(views.take(rest), levels[rest], patterns, seed)
    trust = try_markers(tester, excerpts, patterns, scale)
    patcher = Patcher.fit(views, levels, patterns, seed)
    usual = pd.DataFrame(intact).quantile([0.001, 0.9995]).to_numpy()

    def fill(number: int) -> list[Filled]:
        damaged, filled = np.flatnonzero(gaps[number].any(axis=1)), []
        gap = gaps[number][damaged]
        # An odd cell can throw a regression far outside what any stain shows.
        values = scale.from_levels(patcher.levels(looks[number][0], gap)).clip(*usual)
        for column in np.flatnonzero(gap.any(axis=0)).tolist():
            lost, (intervals, grade) = gap[:, column], trust[column]
            value = values[lost][:, [column]]
            bounds = intervals.around(value, scale.of(np.array([column])), np.ones((1, 1)))
            value, low, high = (gains[number][column] * part[:, 0] for part in (value, *bounds))
            filled.append(Filled(number, markers[column], grade, damaged[lost], value, low, high))
        return filled

    return list(chain(*in_parallel(fill, (n for n, gap in enumerate(gaps) if gap.any()))))


def gains_of(samples: Sequence[Cells]) -> list[Array]:
    """A sparse marker's faintest values follow its abundance, so it is given no gain."""
    common = Scale.fit([cells for cells in samples if len(cells)])
    return [
        np.exp(common.log_gains(values) * (np.sum(values <= 0, axis=0) < 0.1 * len(values)))
        for values in (cells.intensities for cells in samples)
    ]


def try_markers(
    patcher: Patcher, excerpts: Sequence[Excerpt], patterns: Array, scale: Scale
) -> dict[int, tuple[Intervals, str]]:
    """Each lost column's intervals and grade, from held-out cells with real patterns of loss."""
    views = Views.join([excerpt.views.take(excerpt.strips) for excerpt in excerpts])
    truth = np.concatenate([excerpt.values[excerpt.strips] for excerpt in excerpts])
    samples = np.repeat(range(len(excerpts)), [excerpt.strips.sum() for excerpt in excerpts])

    def attempt(lost: Array) -> list[tuple[int, tuple[Intervals, str]]]:
        losses = np.random.default_rng(0).choice(patterns[patterns[:, lost.argmax()]], len(views))
        imputed = scale.from_levels(patcher.levels(views.showing(~losses), losses & lost))
        tried = [
            Comparison(truth[own][:, lost], imputed[own][:, lost], gates, gates)
            for number, excerpt in enumerate(excerpts)
            for own, gates in [(samples == number, excerpt.gates[lost])]
        ]
        columns = np.flatnonzero(lost)
        grades = graded(score(tried, list(map(str, columns))))["grade"]
        return [
            (c[0], (Intervals.fit([truth[:, c]], [imputed[:, c]], truth[:, c], scale.of(c)), grade))
            for c, grade in zip(columns[:, None], grades, strict=True)
        ]

    return dict(chain(*in_parallel(attempt, lost_together(patterns))))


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
