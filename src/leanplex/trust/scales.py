"""Tell raw intensities from logs and z-scores. Samples on different scales cannot be mixed."""

from collections.abc import Sequence

import numpy as np

from leanplex.cells.ranks import positive_quantiles
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.errors import InputError, listed

CELLS = 5000
FEWEST_CELLS = 50
SHARES = (0.25, 0.5, 0.9, 0.99)
LARGEST_LOG = 25


def other_scale(stained: Cells, pilot: Array, *, signed: bool, than: str) -> str | None:
    """Why the sample is not on the scale of the log quantiles `pilot`, if it is not.

    A gain moves all of a marker's log quantiles alike; logs or z-scores do not.
    """
    if not np.any(stained.intensities > 0):
        return None
    if negative_share(stained) > 0.25 and not signed:
        return f"many of its values are negative, and {than} held no such values"
    quantiles = log_quantiles(stained)
    known = ~np.isnan(quantiles[0] + pilot[0])
    here, there = quantiles[:, known], pilot[:, known]
    for (logs, raw), cause in (
        ((here, there), f"it looks like logs, and {than} held raw intensities"),
        ((there, here), f"it looks like raw intensities, and {than} held logs"),
    ):
        if known.any() and looks_like_logs(logs, raw, sure_only=len(stained) < FEWEST_CELLS):
            return cause
    return None


def negative_share(stained: Cells) -> float:
    return float(np.median(np.mean(stained.intensities < 0, axis=0)))


def looks_like_logs(logs: Array, raw: Array, *, sure_only: bool) -> bool:
    """Both are log quantiles. Only markers that are bright in `raw` show a difference."""
    bright = raw[2] > np.log(3)
    if logs.max() > np.log(LARGEST_LOG) or not bright.any():
        return False
    logs, raw = logs[:, bright], raw[:, bright]
    contrast = np.median((logs[-1] - logs[0]) / np.maximum(raw[-1] - raw[0], 1e-9))
    if np.median(raw[1]) > np.log(LARGEST_LOG):
        return bool(contrast < 0.45)
    # Small counts change little under log1p, so undoing it must also restore their size.
    undone = np.log(np.expm1(np.exp(logs)))
    restored = np.abs(undone - raw).mean() < 0.5 * np.abs(logs - raw).mean()
    return bool(contrast < 0.65 and restored and not sure_only)


def log_quantiles(stained: Cells) -> Array:
    return np.asarray(np.log(positive_quantiles(stained.intensities, SHARES)))


def require_alike(pilot: Sequence[Cells], name: str) -> None:
    """Refuse a pilot in which a sample shows no stain, or is not on the scale of the others."""
    parts = [cells.take(spaced_rows(len(cells), CELLS)) for cells in pilot]
    if blank := [cells.sample for cells in parts if not varies(cells.intensities).any()]:
        raise InputError(
            f"{name}: no marker varies between the cells of {listed(blank)}. "
            "Quantify it again, or leave it out of the pilot."
        )
    quantiles = np.ma.masked_invalid(list(map(log_quantiles, parts)))
    negative = np.array(list(map(negative_share, parts)))
    odd = {}
    for number, cells in enumerate(parts if len(parts) > 1 else []):
        others = np.arange(len(parts)) != number
        usual = np.ma.median(quantiles[others], axis=0).filled(np.nan)
        signed = bool(np.median(negative[others]) > 0.05)
        if cause := other_scale(cells, usual, signed=signed, than="the other samples"):
            odd[cells.sample] = cause
    if odd:
        causes = listed((f"{sample} ({cause})" for sample, cause in odd.items()), 3)
        raise InputError(
            f"{name}: the intensity scales differ in {causes}. Give every sample on one scale."
        )


def varies(values: Array) -> Array:
    """For each column, whether it holds two different values."""
    return np.asarray(np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0))
