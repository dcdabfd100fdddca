"""The numbers that describe a cell: marker means, pixel summaries and shape."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex.cells.ranks import column_means, column_spreads
from leanplex.cells.sample import Array, Cells, positions_of, spaced_rows
from leanplex.cells.scaling import CELLS_PER_SAMPLE, Scale
from leanplex.cells.views import LIMIT, relative_logs
from leanplex.trust.check import FEWEST_CELLS

# Cofactors of an intensity's two views: one tells absent from faint, the other faint from bright.
STRETCHES = (0.25, 4.0)
VIEWS = len(STRETCHES)
PIXEL_KINDS = ("total", "surround", "texture")


@dataclass(frozen=True)
class Feature:
    """`kind` is mean, shape, or one of the pixel kinds. `of` names the marker or the shape."""

    of: str
    kind: str

    @property
    def name(self) -> str:
        return f"{self.of} {self.kind}" if self.kind in PIXEL_KINDS else self.of


@dataclass(frozen=True, eq=False)
class Encoder:
    """Standardises features as in the labelled samples, with one block of columns a view.

    `scales` has one scale a view, for all features but the shapes. A shape has one view only.
    """

    features: list[Feature]
    scales: list[Scale]

    @classmethod
    def fit(cls, samples: Sequence[Cells], features: Sequence[Feature]) -> Self:
        names = [feature.name for feature in features if feature.kind != "shape"]
        large = [cells for cells in samples if len(cells) >= FEWEST_CELLS] or samples
        scale = Scale.fit([cells.only(names) for cells in large])
        excerpts = (cells.take(spaced_rows(len(cells), CELLS_PER_SAMPLE)) for cells in large)
        values = np.concatenate([cells.values(names) for cells in excerpts])

        def view(cofactor: Array) -> Scale:
            levels = np.arcsinh(values / cofactor)
            centre, spread = column_means(levels), column_spreads(levels)
            return replace(scale, cofactor=cofactor, centre=centre, spread=spread)

        return cls(list(features), [view(scale.cofactor * stretch) for stretch in STRETCHES])

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def needs_pixels(self) -> bool:
        return any(feature.kind in PIXEL_KINDS for feature in self.features)

    @property
    def intensities(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind != "shape"]

    def columns(self, names: Sequence[str]) -> Array:
        """Where `encode` puts the views of these features."""
        first = positions_of(names, self.names)
        return np.concatenate([first + view * len(self.features) for view in range(VIEWS)])

    def only(self, features: Sequence[Feature]) -> Self:
        kept = replace(self, features=list(features))
        places = positions_of(kept.intensities, self.intensities)
        return replace(kept, scales=[scale.of(places) for scale in self.scales])

    def log_gains(self, cells: Cells, imputed: Collection[str] = ()) -> Array:
        """How far each intensity's background lies outside the labelled samples' range.

        Imputed columns are on the pilot's scale already, and a few cells show no background.
        """
        gains = np.zeros(len(self.intensities))
        stained = [n for n in self.intensities if n in cells.markers and n not in imputed]
        if stained and len(cells) >= FEWEST_CELLS:
            columns = positions_of(stained, self.intensities)
            scale = self.scales[0].of(columns)
            found = scale.log_gains(cells.values(stained))
            gains[columns] = found - scale.trusted(found)
        return gains

    def encode(self, cells: Cells, log_gains: Array | float = 0.0) -> Array:
        """Cells by columns, NaN where a value is missing."""
        encoded = np.zeros((VIEWS, len(self.features), len(cells)), np.float32)
        values = cells.values(self.intensities) * np.exp(-log_gains)
        for view, scale in zip(encoded, self.scales, strict=True):
            view[positions_of(self.intensities, self.names)] = scale.to_levels(values).T
        for row, feature in zip(encoded[0], self.features, strict=True):
            if feature.kind == "shape":
                sizes = cells.shapes.get(feature.of)
                row[:] = np.nan if sizes is None else relative_logs(sizes[:, None])[:, 0]
        encoded.clip(-LIMIT, LIMIT, out=encoded)
        return encoded.reshape(VIEWS * len(self.features), len(cells)).T
