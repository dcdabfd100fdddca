"""Do clusters and cell types survive imputation?"""

from collections.abc import Mapping, Sequence

import networkx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import kneighbors_graph

from leanplex.cells.sample import Array

K_MEANS = 10
NEIGHBOURS = 15
# PhenoGraph's least cluster size in Ternes et al., as a share of their cells.
SMALLEST_SHARE = 0.003
FOLDS = 4


def k_means(levels: Array) -> Array:
    return np.asarray(
        KMeans(min(K_MEANS, len(levels)), n_init=3, random_state=0).fit_predict(levels)
    )


def phenograph(levels: Array) -> Array:
    """Louvain communities of the Jaccard graph of nearest cells. Tiny ones share the label -1."""
    count = min(NEIGHBOURS, len(levels) - 1)
    nearest = sparse.csr_array(kneighbors_graph(levels, count))
    shared = (nearest @ nearest.T).multiply(nearest + nearest.T > 0).tocsr()
    shared.data /= 2 * count - shared.data
    graph = networkx.from_scipy_sparse_array(sparse.triu(shared, 1))
    labels = np.full(len(levels), -1)
    for label, cells in enumerate(networkx.community.louvain_communities(graph, seed=0)):
        if len(cells) >= SMALLEST_SHARE * len(levels):
            labels[list(cells)] = label
    return labels


def cluster_agreement(tables: Mapping[str, Array], groups: Mapping[str, Array]) -> pd.DataFrame:
    """NMI of each table's clusters, and of shuffled labels, with those of the `true` table."""
    rows = []
    for method, cluster in (("k-means", k_means), ("phenograph", phenograph)):
        labels = {name: cluster(levels) for name, levels in tables.items()}
        true = labels.pop("true")
        labels["shuffled"] = np.random.default_rng(0).permutation(labels["imputed"])
        for group, cells in groups.items():
            agreement = {
                f"nmi_{name}": normalized_mutual_info_score(true[cells], other[cells])
                for name, other in labels.items()
            }
            rows.append({"group": group, "method": method, **agreement})
    return pd.DataFrame(rows)


def type_recognition(
    tables: Mapping[str, Array], types: Array, units: Array, names: Sequence[str]
) -> pd.DataFrame:
    """F1 per cell type, by logistic regression cross-validated over `units`.

    The classifier for `imputed` is the one trained on `true`, as a lab would apply it.
    """
    calls = {name: np.full(len(types), -1) for name in tables}
    for train, test in GroupKFold(min(FOLDS, len(set(units)))).split(types, groups=units):
        if len(set(types[train])) < 2:
            continue
        for source, targets in (("true", ["true", "imputed"]), ("panel_only", ["panel_only"])):
            classifier = LogisticRegression(max_iter=1000, tol=1e-3)
            classifier.fit(tables[source][train], types[train])
            for target in targets:
                calls[target][test] = classifier.predict(tables[target][test])
    present, cells = np.unique(types, return_counts=True)
    scores = {
        f"f1_{name}": f1_score(types, called, labels=present, average=None, zero_division=0)
        for name, called in calls.items()
    }
    return pd.DataFrame({"cell_type": np.array(names)[present], "cells": cells, **scores})
