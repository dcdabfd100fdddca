"""Registered images and their label masks."""

import re
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.images.planes import Planes
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.names import key

MICRONS = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}


def biomarker(description: str) -> str:
    """Each page of a qptiff names its antibody, or else only its filter or dye."""
    page = ElementTree.fromstring(description)
    return next(
        filter(None, map(page.findtext, ("Biomarker/Name", "Biomarker", "Name"))), ""
    ).strip()


class Slide(Planes):
    """An image, with what its OME or qptiff header says of it."""

    @cached_property
    def names(self) -> list[str]:
        """The header's name for each channel, if it describes these pixels.

        Every step checks these against the sheet, and ome-types takes longer to load than a table
        takes to impute.
        """
        try:
            if self.tiff.is_qpi:
                return [
                    biomarker(page.aspage().description) for page in self.tiff.series[0] if page
                ]
            header = ElementTree.fromstring(self.tiff.ome_metadata or "<none/>")
        except ElementTree.ParseError:
            return []
        size = f"[@SizeY='{self.height}'][@SizeX='{self.width}']"
        pixels = header.find("{*}Image/{*}Pixels" + size)
        return [] if pixels is None else [c.get("Name", "") for c in pixels.findall("{*}Channel")]

    @cached_property
    def pixel_sizes(self) -> tuple[float | None, float | None]:
        """A pixel's width and height in µm, from a valid header that describes these pixels."""
        if not (header := self.tiff.ome_metadata):
            return None, None
        import ome_types

        # Writers often spell the unit in other ways than the schema's.
        header = re.sub('Unit="[uμ]m"', 'Unit="µm"', header)
        try:
            with warnings.catch_warnings(action="ignore"):
                pixels = ome_types.from_xml(header).images[0].pixels
        except ValueError, SyntaxError, IndexError:
            return None, None
        if (pixels.size_y, pixels.size_x) != (self.height, self.width):
            return None, None
        width = (pixels.physical_size_x or 0) * MICRONS.get(pixels.physical_size_x_unit.value, 0)
        height = (pixels.physical_size_y or 0) * MICRONS.get(pixels.physical_size_y_unit.value, 0)
        return width or None, height or width or None

    @property
    def pixel_size(self) -> float | None:
        return self.pixel_sizes[0]

    def markers(self, sheet: MarkerSheet | None) -> list[str]:
        """The marker in each channel, by the sheet or else by the header. Empty if neither says."""
        if sheet is None:
            named = len(self.names) == self.channels and all(self.names)
            return MarkerSheet.of(self.names, str(self.path)).markers if named else []
        imputed = sheet.flagged("imputed")
        return self.fitting(
            [m for m in sheet.markers if m not in imputed], sheet.markers, sheet.name
        )

    def fitting(self, stained: Sequence[str], every: Sequence[str], sheet: str) -> list[str]:
        """The marker in each channel: the stained ones, or every one if the imputed are painted."""
        if self.channels not in (len(stained), len(every)):
            raise InputError(
                f"{sheet} lists {len(stained)} markers, but {self.path} has {self.channels} "
                "channels. Give --markers a sheet with one row for each channel."
            )
        own, given = ([key(re.sub(r"_\d+$", "", n)) for n in ns] for ns in (self.names, stained))
        if sorted(own) == sorted(given) and own != given:
            raise InputError(
                f"{self.path} has its channels in the order {', '.join(self.names)}, but {sheet} "
                f"lists {', '.join(stained)}. Put the sheet in the image's order and quantify "
                "again."
            )
        return list(stained if len(stained) == self.channels else every)


class Mask:
    """The cell labels of a slide; 0 is background."""

    def __init__(self, path: Path | str, slide: Slide) -> None:
        self._planes = planes = Planes(path)
        self.path, self.height, self.width = planes.path, planes.height, planes.width
        if planes.channels > 1:
            self.close()
            raise InputError(
                f"{path} holds {planes.channels} planes, as when cell and nucleus masks are saved "
                "together. Save the cell labels alone, as one plane."
            )
        if (self.height, self.width) != (slide.height, slide.width):
            self.close()
            raise InputError(
                f"{path} is {self.height} x {self.width} pixels, but {slide.path} is "
                f"{slide.height} x {slide.width}. Use the mask that was made from this image."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._planes.close()

    def read(self, top: int, left: int, height: int, width: int) -> Array:
        """The window's labels, with zeros outside the image."""
        stored: Array = self._planes.read(top, left, height, width)[0]
        whole = stored.dtype.kind in "iu" or (
            stored.dtype.kind == "f" and np.isfinite(stored).all() and not (stored % 1).any()
        )
        if not whole or stored.min(initial=0) < 0:
            raise InputError(
                f"{self.path} holds values that are not cell labels (0, 1, 2, ...). "
                "Use the label mask, not a probability map or a binary mask."
            )
        return stored.astype(np.int64) if stored.dtype.kind == "f" else stored


def check_channels(image: Path, stained: Sequence[str], every: Sequence[str], sheet: str) -> None:
    """Refuse a sheet that does not fit its image: the table's columns would be mislabelled."""
    try:
        slide = Slide(image)
    except InputError:  # only a step that needs pixels minds an unreadable image
        return
    with slide:
        slide.fitting(stained, every, sheet)
