"""Registered images and their label masks."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.images.planes import Planes
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.names import key

MICRONS = {"µm": 1.0, "μm": 1.0, "um": 1.0, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}


class Slide(Planes):
    """An image. `names` and `pixel_size` (µm) come from an OME header that fits the pixels."""

    def __init__(self, path: Path | str) -> None:
        super().__init__(path)
        self.names: list[str] = []
        self.pixel_size: float | None = None
        self.pixel_height: float | None = None
        if (header := self._header()) is None:
            return
        self.names = [channel.get("Name", "") for channel in header.findall("{*}Channel")]
        self.pixel_size = microns(header, "PhysicalSizeX")
        self.pixel_height = microns(header, "PhysicalSizeY") or self.pixel_size

    def markers(self, sheet: MarkerSheet | None) -> list[str]:
        """The marker in each channel, by the sheet or else by the header. Empty if neither says."""
        if sheet is None:
            named = len(self.names) == self.channels and all(self.names)
            return MarkerSheet.of(self.names, str(self.path)).markers if named else []
        every, imputed = sheet.markers, sheet.flagged("imputed")
        stained = [name for name in every if name not in imputed]
        self.require_fit(stained, every, sheet.name)
        return stained if len(stained) == self.channels else every

    def require_fit(self, stained: Sequence[str], every: Sequence[str], sheet: str) -> None:
        if self.channels not in (len(stained), len(every)):
            raise InputError(
                f"{sheet} lists {len(stained)} markers, but {self.path} has {self.channels} "
                "channels. The sheet needs one row for each channel."
            )
        own, given = ([key(re.sub(r"_\d+$", "", n)) for n in ns] for ns in (self.names, stained))
        if sorted(own) == sorted(given) and own != given:
            raise InputError(
                f"{self.path} has its channels in the order {', '.join(self.names)}, but {sheet} "
                f"lists {', '.join(stained)}. Put the sheet in the image's order and quantify "
                "again."
            )

    def _header(self) -> ElementTree.Element | None:
        try:
            root = ElementTree.fromstring(self.tiff.ome_metadata or "<none/>")
        except ElementTree.ParseError:
            return None
        header = root.find("{*}Image/{*}Pixels")
        size = [str(self.height), str(self.width)]
        return (
            header
            if header is not None and [*map(header.get, ("SizeY", "SizeX"))] == size
            else None
        )


def microns(header: ElementTree.Element, size: str) -> float | None:
    try:
        return MICRONS[header.get(f"{size}Unit", "µm")] * float(header.attrib[size]) or None
    except KeyError, ValueError:
        return None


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
        slide.require_fit(stained, every, sheet)
