"""Tables whose columns are named after markers, as mcquant and scikit-image make them."""

from dataclasses import replace

from leanplex.io.tables.formats.base import Format

PLAIN = Format(
    name="a plain table",
    signs=(),
    id=("cellid", "object(id)?", "(cell)?label", "instanceid"),
    images=("imageid", "sample(id|name)?", "image(name)?", "libraryid", "fov(id|name)?"),
    regions=("(region|roi|core|tmacore|field|scene|well)(id|name)?",),
    positions=(
        (("xcentroid",), ("ycentroid",)),
        # mcquant up to 1.2.2 wrote the row under X_position.
        (("yposition",), ("xposition",)),
        (("columncentroid",), ("rowcentroid",)),
        (("centroid1",), ("centroid0",)),
        (("(centroid)?x",), ("(centroid)?y",)),
    ),
    shapes={
        "Area": ("area", "cell(area|size)"),
        "MajorAxisLength": ("majoraxislength", "axismajorlength"),
        "MinorAxisLength": ("minoraxislength", "axisminorlength"),
        "Eccentricity": ("eccentricity",),
        "Solidity": ("solidity",),
        "Extent": ("extent",),
    },
)
MCQUANT = replace(PLAIN, name="MCMICRO", signs=("cellid", "xcentroid|xposition|columncentroid"))
