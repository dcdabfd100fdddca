"""The report of `order`."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.report.drawing import BLUE, GREY, ORANGE, picture
from leanplex.report.templating import render

LONGEST_NAME = 32


def order_page(
    folder: Path,
    data: str,
    result: Mapping[str, Any],
    verdict: str,
    drawn: Array,
    by_chance: Mapping[str, Array],
) -> None:
    fit, controls, partitions = result["fit"], result["controls"], result["partitions"]
    in_order = drawn[:, fit.positions.argsort()]
    render(
        folder,
        "order",
        **result,
        data=data,
        verdict=verdict,
        shown_controls=controls.round(10).map(lambda x: f"{x:.3g}" if type(x) is float else x),
        lines_figure=connected_lines(result["correlations"]),
        positions_figure=positions(in_order, result["correlations"].index) if len(drawn) else None,
        controls_figure=histograms(by_chance, fit.explained, "strength of the trend"),
        scan_figure=None
        if partitions is None
        else histograms(
            {"partitions": partitions["share_explained"]}, fit.share, "share explained"
        ),
    )


def shortened(markers: pd.Index) -> list[str]:
    """A long name keeps its ends, which may be those of another, so it gets its position too."""
    half = LONGEST_NAME // 2
    return [
        name if len(name) <= LONGEST_NAME else f"{position}. {name[:half]}…{name[-half:]}"
        for position, name in enumerate(map(str, markers), 1)
    ]


def connected_lines(correlations: pd.DataFrame) -> str:
    tests, references = correlations.shape
    places = np.arange(1, tests + 1)
    names = shortened(correlations.index)
    height = 1.4 * references + 0.5 + 0.08 * max(map(len, names))
    with picture(max(6, 0.22 * tests + 1.5), height) as drawn:
        panels = drawn.figure.subplots(references, sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, (name, column) in zip(panels, correlations.items(), strict=True):
            axes.axhline(0, color=GREY, linewidth=0.5)
            axes.plot(places, column.to_numpy(), "o-", color=BLUE, linewidth=0.8, markersize=4)
            axes.plot(places, np.polyval(np.polyfit(places, column, 1), places), color=ORANGE)
            axes.set_title(textwrap.fill(f"with {name}", 2 * LONGEST_NAME), loc="left")
            axes.set_ylabel("correlation")
            axes.grid(axis="x", linewidth=0.3)
        panels[-1].set_xticks(places, names, rotation=90)
    return drawn.address


def positions(draws: Array, markers: pd.Index) -> str:
    count = len(markers)
    shares = [np.bincount(column - 1, minlength=count) / len(draws) for column in draws.T]
    with picture(8, max(2.5, 0.17 * count + 0.8)) as drawn:
        axes = drawn.figure.subplots()
        extent = (0.5, count + 0.5, count - 0.5, -0.5)
        image = axes.imshow(
            shares, cmap="Blues", vmin=0, aspect="auto", extent=extent, interpolation="nearest"
        )
        axes.set_yticks(range(count), shortened(markers))
        axes.set_xlabel("position")
        axes.locator_params(axis="x", integer=True)
        drawn.figure.colorbar(image, label="share of repeats")
    return drawn.address


def histograms(draws: Mapping[str, Array], observed: float, label: str) -> str:
    with picture(7, 2.4) as drawn:
        panels = drawn.figure.subplots(1, len(draws), sharex=True, squeeze=False)[0]
        for axes, (name, values) in zip(panels, draws.items(), strict=True):
            axes.hist(values, 40, range=(0, 1.05 * np.nanmax([*values, observed])), color=GREY)
            axes.axvline(observed, color=ORANGE)
            axes.set(title=name, xlabel=label, ylabel="count")
    return drawn.address
