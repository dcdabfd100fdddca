"""A small UMAP (McInnes et al. 2018) for a few thousand cells.

The reference library spends longer compiling than a whole design takes.
"""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from leanplex.cells.sample import Array

NEIGHBOURS = 15
EPOCHS = 150
REPELLERS = 5
# The paper's curve 1 / (1 + A d^2B) for a least distance of 0.1.
A, B = 1.577, 0.895


def fuzzy_graph(points: Array) -> sparse.coo_array:
    count = min(NEIGHBOURS, len(points) - 1)
    distances, rows = NearestNeighbors(n_neighbors=count).fit(points).kneighbors()
    beyond = distances - distances[:, :1]
    width = beyond.mean(axis=1, keepdims=True) + 1e-6
    for _ in range(20):
        width *= np.log2(count + 1) / np.exp(-beyond / width).sum(axis=1, keepdims=True)
    starts = np.arange(0, rows.size + 1, count)
    graph = sparse.csr_array(
        (np.exp(-beyond / width).ravel(), rows.ravel(), starts), (len(rows),) * 2
    )
    return sparse.coo_array(graph + graph.T - graph.multiply(graph.T))


def umap(points: Array) -> Array:
    rng, graph = np.random.default_rng(0), fuzzy_graph(points)
    centred = points - points.mean(axis=0)
    start = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    # Complex numbers make each point one array element.
    places = 3 * (start[:, 0] + 1j * start[:, -1]) / (start[:, 0].std() + 1e-9)
    for rate in np.linspace(1, 0, EPOCHS, endpoint=False):
        drawn = rng.random(graph.nnz) < graph.data
        heads, repelled = graph.row[drawn], np.tile(graph.row[drawn], REPELLERS)
        near = places[heads] - places[graph.col[drawn]]
        far = places[repelled] - places[rng.integers(len(places), size=len(repelled))]
        near_squared, far_squared = np.abs(near) ** 2 + 1e-6, np.abs(far) ** 2
        pull = -2 * A * B * near_squared ** (B - 1) / (1 + A * near_squared**B) * near
        push = 2 * B / ((0.001 + far_squared) * (1 + A * far_squared**B)) * far
        moved, forces = np.r_[heads, repelled], np.r_[pull, push / 2]
        steps = [np.bincount(moved, f.clip(-4, 4), len(places)) for f in (forces.real, forces.imag)]
        places += rate / 2 * (steps[0] + 1j * steps[1])
    return np.column_stack([places.real, places.imag])
