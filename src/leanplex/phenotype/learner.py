"""Active learning: from the answers so far to a classifier and the next question.

Everything here follows from the answers alone, which is what makes undo and resuming exact.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from leanplex.cells.sample import Array, positions_of, spaced_rows
from leanplex.errors import InputError
from leanplex.phenotype import regression
from leanplex.phenotype.classifier import REST, UNKNOWN, Classifier
from leanplex.phenotype.cohort import Cohort
from leanplex.phenotype.features import VIEWS, Encoder

RULES = ("uncertainty", "fisher")
# Questions come from this many evenly spaced cells, so that a large slide is as quick as a small.
POOL = 100_000
FEWEST_QUERIES, CALM_STEPS, CALM_CHANGE = 9, 3, 0.2
LOOK_BACK = 10
# A cell's number and its class, or UNKNOWN for "not sure", in the order given.
Answers = tuple[tuple[int, str], ...]


@dataclass(frozen=True, eq=False)
class Step:
    """`calls` are the pool's classes, `query` the cell to ask about, `gain` the best on offer."""

    classifier: Classifier
    calls: Array
    query: int | None
    gain: float


@dataclass(frozen=True)
class Convergence:
    """`calm` counts the latest small changes in the best gain. `moved` is the largest share, over
    classes, of cells that entered or left the class in the last LOOK_BACK answers."""

    queries: int = 0
    calm: int = 0
    moved: float | None = None

    @property
    def reached(self) -> bool:
        return self.queries >= FEWEST_QUERIES and self.calm >= CALM_STEPS


class Learner:
    """`askable` marks the cells that may be asked about."""

    def __init__(
        self, cohort: Cohort, encoder: Encoder, rule: str, askable: Array | None = None
    ) -> None:
        self.cohort, self.encoder, self.rule = cohort, encoder, rule
        self.features = np.concatenate([encoder.encode(cells) for cells in cohort.samples])
        self.complete = ~np.isnan(self.features).any(axis=1)
        if self.complete.sum() < 2:
            worst = encoder.names[np.isnan(self.features).sum(axis=0).argmax() % len(encoder.names)]
            raise InputError(
                f"{cohort.sources[0].table.name}: hardly a cell has a value for every feature, and "
                f"{worst} has the fewest. Leave it out with --ignore."
            )
        usual = self.features[self.spaced(self.complete)].astype(np.float64)
        self.means = usual.mean(axis=0)
        self.covariance = np.atleast_2d(np.cov(usual, rowvar=False))
        self.pool = self.spaced(self.complete if askable is None else self.complete & askable)
        self.pooled = np.asfortranarray(self.features[self.pool])
        self.step = lru_cache(5 * LOOK_BACK)(self._step)

    @staticmethod
    def spaced(among: Array) -> Array:
        return np.flatnonzero(among)[spaced_rows(int(among.sum()), POOL)]

    def unasked(self, answers: Answers, sample: int | None) -> Array:
        """The places in the pool of the cells with no answer, in one sample or in all."""
        starts = self.cohort.starts
        start, end = (0, starts[-1]) if sample is None else starts[sample : sample + 2]
        answered = np.isin(self.pool, [cell for cell, _ in answers])
        return np.flatnonzero(~answered & (self.pool >= start) & (self.pool < end))

    def _step(self, answers: Answers, sample: int | None = None) -> Step | None:
        """None until two classes have an example. The question is from `sample`, if given."""
        sure = sorted(answer for answer in answers if answer[1] != UNKNOWN)
        names = sorted((name for _, name in sure), key=lambda n: (not n.startswith(REST), n))
        examples = dict(Counter(names))
        if len(examples) < 2:
            return None
        labelled = np.nan_to_num(self.features[[cell for cell, _ in sure]])
        codes = positions_of([name for _, name in sure], list(examples))
        against_rest = list(examples) == [REST + names[-1], names[-1]]
        weights = regression.fit(labelled, codes, against_rest=against_rest)

        used = np.flatnonzero(weights[:, :-1].any(axis=0))
        sparse, pooled = weights[:, [*used, -1]], self.pooled[:, used]
        scores = regression.class_scores(sparse, pooled)
        calls = scores.argmax(axis=0)
        best = scores.max(axis=0)
        scores[calls, np.arange(len(calls))] = -np.inf
        margins = best - scores.max(axis=0)
        unasked = self.unasked(answers, sample)
        query, gain = None, 0.0
        if len(unasked):
            # The cost of a gain grows with the square of the outputs, and sure cells gain little.
            most = min(POOL // len(weights) ** 2, len(unasked))
            doubtful = np.sort(unasked[np.argpartition(margins[unasked], most - 1)[:most]])
            gains = regression.information_gains(sparse, labelled[:, used], pooled[doubtful])
            worth = gains if self.rule == "fisher" else -margins[doubtful]
            query, gain = int(self.pool[doubtful[worth.argmax()]]), float(gains.max())
        return Step(self.classifier(examples, weights), calls.astype(np.int16), query, gain)

    def classifier(self, examples: dict[str, int], weights: Array) -> Classifier:
        """Pixel features with no weight are left out, so that `apply` need not measure them."""
        weighed = np.count_nonzero(weights[:, :-1].reshape(len(weights) * VIEWS, -1), axis=0)
        pairs = zip(self.encoder.features, weighed, strict=True)
        encoder = self.encoder.only([f for f, used in pairs if used or f.kind in ("mean", "shape")])
        kept = self.encoder.columns(encoder.names)
        return Classifier(
            examples,
            encoder,
            weights[:, [*kept, -1]],
            self.means[kept],
            self.covariance[np.ix_(kept, kept)],
        )

    def convergence(self, answers: Answers) -> Convergence:
        """The published stopping rule, counted from when the last class got its first example."""
        sure = [place for place, (_, name) in enumerate(answers) if name != UNKNOWN]
        firsts = {answers[place][1]: place for place in reversed(sure)}
        if len(firsts) < 2:
            return Convergence()
        ends = [place + 1 for place in sure if place >= max(firsts.values())]

        def after(end: int) -> Step:
            step = self.step(answers[:end])
            assert step
            return step

        gains = [after(end).gain for end in ends[-CALM_STEPS - 1 :]]
        small = [abs(new - old) < CALM_CHANGE * old for old, new in pairwise(gains)]
        moved = None
        if len(ends) > LOOK_BACK:
            then, now = (after(end).calls for end in (ends[-LOOK_BACK - 1], ends[-1]))
            pairs = ((then == code, now == code) for code in range(len(firsts)))
            moved = max(float((a ^ b).sum() / max((a | b).sum(), 1)) for a, b in pairs)
        return Convergence(len(ends) - 1, [*small[::-1], False].index(False), moved)
