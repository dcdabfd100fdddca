"""What a panel is worth for cell types, with every possible addition scored at once."""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import Self

import numpy as np

from leanplex.cells.sample import Array
from leanplex.evaluation.grades import FEWEST_PATIENTS
from leanplex.imputation.table.network import forward
from leanplex.trust.classifier import exclusive
from leanplex.trust.type_network import MISSING, VIEWS, Labelled, TypeNetworks

CELLS = 4000
# Calls are made soft, so that a marker gets credit for bringing a type closer. They lean towards
# rare types by this power of their shares, and are sharpened by squaring twice.
LEANING = 0.3
# The agreement of shares rests on a few patients, and F1 on thousands of cells.
SHARE_WEIGHT = 0.5


class Recognition:
    """Scores panels on held-out cells, by networks that were trained for any panel."""

    def __init__(self, networks: TypeNetworks) -> None:
        thinned = networks.thinned(CELLS).samples
        self.samples = sorted(thinned, key=lambda sample: sample.fold)
        self.folds = [
            Fold({name: part[fold] for name, part in networks.weights.items()}, members)
            for fold in range(self.samples[-1].fold + 1)
            for members in [[sample for sample in self.samples if sample.fold == fold]]
        ]
        types, sizes = networks.weights["output"].shape[-1], [len(s.types) for s in self.samples]
        self.starts = np.cumsum([0, *sizes[:-1]])
        self.stand_for = np.concatenate([s.stand_for for s in self.samples], dtype=np.float32)
        self.is_type = np.concatenate([s.types for s in self.samples])[:, None] == np.arange(types)
        self.true = self.by_sample(self.is_type.astype(np.float32))
        self.leaning = (self.true.sum(axis=0).clip(1) / self.true.sum()) ** -LEANING
        patients = {sample.cells.patient or sample.cells.sample for sample in self.samples}
        self.share_weight = SHARE_WEIGHT * (len(patients) >= FEWEST_PATIENTS)
        self.draws: Array = np.ones(len(self.samples))
        self.counts = lru_cache(maxsize=1024)(self.count)

    def resampled(self, rng: np.random.Generator) -> Self:
        """With the samples drawn with replacement. The networks stay, and so do their counts."""
        again, count = copy(self), len(self.samples)
        again.draws = np.bincount(rng.integers(count, size=count), minlength=count)
        return again

    def by_sample(self, values: Array) -> Array:
        return np.add.reduceat(values * self.stand_for[:, None], self.starts, axis=-2)

    def count(self, panel: bytes) -> Array:
        """Hits, calls and expected cells, each as added markers x samples x types."""
        stained = np.frombuffer(panel, bool)
        chances = np.concatenate([fold.chances(stained) for fold in self.folds], axis=1)
        calls = np.square(np.square(chances * self.leaning))
        calls /= calls.sum(axis=2, keepdims=True)
        rows = np.where(stained, 0, np.cumsum(~stained))
        return np.array(
            [self.by_sample(part)[rows] for part in (calls * self.is_type, calls, chances)]
        )

    def additions(self, panel: Array) -> Array:
        """Markers x types: each type's worth with that marker added to the panel."""
        (hits, calls, expected), draws = self.counts(panel.tobytes()), self.draws
        f1 = 2 * (draws @ hits) / (draws @ (calls + self.true) + 1e-9)
        cells, weights = self.true.sum(axis=1, keepdims=True), draws / draws.sum()
        true, imputed = (np.sqrt(counts / cells) for counts in (self.true, expected))
        true, imputed = true - weights @ true, imputed - (weights @ imputed)[:, None]
        spreads = np.sqrt((weights @ true**2) * (weights @ imputed**2))
        agreement = weights @ (true * imputed) / (spreads + 1e-9)
        return np.asarray(f1 + self.share_weight * agreement)


class Fold:
    """One network's first sums are a part from each stain, so a panel only adds up its parts."""

    def __init__(self, weights: dict[str, Array], samples: Sequence[Labelled]) -> None:
        views, width = np.concatenate([s.views for s in samples]), weights["first"].shape[1]
        first = np.hstack([weights["first"], weights["skip"]]).reshape(VIEWS, views.shape[2], -1)
        self.none_stained = first[MISSING].sum(axis=0)
        self.parts = views.transpose(2, 0, 1) @ first.swapaxes(0, 1) - first[MISSING][:, None]
        passing = np.eye(first.shape[2], dtype=np.float32)
        self.weights = weights | {"first": passing[:, :width], "skip": passing[:, width:]}

    def chances(self, panel: Array) -> Array:
        """Cells x types for the panel itself, and then with each other marker added."""
        stained = self.none_stained + self.parts[panel].sum(axis=0)
        outputs = [
            forward(self.weights, stained + part, lambda sums: np.maximum(sums, 0, out=sums))
            for part in (0, *(self.parts[marker] for marker in np.flatnonzero(~panel)))
        ]
        return exclusive(np.array(outputs))
