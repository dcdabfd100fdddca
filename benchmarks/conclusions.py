"""Whether shares, probabilities, grades and comparisons hold on unseen patients and slides.

Run accuracy.py first, for the CyCIF models. The peer for comparisons is `pip install ppi-python`.
Name measures to run only those.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from accuracy import model_path
from datasets import RESULTS, halves, report, splits
from scipy import stats

import leanplex
from leanplex.trust.inference import Group, difference

MIBI, CYCIF = ("mibi-tnbc", "mibi-breast-tma"), ("cycif-two-slides", "cycif-lymphoid")
COHORTS, REDUCED = 1000, 100


@cache
def case(data):
    """The half split, its model, the new samples' true shares, and what `impute` makes of them."""
    split, kept = halves(data), RESULTS / "models" / f"{data}--half.leanplex"
    if not kept.exists():
        design = leanplex.design(
            split.pilot, panel=split.correlation_panel(9), samples=split.samples
        )
        kept.parent.mkdir(parents=True, exist_ok=True)
        leanplex.save_model(design.model, kept)
    model = leanplex.load_model(kept)
    result = leanplex.impute(split.stained(model.panel), model, all_markers=True, force=True)
    return split, model, positive(split.new, model).groupby(level=0).mean(), result


def positive(tables, model):
    return pd.concat(tables)[model.withheld] > model.gates(model.withheld).threshold


def by_sample(result, column, like):
    return result.shares.pivot(index="sample", columns="name", values=column).reindex_like(like)


def shares(data):
    split, model, true, result = case(data)
    guess = np.sqrt(positive(split.pilot, model).groupby(level=0).mean()).mean()
    share, low, high = (by_sample(result, column, true) for column in ("share", "low", "high"))

    def error(roots):
        return np.sqrt(((np.sqrt(true) - roots) ** 2).mean())

    gated = positive(result.tables, model).groupby(level=0).mean()
    chances, truth = pd.concat(result.calls)[model.withheld], positive(split.new, model)

    def miscalibration(markers):
        """The mean gap between probability and truth, in ten bands of probability."""
        stated, found = (table[markers].to_numpy(float).ravel() for table in (chances, truth))
        return np.abs(np.bincount((10 * stated).astype(int), found - stated)).sum() / len(stated)

    return {
        "error of the gated column": (error(np.sqrt(gated)) / error(guess)).median(),
        "error": (error(np.sqrt(share)) / error(guess)).median(),
        "coverage": ((low <= true) & (true <= high)).mean(axis=None),
        "calibration": miscalibration(model.withheld),
        "calibration by marker": np.mean(list(map(miscalibration, model.withheld))),
    }


def grades(data):
    """A claim is a grade of fair or good in the pilot.

    A cell grade holds if it is so on new samples, and a share grade if it ranks them at 0.6.
    """
    cases = (
        [case(data)[:2]]
        if data in MIBI
        else [(split, leanplex.load_model(model_path(split))) for split in splits(data)]
    )
    scores = pd.concat(leanplex.evaluate(s.new, m, samples=s.samples).overall for s, m in cases)
    scores["share_grade"] = np.where(scores["share_spearman"] >= 0.6, "fair", "poor")
    counts = {}
    for grade in ("grade", "share_grade"):
        claimed, holds = (scores[c].isin(["fair", "good"]) for c in (f"pilot_{grade}", grade))
        found = {"claimed": claimed, "held": claimed & holds, "would hold": holds}
        counts |= {f"{grade}: {name}": rows.sum() for name, rows in found.items()}
    return counts


def redrawn(data, stained):
    """Pairs of groups, drawn from the new patients: alike, and with a planted difference."""
    split, _, true, result = case(data)
    patients, rng = split.samples.set_index("sample")["patient"], np.random.default_rng(0)
    true, imputed = (
        table.groupby(patients).mean().to_numpy()
        for table in (true, by_sample(result, "share", true))
    )
    even = np.full(len(true), 1 / len(true))

    def group(weights, first):
        rows = rng.choice(len(true), stained + REDUCED, p=weights)
        measured = np.where(np.arange(len(rows))[:, None] < stained, true[rows], np.nan)
        return Group.of(first + np.arange(len(rows)), measured, imputed[rows])

    for _ in range(COHORTS):
        weights = rng.dirichlet(np.ones(len(true)))
        yield group(even, 0), group(even, 1000), group(weights, 2000), (weights - even) @ true


def by_leanplex(group, reference):
    result = difference(group, reference)
    return result["low"], result["high"], result["difference"]


def by_ppi_python(group, reference):
    from ppi_py import ppi_mean_ci

    def mean_and_reach(g):
        known = ~np.isnan(g.measured[:, 0])
        parts = g.measured[known], g.imputed[known], g.imputed[~known]
        with np.errstate(all="ignore"):
            low, high = np.hstack(
                [ppi_mean_ci(*own, alpha=0.05) for own in zip(*(p.T for p in parts), strict=True)]
            )
        return (low + high) / 2, (high - low) / 2

    (ours, our_reach), (theirs, their_reach) = map(mean_and_reach, (group, reference))
    reach = np.hypot(our_reach, their_reach)
    return ours - theirs - reach, ours - theirs + reach, ours - theirs


def by_welch(source):
    def interval(*groups):
        ours, theirs = (v[~np.isnan(v[:, 0])] for v in (getattr(g, source) for g in groups))
        low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
        return low, high, (low + high) / 2

    return interval


METHODS = {
    "fully stained alone": by_welch("measured"),
    "imputed as if measured": by_welch("imputed"),
    "ppi-python": by_ppi_python,
    "Leanplex": by_leanplex,
}


def comparisons(data, stained):
    cohorts, rows = list(redrawn(data, stained)), {}
    planted = np.array([cohort[3] for cohort in cohorts])
    for name, method in METHODS.items():
        some = cohorts[: COHORTS // 5] if name == "ppi-python" else cohorts
        low, high, _ = np.stack([method(other, base) for base, _, other, _ in some], axis=1)
        least, most, estimate = np.stack([method(twin, base) for base, twin, *_ in some], axis=1)
        plain = np.array([np.nanmean(twin.measured - b.measured, axis=0) for b, twin, *_ in some])
        rows[name] = {
            "coverage": np.mean((low <= planted[: len(some)]) & (planted[: len(some)] <= high)),
            "false positives": np.mean((least > 0) | (most < 0)),
            "fall in variance": np.nanmedian(plain.var(axis=0) / np.nanvar(estimate, axis=0)),
        }
    rows["Leanplex"]["worth"] = np.median([difference(*cohort[:2])["worth"] for cohort in cohorts])
    return pd.DataFrame(rows).T


MEASURES = {
    "shares": lambda: pd.DataFrame({data: shares(data) for data in MIBI}).T,
    "grades": lambda: pd.DataFrame({data: grades(data) for data in MIBI + CYCIF}).T,
    "comparisons": lambda: pd.concat({(d, n): comparisons(d, n) for d in MIBI for n in (10, 20)}),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MEASURES:
        report(name, MEASURES[name]())
