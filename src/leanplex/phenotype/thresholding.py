"""The page on which an analyte's threshold is set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.evaluation.gates import gate_from_data
from leanplex.phenotype.cohort import Cohort
from leanplex.phenotype.server import Actions, serve
from leanplex.phenotype.viewer import Viewer

BINS, EXAMPLES = 80, 4


def choose_threshold(
    cohort: Cohort,
    cells: Array,
    values: Array,
    title: str,
    port: int,
    announce: Callable[[str], object],
) -> float:
    """`values` belong to the numbered `cells`."""
    viewer, chosen = Viewer(cohort), []
    order = np.argsort(values, kind="stable")
    cells, values = cells[order], values[order]
    sample_of = np.searchsorted(cohort.starts, cells, side="right") - 1
    cofactor = float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0
    counts, edges = np.histogram(np.arcsinh(values / cofactor), BINS)

    def about() -> dict[str, Any]:
        return {
            "title": title,
            "markers": cohort.markers,
            "samples": [sample.sample for sample in cohort.samples],
            "cofactor": cofactor,
            "counts": counts.tolist(),
            "range": [edges[0], edges[-1]],
            "suggestion": min(gate_from_data(values), float(values[-1])),
        }

    def attempt(threshold: float, sample: int | None = None) -> dict[str, Any]:
        """The counts by sample at a threshold, and the cells either side of it in `sample`."""
        cut = int(np.searchsorted(values, float(threshold), side="right"))
        total, positive = (
            np.bincount(some, minlength=len(cohort.samples)).tolist()
            for some in (sample_of, sample_of[cut:])
        )
        names = [sample.sample for sample in cohort.samples]
        shown = np.flatnonzero((sample_of == sample) | (sample is None))
        sides = {"below": shown[shown < cut][-EXAMPLES:], "above": shown[shown >= cut][:EXAMPLES]}
        return {"samples": list(zip(names, positive, total, strict=True))} | {
            side: [
                viewer.show(int(cell), cohort.markers, zoom=2) | {"value": float(value)}
                for cell, value in zip(cells[rows], values[rows], strict=True)
            ]
            for side, rows in sides.items()
        }

    def finish(threshold: float) -> dict[str, Any]:
        if not np.isfinite(float(threshold)):
            raise InputError("The threshold must be a number.")
        chosen.append(float(threshold))
        return {}

    actions: Actions = {"about": about, "attempt": attempt, "finish": finish}
    serve("phenotype_threshold", actions, port, announce)
    viewer.close()
    if not chosen:
        raise InputError("No threshold was set. Press Use on the page, or give --threshold.")
    return chosen[0]
