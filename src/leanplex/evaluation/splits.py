"""Hold out slides, else patients, else samples, else regions. Cells are never split at random."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, cast

import numpy as np

from leanplex.cells.sample import Cells
from leanplex.errors import InputError

Unit = Literal["slides", "patients", "samples", "regions"]
FOLDS = 4
# Cells in this strip between two regions go to neither, since they are neighbours of both.
GAP = 0.02
STRIPS = 12


@dataclass(frozen=True)
class Split:
    rest: list[Cells]
    held_out: list[Cells]


@dataclass(frozen=True)
class Units:
    """A pilot in the groups that are held out together."""

    groups: list[list[Cells]]
    unit: Unit

    @classmethod
    def of(cls, samples: Sequence[Cells]) -> Self:
        """The largest units that leave each marker to learn from, whichever is held out."""
        for groups, unit in ((slide_groups(samples), "slides"), patient_groups(samples)):
            holders = np.sum(list(map(stained_in, groups)), axis=0)
            if len(groups) > 1 and (holders != 1).all():
                return cls(groups, cast(Unit, unit))
        return cls(list(map(list, zip(*map(regions, samples), strict=True))), "regions")

    @property
    def samples(self) -> list[Cells]:
        return [cells for group in self.groups for cells in group]

    @property
    def one_slide(self) -> bool:
        """Whether holding these out cannot show what a new slide brings.

        Patients with no slide named are taken to have been stained apart.
        """
        apart = self.unit == "patients" and not any(cells.slide for cells in self.samples)
        return self.unit != "slides" and not apart

    def number_of(self, cells: Cells) -> int:
        return next(number for number, group in enumerate(self.groups) if cells in group)

    def map(self, change: Callable[[list[Cells]], list[Cells]]) -> Self:
        return replace(self, groups=list(map(change, self.groups)))

    def folds(self, most: int, rng: np.random.Generator) -> list[Split]:
        """Splits that hold out each group once."""
        order, count = rng.permutation(len(self.groups)), min(most, len(self.groups))
        # Groups with the same markers are dealt out in turn, so that no fold takes them all.
        order = np.array(sorted(order, key=lambda n: stained_in(self.groups[n]).tolist()))
        folds = ([c for n in sorted(order[k::count]) for c in self.groups[n]] for k in range(count))
        return [Split([c for c in self.samples if c not in held], held) for held in folds]


def stained_in(samples: Sequence[Cells]) -> np.ndarray:
    return np.asarray(np.any([cells.stained for cells in samples], axis=0))


def regions(cells: Cells) -> list[Cells]:
    place = along_the_slide(cells) * FOLDS
    kept = (place % 1 >= GAP * FOLDS) | (place < 1)
    return [cells.take(kept & (place.astype(int) == n)) for n in range(FOLDS)]


def grouped(samples: Sequence[Cells], key: Callable[[Cells], Hashable]) -> list[list[Cells]]:
    groups = defaultdict(list)
    for cells in samples:
        groups[key(cells)].append(cells)
    return list(groups.values())


def slide_groups(samples: Sequence[Cells]) -> list[list[Cells]]:
    """Slides that share a patient stay together."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to load

    slides = DisjointSet(cells.slide for cells in samples)
    for first, *others in grouped(samples, lambda cells: cells.patient or cells):
        for cells in others:
            slides.merge(first.slide, cells.slide)
    return grouped(samples, lambda cells: slides[cells.slide])


def patient_groups(samples: Sequence[Cells]) -> tuple[list[list[Cells]], Unit]:
    """The samples of each patient if there are several patients, else each sample alone."""
    patients = grouped(samples, lambda cells: cells.patient or cells)
    if len(patients) > 1 and any(cells.patient for cells in samples):
        return patients, "patients"
    return [[cells] for cells in samples], "samples"


def resampling_units(samples: Sequence[Cells]) -> list[list[Cells]]:
    """Patients or samples, or strips of them where there are too few to resample."""
    units, _ = patient_groups(samples)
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
    units, _ = patient_groups([cells for cells in samples if len(cells)])
    if len(units) == 1:
        return np.asarray(along_the_slide(units[0][0]) * 4, dtype=int)
    number = {cells: number for number, unit in enumerate(units) for cells in unit}
    return np.repeat([number.get(cells, 0) for cells in samples], list(map(len, samples)))


def along_the_slide(cells: Cells) -> np.ndarray:
    """Each cell's place, from 0 to 1, along the sample's longer side."""
    if cells.positions is None:
        raise InputError(
            f"Sample {cells.sample} has no X_centroid and Y_centroid, so no region of it can be "
            "held out for scoring. Add the positions, or give at least two samples."
        )
    places = cells.positions[:, np.ptp(cells.positions, axis=0).argmax()]
    return np.asarray(np.argsort(np.argsort(places, kind="stable")) / len(places))
