"""`impute --images`: each sample's image again, with the imputed markers painted in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from leanplex import names
from leanplex.cells.sample import Cells
from leanplex.errors import InputError, listed
from leanplex.imputation.pixel.painting import Painter
from leanplex.io.images.cropping import channel_names, open_pixels
from leanplex.io.images.image_writer import write_image
from leanplex.io.output.project_writer import ome_name
from leanplex.io.project.source import Source
from leanplex.io.sheets.marker_sheet import MarkerSheet


@dataclass(frozen=True, eq=False)
class Images:
    """`sheet` is the output's, `places` the output path of each input image."""

    sheet: MarkerSheet
    places: Mapping[Path, Path]
    suffix: str

    def write(self, source: Source, cells: Cells, paint: Painter) -> None:
        assert source.image
        with open_pixels(source, cells) as (segmented, _):
            own = channel_names(source, segmented.slide)
            painted = [marker + self.suffix for marker in paint.markers]
            imputed = names.match(self.sheet.markers, painted, self.sheet.name, any_dye=False)
            rest = [marker for marker in self.sheet.markers if marker not in imputed]
            kept = names.match(rest, own, source.image)
            lacking = [marker for marker in rest if marker not in kept]
            again = names.match(own, painted, source.image, any_dye=False)
            extra = [name for name in own if name not in kept.values() and name not in again]
            if lacking or extra:
                raise InputError(
                    f"{source.image} and the output's marker sheet differ in "
                    f"{listed(lacking + extra)}. Impute samples with the same channels together, "
                    "from their original tables."
                )
            numbers = {marker: own.index(name) for marker, name in kept.items()}
            numbers |= {m: len(own) + painted.index(name) for m, name in imputed.items()}
            flagged = self.sheet.flagged("imputed")
            channels = [
                (marker + " (imputed)" * (marker in flagged), numbers[marker])
                for marker in self.sheet.markers
            ]
            write_image(ome_name(self.places[source.image]), segmented, channels, paint)
