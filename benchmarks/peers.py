"""The usual ways to impute a marker, and the scores that all methods are compared on.

Neither uses Leanplex's code, so that a fault in it cannot flatter it.
"""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.spatial import KDTree
from scipy.stats import norm, rankdata
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

TRAINING_CELLS = 40_000
SHAPES = ["Area", "MajorAxisLength", "MinorAxisLength", "Eccentricity", "Solidity", "Extent"]
SCORES = ["within", "pooled", "positives"]


def scalings(pilot):
    """Three ways to scale one sample's markers."""
    cofactor = pilot[pilot > 0].median() / 2
    levels = np.arcsinh(pilot / cofactor)

    def on_pilot(sample):
        return (np.arcsinh(sample / cofactor[sample.columns]) - levels.mean()[sample.columns]) / (
            levels.std()[sample.columns]
        )

    def on_sample(sample):
        scaled = on_pilot(sample)
        return ((scaled - scaled.mean()) / scaled.std()).fillna(0)

    def by_rank(sample):
        return ((sample.rank() - 0.5) / len(sample)).apply(norm.ppf)

    return {"pilot": on_pilot, "sample": on_sample, "ranks": by_rank}


def with_surroundings(table, stained):
    places = table[["X_centroid", "Y_centroid"]].to_numpy()
    distances, rows = KDTree(places).query(places, 31, workers=-1)
    sizes = np.column_stack([distances[:, [1, 6, 30]], table.filter(SHAPES)])
    means = [stained[rows[:, 1 : count + 1]].mean(axis=1) for count in (6, 30)]
    return np.hstack([stained, *means, np.log1p(sizes)])


def copy_best_partner(inputs, targets):
    between = np.nan_to_num(pd.DataFrame(np.hstack([inputs, targets])).corr("spearman").to_numpy())
    between = between[: inputs.shape[1], inputs.shape[1] :]
    partners = np.abs(between).argmax(axis=0)
    signs = np.sign(between[partners, np.arange(len(partners))])
    return lambda new: new[:, partners] * signs


def nearest_median(inputs, targets):
    finder = NearestNeighbors(n_neighbors=50, n_jobs=-1).fit(inputs)
    return lambda new: np.median(targets[finder.kneighbors(new, return_distance=False)], axis=1)


def ridge(inputs, targets):
    return Ridge().fit(inputs, targets).predict


def lightgbm(inputs, targets):
    boosters = [
        LGBMRegressor(verbose=-1, n_jobs=0).fit(inputs, target).booster_ for target in targets.T
    ]
    return lambda new: np.column_stack([booster.predict(new) for booster in boosters])


# Name: the learner, and whether it also sees neighbours and shapes.
PEERS = {
    "copy": (copy_best_partner, False),
    "nearest": (nearest_median, False),
    "ridge": (ridge, False),
    "ridge + neighbours": (ridge, True),
    "LightGBM + neighbours": (lightgbm, True),
}


def peer_predictions(split, panel):
    """Yield each peer's name and its predictions for the new samples, under each scaling."""
    withheld, pilot = split.withheld(panel), list(split.pilot.values())
    # Sparse stains tie at zero, so a peer's lowest predictions are also tried as ties.
    tied = ((pd.concat(pilot)[withheld] == 0).mean().to_numpy() - 0.1).clip(0)
    for scaling, scale in scalings(pd.concat(pilot)[split.markers]).items():
        old, new = (
            [with_surroundings(table, scale(table[panel]).to_numpy()) for table in tables]
            for tables in (pilot, split.stained(panel).values())
        )
        targets = np.concatenate([scale(table[withheld]) for table in pilot])
        rows = np.random.default_rng(0).permutation(len(targets))[:TRAINING_CELLS]
        for name, (learn, spatial) in PEERS.items():
            used = slice(None if spatial else len(panel))
            predict = learn(np.concatenate(old)[rows, used], targets[rows])
            predictions = [predict(sample[:, used]) for sample in new]
            yield f"{name} ({scaling})", predictions
            if tied.any():
                floors = list(map(np.quantile, np.concatenate(predictions).T, tied, strict=True))
                yield f"{name} ({scaling}, ties)", [part.clip(floors) for part in predictions]


def spearman(truth, guess):
    if np.ptp(truth) == 0:
        return np.nan
    return 0.0 if np.ptp(guess) == 0 else np.corrcoef(rankdata(truth), rankdata(guess))[0, 1]


def positives(truth, guess):
    count = min(int(0.05 * len(truth)), np.count_nonzero(truth > 0))
    if count < 10:
        return np.nan
    # Shuffling first keeps row order from settling ties.
    rows = np.random.default_rng(0).permutation(len(truth))
    tops = (np.argsort(-values[rows], kind="stable")[:count] for values in (truth, guess))
    return len(np.intersect1d(*tops)) / count


def marker_scores(split, markers, predictions):
    truths = [table[markers].to_numpy(float) for table in split.new.values()]

    def by_marker(measure, pairs):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return np.nanmean(
                [list(map(measure, truth.T, guess.T, strict=True)) for truth, guess in pairs],
                axis=0,
            )

    pairs = list(zip(truths, predictions, strict=True))
    pooled = [(np.concatenate(truths), np.concatenate(predictions))]
    scores = [by_marker(spearman, pairs), by_marker(spearman, pooled), by_marker(positives, pairs)]
    return pd.DataFrame(dict(zip(SCORES, scores, strict=True)), index=markers)
