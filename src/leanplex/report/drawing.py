"""Matplotlib, set up for pictures that are embedded in a page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#8a8f98"
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "leanplex",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass
class Picture:
    """`address` holds the picture as a data URL once it is drawn."""

    figure: Figure
    address: str = ""


@contextmanager
def picture(width: float, height: float) -> Iterator[Picture]:
    import matplotlib  # slow to load, and the report of `impute` does without
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The browser draws the text, and it has the glyphs that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawn = Picture(Figure((width, height), layout="constrained"))
        yield drawn
        drawn.figure.savefig(svg := io.BytesIO(), format="svg", dpi=130, metadata={"Date": None})
        drawn.address = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def dots(axes: Any, places: Any, colours: Any, **style: Any) -> None:
    """Cells as dots, with no axes."""
    size = min(max(9000 / max(len(places), 1), 0.5), 16)
    axes.scatter(*places.T, c=colours, s=size, linewidths=0, rasterized=True, **style)
    axes.set_aspect("equal")
    axes.invert_yaxis()
    axes.set_axis_off()
