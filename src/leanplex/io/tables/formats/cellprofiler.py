"""CellProfiler's table of one kind of object, from ExportToSpreadsheet."""

from leanplex.io.tables.formats.base import Format
from leanplex.io.tables.formats.plain import PLAIN

CELLPROFILER = Format(
    name="CellProfiler",
    signs=("objectnumber", "intensitymeanintensity.+"),
    id=("objectnumber",),
    images=("imagenumber",),
    positions=tuple(((f"{at}centerx",), (f"{at}centery",)) for at in ("location", "areashape")),
    shapes={shape: (f"areashape{shape.lower()}",) for shape in PLAIN.shapes},
    # The IMC segmentation pipeline also measures its pixel classifier's probabilities.
    intensities=("Intensity_MeanIntensity_(?!Probab)(?P<marker>.+)",),
)
