"""Registered images."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from leanplex.errors import InputError
from leanplex.names import key


def check_channels(image: Path, stained: Sequence[str], every: Sequence[str], sheet: str) -> None:
    """Refuse a sheet that does not fit its image: the table's columns would be mislabelled."""
    try:
        with tifffile.TiffFile(image) as tiff:
            series, description = tiff.series[0], tiff.ome_metadata
            count = series.size // (series.sizes["height"] * series.sizes["width"])
            channels = ElementTree.fromstring(description or "<none/>").findall(
                "{*}Image[1]/{*}Pixels/{*}Channel"
            )
    except (OSError, ValueError, IndexError, KeyError, ElementTree.ParseError):
        return
    if count not in (len(stained), len(every)):
        raise InputError(
            f"{sheet} lists {len(stained)} markers, but {image} has {count} channels. "
            "The sheet needs one row for each channel."
        )
    named = [channel.get("Name", "") for channel in channels]
    keys = [[key(re.sub(r"_\d+$", "", name)) for name in names] for names in (named, stained)]
    if sorted(keys[0]) == sorted(keys[1]) and keys[0] != keys[1]:
        raise InputError(
            f"{image} has its channels in the order {', '.join(named)}, but {sheet} lists "
            f"{', '.join(stained)}. Put the sheet in the image's order and quantify again."
        )
