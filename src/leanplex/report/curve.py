"""Score by panel size. Every report shows it, and Matplotlib takes longer to load than `impute`
takes on a core, so this one figure is a template."""

import numpy as np
import pandas as pd

from leanplex.report.drawing import BLUE, GREY, ORANGE, svg_address
from leanplex.report.templating import TEMPLATES

FRAME = {"left": 60, "right": 660, "top": 30, "bottom": 260}
LINES = ["score", "random_low", "random_median", "random_high"]
MOST_SIZES = 15


def curve(table: pd.DataFrame, chosen: int) -> str:
    largest = int(max(table["size"].max(), chosen))
    lowest = np.floor(10 * np.nanmin(table[LINES].to_numpy(), initial=0.9)) / 10

    def x(size: float) -> int:
        return round(np.interp(size, [0.5, largest + 0.5], [FRAME["left"], FRAME["right"]]))

    def y(score: float) -> int:
        return round(np.interp(score, [lowest, 1], [FRAME["bottom"], FRAME["top"]]))

    def points(line: str) -> list[str]:
        return [f"{x(size)},{y(score)}" for size, score in table[["size", line]].dropna().values]

    step = -(-largest // MOST_SIZES)
    svg = TEMPLATES.get_template("curve.svg").render(
        **FRAME,
        **{line: points(line) for line in LINES},
        sizes=[(size, x(size)) for size in range(step, largest + 1, step)],
        scores=[(f"{score:z.1f}", y(score)) for score in np.arange(lowest, 1.05, 0.1)],
        chosen=x(chosen),
        blue=BLUE,
        grey=GREY,
        orange=ORANGE,
    )
    return svg_address(svg.encode())
