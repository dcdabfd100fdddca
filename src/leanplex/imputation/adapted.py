"""Any imputer, corrected for one staining batch by what that batch's controls show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from leanplex import memory
from leanplex.cells.neighbours import Neighbours
from leanplex.cells.ranks import filled
from leanplex.cells.sample import ALL, Array, Cells, Rows
from leanplex.cells.scaling import Scale
from leanplex.cells.views import MOST_CELLS_AT_ONCE, VIEWS, Views
from leanplex.imputation.base import Estimate, Imputer
from leanplex.imputation.readout import Readout
from leanplex.imputation.spread import Spread
from leanplex.threads import blocks, for_each

# How much each input counts: a stain's level in the cell and its means ever further out,
# the cell's form, and the pilot's estimates of all markers together.
LEVEL_WEIGHTS = np.array([1, 0.25, 0.3, 0.5, 0.3], np.float32)
FORM_WEIGHT, ESTIMATES_WEIGHT = 0.25, 3
LIMIT = 4
# Each level also enters as soft steps at these places, as a stain does that is either on or off.
STEPS, STEP_WEIGHT, STEEPNESS = np.array([-1.2, -0.4, 0.4, 1.2], np.float32), 0.7, 1.5
# The spread of the order that controls usually teach, which the pilot's is given in a blend.
USUAL_SPREAD = 0.9


@dataclass(frozen=True, eq=False)
class Correction:
    """For the markers at `columns`. `lean` is the part of each order that stays the pilot's.

    `keys` has the mean and spread in the controls of the pilot's order for every marker.
    """

    columns: Array
    keys: Array
    lean: Array
    order: Readout
    level: Readout


class AdaptedImputer(Imputer):
    """Adds to the `pilot` imputer's views the stains' levels on the batch's own scale, `stains`.

    Those mean the same in a small field as in a whole slide, which ranks do not. So they alone
    set the imputed levels, while the pilot's estimates also help to put the cells in order.
    """

    correction: Correction

    def __init__(self, pilot: Imputer, stains: Scale) -> None:
        vars(self).update(vars(pilot), name=pilot.name, needs_pixels=pilot.needs_pixels)
        self.together = None  # The controls have all stains at once.
        self.pilot, self.stains = pilot, stains

    def corrected(self, correction: Correction, scale: Scale, spread: Spread) -> Self:
        """`scale` and `spread` are the batch's, for the corrected markers."""
        adapted = type(self)(self.pilot, self.stains)
        adapted.correction = correction
        adapted.scale = self.pilot.scale.replacing(correction.columns, scale)
        adapted.spread = self.pilot.spread.replacing(correction.columns, spread)
        return adapted

    def learn(self, pilot: Sequence[Cells], rng: np.random.Generator) -> dict[str, Array]:
        raise TypeError("An adapted imputer learns from controls, through `leanplex.adapt`.")

    @property
    def crop_side(self) -> int:
        return self.pilot.crop_side

    def stain_patterns(self, views: Views, markers: Sequence[str]) -> Array | None:
        return self.pilot.stain_patterns(plain(views), markers)

    def view(self, cells: Cells, rows: Rows = ALL) -> Views:
        views, neighbours = self.pilot.view(cells, rows), Neighbours.of(cells)
        wider = memory.zeros((len(views), VIEWS + len(LEVEL_WEIGHTS), len(self.panel)), np.float32)
        wider[:, :VIEWS] = views.markers
        groups = blocks(len(self.panel), 1 if len(cells) > MOST_CELLS_AT_ONCE else len(self.panel))
        gains = np.concatenate(
            [self.stains.of(group).log_gains(cells.values(self.panel[group])) for group in groups]
        )
        gains = np.exp(gains - self.stains.trusted(gains))

        def fill(group: slice) -> None:
            values = cells.values(self.panel[group]) / gains[group]
            own = filled(self.stains.of(group).to_levels(values)).clip(-LIMIT, LIMIT)
            reaches = len(LEVEL_WEIGHTS) - 1
            around = islice(neighbours.means(own), reaches) if neighbours else [own] * reaches
            for number, levels in enumerate([own, *around], VIEWS):
                wider[:, number, group] = levels[rows] * views.present[:, group]

        for_each(fill, groups)
        return replace(views, markers=wider)

    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        correction = self.correction
        places, own = np.nonzero(columns[:, None] == correction.columns)
        if not len(places):
            return self.pilot.estimate_chunk(plain(views), columns)
        pilots = self.pilot.estimate_chunk(plain(views), np.arange(len(self.markers)))
        order, level = (np.array(part[:, columns], np.float64) for part in pilots)
        scores = scores_of(pilots.order, correction.keys)
        learnt = correction.order(order_inputs(views, scores))[:, own]
        order[:, places] = blend(learnt, scores[:, columns[places]], correction.lean[own])
        level[:, places] = correction.level(level_inputs(views))[:, own]
        return Estimate(order, level)

    def estimate_stains(self, views: Views) -> Estimate:
        return self.pilot.estimate_stains(plain(views))

    def parts(self) -> dict[str, Mapping[str, Array]]:
        correction = self.correction
        return self.pilot.parts() | {
            "batch": {name: getattr(correction, name) for name in ("columns", "keys", "lean")},
            "batch_order": vars(correction.order),
            "batch_level": vars(correction.level),
            "batch_stains": vars(self.stains),
            "batch_scale": vars(self.scale.of(correction.columns)),
            "batch_spread": vars(self.spread.of(correction.columns)),
        }

    @classmethod
    def around(cls, pilot: Imputer, parts: Mapping[str, dict[str, Array]]) -> Self:
        order, level = (Readout(**parts[f"batch_{name}"]) for name in ("order", "level"))
        return cls(pilot, Scale(**parts["batch_stains"])).corrected(
            Correction(**parts["batch"], order=order, level=level),
            Scale(**parts["batch_scale"]),
            Spread(**parts["batch_spread"]),
        )


def plain(views: Views) -> Views:
    """What the pilot's imputer sees."""
    return replace(views, markers=views.markers[:, :VIEWS])


def level_inputs(views: Views) -> Array:
    levels = views.markers[:, VIEWS:]
    steps = STEP_WEIGHT * np.tanh(STEEPNESS * (levels[:, :1] - STEPS[:, None]))
    return np.hstack([levels * LEVEL_WEIGHTS[:, None], steps]).reshape(len(views), -1)


def scores_of(order: Array, keys: Array) -> Array:
    """Any imputer's keys on one scale, with their tails drawn in as those of ranks are."""
    return np.asarray(np.arcsinh((order - keys[0]) / keys[1]))


def order_inputs(views: Views, scores: Array) -> Array:
    estimates = ESTIMATES_WEIGHT / np.sqrt(scores.shape[1]) * scores
    return np.hstack([level_inputs(views), FORM_WEIGHT * views.form, estimates])


def blend(learnt: Array, scores: Array, lean: Array) -> Array:
    return np.asarray((1 - lean) * learnt + lean * USUAL_SPREAD * scores)
