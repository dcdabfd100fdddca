"""Move a model's calling of cell types to a staining batch, by its controls."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import Allowance
from leanplex.evaluation.type_scores import (
    confusion,
    mostly_typed,
    promised_types,
    type_f1,
    type_shares,
)
from leanplex.trust.batch_grades import weighed_shares, weighed_types
from leanplex.trust.batch_shares import batch_stains, moved_shares
from leanplex.trust.calibration import fit_logistic
from leanplex.trust.cell_types import TypeCaller, expected_counts, in_whole_cells, logits_of
from leanplex.trust.classifier import chances, exclusive
from leanplex.trust.controls import Controls
from leanplex.trust.model import CellType
from leanplex.trust.retuning import retuned
from leanplex.trust.type_network import reader


def batch_types(
    pilot: TypeCaller, described: Sequence[CellType], gates: Gates, controls: Controls
) -> tuple[TypeCaller, pd.DataFrame | None]:
    """The batch's caller, and each type's scores if the controls' true types are known."""
    stains, count = batch_stains(pilot.stains, gates, controls), len(described)
    codes = controls.cells.types
    typed = np.zeros(len(controls.cells), bool) if codes is None else (codes >= 0) & (codes < count)
    if codes is None or len(np.unique(controls.fold[typed])) < 2:
        caller = replace(pilot, stains=stains)
        own_shares = [caller.call(cells, np.ones(1)).bounds[0] for cells in controls.samples]
        return replace(caller, pilot_shares=np.vstack([pilot.pilot_shares, own_shares])), None

    def inputs_by(caller: TypeCaller) -> Array:
        views = [reader(caller.stains, cells)(rows) for cells, rows in controls.wholes]
        return np.concatenate(views).reshape(len(typed), -1)

    codes, inputs = np.where(typed, codes, -1), inputs_by(replace(pilot, stains=stains))
    labels, chance = (
        np.where(typed[:, None], np.eye(count)[codes], np.nan),
        np.empty((len(codes), count)),
    )
    for rows in controls.folds:
        weights = retuned(pilot.weights, inputs[~rows], labels[~rows], exclusive)
        chance[rows] = chances(weights, inputs[rows], link=exclusive)
    called = (chance * pilot.favour).argmax(axis=1)
    right = 1.0 * (called == codes)
    sureness = np.column_stack([np.eye(count)[called], logits_of(chance, called)])
    *offsets, slope, shared = fit_logistic(sureness[typed], right[typed])

    parts = controls.parts
    # The shares of a few labelled cells are not their sample's.
    whole = np.array([[mostly_typed(codes[rows])] for rows in parts])
    true = np.where(whole, [type_shares(codes[rows], count) for rows in parts], np.nan)
    counted = np.array([expected_counts(chance[r], np.ones(r.sum())) / r.sum() for r in parts])
    shares, held_out = moved_shares(pilot.shares, stains, counted, true, controls)
    imputed = in_whole_cells(controls.by_sample(held_out), list(map(len, controls.samples)))
    caller = replace(
        pilot,
        stains=stains,
        weights=retuned(pilot.weights, inputs, labels, exclusive),
        calibration=np.append(np.add(offsets, shared), slope),
        shares=shares,
        pilot_shares=np.vstack([pilot.pilot_shares, imputed]),
    )

    confusions = np.array([[confusion(codes[r], called[r], count) for r in controls.folds]])
    own = promised_types(confusions, [each.name for each in described], Allowance(np.zeros(0)))
    old = (chances(pilot.weights, inputs_by(pilot), link=exclusive) * pilot.favour).argmax(axis=1)
    scores = weighed_types(own, described).assign(
        f1_before=type_f1(confusion(codes, old, count)), f1_after=own["f1"]
    )
    left = scores["f1"].to_numpy() / np.array([each.f1 or 0 for each in described]).clip(0.1)
    promised = [each.share_grade for each in described]
    agreement = weighed_shares(controls.by_sample(true), imputed, controls.patients, left, promised)
    return caller, scores.join(agreement.set_index(scores.index))
