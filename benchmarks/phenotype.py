"""Active learning against random labels: python benchmarks/phenotype.py [tnbc] [wisconsin]

Every method gets the same standardised features, and is scored on cells that had no part in
training or scaling: unseen patients for mibi-tnbc, held-out fifths for Wisconsin.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from datasets import folder, report, splits
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import StratifiedKFold

from leanplex.io.project.opening import open_project
from leanplex.phenotype.answers import known_classes
from leanplex.phenotype.classifier import UNKNOWN
from leanplex.phenotype.cohort import Cohort
from leanplex.phenotype.learner import Learner
from leanplex.phenotype.learning import replay

STARTS, ANSWERS, SELECTED = 10, 50, 5


def f1(truth, calls):
    return 2 * (truth & calls).sum() / (truth.sum() + calls.sum())


def accuracy(truth, calls):
    return (truth == calls).mean()


def mrmr(features, truth):
    """Greedy relevance minus redundancy, by mutual information on three levels."""
    levels = np.digitize(features, [-0.5, 0.5]).T

    def information(other):
        tables = (np.bincount(3 * own + other, minlength=9).reshape(3, 3) for own in levels)
        return np.array([mutual_info_score(None, None, contingency=table) for table in tables])

    relevance, redundancy, chosen = information(truth.astype(int)), 0, []
    while len(chosen) < SELECTED:
        worth = relevance - redundancy / max(len(chosen), 1)
        worth[chosen] = -np.inf
        chosen.append(worth.argmax())
        redundancy = redundancy + information(levels[chosen[-1]])
    return chosen


class Task:
    """One type against the rest, taught on `pilot` and called on `new` as `apply` would."""

    def __init__(self, pilot, new, types, name):
        self.name = name
        cohort, new = (Cohort.read(open_project(tables)) for tables in (pilot, new))
        cohort, encoder = cohort.measured(cohort.features([], use_pixels=False))
        self.known, truth = (known_classes(some, types, [name]) for some in (cohort, new))
        askable = self.known != UNKNOWN
        self.learners = {r: Learner(cohort, encoder, r, askable) for r in ("uncertainty", "fisher")}
        encoded = [encoder.encode(cells, encoder.log_gains(cells)) for cells in new.samples]
        self.new, self.truth = (
            np.concatenate(encoded)[truth != UNKNOWN],
            truth[truth != UNKNOWN] == name,
        )
        learner = self.learners["uncertainty"]
        self.pool, self.features = learner.pool, learner.features
        self.components = PCA(SELECTED).fit(learner.pooled).components_.T

    def calls(self, answers):
        model = self.learners["uncertainty"].step(answers).classifier
        return model.call(self.new)[0] == model.classes.index(self.name)

    def random(self, count, rng):
        """One example of each class, as the active learner gets, and the rest at random."""
        order = rng.permutation(self.pool)
        firsts = np.unique(self.known[order], return_index=True)[1]
        cells = np.r_[order[firsts], np.delete(order, firsts)][:count]
        return tuple((int(cell), self.known[cell]) for cell in cells)

    def plain(self, answers):
        """Standard logistic regression, after selection on the same labels."""
        cells = [cell for cell, _ in answers]
        seen, truth = self.features[cells].astype(float), self.known[cells] == self.name
        every = np.eye(seen.shape[1])
        with warnings.catch_warnings(action="ignore"):  # a rare marker may be constant here
            t = np.sqrt(np.nan_to_num(f_classif(seen, truth)[0]).clip(0))
        for name, view in {
            "all features": every,
            "PCA": self.components,
            "t-test": every[:, np.argsort(-t)[:SELECTED]],
            "mRMR": every[:, mrmr(seen, truth)],
        }.items():
            yield name, LogisticRegression().fit(seen @ view, truth).predict(self.new @ view)

    def run(self, seed):
        """Each method's calls on the new cells, and its number of answers."""
        for rule, learner in self.learners.items():
            early, answers = (
                replay(learner, self.known, ANSWERS - 2, stop, seed) for stop in (True, False)
            )
            yield rule, self.calls(answers), len(answers)
            yield f"{rule}, published stop", self.calls(early), len(early)
        rng = np.random.default_rng(seed)
        few, many = self.random(ANSWERS, rng), self.random(500, rng)
        yield "random, sparse", self.calls(few), len(few)
        for name, calls in self.plain(few):
            yield f"random, standard, {name}", calls, len(few)
        yield "500 random, sparse", self.calls(many), len(many)


def summarise(name, rows):
    table = pd.DataFrame(rows, columns=["method", "start", "score", "answers"])
    starts = table.groupby(["method", "start"], sort=False).mean().groupby("method", sort=False)
    summary = starts.agg(mean=("score", "mean"), sem=("score", "sem"), answers=("answers", "mean"))
    report(f"phenotype-{name}", summary.assign(worst=starts["score"].min()).round(4))


def tnbc():
    (split,) = splits("mibi-tnbc")
    for name in ("Endothelial", "CD8_T"):
        task = Task(split.pilot, split.new, folder("mibi-tnbc") / "cell_types.csv.gz", name)
        runs = ((seed, *result) for seed in range(STARTS) for result in task.run(seed))
        summarise(name, [(m, seed, f1(task.truth, calls), n) for seed, m, calls, n in runs])


def wisconsin():
    data = load_breast_cancer(as_frame=True)
    table = data.data.assign(CellID=data.data.index)
    types = table[["CellID"]].assign(cell_type=data.target_names[data.target])
    whole, rows = Task(table, table, types, "malignant"), []
    for seed in range(STARTS):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed).split(table, data.target)
        for pilot, new in folds:
            task = Task(table.iloc[pilot], table.iloc[new], types, "malignant")
            rows += [(m, seed, accuracy(task.truth, calls), n) for m, calls, n in task.run(seed)]
        # The paper's way, which flatters: questions and scores come from the same 569 rows.
        for rule, learner in whole.learners.items():
            answers = replay(learner, whole.known, ANSWERS - 2, False, seed)
            score = accuracy(whole.truth, whole.calls(answers))
            rows.append((f"{rule}, on the rows it chose from", seed, score, len(answers)))
    summarise("wisconsin", rows)


if __name__ == "__main__":
    for part in (tnbc, wisconsin):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
