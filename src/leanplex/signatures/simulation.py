"""Simulated slides with planted signatures, for tests and benchmarks. None of it is real data.

Every channel is a smooth random field, and a signature changes only how its pixels are arranged.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage

from leanplex.cells.sample import Array

CHANNELS = ("DNA", "PanCK", "SMA", "NADH", "CD45")
GRAIN, FINE_GRAIN = 2.5, 0.8
LESION_RADIUS = 0.22


def simulate_slide(signature: str, side: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Pixels, and the disc that has the signature: `overlap` of PanCK and SMA, or NADH `specks`."""

    def field(grain: float) -> Array:
        smooth = ndimage.gaussian_filter(rng.normal(size=(side, side)), grain, mode="wrap")
        return np.asarray(smooth / smooth.std())

    fields = {name: field(GRAIN) for name in CHANNELS}
    centre = rng.uniform(LESION_RADIUS, 1 - LESION_RADIUS, (2, 1, 1))
    lesion = np.hypot(*(np.mgrid[:side, :side] / side - centre)) < LESION_RADIUS * bool(signature)
    if signature == "overlap":
        fields["SMA"][lesion] = fields["PanCK"][lesion]
    if signature == "specks":
        fields["NADH"][lesion] = field(FINE_GRAIN)[lesion]
    light = np.exp(0.6 * np.array(list(fields.values())))
    gains = rng.lognormal(0, 0.1, (len(CHANNELS), 1, 1))
    light *= 200 * gains / light.mean(axis=(1, 2), keepdims=True)
    return rng.poisson(light).astype(np.uint16), lesion


def write_slides(folder: Path, patients: int = 15, side: int = 256, seed: int = 0) -> None:
    """`patients` healthy ones with two slides each, and as many with cancer.

    Those have a tumour slide with `overlap`, and two uncertain slides, of which one has `specks`.
    """
    rng, rows = np.random.default_rng(seed), []
    healthy = [("normal", ""), ("normal", "")]
    ill = [("tumour", "overlap"), ("margin", "specks"), ("margin", "")]
    for name in ("registration", "regions"):
        (folder / name).mkdir(parents=True)
    for patient, slides in enumerate([healthy, ill] * patients):
        for number, (diagnosis, signature) in enumerate(slides):
            sample = f"simulated-{patient}-{number}"
            pixels, lesion = simulate_slide(signature, side, rng)
            path = folder / "registration" / f"{sample}.ome.tif"
            tifffile.imwrite(path, pixels, photometric="minisblack", metadata={"axes": "CYX"})
            if signature:
                tifffile.imwrite(folder / "regions" / f"{sample}.tif", lesion.astype(np.uint8))
            rows.append((sample, f"simulated-{patient}", diagnosis, signature))
    samples = pd.DataFrame(rows, columns=["sample", "patient", "diagnosis", "planted"])
    samples.to_csv(folder / "samples.csv", index=False)
    pd.DataFrame({"marker_name": CHANNELS}).to_csv(folder / "markers.csv", index=False)
