"""Hold out patients, else samples, else regions. Cells are never split at random."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leanplex.cells.sample import Cells
from leanplex.errors import InputError

HELD_OUT_SHARE = 0.25
# Cells in this strip between two regions go to neither, since they are neighbours of both.
GAP = 0.02
STRIPS = 12


@dataclass(frozen=True)
class Split:
    """`unit` is patients, samples or regions."""

    rest: list[Cells]
    held_out: list[Cells]
    unit: str


def groups(samples: Sequence[Cells]) -> tuple[list[list[Cells]], str]:
    """The samples of each patient if there are several patients, else each sample alone."""
    by_patient = defaultdict(list)
    for cells in samples:
        by_patient[cells.patient or (cells.sample,)].append(cells)
    if len(by_patient) > 1 and any(cells.patient for cells in samples):
        return list(by_patient.values()), "patients"
    return [[cells] for cells in samples], "samples"


def hold_out(samples: Sequence[Cells], rng: np.random.Generator) -> Split:
    units, unit = groups(samples)
    if len(units) == 1:
        share = along_the_slide(samples[0])
        rest, held_out = share < 1 - HELD_OUT_SHARE - GAP, share >= 1 - HELD_OUT_SHARE
        return Split([samples[0].take(rest)], [samples[0].take(held_out)], "regions")
    chosen = rng.permutation(len(units))[: max(round(HELD_OUT_SHARE * len(units)), 1)]
    held = [cells for number in sorted(chosen) for cells in units[number]]
    return Split([cells for cells in samples if cells not in held], held, unit)


def resampling_units(samples: Sequence[Cells]) -> list[list[Cells]]:
    """Patients or samples, or strips of them where there are too few to resample."""
    units, _ = groups(samples)
    if len(units) >= 4 or any(cells.positions is None for cells in samples):
        return units
    strips = [(cells, (along_the_slide(cells) * STRIPS).astype(int)) for cells in samples]
    return [[cells.take(strip == n)] for cells, strip in strips for n in np.unique(strip)]


def in_held_out_strips(cells: Cells) -> np.ndarray:
    """Every fourth strip across the slide, or of the table's rows where it has no positions."""
    share = (
        np.arange(len(cells)) / len(cells) if cells.positions is None else along_the_slide(cells)
    )
    return np.asarray((share * STRIPS).astype(int) % 4 == 1)


def fold_units(samples: Sequence[Cells]) -> np.ndarray:
    """For each cell, the number of its patient, else of its sample, else of its quarter."""
    units, _ = groups([cells for cells in samples if len(cells)])
    if len(units) == 1:
        return np.asarray(along_the_slide(units[0][0]) * 4, dtype=int)
    number = {cells: number for number, unit in enumerate(units) for cells in unit}
    return np.repeat([number.get(cells, 0) for cells in samples], list(map(len, samples)))


def along_the_slide(cells: Cells) -> np.ndarray:
    """Each cell's place, from 0 to 1, along the sample's longer side."""
    if cells.positions is None:
        raise InputError(
            f"Sample {cells.sample} has no X_centroid and Y_centroid, so no region of it can be "
            "held out for scoring. Add the positions, or give at least three samples."
        )
    places = cells.positions[:, np.ptp(cells.positions, axis=0).argmax()]
    return np.asarray(np.argsort(np.argsort(places, kind="stable")) / len(places))
