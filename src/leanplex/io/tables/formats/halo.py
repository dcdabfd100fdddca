"""HALO's object data. A cell is a box, and has a call beside each intensity."""

from leanplex.io.tables.formats.base import Format

HALO = Format(
    name="HALO",
    signs=("xmin", "xmax", ".+(cell|nucleus|cytoplasm|membrane|average)intensity"),
    id=("objectid", "cellid"),
    images=("image(location|filename|tag)?",),
    cores=("spotid",),
    regions=("analysisregion",),
    positions=((("xmin", "xmax"), ("ymin", "ymax")),),
    shapes={"Area": ("cellarea.*", "nucleusarea.*")},
    intensities=tuple(
        f"(?P<marker>.+?)[ ._](Avg[ ._])?{part}[ ._]Intensity"
        for part in ("Cell", "Average", "Nucleus", "Cytoplasm", "Membrane")
    ),
)
