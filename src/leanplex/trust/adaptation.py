"""Adapt a model to one staining batch, from that batch's controls."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, positions_of
from leanplex.cells.scaling import Scale
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import Allowance
from leanplex.evaluation.scores import Comparison, f1_of, ratio
from leanplex.imputation.base import Estimate
from leanplex.trust.batch_grades import weighed, weighed_shares
from leanplex.trust.batch_shares import BatchShares, batch_gates, batch_stains
from leanplex.trust.batch_types import batch_types
from leanplex.trust.batch_values import BatchValues
from leanplex.trust.calibration import Calibration
from leanplex.trust.calls import Caller
from leanplex.trust.controls import Controls
from leanplex.trust.grading import Grading, HeldOut
from leanplex.trust.intervals import Intervals, widened
from leanplex.trust.model import Model
from leanplex.trust.reliance import Reliance
from leanplex.trust.signature import traits


@dataclass(frozen=True, eq=False)
class Adaptation:
    """`scores` has a row for each adapted marker. The `model` still has the pilot's description."""

    model: Model
    gates: Gates
    scores: pd.DataFrame
    type_scores: pd.DataFrame | None

    @classmethod
    def of(cls, pilot: Model, controls: Controls, markers: list[str], trust: float) -> Self:
        """The controls have stains of the withheld `markers`. `trust` is the pilot's in them."""
        columns = positions_of(markers, pilot.withheld)
        described = [m for m in pilot.description.markers if m.name in markers]
        old_gates = pilot.caller.gates if pilot.caller else Gates.fit([controls.cells])
        gates = batch_gates(old_gates, controls, [*pilot.panel, *markers])
        threshold = gates.threshold[positions_of(markers, pilot.imputer.markers)]
        cell_gates, truth = controls.gates(markers, threshold), controls.cells.values(markers)
        values = BatchValues.fit(pilot.imputer, controls, markers)
        grading = held_out(values, controls, markers, cell_gates)

        caller, agreement = None, pd.DataFrame()
        if pilot.caller:
            labels = np.full((len(truth), len(pilot.withheld)), np.nan)
            labels[:, columns] = positive = np.where(np.isnan(truth), np.nan, truth > cell_gates)
            stains = batch_stains(pilot.caller.positives.stains, gates, controls)
            shares = BatchShares.fit(pilot.caller.positives, stains, controls, labels)
            grading = grading.calling(shares.held_out[:, columns])
            true, imputed = map(controls.by_sample, (shares.true, shares.held_out))
            calibrated = calibration(grading, positive, controls)
            caller = Caller(
                gates,
                shares.positives,
                pilot.caller.calibration.replacing(columns, calibrated),
                np.vstack([pilot.caller.pilot_shares, imputed]),
            )
            agreement = weighed_shares(
                true[:, columns],
                imputed[:, columns],
                controls.patients,
                values.after / np.array([m.score or 0 for m in described]).clip(0.1),
                [marker.share_grade for marker in described],
            ).set_index(grading.scores.index)

        types, type_scores = None, None
        if pilot.types:
            known = pilot.description.cell_types
            types, type_scores = batch_types(pilot.types, known, gates, controls)
        own = grading.intervals([controls.cells], values.imputer.scale_of(markers))
        model = replace(
            pilot,
            imputer=values.imputer,
            intervals=distrusted(pilot.intervals, trust).replacing(columns, own),
            reference=replace(
                pilot.reference,
                recovery=grading.recovery(),
                one_slide=np.array(False),
                signature=pilot.reference.signature.towards(
                    traits(controls.cells.only(pilot.panel), values.views)
                ),
            ),
            reliance=with_columns(pilot.reliance, columns, grading.reliance()),
            caller=caller,
            types=types,
        )
        scores = weighed(grading.scores, values.after, (~np.isnan(truth)).sum(axis=0), described)
        changes = before(pilot, controls, markers, cell_gates) | {
            "spearman_before": values.before,
            "spearman_after": values.after,
            "gate_f1_after": grading.scores["gate_f1"].to_numpy(),
            "coverage_after": held_out_coverage(grading, values.imputer.scale_of(markers)),
            "pilot_weight": values.imputer.correction.lean,
        }
        return cls(model, gates, scores.join(agreement).assign(**changes), type_scores)


def before(pilot: Model, controls: Controls, markers: list[str], gates: Array) -> dict[str, Array]:
    """What `impute` would have made of the controls with the pilot's model."""
    called, low, high = [], [], []
    for cells, rows in controls.wholes:
        imputed = pilot.impute(cells.only(pilot.panel), markers)
        calls = [imputed.calls.gates[m] for m in markers] if imputed.calls else gates[0]
        called.append(imputed.values[rows] > calls)
        low.append(imputed.low[rows])
        high.append(imputed.high[rows])
    truth = controls.cells.values(markers)
    comparison = Comparison(truth, np.concatenate(called), gates, np.zeros(len(markers)))
    return {
        "gate_f1_before": f1_of(comparison.counts),
        "coverage_before": coverage(truth, np.concatenate(low), np.concatenate(high)),
    }


def held_out_coverage(grading: Grading, scale: Scale) -> Array:
    """Of each fold, by intervals from the errors in the others."""
    bounds, trust = [], np.ones((1, len(grading.withheld)))
    for part in grading.held_out:
        others = [h for h in grading.held_out if h.comparison.unit != part.comparison.unit]
        intervals = replace(grading, held_out=others).intervals([h.cells for h in others], scale)
        bounds.append(intervals.around(part.comparison.imputed, scale, trust))
    return coverage(np.concatenate([c.truth for c in grading.comparisons]), *np.hstack(bounds))


def coverage(truth: Array, low: Array, high: Array) -> Array:
    return ratio(((low <= truth) & (truth <= high)).sum(axis=0), (~np.isnan(truth)).sum(axis=0))


def held_out(values: BatchValues, controls: Controls, markers: list[str], gates: Array) -> Grading:
    """`gates` are each cell's."""

    def hold_out(rows: Array) -> HeldOut:
        fold, own = int(controls.fold[rows][0]), gates[rows][0]
        imputer, cells, views = (
            values.folds[fold],
            controls.cells.take(rows),
            values.views.take(rows),
        )
        estimate = imputer.estimate(views, markers)
        imputed = imputer.columns(estimate, markers)
        comparison = Comparison(cells.values(markers), imputed, own, own, fold)
        return HeldOut(imputer, cells, views, estimate, comparison)

    parts = values.imputer.each(hold_out, controls.parts)
    return Grading(markers, parts, Allowance(np.zeros(len(markers), bool)))


def calibration(grading: Grading, positive: Array, controls: Controls) -> Calibration:
    """From the controls as one sample, since a few cannot show how samples differ."""
    estimates = (part.estimate for part in grading.held_out)
    together = Estimate(*map(np.concatenate, zip(*estimates, strict=True)))
    positive = np.concatenate([positive[rows] for rows in controls.parts])
    return Calibration.fit([together], [np.full(positive.shape[1], 0.5)], [positive])


def distrusted(intervals: Intervals, trust: float) -> Intervals:
    """As wide as the sample check would have made them, before it knew the batch."""
    bounds = [
        widened(low, high, usual, np.array(trust))
        for low, high, usual in zip(intervals.low, intervals.high, intervals.usual, strict=True)
    ]
    low, high = np.swapaxes(bounds, 0, 1)
    return replace(intervals, low=low, high=high)


def with_columns(reliance: Reliance, columns: Array, other: Reliance) -> Reliance:
    likeness, turns_poor = reliance.likeness.copy(), reliance.turns_poor.copy()
    likeness[:, columns], turns_poor[:, columns] = other.likeness, other.turns_poor
    return Reliance(likeness, turns_poor)
