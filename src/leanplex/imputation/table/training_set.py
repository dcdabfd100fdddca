"""What the table imputer learns from: the pilot, and augmented copies of it for new slides."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
from scipy.special import ndtri

from leanplex.cells import views as view
from leanplex.cells.ranks import BRIGHT_SHARE, rank_shares
from leanplex.cells.sample import Array, Cells, positions_of, spaced_rows
from leanplex.cells.scaling import Scale
from leanplex.cells.views import Views
from leanplex.imputation.table.network import HEADS
from leanplex.threads import for_each

ROWS = 80_000
AUGMENTED_SAMPLES = 160
LARGEST_AUGMENTED = 4000


@dataclass(frozen=True, kw_only=True)
class Regularisation:
    """How hard training guards against the shift between slides."""

    whole_share: float = 0.2
    noise: float = 0.25
    level_noise: float = 0.6
    alone_share: float = 0.15
    weight_decay: float = 1.5


def augmented(cells: Cells, rng: np.random.Generator) -> Cells:
    """A part of a sample that could pass for another: a tile, thinned, or short of a cell type."""
    tile = int(rng.integers(200, 1000))
    cells = cells.window(tile if rng.random() < 0.8 else LARGEST_AUGMENTED, rng)
    keep = np.ones(len(cells), bool)
    if rng.random() < 0.35:
        marker = np.nan_to_num(cells.intensities[:, rng.integers(len(cells.markers))])
        keep &= marker <= np.quantile(marker, rng.uniform(0.5, 0.95))
    if rng.random() < 0.12:
        keep &= rng.random(len(cells)) < rng.uniform(0.05, 0.5)
    return cells.take(np.flatnonzero(keep)) if keep.sum() >= 100 else cells


def head_targets(cells: Cells, rows: Array, scale: Scale) -> Array:
    """What each head should say of these rows of a sample: cells x heads x markers."""
    shares = rank_shares(cells.intensities)[rows]
    bright = np.where(np.isnan(shares), np.nan, shares > 1 - BRIGHT_SHARE)
    heads = [ndtri(shares), scale.to_levels(cells.intensities[rows]), bright]
    return np.stack(heads, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Flat views of the panel, and each head's target for every marker: cells x heads x markers."""

    inputs: Array
    targets: Array
    panel: Array
    regularisation: Regularisation

    @classmethod
    def draw(
        cls,
        pilot: Sequence[Cells],
        whole: Sequence[Views],
        panel: Sequence[str],
        scale: Scale,
        regularisation: Regularisation,
        rng: np.random.Generator,
        effort: float = 1,
    ) -> Self:
        """`whole` has the views of evenly spaced cells of each sample. Samples weigh equally."""
        columns, share = positions_of(panel, pilot[0].markers), regularisation.whole_share
        copies = ceil(effort * AUGMENTED_SAMPLES / len(pilot)) if share < 1 else 0
        slides = [augmented(cells, rng) for cells in pilot for _ in range(copies)]

        def some(slides: Sequence[Sized], share: float) -> list[Array]:
            count = int(effort * ROWS * share / max(len(slides), 1)) + 1
            return [np.resize(rng.permutation(len(slide)), count) for slide in slides]

        picks = list(
            zip([*pilot, *slides], some(whole, share) + some(slides, 1 - share), strict=True)
        )
        starts = np.cumsum([0, *(len(rows) for _, rows in picks)])
        inputs = np.empty((starts[-1], Views.flat_width(len(panel))), np.float32)
        targets = np.empty((starts[-1], len(HEADS), len(pilot[0].markers)), np.float32)

        def fill(number: int) -> None:
            (cells, rows), place = picks[number], slice(*starts[number : number + 2])
            if number < len(whole):
                views, rows = (
                    whole[number].take(rows),
                    spaced_rows(len(cells), len(whole[number]))[rows],
                )
            else:
                views = Views.of(cells, panel, scale.of(columns), rows)
            inputs[place] = views.flat()
            targets[place] = head_targets(cells, rows, scale)

        for_each(fill, range(len(picks)))
        return cls(inputs, targets, columns, regularisation)

    def batch(self, hidden: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Noisy inputs less the `hidden` markers, and targets for all that are not shown."""
        (size, markers), regularisation = hidden.shape, self.regularisation
        rows: Array = rng.integers(len(self.inputs), size=(size,))
        inputs, targets = self.inputs.take(rows, axis=0), self.targets.take(rows, axis=0)
        views, missing, form = Views.flat_parts(inputs)
        # One draw moves all of a marker's views, so that none can be used to cancel the noise.
        noise = rng.standard_normal((2, size, 1, markers), np.float32)
        views += regularisation.noise * noise[0]
        views[:, view.ABSOLUTE] += regularisation.level_noise * noise[1]
        alone, shapeless = rng.random((2, size)) < regularisation.alone_share
        views[alone, view.SPATIAL] = form[alone, view.SPACING] = form[shapeless, view.SHAPE] = 0
        missing[hidden] = 1
        views *= 1 - missing[:, None]
        targets[:, :, self.panel] += np.where(missing, 0, np.nan).astype(np.float32)[:, None]
        return inputs, targets.reshape(size, -1)
