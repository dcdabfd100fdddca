"""Which samples a named channel failed on."""

from collections.abc import Sequence

import numpy as np

from leanplex import names
from leanplex.cells.ranks import correlation_matrix, rank_scores
from leanplex.cells.sample import Cells, spaced_rows
from leanplex.errors import InputError, listed

CELLS = 5000
FEWEST_CELLS = 50
# A failed stain has under this share of the contrast, or of the structure, of a sound one.
FAINT = 0.35


def failed_channels(samples: Sequence[Cells], named: Sequence[str]) -> list[set[str]]:
    """For each sample, the markers that `named` marks as failed: `MARKER` or `SAMPLE:MARKER`."""
    markers, failed = samples[0].markers, [set[str]() for _ in samples]
    for name in named:
        own = (
            []
            if name in markers
            else [c.sample for c in samples if name.startswith(f"{c.sample}:")]
        )
        sample = max(own, key=len, default=None)
        written = name if sample is None else name[len(sample) + 1 :]
        (marker,) = names.require([written], markers, "--failed")
        chosen = [sample] if sample else looks_failed(samples, marker)
        for cells, markers_failed in zip(samples, failed, strict=True):
            if cells.sample in chosen:
                markers_failed.add(marker)
    return failed


def looks_failed(samples: Sequence[Cells], marker: str) -> list[str]:
    """The samples where `marker` is flat, else the few where it is far fainter than elsewhere."""
    judged = [cells for cells in samples if len(cells) >= FEWEST_CELLS]
    signs = np.array([signs_of_life(cells, marker) for cells in judged])
    flat = np.asarray(~signs.any(axis=1))
    faint = np.asarray((signs < FAINT * np.quantile(signs, 0.75, axis=0)).any(axis=1))
    suspects = [
        cells.sample
        for cells, bad in zip(judged, flat if flat.any() else faint, strict=True)
        if bad
    ]
    if flat.any() or 0 < len(suspects) <= max(len(judged) // 10, 1):
        return suspects
    seen = f"it is faint in {listed(suspects)}" if suspects else "it stands out in no sample"
    raise InputError(
        f"--failed {marker} is ambiguous: {seen}. Name the sample as SAMPLE:{marker}. "
        "A failed channel is learned from other samples, so at least one must have it."
    )


def signs_of_life(cells: Cells, marker: str) -> tuple[float, float]:
    """The marker's contrast, and how much of it the other markers explain."""
    values = cells.intensities[spaced_rows(len(cells), CELLS)]
    column = cells.markers.index(marker)
    own = values[~np.isnan(values[:, column]), column]
    if not len(own) or np.ptp(own) == 0:
        return 0, 0
    precision = np.linalg.inv(
        correlation_matrix(rank_scores(values)) + 0.01 * np.eye(values.shape[1])
    )
    explained = max(1 - 1 / precision[column, column] - values.shape[1] / len(values), 1e-3)
    return float(np.log1p(own.std() / (np.abs(own).mean() + 1e-12))), float(explained)
