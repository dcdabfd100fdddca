"""Which imputed markers rest on which stains."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leanplex.cells.sample import Array


@dataclass(frozen=True, eq=False)
class Reliance:
    """Stained x withheld markers: what is left without that stain, and whether it is poor.

    `likeness` is the correlation between a marker imputed with and without the stain.
    """

    likeness: Array
    turns_poor: Array

    def of(self, columns: Array) -> Self:
        return type(self)(self.likeness[:, columns], self.turns_poor[:, columns])

    def trust(self, missing: Array) -> Array:
        """From 0 to 1 for each withheld marker: in one row, or in one for each cell."""
        if not missing.any():
            return np.ones((1, self.likeness.shape[1]))
        # Stains that stand in for each other are only missed once several are gone.
        several = (missing.sum(axis=1, keepdims=True) - 1).clip(0) / max(missing.shape[1] - 1, 1)
        return np.asarray(np.exp(missing @ np.log(self.likeness.clip(1e-3, 1))) * (1 - several))
