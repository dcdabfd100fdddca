"""All the cells that can be labelled, numbered in one sequence across their samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leanplex import names
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.io.project.opening import Project
from leanplex.io.project.pilot import read_pilot
from leanplex.io.project.source import Source
from leanplex.phenotype import pixels
from leanplex.phenotype.features import PIXEL_KINDS, Encoder, Feature


@dataclass(frozen=True, eq=False)
class Cohort:
    """A source for each sample. `markers` are the columns that come from the tables."""

    sources: list[Source]
    samples: list[Cells]
    markers: list[str]

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *map(len, self.samples)])

    @property
    def nuclear(self) -> str | None:
        stains = (c.name for c in self.sources[0].channels if c.kind == "nuclear")
        return next((name for name in stains if name in self.markers), None)

    def locate(self, cell: int) -> tuple[int, int]:
        """The number of a cell's sample, and its row there."""
        if not 0 <= cell < self.starts[-1]:
            raise InputError(f"There is no cell number {cell}. Reload the page.")
        sample = int(np.searchsorted(self.starts, cell, side="right")) - 1
        return sample, int(cell - self.starts[sample])

    def identity(self, cell: int) -> str:
        """A cell's sample and CellID, which stay the same when samples are added."""
        sample, row = self.locate(cell)
        return f"{self.samples[sample].sample}/{np.asarray(self.samples[sample].ids)[row]}"

    @classmethod
    def read(cls, project: Project, named: Sequence[str] = (), ignore: Sequence[str] = ()) -> Self:
        """Channels in `named` are markers whatever they look like."""
        channels = list({c.name: c for s in project.tissues for c in s.channels})
        pilot = read_pilot(
            project,
            named=list(names.match(named, channels, project.name).values()),
            ignore=names.require(ignore, channels, project.name),
        )
        sources = [source for source, _ in pilot.parts]
        return cls(sources, pilot.samples, [channel.name for channel in pilot.markers])

    def features(self, chosen: Sequence[str], use_pixels: bool) -> list[Feature]:
        """The `chosen` features, else every one that all samples have."""
        offered = [Feature(marker, "mean") for marker in self.markers]
        shapes = [n for n in self.samples[0].shapes if all(n in c.shapes for c in self.samples)]
        offered += [Feature(name, "shape") for name in shapes]
        if use_pixels:
            found = [pixels.channel_numbers(source, self.markers) for source in set(self.sources)]
            imaged = [name for name in self.markers if all(name in numbers for numbers in found)]
            offered += [Feature(name, kind) for name in imaged for kind in PIXEL_KINDS]
        by_name = {feature.name: feature for feature in reversed(offered)}
        wanted = names.require(chosen, list(by_name), "--features") or by_name
        features = [f for f in offered if f.name in wanted and by_name[f.name] is f]
        if all(feature.kind == "shape" for feature in features):
            raise InputError(f"--features has only shapes: {listed(chosen)}. Add a marker.")
        return features

    def measured(self, features: Sequence[Feature]) -> tuple[Self, Encoder]:
        """The cohort with its pixel features, and their scaling."""
        pairs = zip(self.sources, self.samples, strict=True)
        samples = [pixels.with_pixel_features(source, cells, features) for source, cells in pairs]
        return type(self)(self.sources, samples, self.markers), Encoder.fit(samples, features)
