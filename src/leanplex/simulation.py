"""A small simulated tissue microarray, for the demo and the tests. None of it is real data."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree

from leanplex.cells.measuring import measure
from leanplex.cells.pixels import CellPixels
from leanplex.cells.sample import Array
from leanplex.threads import in_parallel

FILTERS = ("DAPI", "FITC", "Cy3", "Cy5")
ROUNDS = (
    ("DNA1", "A488", "CD3", "PanCK"),
    ("DNA2", "CD20", "ECAD", "CD5"),
    ("DNA3", "SMA", "CD68", "CD19"),
    ("DNA4", "CD163", "Ki67", "Vimentin"),
    ("DNA5", "CD45", "CK19", "AFP"),
)
CHANNELS = [name for names in ROUNDS for name in names]
# Markers that share a programme are redundant. Ki67 and AFP share theirs with no other.
PROGRAMMES = {
    "tumour": {"PanCK": 1.0, "ECAD": 0.8, "CK19": 0.9},
    "T cell": {"CD3": 1.0, "CD5": 0.8, "CD45": 0.9},
    "B cell": {"CD20": 1.0, "CD19": 0.8, "CD45": 0.9},
    "macrophage": {"CD68": 1.0, "CD163": 0.8, "CD45": 0.5, "Vimentin": 0.4},
    "stroma": {"SMA": 1.0, "Vimentin": 0.9},
    "dividing": {"Ki67": 1.0},
    "secreting": {"AFP": 1.0},
}
CELL_TYPES = list(PROGRAMMES)[:5]
# The mix of cell types in tumour nests, follicles and stroma.
NICHES = np.array(
    [[0.88, 0.05, 0.0, 0.05, 0.02], [0.0, 0.3, 0.62, 0.06, 0.02], [0.02, 0.25, 0.05, 0.25, 0.43]]
)
PATIENTS_IN_GROUP, CONTROLS = 30, 8
SPACING = 11
MICRONS_PER_PIXEL = 0.65


@dataclass(frozen=True, eq=False)
class Core:
    """`table` is measured from `image` and `mask`, as mcquant would."""

    image: Array
    mask: Array
    table: pd.DataFrame
    types: Array


def simulate_core(seed: int, side: int = 288, follicles: float = -0.2) -> Core:
    """The higher `follicles` is, the more of the core they cover."""
    rng = np.random.default_rng(seed)
    grid = np.mgrid[0:side:SPACING, 0:side:SPACING].reshape(2, -1).T
    centres = grid + rng.uniform(-3, 3, grid.shape)
    centres = centres[np.hypot(*(centres - side / 2).T) < side / 2 - SPACING]
    at = tuple(centres.astype(int).T)

    def field(count: int, width: float) -> Array:
        smooth = ndimage.gaussian_filter(rng.normal(size=(count, side, side)), (0, width, width))
        return np.asarray((smooth / smooth.std())[:, at[0], at[1]].T)

    niche = (field(len(NICHES), 22) + np.array([0.3, follicles, 0.1])).argmax(axis=1)
    kind = (NICHES[niche].cumsum(axis=1) < rng.random((len(niche), 1))).sum(axis=1)
    active = np.column_stack([np.eye(len(CELL_TYPES))[kind], rng.random((len(kind), 2)) < 0.12])
    activity = (0.05 + active) * rng.lognormal(0, 0.4, active.shape)
    loadings = pd.DataFrame(PROGRAMMES).reindex(CHANNELS).fillna(0).to_numpy()
    signal = 4000 * activity @ loadings.T * rng.lognormal(0, 0.08, (len(kind), len(CHANNELS)))
    nuclear = np.char.startswith(CHANNELS, "DNA")
    signal[:, nuclear] = (
        9000 * rng.lognormal(0, 0.25, (len(kind), 1)) * 0.9 ** np.arange(len(ROUNDS))
    )
    signal += 250 * np.exp(0.15 * field(1, 30))  # autofluorescence
    signal *= rng.lognormal(0, 0.15, len(CHANNELS))  # this core's gains

    distance, nearest = KDTree(centres).query(np.mgrid[:side, :side].reshape(2, -1).T)
    radius = np.array([7.5, 4.5, 4.5, 6.5, 5.5])[kind] * rng.lognormal(0, 0.08, len(kind))
    depth = (distance / radius[nearest]).reshape(side, side)
    nearest = nearest.reshape(side, side)
    mask = np.where(depth < 1, nearest + 1, 0).astype(np.int32)
    in_nucleus = (nuclear | (np.array(CHANNELS) == "Ki67"))[:, None, None]
    profile = np.where(in_nucleus, 1.6 * np.exp(-2 * depth**4), (0.4 + depth) * (depth < 1))
    light = ndimage.gaussian_filter(signal.T[:, nearest] * profile + 100, (0, 0.6, 0.6))
    image = (
        (light + 4 * np.sqrt(light) * rng.normal(size=light.shape)).clip(0, 65535).astype(np.uint16)
    )
    table = measure(CellPixels.of(mask, image), CHANNELS)
    return Core(image, mask, table, np.array(CELL_TYPES)[kind][table["CellID"] - 1])


def write_tma(
    folder: Path, cores: range = range(1, 9), *, seed: int = 0, stained: list[str] | None = None
) -> None:
    """Write an MCMICRO project with two cores a patient; only `stained` channels, if given."""
    folder = Path(folder)
    rows = [
        (turn, name, channel)
        for turn, names in enumerate(ROUNDS, 1)
        for name, channel in zip(names, FILTERS, strict=True)
        if stained is None or name in stained
    ]
    sheet = pd.DataFrame(rows, columns=["cycle_number", "marker_name", "Filter"])
    sheet.insert(0, "channel_number", sheet.index + 1)
    shown = np.isin(CHANNELS, sheet["marker_name"])
    metadata = {"PhysicalSizeX": MICRONS_PER_PIXEL, "PhysicalSizeY": MICRONS_PER_PIXEL}
    types = []
    simulated = in_parallel(simulate_core, (1000 * seed + number for number in cores))
    for number, core in zip(cores, simulated, strict=True):
        paths = image, mask, table = (
            folder / "dearray" / f"{number}.ome.tif",
            folder / "segmentation" / f"simulated-{number}" / "cell.ome.tif",
            folder / "quantification" / f"{number}--simulated_cell.csv",
        )
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        named = {"axes": "CYX", "Channel": {"Name": sheet["marker_name"].tolist()}, **metadata}
        options = {"tile": (128, 128), "compression": "zlib", "photometric": "minisblack"}
        tifffile.imwrite(image, core.image[shown], metadata=named, **options)  # type: ignore[arg-type]
        tifffile.imwrite(mask, core.mask, metadata=metadata, **options)  # type: ignore[arg-type]
        core.table.drop(columns=np.array(CHANNELS)[~shown]).to_csv(table, index=False)
        types.append(core.table[["CellID"]].assign(sample=number, cell_type=core.types))
    sheet.to_csv(folder / "markers.csv", index=False)
    pd.concat(types)[["sample", "CellID", "cell_type"]].to_csv(
        folder / "cell_types.csv", index=False
    )
    patients = [f"simulated-{(number + 1) // 2}" for number in cores]
    pd.DataFrame({"sample": cores, "patient": patients}).to_csv(folder / "samples.csv", index=False)


def write_workflow(folder: Path) -> None:
    """Write the cell types as a scimap phenotype workflow, and gates for each of a TMA's cores."""
    rules = {name: {next(iter(PROGRAMMES[name])): "pos"} for name in CELL_TYPES}
    workflow = pd.concat({"all": pd.DataFrame.from_dict(rules, orient="index")})
    workflow.to_csv(folder / "phenotype_workflow.csv")
    antibodies = [name for name in CHANNELS if any(name in own for own in PROGRAMMES.values())]
    gates = {
        table.stem: np.log1p(3 * pd.read_csv(table)[antibodies].quantile(0.1))
        for table in sorted(folder.glob("quantification/*"))
    }
    pd.DataFrame(gates).rename_axis("markers").round(2).to_csv(folder / "gates.csv")


def write_cohort(folder: Path, stained: list[str]) -> None:
    """Write the tables of a later slide: a core for each patient, and more follicles in responders.

    `controls` has every channel, `reduced` only the `stained` ones, and a samplesheet lists both.
    """
    rng = np.random.default_rng(0)
    gains = rng.lognormal(0, 0.3, len(CHANNELS))
    rows: list[tuple[str | Path, ...]] = []
    for response, follicles in {"non-responder": -0.6, "responder": 0.4}.items():
        seeds = 100 + len(rows) + np.arange(PATIENTS_IN_GROUP)
        cores = in_parallel(partial(simulate_core, side=224, follicles=follicles), seeds.tolist())
        for place, core in zip(rng.permutation(PATIENTS_IN_GROUP), cores, strict=True):
            name, part = f"p{len(rows) + 1:02}", "controls" if place < CONTROLS else "reduced"
            table = core.table
            table[CHANNELS] *= gains
            withheld = [] if part == "controls" else [m for m in CHANNELS if m not in stained]
            path = Path(part, "quantification", f"{name}.csv")
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            table.drop(columns=withheld).round(3).to_csv(folder / path, index=False)
            rows.append((part, name, path, name, "second", response))
    sheet = pd.DataFrame(rows, columns=["part", "sample", "table", "patient", "slide", "response"])
    sheet.drop(columns="part").to_csv(folder / "samplesheet.csv", index=False)
    for top, own in sheet.groupby("part"):
        own.drop(columns=["part", "table"]).to_csv(folder / str(top) / "samples.csv", index=False)
