"""Whether each sample's imputed share is its true one, and whether samples keep their order."""

import numpy as np
import pandas as pd

from leanplex.cells.ranks import spearman
from leanplex.evaluation.grades import FEWEST_PATIENTS, share_grades, shrunk
from leanplex.evaluation.scores import Comparison, ratio

# A share that is outside its interval and off by this much would change a conclusion.
FAR_OFF = 0.1


def sample_metrics(comparison: Comparison, shares: pd.DataFrame) -> pd.DataFrame:
    """A row for each marker that the sample has. `shares` has the markers' `low` and `high`."""
    positives, calls, hits, _, cells = comparison.counts
    table = pd.DataFrame(
        {
            "cells": cells,
            "true_share": ratio(positives, cells),
            "imputed_share": shares["share"].fillna(pd.Series(ratio(calls, cells), shares.index)),
            "low": shares["low"],
            "high": shares["high"],
            "positives_found": hits,
            "positives_missed": positives - hits,
            "false_positives": calls - hits,
            "spearman": comparison.spearman,
        },
        index=shares.index,
    )
    return table.assign(far_off=is_far_off(table)).query("cells > 0")


def is_far_off(shares: pd.DataFrame) -> pd.Series:
    covered = shares["true_share"].between(shares["low"], shares["high"])
    return ~covered & ((shares["true_share"] - shares["imputed_share"]).abs() > FAR_OFF)


def between_samples(rows: pd.DataFrame) -> dict[str, object]:
    """One marker's agreement over the samples, from its rows of `sample_metrics`."""
    true, imputed = (rows[[column]].to_numpy() for column in ("true_share", "imputed_share"))
    enough = len(rows) >= FEWEST_PATIENTS
    (ranks,) = spearman(true, imputed) if enough else [np.nan]
    bounded = rows.dropna(subset="low")
    return {
        "share_spearman": ranks,
        "share_grade": share_grades(shrunk(np.array(ranks), len(rows))).item() if enough else None,
        "share_error": np.abs(true - imputed).mean(),
        "share_coverage": bounded["true_share"].between(bounded["low"], bounded["high"]).mean(),
        "samples_far_off": rows["far_off"].sum(),
    }
