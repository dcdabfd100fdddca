"""Find where a round is out of register: its nuclear stain no longer follows the first round's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from leanplex.cells.sample import Array, Shift

TILE_CELLS, TOUCHING = 60, 12
FEWEST_TILE_CELLS = 20
# A round that follows the first no better than this anywhere gives nothing to compare with.
LEAST_AGREEMENT = 0.7
# Shares of the round's usual correlation. A tile under the first is looked at more closely. A
# window of so many cells is out under its own: neighbours are alike, so some correlation remains.
SUSPECT = 0.7
WINDOWS = {80: 0.3, 300: 0.55}
SPREADS = 2.5
DISCORDANT_SHARE = 0.3
MAP_SQUARES = 40


def mapped(round: int, shifted: Array, positions: Array) -> Shift:
    across = min(MAP_SQUARES, int(np.sqrt(len(positions) / 3)))
    x, y = squares(positions, np.ptp(positions, axis=0).max() / across * 1.000001).T
    picture = np.full((y.max() + 1, x.max() + 1), " ")
    picture[y, x] = "."
    picture[y[shifted], x[shifted]] = "#"
    spans = np.quantile(positions[shifted], [0, 1], axis=0).T.round(1).tolist()
    return Shift(round, int(shifted.sum()), spans[0], spans[1], list(map("".join, picture)))


def squares(positions: Array, side: float) -> Array:
    return np.asarray(((positions - positions.min(axis=0)) / side).astype(np.intp))


@dataclass(frozen=True, eq=False)
class Tiles:
    """A grid over a sample. It cheaply rules out the tissue that is in register."""

    positions: Array
    number: Array
    columns: int

    @classmethod
    def of(cls, positions: Array | None) -> Self | None:
        if positions is None or len(positions) < 4 * TILE_CELLS:
            return None
        positions = np.asfortranarray(positions)
        side = np.ptp(positions, axis=0).max() * np.sqrt(TILE_CELLS / len(positions))
        if not side:
            return None
        for _ in range(2):
            x, y = squares(positions, side).T
            columns = int(x.max()) + 2
            counts = np.bincount(number := y * columns + x)
            # Tissue may fill little of its frame, so fit the side to the average cell's tile.
            side *= max(np.sqrt(TILE_CELLS * len(x) / (counts @ counts)), 0.1)
        return cls(positions, number, columns)

    def shifted_cells(self, first: Array, later: Array, lost: Array) -> Array:
        """The cells of regions where the two nuclear stains are unrelated."""
        shifted = np.zeros(len(first), bool)
        rows = np.flatnonzero((first > 0) & (later > 0) & ~lost)
        first, later, tile = np.log(first[rows]), np.log(later[rows]), self.number[rows]
        local = centred(first, tile), centred(later, tile)
        agreement = correlations(*local, tile)
        if np.isnan(agreement).all():
            return shifted
        usual = np.nanquantile(agreement, 0.9)
        suspects = np.flatnonzero(agreement < SUSPECT * usual)
        if usual < LEAST_AGREEMENT or not len(suspects):
            return shifted
        beside = np.add.outer(np.array([-1, 0, 1]) * self.columns, [-1, 0, 1]).ravel()
        near = np.isin(tile, np.add.outer(suspects, beside))
        sound = (agreement >= np.median(agreement[agreement >= SUSPECT * usual]))[tile]
        tree = KDTree(self.positions[rows[near]], balanced_tree=False)
        stains = np.stack([first[near], later[near]])
        discordant, seeds = stand_out(*local, sound)[near], []
        for size, share in WINDOWS.items():
            centres, _ = amid(discordant, tree, tree.indices[:: size // 10])
            seeds.append(unrelated(tree, centres, stains, size, share * usual))
        shifted[rows[near]] = grown(tree, np.concatenate(seeds), discordant)
        return shifted


def centred(values: Array, tile: Array) -> Array:
    """Less the mean of each tile, since a round's gain drifts across a slide."""
    return np.asarray(values - (np.bincount(tile, values) / np.bincount(tile).clip(1))[tile])


def correlations(first: Array, later: Array, tile: Array) -> Array:
    """Pearson's r of centred values in each tile; NaN where it has few cells or a stain is flat."""
    spreads = np.sqrt(np.bincount(tile, first**2) * np.bincount(tile, later**2))
    judged = (np.bincount(tile) >= FEWEST_TILE_CELLS) & (spreads > 1e-9)
    return np.where(judged, np.bincount(tile, first * later) / spreads.clip(1e-9), np.nan)


def stand_out(first: Array, later: Array, sound: Array) -> Array:
    """Cells far off the line that the `sound` cells' centred stains lie on."""
    slope = first[sound] @ later[sound] / (first[sound] @ first[sound])
    errors = np.abs(later - slope * first)
    return np.asarray(errors > SPREADS * 1.4826 * np.median(errors[sound]))


def amid(discordant: Array, tree: KDTree, cells: Array) -> tuple[Array, Array]:
    """Those of the `cells` that touch many discordant ones, and all that they touch."""
    touching = tree.query(tree.data[cells], TOUCHING)[1]
    inside = discordant[touching].mean(axis=1) > DISCORDANT_SHARE
    return cells[inside], touching[inside]


def unrelated(tree: KDTree, centres: Array, stains: Array, size: int, least: float) -> Array:
    """The `centres` around which the two stains' Spearman, over `size` cells, is under `least`."""
    if tree.n < size:
        return np.asarray(centres[:0])
    windows = stains[:, tree.query(tree.data[centres], size)[1]]
    first, later = windows.argsort(axis=2).argsort(axis=2) - (size - 1) / 2
    spearman = (first * later).sum(axis=1) / (first**2).sum(axis=1)
    saturated = (np.median(windows, axis=2) == windows.max(axis=2)).any(axis=0)
    return np.asarray(centres[(spearman < least) & ~saturated])


def grown(tree: KDTree, edge: Array, discordant: Array) -> Array:
    """Spread from the cells at `edge` for as far as the two stains keep disagreeing."""
    found = np.zeros(tree.n, bool)
    while len(edge):
        inside, touching = amid(discordant, tree, edge)
        found[inside] = True
        edge = np.unique(touching)
        edge = edge[~found[edge]]
    return found
