"""QuPath's detection measurements, from its cell detection, StarDist or InstanSeg."""

from leanplex.io.tables.formats.base import Format

PARTS = ("Cell", "Nucleus", "Cytoplasm", "Membrane")
MARKER = "(?P<marker>[^:]+?)"
QUPATH = Format(
    name="QuPath",
    signs=("centroidx(.?m|px)",),
    id=("objectid",),
    images=("image",),
    cores=("tmacore",),
    positions=((("centroidx(.?m|px)",), ("centroidy(.?m|px)",)),),
    shapes={
        "Area": ("cellarea(.m2|px2)?", "(nucleus)?area(.m2|px2)?"),
        "MajorAxisLength": ("cellmax(caliper|diameter.*)",),
        "MinorAxisLength": ("cellmin(caliper|diameter.*)",),
        "Eccentricity": ("celleccentricity",),
        "Solidity": ("cellsolidity",),
    },
    intensities=tuple(
        f"{layout}:? {statistic}"
        for statistic in ("Mean", "Median")
        for layout in (
            *(form for part in PARTS for form in (f"{MARKER}: {part}", f"{part}: {MARKER}")),
            # Detections with no nucleus, and "Add intensity features".
            f"(ROI: [^:]+: )?(?!Delaunay|Cluster){MARKER}",
        )
    ),
)
