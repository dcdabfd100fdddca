"""QuPath's detection measurements, from its cell detection, StarDist or InstanSeg."""

from leanplex.io.tables.formats.base import Format

PARTS = ("Cell", "Nucleus", "Cytoplasm", "Membrane")
# R turns each colon and space into a dot.
COLON = r"(: |\.\.|_)"
# What is measured on a cell's neighbours or its spots is no intensity of its own.
MARKER = "(?!Smoothed|Delaunay|Cluster[ .]m|Subcellular|Circle|Square)(?P<marker>[^:]+?)"
QUPATH = Format(
    name="QuPath",
    signs=("centroidx(.{,2}m|px)",),
    id=("objectid",),
    images=("image",),
    cores=("(tma)?core",),
    positions=((("centroidx(.{,2}m|px)",), ("centroidy(.{,2}m|px)",)),),
    shapes={
        "Area": ("cellarea(.{1,2}m2|px2)?", "(nucleus)?area(.{1,2}m2|px2)?"),
        "MajorAxisLength": ("cellmax(caliper|diameter.*)",),
        "MinorAxisLength": ("cellmin(caliper|diameter.*)",),
        "Eccentricity": ("celleccentricity",),
        "Solidity": ("cellsolidity",),
    },
    intensities=tuple(
        f"{layout}({COLON}|[ .]){statistic}"
        for statistic in ("Mean", "Median")
        for layout in (
            *(form for part in PARTS for form in (MARKER + COLON + part, part + COLON + MARKER)),
            # Detections with no nucleus, and "Add intensity features".
            f"(ROI: [^:]+: )?{MARKER}",
        )
    ),
)
