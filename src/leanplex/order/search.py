"""The order of the tests that puts each reference's correlations closest to a line.

With C centred by row and x the centred positions scaled to length 1, the lines explain ‖Cx‖² of
‖C‖². The best x for a direction u sorts Cᵀu, and reaches h(u) = sort(Cᵀu)·x, so the search is
over directions, of which there are as many dimensions as references, and not over orders.
"""

import time
from dataclasses import dataclass
from functools import cache
from itertools import permutations, product

import numpy as np

from leanplex.cells.sample import Array

MOST_ENUMERATED = 9
MOST_DIMENSIONS = 14
STARTS = 128
CONES_AT_ONCE = 2048
LIFTING_ROUNDS = 5
TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Fit:
    """`positions` start at 1. No order explains more of the sum of squares `total` than `most`."""

    positions: Array
    total: float
    explained: float
    most: float

    @property
    def residual(self) -> float:
        return max(self.total - self.explained, 0)

    @property
    def residual_bound(self) -> float:
        return max(self.total - self.most, 0)

    @property
    def share(self) -> float:
        return self.explained / self.total if self.total else np.nan

    @property
    def proven(self) -> bool:
        return self.most <= self.explained


def best_order(correlations: Array, seconds: float) -> Fit:
    """The proven best order for references by tests, or the best found in `seconds`."""
    centred = centre(correlations)
    tests = centred.shape[1]
    if tests > MOST_ENUMERATED:
        return search_directions(correlations, seconds)
    orders = every_order(tests)
    return fit_of(centred, orders[squared_lengths(orders @ principal(centred).T).argmax()], 0)


def quick_order(correlations: Array) -> Fit:
    """A good order, without proof, that depends on `correlations` alone."""
    centred = centre(correlations)
    return fit_of(centred, climb_from_everywhere(principal(centred)), np.inf)


def search_directions(correlations: Array, seconds: float) -> Fit:
    """Branch and bound over cones of directions, depth first so that memory stays small."""
    deadline = time.monotonic() + seconds
    centred = centre(correlations)
    axes = principal(centred)
    best, steps = climb_from_everywhere(axes), spaced(centred.shape[1])
    along_axes = np.sort(axes) @ steps
    ceiling = float(min(along_axes @ along_axes, axes[0] @ axes[0]))
    if len(axes) > MOST_DIMENSIONS:
        return fit_of(centred, best, ceiling)
    # An order ties with its reverse, so half of the orthants suffice.
    signs = np.array([(1, *rest) for rest in product((1, -1), repeat=len(axes) - 1)])
    rays = signs[:, :, None] * np.eye(len(axes))
    stack = [(rays, np.tile(along_axes, (len(rays), 1)))]
    while stack:
        rays, heights = stack.pop()
        if len(rays) > CONES_AT_ONCE:
            stack += zip(np.array_split(rays, 2), np.array_split(heights, 2), strict=True)
            continue
        reached = squared_lengths(axes @ best)
        hopeful = cone_bounds(rays, heights) > reached * (1 + TOLERANCE)
        if not hopeful.any():
            continue
        if time.monotonic() > deadline:
            unsearched = max(cone_bounds(*cones).max() for cones in [*stack, (rays, heights)])
            return fit_of(centred, best, min(ceiling, unsearched))
        rays, heights = halve(rays[hopeful], heights[hopeful], axes)
        if heights.max() ** 2 > reached * (1 + TOLERANCE):
            best = climb(axes, rays.reshape(-1, len(axes))[[heights.argmax()]])
        stack.append((rays, heights))
    return fit_of(centred, best, 0)


def cone_bounds(rays: Array, heights: Array) -> Array:
    """The most that h² can reach in each cone.

    h is convex, so it lies under any plane that clears its heights on the rays, and the plane's
    slope bounds it. Lifting the plane on its low rays flattens it, which saves most of the search.
    """
    # With cones on the last axis, each step below is one pass over contiguous memory.
    walls = np.ascontiguousarray(np.linalg.inv(rays).T)
    plane = np.einsum("rdc,cr->dc", walls, heights)
    sizes = np.einsum("rdc,rdc->rc", walls, walls)
    lifts = np.zeros_like(sizes)
    for _ in range(LIFTING_ROUNDS):
        for wall, size, lift in zip(walls, sizes, lifts, strict=True):
            step = np.maximum(-np.einsum("dc,dc->c", wall, plane) / size, -lift)
            lift += step
            plane += step * wall
    # Lifting stalls in tiny cones, where a plane that faces the cone squarely is nearly exact.
    facing = rays.sum(axis=1)
    level = (heights / np.einsum("crd,cd->cr", rays, facing)).max(axis=1)
    return np.asarray(np.minimum(squared_lengths(plane.T), level**2 * squared_lengths(facing)))


def halve(rays: Array, heights: Array, axes: Array) -> tuple[Array, Array]:
    """Split each cone at the middle of its widest edge."""
    cones, size = np.arange(len(rays)), len(axes)
    cosines = rays @ np.ascontiguousarray(rays.transpose(0, 2, 1))
    one, other = np.divmod(cosines.reshape(len(rays), -1).argmin(axis=1), size)
    middles = rays[cones, one] + rays[cones, other]
    middles /= np.sqrt(squared_lengths(middles))[:, None]
    middle_heights = np.sort(middles @ axes) @ spaced(axes.shape[1])
    rays, heights = np.concatenate([rays, rays]), np.concatenate([heights, heights])
    for half, replaced in ((cones, one), (cones + len(cones), other)):
        rays[half, replaced], heights[half, replaced] = middles, middle_heights
    return rays, heights


def climb_from_everywhere(axes: Array) -> Array:
    scattered = np.random.default_rng(0).normal(size=(STARTS, len(axes)))
    return climb(axes, np.vstack([np.eye(len(axes)), scattered]))


def climb(axes: Array, directions: Array) -> Array:
    """Take the best order for each direction and the best direction for each order, in turn."""
    steps, reached = spaced(axes.shape[1]), np.full(len(directions), -1.0)
    while True:
        orders = steps[(directions @ axes).argsort().argsort()]
        directions = orders @ axes.T
        before, reached = reached, squared_lengths(directions)
        if (reached <= before * (1 + TOLERANCE)).all():
            return np.asarray(orders[reached.argmax()])


def fit_of(centred: Array, order: Array, most: float) -> Fit:
    """Of an order and its reverse, keep the one in which the first sloping reference rises."""
    slopes = centred @ order
    falling = slopes[(np.abs(slopes) > TOLERANCE).argmax()] < 0
    positions = (-order if falling else order).argsort().argsort() + 1
    explained = float(slopes @ slopes)
    return Fit(positions, float(np.square(centred).sum()), explained, max(float(most), explained))


def centre(correlations: Array) -> Array:
    return np.asarray(correlations - correlations.mean(axis=1, keepdims=True))


def principal(centred: Array) -> Array:
    """The same problem on its principal axes, without the empty ones."""
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    rank = max(np.count_nonzero(lengths > TOLERANCE * lengths[0]), 1)
    return np.asarray((lengths[:, None] * axes)[:rank])


def spaced(tests: int) -> Array:
    """Positions 1 to `tests`, centred and scaled to length 1."""
    return np.asarray((np.arange(tests) - (tests - 1) / 2) / np.sqrt(tests * (tests**2 - 1) / 12))


@cache
def every_order(tests: int) -> Array:
    """One of each order and its reverse."""
    return spaced(tests)[[order for order in permutations(range(tests)) if order[0] < order[1]]]


def squared_lengths(vectors: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", vectors, vectors))
