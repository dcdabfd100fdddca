"""The numbers that describe a cell: marker means, pixel summaries and shape."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.cells.scaling import Scale
from leanplex.cells.views import LIMIT, relative_logs
from leanplex.imputation.check import FEWEST_CELLS
from leanplex.io.source import Source
from leanplex.phenotype import pixels


@dataclass(frozen=True)
class Feature:
    """`kind` is mean, shape, or one of the pixel kinds. `of` names the marker or the shape."""

    of: str
    kind: str

    @property
    def name(self) -> str:
        return f"{self.of} {self.kind}" if self.kind in pixels.KINDS else self.of


def with_pixel_features(source: Source, cells: Cells, features: Sequence[Feature]) -> Cells:
    """Add those of `features` that the sample's image can give, as further columns."""
    wanted = [f for f in features if f.kind in pixels.KINDS and f.of in cells.markers]
    markers = list(dict.fromkeys(feature.of for feature in wanted))
    channels = pixels.channel_numbers(source, markers) if markers else {}
    if not channels:
        return cells
    measured = pixels.measure(source, cells, list(channels.values()))
    wanted = [feature for feature in wanted if feature.of in channels]
    added = np.array([getattr(measured, f.kind)[:, list(channels).index(f.of)] for f in wanted]).T
    # Where the tissue was lost, the pixels are as wrong as the table.
    added[np.isnan(cells.values([feature.of for feature in wanted]))] = np.nan
    return replace(
        cells,
        markers=(*cells.markers, *(feature.name for feature in wanted)),
        intensities=np.column_stack([cells.intensities, added]),
    )


@dataclass(frozen=True, eq=False)
class Encoder:
    """Standardises features as in the labelled samples. `scale` covers all but the shapes."""

    features: list[Feature]
    scale: Scale

    @classmethod
    def fit(cls, samples: Sequence[Cells], features: Sequence[Feature]) -> Self:
        names = [feature.name for feature in features if feature.kind != "shape"]
        large = [cells for cells in samples if len(cells) >= FEWEST_CELLS] or samples
        return cls(list(features), Scale.fit([cells.only(names) for cells in large]))

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def intensities(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind != "shape"]

    def only(self, features: Sequence[Feature]) -> Self:
        kept = replace(self, features=list(features))
        return replace(kept, scale=self.scale.of(positions_of(kept.intensities, self.intensities)))

    def log_gains(self, cells: Cells, imputed: Collection[str] = ()) -> Array:
        """How far each intensity's background lies outside the labelled samples' range.

        Imputed columns are on the pilot's scale already, and a few cells show no background.
        """
        gains = np.zeros(len(self.intensities))
        stained = [n for n in self.intensities if n in cells.markers and n not in imputed]
        if stained and len(cells) >= FEWEST_CELLS:
            columns = positions_of(stained, self.intensities)
            scale = self.scale.of(columns)
            found = scale.log_gains(cells.values(stained))
            gains[columns] = found - scale.trusted(found)
        return gains

    def encode(self, cells: Cells, log_gains: Array | float = 0.0) -> Array:
        """Cells by features, NaN where a value is missing."""
        encoded = np.full((len(cells), len(self.features)), np.nan, np.float32, order="F")
        levels = self.scale.to_levels(cells.values(self.intensities) * np.exp(-log_gains))
        encoded[:, positions_of(self.intensities, self.names)] = levels
        for column, feature in enumerate(self.features):
            if feature.kind == "shape" and feature.of in cells.shapes and len(cells):
                encoded[:, [column]] = relative_logs(cells.shapes[feature.of][:, None])
        return encoded.clip(-LIMIT, LIMIT, out=encoded)
