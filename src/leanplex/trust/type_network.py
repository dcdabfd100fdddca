"""Networks that give each cell's chance of each type, from its stains and its neighbours'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex import memory
from leanplex.cells.neighbours import Neighbours
from leanplex.cells.ranks import filled
from leanplex.cells.sample import Array, Cells, Rows, positions_of, spaced_rows
from leanplex.cells.scaling import Scale
from leanplex.evaluation.gates import GATE_CELLS, Gates
from leanplex.evaluation.grades import GATE_SHIFT, Allowance
from leanplex.evaluation.splits import Units
from leanplex.evaluation.type_scores import type_shares
from leanplex.imputation.table.network import WEIGHT_GRID, on_grid
from leanplex.threads import blocks, for_each, in_parallel
from leanplex.trust.classifier import Weights, chances, exclusive, fit_classifiers
from leanplex.trust.positives import LIMIT, Stains

# What a network sees of each stain: the cell's level, the means over its touching and its near
# neighbours, whether the cell has any signal, and whether the value is missing.
LEVEL, TOUCHING, NEAR, LIT, MISSING = range(VIEWS := 5)
LEVELS, AROUND = slice(LEVEL, NEAR + 1), slice(TOUCHING, NEAR + 1)
TRAINING_CELLS, STEPS = 100_000, 2000
# A small pilot needs no more steps than show each cell this often.
STEPS_FOR_A_CELL = 0.1
FEWEST_STEPS = 400
# A type is drawn for training in proportion to this power of its share.
EMPHASIS = 0.5
# The share of training cells that are shown as from a table with no positions.
ALONE_SHARE = 0.1
# For so many cells and stains, which values to hide.
Hide = Callable[[int, int, np.random.Generator], Array]


def stains_for_types(
    panel: Sequence[str], markers: Sequence[str], gates: Gates, scale: Scale
) -> Stains:
    """Standardising a sparse stain in full would make its few counts outweigh all else."""
    shown = positions_of(panel, markers)
    return Stains(panel, gates.of(shown), replace(scale, spread=np.sqrt(scale.spread)).of(shown))


def gains_of(stains: Stains, cells: Cells) -> Array:
    return stains.gates.gains(cells.take(spaced_rows(len(cells), GATE_CELLS)).values(stains.panel))


def reader(stains: Stains, cells: Cells) -> Callable[[Rows], Array]:
    """A function that gives some of the sample's cells as cells x views x stains."""
    gains = gains_of(stains, cells)
    levels = memory.zeros((len(cells), LEVELS.stop, len(gains)), np.float32)
    neighbours = Neighbours.of(cells)

    def fill(group: slice) -> None:
        values = cells.values(stains.panel[group]) / gains[group]
        own = filled(stains.scale.of(group).to_levels(values).clip(-LIMIT, LIMIT))
        levels[:, LEVEL, group] = own
        for view in (TOUCHING, NEAR) if neighbours else ():
            levels[:, view, group] = neighbours.mean(own, view)  # type: ignore[union-attr]

    for_each(fill, blocks(len(gains), 1 if len(cells) > GATE_CELLS else len(gains)))

    def read(rows: Rows) -> Array:
        values = cells.take(rows).values(stains.panel)
        flags = np.stack([np.where(values > 0, 1, -1), np.isnan(values)], axis=1)
        return hidden(np.hstack([levels[rows], flags], dtype=np.float32), np.isnan(values))

    return read


def hidden(views: Array, hide: Array) -> Array:
    """Without the values that `hide` marks, by stain or by cell and stain."""
    missing = (views[:, MISSING] > 0) | hide
    views = views * ~missing[:, None]
    views[:, MISSING] = missing
    return views


def moved(views: Array, steps: Array) -> Array:
    """With the stains' levels higher by `steps`. Views that a cell lacks stay empty."""
    views = views.copy()
    views[:, LEVELS] += steps[..., None, :] * (views[:, LEVELS] != 0)
    return views


def type_chances(weights: Weights, views: Array, member: int | None = None) -> Array:
    return chances(weights, views.reshape(len(views), VIEWS * views.shape[2]), member, exclusive)


def excerpt(types: Array, most: int) -> tuple[Array, Array]:
    """About `most` rows, with more than their share of rare types, and how many each stands for."""
    counts = np.bincount(types[types >= 0])
    even = np.ceil(most * np.sqrt(counts) / np.sqrt(counts).sum()).astype(int)
    kept = counts if counts.sum() <= most else np.minimum(counts, even)
    rows = np.concatenate(
        [np.flatnonzero(types == k)[spaced_rows(counts[k], kept[k])] for k in range(len(kept))]
    )
    return rows, (counts / kept.clip(1))[types[rows]]


@dataclass(frozen=True, eq=False)
class Labelled:
    """An `excerpt` of one pilot sample's cells that have a type, and the `values` to summarise."""

    cells: Cells
    unit: int
    fold: int
    views: Array
    types: Array
    stand_for: Array
    values: Array

    def thinned(self, most: int) -> Self:
        rows, more = excerpt(self.types, most)
        return replace(
            self,
            views=self.views[rows],
            types=self.types[rows],
            stand_for=self.stand_for[rows] * more,
            values=self.values[spaced_rows(len(self.values), most)],
        )


@dataclass(frozen=True, eq=False)
class TypeNetworks:
    """A network for each fold, with the pilot's labelled samples to try them on.

    `shift` is the error in each stain's log gain that a new slide would bring.
    """

    stains: Stains
    weights: Weights
    samples: list[Labelled]
    shift: Array

    @classmethod
    def fit(
        cls,
        units: Units,
        stains: Stains,
        types: int,
        allowance: Allowance,
        rng: np.random.Generator,
        *,
        folds: int,
        hide: Hide,
        held_out_cells: int,
    ) -> Self:
        """`allowance` is for the stains."""
        pilot, splits = units.samples, units.folds(folds, rng)
        usual = np.mean([type_shares(np.asarray(c.types), types) for c in pilot], axis=0) + 1e-6
        favour = usual ** (EMPHASIS - 1)

        def labelled(job: tuple[Cells, np.random.Generator]) -> tuple[Labelled, Array, Array]:
            cells, own = job
            codes, read = np.asarray(cells.types), reader(stains, cells)
            known = np.flatnonzero(codes >= 0)
            rows, stand_for = excerpt(codes, max(held_out_cells // len(pilot), 500))
            odds, count = favour[codes[known]], min(TRAINING_CELLS // len(pilot), 4 * len(known))
            drawn = own.choice(known, count, p=odds / odds.sum())
            fold = next(n for n, split in enumerate(splits) if cells in split.held_out)
            unit, values = units.number_of(cells), stains.values(cells)
            return (
                Labelled(cells, unit, fold, read(rows), codes[rows], stand_for, values),
                read(drawn).reshape(count, -1),
                np.eye(types, dtype=np.float32)[codes[drawn]],
            )

        jobs = zip(pilot, rng.spawn(len(pilot)), strict=True)
        samples, inputs, labels = zip(*in_parallel(labelled, jobs), strict=True)
        shift = GATE_SHIFT * allowance.shifted
        jitter = (shift / stains.scale.spread).astype(np.float32)

        def disturb(inputs: Array, own: np.random.Generator) -> Array:
            views, size = inputs.reshape(len(inputs), VIEWS, -1), (len(inputs), len(jitter))
            views[own.random(len(views)) < ALONE_SHARE, AROUND] = 0
            if jitter.any():
                views = moved(views, jitter * own.standard_normal(size, np.float32))
            return hidden(views, hide(*size, own)).reshape(inputs.shape)

        known = sum(int((np.asarray(cells.types) >= 0).sum()) for cells in pilot)
        weights = fit_classifiers(
            inputs,
            labels,
            np.array([sample.fold for sample in samples]),
            disturb,
            rng,
            exclusive,
            int(np.clip(STEPS_FOR_A_CELL * known, FEWEST_STEPS, STEPS)),
        )
        # Undo the favour shown to rare types.
        weights["output_bias"][:] -= on_grid(np.log(favour), WEIGHT_GRID)
        if not any(sample.views[:, AROUND].any() for sample in samples):
            # These never left their random start, and a new sample may have positions.
            weights["first"][:, AROUND.start * len(jitter) : AROUND.stop * len(jitter)] = 0
        return cls(stains, weights, list(samples), shift)

    def thinned(self, cells: int) -> Self:
        most = max(cells // len(self.samples), 100)
        return replace(self, samples=[sample.thinned(most) for sample in self.samples])

    def held_out(self, sample: Labelled, hide: Array, log_gains: Array | None = None) -> Array:
        """Chances by the network that has not seen the sample, without the stains in `hide`."""
        views = hidden(sample.views, hide)
        if log_gains is not None:
            views = moved(views, (log_gains / self.stains.scale.spread).astype(np.float32))
        return type_chances(self.weights, views, sample.fold)
