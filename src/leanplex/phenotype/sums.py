"""Sums over one tile's pixels: in each cell, in the ring around it, and between the cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from leanplex.cells.sample import Array

RING = 2
REACH = [(y, x) for y, x in product(range(-RING, RING + 1), repeat=2) if 0 < np.hypot(y, x) <= RING]
# Background is taken from blocks that hold a cell, since bare glass and padding would dilute it.
BLOCK = 32


@dataclass(frozen=True, eq=False)
class Sums:
    """A row for each of `labels`, and a column for each plane. `outside` is one row."""

    labels: Array
    inside: Array
    squares: Array
    ring: Array
    outside: Array

    @classmethod
    def of(cls, wider: Array, planes: Iterable[Array], surround: bool) -> Self:
        """`wider` is the tile's mask with a margin of RING. With no cell, no plane is read."""
        if not wider.any():
            return cls(*[np.empty(0)] * 5)
        # Small codes compare fastest. The leading 0 keeps the background's at 0.
        numbers, labels = pd.factorize(np.insert(wider, 0, 0))
        codes = numbers[1:].astype(np.min_scalar_type(len(labels))).reshape(wider.shape)
        own = codes[RING:-RING, RING:-RING]
        cells = members(len(labels), [(own, near_a_cell(own))])
        rings = members(len(labels), [*neighbours(codes)]) if surround else csr_array(cells.shape)
        columns = []
        for plane in planes:
            values = np.broadcast_to(plane, own.shape).astype(np.float64).ravel()
            columns.append([cells @ values, cells @ values**2, rings @ values])
        inside, squares, ring = np.stack(columns, axis=-1)
        return cls(labels[1:], inside[1:], squares[1:], ring[1:], inside[0])


def members(count: int, layers: list[tuple[Array, Array]]) -> csr_array:
    """Codes by pixels. Each layer has a code for every pixel, and says where that counts."""
    codes = np.concatenate([layer[counts] for layer, counts in layers])
    pixels = np.concatenate([np.flatnonzero(counts) for _, counts in layers])
    return csr_array((np.ones(len(codes)), (codes, pixels)), (count, layers[0][0].size))


def neighbours(codes: Array) -> Iterable[tuple[Array, Array]]:
    """For each step in REACH, the cell that lies there, and where no earlier step found it."""
    height, width = np.subtract(codes.shape, 2 * RING)
    found = [np.zeros((), codes.dtype), codes[RING:-RING, RING:-RING]]
    for y, x in REACH:
        near = codes[RING + y :, RING + x :][:height, :width]
        yield near, np.all([near != earlier for earlier in found], axis=0)
        found.append(near)


def near_a_cell(codes: Array) -> Array:
    height, width = codes.shape
    padded = np.pad(codes > 0, [(0, -height % BLOCK), (0, -width % BLOCK)])
    held = padded.reshape(-1, BLOCK, padded.shape[1] // BLOCK, BLOCK).max(axis=1).max(axis=2)
    return np.asarray(held.repeat(BLOCK, 1).repeat(BLOCK, 0)[:height, :width])
