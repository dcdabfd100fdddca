"""How many of a cohort to stain fully, so that its groups can be compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex.cells.channels import Channel
from leanplex.cells.ranks import column_means
from leanplex.cells.sample import Array
from leanplex.evaluation.grades import FEWEST_PATIENTS
from leanplex.trust.inference import FEWEST_STAINED

COHORTS = (30, 60, 100, 200, 500)
GROUPS = 2
SAFER = GROUPS * 20
ANTIBODIES_IN_ROUND = 3
# The most that a pilot's few patients can promise.
LARGEST_WORTH = 10


def worth_of(true: Array, imputed: Array) -> Array:
    """How many fully stained patients each one would be worth among very many imputed ones."""
    if len(true) < FEWEST_PATIENTS:
        return np.full(true.shape[1], np.nan)
    true, imputed = (part - column_means(part) for part in (true, imputed + 0 * true))
    slope = (column_means(true * imputed) / (column_means(imputed**2) + 1e-12)).clip(0, 1)
    # The slope was fitted to these very samples.
    left = column_means((true - slope * imputed) ** 2) * (len(true) - 1) / (len(true) - 2)
    return np.asarray((column_means(true**2) / (left + 1e-12)).clip(1, LARGEST_WORTH))


def rounds_for(antibodies: int) -> int:
    return max(-(-antibodies // ANTIBODIES_IN_ROUND), 1)


def cohort_plans(
    panel: pd.DataFrame, channels: Sequence[Channel], plan: pd.DataFrame
) -> pd.DataFrame:
    """For two equal groups: the fewest to stain fully, a safer number, and the best value.

    With n of N stained fully, a mean's variance goes as 1 / N + (1 / n - 1 / N) / worth.
    """
    antibodies = {channel.name for channel in channels if channel.kind != "nuclear"}
    stained = antibodies & set(panel["marker_name"][panel["role"] == "stain"])
    full = len({c.round for c in channels} - {None}) or rounds_for(len(antibodies))
    reduced = min(int(plan["round"].max()) if len(plan) else rounds_for(len(stained)), full)
    worth = float(np.nan_to_num(panel["worth"].astype(float).dropna().quantile(0.5), nan=1))
    rows = []
    for cohort in COHORTS:
        counts = np.arange(GROUPS * FEWEST_STAINED, cohort + 1, GROUPS)
        equal_to = 1 / (1 / cohort + (1 / counts - 1 / cohort) / worth)
        rounds = counts * full + (cohort - counts) * reduced
        best = counts[(equal_to / rounds).argmax()]
        table = pd.DataFrame(
            {
                "cohort": cohort,
                "stain_fully": counts,
                "as_precise_as": equal_to.round().astype(int),
                "rounds": rounds,
                "rounds_saved": cohort * full - rounds,
                "best_value": counts == best,
            }
        )
        rows.append(table[np.isin(counts, [counts[0], SAFER, best])])
    return pd.concat(rows, ignore_index=True)
