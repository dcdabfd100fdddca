"""The contract that every imputer keeps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import ClassVar, NamedTuple, Self

import numpy as np

from leanplex import memory
from leanplex.cells.sample import ALL, Array, Cells, Rows, positions_of, seen_together, thin_out
from leanplex.cells.scaling import Scale
from leanplex.cells.views import Views
from leanplex.imputation.pixel.settings import Training
from leanplex.imputation.spread import Spread
from leanplex.threads import blocks, in_parallel

CHUNK = 512
HIDDEN_SHARE = 0.1
CALIBRATION_CELLS = 30_000
Excerpts = tuple[list[Views], list[Array]]


class Estimate(NamedTuple):
    """For each cell and marker: a key that orders cells within the sample, and a likely level."""

    order: Array
    level: Array


class Imputer(ABC):
    """Learns from a pilot to estimate every marker from any subset of a panel.

    With `any_panel` it trains for subsets of all sizes, otherwise mostly for the whole panel.
    """

    name: ClassVar[str]
    # Whether its cells must come with crops of the image. Its network then runs on Keras.
    needs_pixels: ClassVar[bool] = False
    # Whether `greedy` should try markers on this imputer, since it sees what no table shows.
    guides_selection: ClassVar[bool] = False
    markers: tuple[str, ...]
    panel: tuple[str, ...]
    scale: Scale
    spread: Spread
    weights: dict[str, Array]
    # Stains x markers, where a pilot's panels overlap in part: whether any sample had both.
    together: Array | None = None

    def __init__(
        self, *, seed: int = 0, any_panel: bool = False, training: Training | None = None
    ) -> None:
        self.seed, self.any_panel, self.training = seed, any_panel, training or Training()

    @abstractmethod
    def learn(self, pilot: Sequence[Cells], rng: np.random.Generator) -> dict[str, Array]:
        """The weights that `estimate_chunk` needs."""

    @abstractmethod
    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        """Estimates of the markers at `columns`, each cell from its own views alone."""

    @property
    def crop_side(self) -> int:
        """The size of the crops that its cells must come with, if it `needs_pixels`."""
        return 0

    def stain_patterns(self, views: Views, markers: Sequence[str]) -> Array | None:
        """Where in each cell's crop the markers lie, up to a factor. None means evenly."""
        return None

    def fit(self, pilot: Sequence[Cells], panel: Sequence[str]) -> Self:
        self.fit_scale(pilot, panel)
        self.weights = self.learn(pilot, np.random.default_rng(self.seed))
        return self.fit_spread(pilot)

    def fit_folds(self, pilots: Sequence[Sequence[Cells]], panel: Sequence[str]) -> list[Self]:
        """A copy of this imputer for each fold of a cross-validation."""
        return [copy(self).fit(pilot, panel) for pilot in pilots]

    def fit_from(self, folds: Sequence[Self], pilot: Sequence[Cells]) -> Self:
        """Fit the whole pilot for the panel of its `folds`, which may give a head start."""
        return self.fit(pilot, folds[0].panel)

    def fit_scale(self, pilot: Sequence[Cells], panel: Sequence[str]) -> Self:
        self.markers, self.panel = pilot[0].markers, tuple(panel)
        self.scale = Scale.fit(pilot)
        together = seen_together(pilot)[positions_of(panel, self.markers)] > 0
        self.together = None if together.all() else together
        return self

    def fit_spread(self, pilot: Sequence[Cells], excerpts: Excerpts | None = None) -> Self:
        """Whoever has the pilot's `excerpts` already can spare making them again."""
        if not self.any_panel:
            views, truths = excerpts or self.excerpts(pilot, CALIBRATION_CELLS)
            levels = self.each(lambda part: self.estimate(part, self.markers).level, views)
            self.spread = Spread.fit(levels, truths, self.scale)
        return self

    def by_usable_stains(self, columns: Array) -> Iterator[tuple[Array, Array]]:
        """Masks of stains, each with a mask of the `columns` that were seen with just those."""
        every = np.ones((len(self.panel), len(columns)), bool)
        together = every if self.together is None else self.together[:, columns]
        for stains in np.unique(together.T, axis=0):
            yield stains, (stains == together.T).all(axis=1)

    def hidden(self, cells: int, rng: np.random.Generator) -> Array:
        """Which of the panel's markers to hide from each of so many training cells."""
        share = rng.random((cells, 1)) if self.any_panel else HIDDEN_SHARE
        return np.asarray(rng.random((cells, len(self.panel))) < share)

    def view(self, cells: Cells, rows: Rows = ALL) -> Views:
        """All that the imputer sees of a sample. No marker outside the panel gets past here."""
        return Views.of(cells, self.panel, self.scale_of(self.panel), rows)

    def excerpts(self, samples: Sequence[Cells], most: int) -> Excerpts:
        """Views and true intensities of about `most` cells, seen within their whole samples."""
        picked = list(zip(samples, thin_out(samples, most), strict=True))
        return (
            list(in_parallel(lambda pick: self.view(*pick), picked)),
            [cells.intensities[rows] for cells, rows in picked],
        )

    def scale_of(self, markers: Sequence[str]) -> Scale:
        return self.scale.of(positions_of(markers, self.markers))

    def estimate(self, views: Views, markers: Sequence[str]) -> Estimate:
        columns = positions_of(markers, self.markers)
        order, level = (memory.zeros((len(views), len(columns)), np.float32) for _ in range(2))

        def fill(rows: slice) -> None:
            order[rows], level[rows] = self.estimate_chunk(views.take(rows), columns)

        self.each(fill, blocks(len(views) if len(columns) else 0, CHUNK))
        return Estimate(order, level)

    def estimate_stains(self, views: Views) -> Estimate:
        """Each marker of the panel, as the others predict it."""

        def guess(marker: str) -> Estimate:
            return self.estimate(views.showing(np.array(self.panel) != marker), [marker])

        return Estimate(*map(np.hstack, zip(*self.each(guess, self.panel), strict=True)))

    def each[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Share out work that calls this imputer. Keras, which pixels need, shares out its own."""
        return list((map if self.needs_pixels else in_parallel)(work, items))

    def impute(self, views: Views, markers: Sequence[str]) -> Array:
        """Columns for `markers` in one sample, on the pilot's intensity scale."""
        return self.columns(self.estimate(views, markers), markers)

    def columns(self, estimate: Estimate, markers: Sequence[str]) -> Array:
        spread = self.spread.of(positions_of(markers, self.markers))
        return spread.columns(*estimate, self.scale_of(markers))

    def parts(self) -> dict[str, Mapping[str, Array]]:
        parts = {"scale": vars(self.scale), "spread": vars(self.spread), "weights": self.weights}
        return {**parts, **({} if self.together is None else {"seen": {"together": self.together}})}

    @classmethod
    def restore(
        cls, markers: Sequence[str], panel: Sequence[str], parts: Mapping[str, dict[str, Array]]
    ) -> Self:
        imputer = cls()
        imputer.markers, imputer.panel = tuple(markers), tuple(panel)
        imputer.scale, imputer.spread = Scale(**parts["scale"]), Spread(**parts["spread"])
        imputer.weights = parts["weights"]
        imputer.together = parts.get("seen", {}).get("together")
        return imputer
