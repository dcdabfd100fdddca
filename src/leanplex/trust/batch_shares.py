"""Move a model's gates and its estimates of shares to a staining batch, by its controls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex.cells.ranks import column_means, filled
from leanplex.cells.sample import Array, positions_of
from leanplex.evaluation.gates import Gates, log_backgrounds
from leanplex.trust.classifier import chances
from leanplex.trust.controls import Controls, means_in
from leanplex.trust.positives import Positives, Stains
from leanplex.trust.retuning import retuned
from leanplex.trust.shares import Shares

# As a log: how far a sample's background may lie beyond the controls' and still be the batch's.
GAIN_SLACK = 0.3
# What the pilot's errors count for, in controls.
PILOT_WORTH = 2


def batch_gates(pilot: Gates, controls: Controls, markers: Sequence[str]) -> Gates:
    """The gates that were given for the controls, or else the pilot's at the batch's gain.

    Only those of `markers` move, since the others' values stay on the pilot's scale.
    """
    cells = controls.cells
    columns = positions_of(markers, cells.markers)
    old, values = pilot.of(columns), cells.values(markers)
    given = np.ma.masked_invalid(controls.gates(markers, np.full(len(markers), np.nan)))
    own = given.count(axis=0) > 0
    background = np.where(old.have_gain, log_backgrounds(values), np.nan)
    each = filled(
        np.array([log_backgrounds(c.values(markers)) for c, _ in controls.wholes]) - background
    )
    moved = Gates(
        np.where(own, np.ma.median(given, axis=0).filled(0), old.at(old.gains(values))),
        own | old.given,
        np.where(own, (given.min(axis=0) == given.max(axis=0)).filled(False), old.fixed),
        background,
        np.minimum(old.gain_low, each.min(axis=0) - GAIN_SLACK),
        np.maximum(old.gain_high, each.max(axis=0) + GAIN_SLACK),
    )
    return pilot.replacing(columns, moved)


def batch_stains(pilot: Stains, gates: Gates, controls: Controls) -> Stains:
    """Reads the batch, which has these `gates`, as the pilot's classifiers are used to."""
    gains = pilot.gates.gains(controls.cells.values(pilot.panel))
    scale = replace(pilot.scale, cofactor=pilot.scale.cofactor * gains)
    return Stains(pilot.panel, gates.of(positions_of(pilot.panel, controls.cells.markers)), scale)


@dataclass(frozen=True, eq=False)
class BatchShares:
    """`held_out` has each part's shares as estimated without its fold, and `true` its own."""

    positives: Positives
    true: Array
    held_out: Array

    @classmethod
    def fit(cls, pilot: Positives, stains: Stains, controls: Controls, labels: Array) -> Self:
        """`labels` are 1 or 0 for each cell and withheld marker, or NaN."""
        inputs, parts = stains.inputs(values_for(stains, controls)), controls.parts
        chance = np.empty(labels.shape)
        for rows in controls.folds:
            weights = retuned(pilot.weights, inputs[~rows], labels[~rows])
            chance[rows] = chances(weights, inputs[rows])
        true, counted = means_in(parts, labels), means_in(parts, chance)
        shares, held_out = moved_shares(pilot.shares, stains, counted, true, controls)
        positives = Positives(stains, retuned(pilot.weights, inputs, labels), shares)
        return cls(positives, true, held_out)


def values_for(stains: Stains, controls: Controls) -> Array:
    """The controls' stains, without any gain beyond the batch's."""
    seen = (cells.take(rows).values(stains.panel) for cells, rows in controls.wholes)
    return np.concatenate([values / stains.gates.gains(values) for values in seen])


def moved_shares(
    pilot: Shares, stains: Stains, counted: Array, true: Array, controls: Controls
) -> tuple[Shares, Array]:
    """The estimator with the controls' errors weighed in, and its held-out share of each part."""
    values, parts = values_for(stains, controls), controls.parts
    fold = np.array([controls.fold[rows][0] for rows in parts])
    regressed, leverage = pilot.regress(np.array([stains.summary(values[r]) for r in parts]))
    true, counted = np.sqrt(true), np.sqrt(counted)
    known, misses = ~np.isnan(true), filled(true - regressed)

    def offset(rows: Array) -> Array:
        return np.asarray(misses[rows].sum(axis=0) / (known[rows].sum(axis=0) + 1))

    def weighed(pilots: Array, own: Array) -> Array:
        count = known.sum(axis=0)
        return np.asarray((PILOT_WORTH * pilots + count * own) / (PILOT_WORTH + count))

    regressed = (regressed + [offset(fold != own) for own in fold]).clip(0, 1)
    errors = [column_means((guess - true) ** 2) + 1e-12 for guess in (counted, regressed)]
    usual = np.array([(pilot.usual[0] + offset(fold >= 0)).clip(0, 1), pilot.usual[1]])
    shares = replace(pilot, usual=usual, weight=weighed(pilot.weight, errors[1] / sum(errors)))
    roots = shares.blend(counted, regressed)
    own = column_means(((true - roots) / shares.growth(roots, leverage)) ** 2)
    return replace(shares, error=np.sqrt(weighed(pilot.error**2, own))), roots**2
