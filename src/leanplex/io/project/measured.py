"""The table of an image and mask that nobody has quantified."""

from pathlib import Path

from leanplex.cells.measuring import OWN_COLUMNS
from leanplex.errors import InputError, listed
from leanplex.io.images.segmented import open_segmented
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.tables.base import FrameTable


def measured_table(image: Path, mask: Path, sheet: MarkerSheet | None) -> FrameTable:
    """The sheet names the channels, or else the image's own header."""
    with open_segmented(image, mask) as segmented:
        if not (markers := segmented.slide.markers(sheet)):
            raise InputError(f"{image} does not name its channels. Give a sheet with --markers.")
        if taken := [name for name in markers if name in OWN_COLUMNS]:
            raise InputError(
                f"{sheet.name if sheet else image}: {listed(taken)} is a column of every table. "
                "Rename it."
            )
        return FrameTable(segmented.table(markers), f"the table measured from {image}")
