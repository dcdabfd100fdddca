"""Know by its values a column that is no stain, whatever it is called."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from leanplex.cells.sample import Array, Cells, spaced_rows

FEWEST_CELLS, MOST_CELLS, MOST_SAMPLES = 50, 1000, 12
LEVELS = np.linspace(0, 1, 21)


def impostors(samples: Sequence[Cells], vouched_for: Sequence[str]) -> dict[str, str]:
    """What each such column is. Markers that are `vouched_for` fall only to sure signs."""
    large = [cells for cells in samples if len(cells) >= FEWEST_CELLS]
    chosen = [large[number] for number in spaced_rows(len(large), MOST_SAMPLES)]
    some = [cells.take(spaced_rows(len(cells), MOST_CELLS)) for cells in chosen]
    if not some:
        return {}
    pooled, markers = np.concatenate([cells.intensities for cells in some]), some[0].markers
    # A sparse stain may look like a call in a few cells.
    few = [len(np.unique(column[~np.isnan(column)])) <= 2 for column in pooled.T]
    calls = [flag and has_two_values(samples, number) for number, flag in enumerate(few)]
    places, sizes, indexes, even = np.mean(list(map(signs, some)), axis=0) > 0.5
    free = ~np.isin(markers, vouched_for)
    # Ranks are spread evenly too, but then every marker is.
    even &= free & (even.mean() <= 0.5) & (some[0].positions is None)
    verdicts = {
        "an index, a count or a size in pixels": free & whole_among_fractions(pooled),
        "a size": sizes,
        "a coordinate": places | even,
        "an index": indexes,
        "a yes/no call": np.array(calls),
    }
    return {markers[n]: kind for kind, flags in verdicts.items() for n in np.flatnonzero(flags)}


def has_two_values(samples: Sequence[Cells], column: int) -> bool:
    values = np.unique(np.concatenate([np.unique(c.intensities[:, column]) for c in samples]))
    return bool(np.isfinite(values).sum() == 2)


def signs(cells: Cells) -> Array:
    """By marker: does it follow the position, follow the area, count the rows, or spread evenly?"""
    found = np.zeros((4, len(cells.markers)), bool)
    for number, column in enumerate(cells.intensities.T):
        known = np.flatnonzero(~np.isnan(column))
        if len(known) < FEWEST_CELLS or not np.ptp(values := column[known]):
            continue
        if cells.positions is not None:
            found[0, number] = explained(values, cells.positions[known]) > 0.99
        if (area := cells.shapes.get("Area")) is not None and not np.isnan(area[known]).any():
            found[1, number] = explained(rankdata(values), rankdata(area[known])) > 0.95
        steps = np.diff(values)
        found[2, number] = not (values % 1).any() and ((steps > 0).all() or (steps < 0).all())
        spread = (np.quantile(values, LEVELS) - values.min()) / np.ptp(values)
        found[3, number] = np.abs(spread - LEVELS).max() < 0.1
    return found


def explained(values: Array, by: Array) -> float:
    """The share of the variance that a straight line or plane explains."""
    design = np.column_stack([by - by.mean(axis=0), np.ones(len(values))])
    return float(1 - np.var(values - design @ np.linalg.lstsq(design, values)[0]) / np.var(values))


def whole_among_fractions(values: Array) -> Array:
    """A mean over pixels is seldom whole. Rounding makes all values of one size whole."""
    fractional = np.nan_to_num(values) % 1 != 0
    whole = ~fractional.any(axis=0)
    largest = np.abs(values[fractional]).max(initial=0)
    return np.asarray(whole & (whole.mean() <= 0.5) & (np.fmin.reduce(np.abs(values)) < largest))
