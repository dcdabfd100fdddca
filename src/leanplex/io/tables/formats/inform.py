"""inForm's `cell_seg_data.txt`, for one field or merged."""

from leanplex.io.tables.formats.base import Format

INFORM = Format(
    name="inForm",
    signs=("cellxposition(pixels|microns)?",),
    id=("cellid",),
    images=("samplename", "annotationid"),
    positions=((("cellxposition(pixels|microns)?",), ("cellyposition(pixels|microns)?",)),),
    shapes={
        "Area": ("entirecellarea(pixels|squaremicrons)", "nucleusarea(pixels|squaremicrons)"),
        "MajorAxisLength": ("entirecellmajoraxis",),
        "MinorAxisLength": ("entirecellminoraxis",),
    },
    intensities=tuple(
        rf"{part}[ .](?P<marker>.+)[ .]Mean( \(.*\)|\.\..*)?"
        for part in ("Entire[ .]Cell", "Nucleus", "Cytoplasm", "Membrane")
    ),
)
