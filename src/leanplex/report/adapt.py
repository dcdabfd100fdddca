"""report.html for `adapt`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanplex.report.drawing import BLUE, GREY, picture
from leanplex.report.pages import promises
from leanplex.report.templating import render
from leanplex.trust.controls import Controls


def adapt_page(folder: Path, data: str, adapted: Mapping[str, Any], controls: Controls) -> None:
    panel = adapted["panel"]
    withheld = panel[panel["role"] != "stain"].sort_values("score", ascending=False)
    render(
        folder,
        "adapt",
        data=data,
        **promises(adapted["model"].description),
        notes=adapted["notes"],
        withheld=withheld,
        types=adapted["cell_type_grades"],
        controls=pd.DataFrame({"control": c.sample, "cells": len(c)} for c in controls.samples),
        change_figure=before_and_after(withheld[withheld["adapted"]]),
    )


def before_and_after(markers: pd.DataFrame) -> str:
    before, after = markers["spearman_before"], markers["spearman_after"]
    places = np.arange(len(markers))
    with picture(7, 1 + 0.2 * len(markers)) as drawn:
        axes = drawn.figure.subplots()
        axes.hlines(places, before, after, color=GREY, linewidth=1)
        axes.plot(before, places, "o", color=GREY, fillstyle="none", label="the pilot's model")
        axes.plot(after, places, "o", color=BLUE, label="adapted")
        axes.set_yticks(places, markers["marker_name"])
        axes.set(xlim=(min(before.min(), 0) - 0.02, 1), ylim=(len(markers) - 0.5, -0.5))
        axes.set_xlabel("Spearman on held-out controls")
        drawn.figure.legend(loc="outside upper center", ncols=2)
    return drawn.address
