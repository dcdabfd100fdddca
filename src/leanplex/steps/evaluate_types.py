"""The part of `evaluate` that scores a model's own cell types against true ones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.evaluation.agreement import between_samples, is_far_off
from leanplex.evaluation.type_scores import confusion, mostly_typed, type_scores, type_shares
from leanplex.trust.cell_types import TypeCalls
from leanplex.trust.model import Description

AGREEMENT = ["share_spearman", "share_grade", "share_error", "share_coverage", "samples_far_off"]


def type_metrics(
    description: Description, samples: Sequence[Cells], calls: Sequence[TypeCalls], names: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each type, and one for each sample and type. `names` begin with the model's."""
    known, confused, tables = description.type_names, np.zeros((len(names),) * 2, int), []
    for cells, called in zip(samples, calls, strict=True):
        true, (share, low, high) = np.asarray(cells.types), called.bounds
        confused += confusion(true, called.codes, len(names))
        table = {"sample": cells.sample, "cell_type": known}
        shares = {"true_share": type_shares(true, len(known)), "imputed_share": share}
        rows = pd.DataFrame(table | shares | {"low": low, "high": high})
        tables.append(rows if mostly_typed(true) else rows[:0])
    by_sample = pd.concat(tables, ignore_index=True)
    by_sample["far_off"] = is_far_off(by_sample)
    agreement = {name: between_samples(rows) for name, rows in by_sample.groupby("cell_type")}
    scores = type_scores(confused, names).join(pd.DataFrame(agreement, AGREEMENT).T.infer_objects())
    for place, grade in enumerate(("grade", "share_grade")):
        promised = {each.name: getattr(each, grade) for each in description.cell_types}
        scores.insert(place, f"pilot_{grade}", scores.index.map(promised))
    return scores.rename_axis("cell_type").reset_index(), by_sample
