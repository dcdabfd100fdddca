"""Searches meet the same panel many times, and a mask cannot be a key of `functools.cache`."""

from collections.abc import Callable

from leanplex.cells.sample import Array


def remembered[Result](work: Callable[[Array], Result]) -> Callable[[Array], Result]:
    """`work`, done once for each panel."""
    results: dict[bytes, Result] = {}

    def recall(panel: Array) -> Result:
        if (key := panel.tobytes()) not in results:
            results[key] = work(panel)
        return results[key]

    return recall
