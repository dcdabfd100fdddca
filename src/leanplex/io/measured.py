"""The table of an image and mask that nobody has quantified."""

from pathlib import Path

from leanplex.cells.measuring import OWN_COLUMNS
from leanplex.errors import InputError, listed
from leanplex.io.images import check_channels
from leanplex.io.marker_sheet import MarkerSheet
from leanplex.io.segmented import open_segmented
from leanplex.io.tables import FrameTable


def measured_table(image: Path, mask: Path, sheet: MarkerSheet | None) -> FrameTable:
    """The sheet names the channels, or else the image's own header."""
    with open_segmented(image, mask) as segmented:
        slide = segmented.slide
        if sheet is None and (len(slide.names) != slide.channels or not all(slide.names)):
            raise InputError(f"{image} does not name its channels. Give a sheet with --markers.")
        sheet = sheet or MarkerSheet.of(slide.names, str(image))
        stained = [name for name in sheet.markers if name not in sheet.flagged("imputed")]
        check_channels(image, stained, sheet.markers, sheet.name)
        if taken := [name for name in sheet.markers if name in OWN_COLUMNS]:
            raise InputError(
                f"{sheet.name}: {listed(taken)} is a column of every table. Rename it."
            )
        markers = stained if len(stained) == slide.channels else sheet.markers
        return FrameTable(segmented.table(markers), f"the table measured from {image}")
