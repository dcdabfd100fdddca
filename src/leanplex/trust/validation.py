"""Cross-validate one panel over the whole pilot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.cells.scaling import Scale
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import Allowance, promised_shares
from leanplex.evaluation.splits import Units
from leanplex.imputation.base import Imputer
from leanplex.threads import meanwhile
from leanplex.trust.calls import Caller
from leanplex.trust.grading import Grading
from leanplex.trust.planning import worth_of
from leanplex.trust.positives import Positives


@dataclass(frozen=True, eq=False)
class Validation:
    """`shares` has a row for each of `units.samples`, and `scores` for each withheld marker."""

    units: Units
    gates: Gates
    grading: Grading
    positives: Positives
    true_shares: Array
    shares: Array
    scores: pd.DataFrame

    @classmethod
    def of(
        cls,
        train: Callable[[], Mapping[Cells, Imputer]],
        units: Units,
        panel: Sequence[str],
        gates: Gates,
        allowance: Allowance,
        seed: int,
    ) -> Self:
        """`train` gives for each of the `units`' samples an imputer that did not learn from it."""
        pilot, rng = units.samples, np.random.default_rng(seed)
        with meanwhile(
            lambda: Positives.fit(units, panel, gates, Scale.fit(pilot), allowance, rng)
        ) as fitted:
            unseen, (positives, held) = train(), fitted()
        grading = Grading.of({c: unseen[c] for c in pilot}, units, gates.threshold, allowance)
        grading = grading.calling(held.imputed[0])
        patients = np.array([cells.patient or cells.sample for cells in pilot])
        tried = slice(len(held.true) > 1, None)
        agreement = promised_shares(
            np.concatenate(held.true[tried]),
            np.concatenate(held.imputed[tried]),
            np.tile(patients, len(held.true[tried])),
        )
        scores = grading.scores.join(agreement.set_index(grading.scores.index))
        scores["worth"] = worth_of(held.true[0], held.imputed[0])
        return cls(units, gates, grading, positives, held.true[0], held.imputed[0], scores)

    def caller(self, imputer: Imputer, pilot: Sequence[Cells]) -> Caller:
        """For the final `imputer`, which learnt from the whole `pilot`."""
        names = np.array([cells.sample for cells in self.units.samples], dtype=object)
        return Caller(
            self.gates,
            self.positives,
            self.grading.calibration(self.shares, imputer.scale_of(self.grading.withheld)),
            np.array([self.shares[names == cells.sample].mean(axis=0) for cells in pilot]),
        )
