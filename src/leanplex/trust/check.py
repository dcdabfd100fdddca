"""Check a new sample with no truth at hand: is it the kind of sample that the pilot was?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import column_means, positive_quantiles, spearman
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.cells.views import Views
from leanplex.imputation.base import Imputer
from leanplex.trust.signature import Signature, traits

CELLS = 5000
FEWEST_CELLS = 50
COLLAPSE = 0.25
# Regions of one slide show none of the shift between slides.
ONE_SLIDE_TRUST = 0.85
# Below this, recovering a stained marker says little either way.
CHANCE = 0.1
SHARES = (0.25, 0.5, 0.9, 0.99)
LARGEST_LOG = 25
OTHER_SCALE = "the intensity scales differ"


@dataclass(frozen=True)
class Check:
    """`recovery` is each stained marker's Spearman when hidden and predicted from the rest.

    `trust`, from 0 to 1, is how much of the pilot's recovery holds in this sample.
    """

    cells: int
    problems: list[str] = field(default_factory=list)
    trust: float = 0.0
    recovery: dict[str, float | None] = field(default_factory=dict)
    pilot_recovery: dict[str, float | None] = field(default_factory=dict)
    gains: dict[str, float] = field(default_factory=dict)
    missing_values: dict[str, int] = field(default_factory=dict)
    turned_poor: list[str] = field(default_factory=list)

    @property
    def checked(self) -> bool:
        return self.cells >= FEWEST_CELLS


@dataclass(frozen=True, eq=False)
class Reference:
    """What the pilot's stained markers looked like."""

    recovery: Array
    quantiles: Array
    one_slide: Array
    signature: Signature

    @classmethod
    def fit(cls, imputer: Imputer, pilot: Sequence[Cells], recovery: Array) -> Self:
        """`recovery` comes from samples that the imputer which measured it had not seen."""
        stained = [cells.only(imputer.panel) for cells in pilot]
        quantiles = [log_quantiles(cells.take(spaced_rows(len(cells), CELLS))) for cells in stained]
        return cls(
            recovery,
            column_means(np.array(quantiles)),
            np.array(len(pilot) == 1),
            Signature.fit(imputer, stained),
        )

    def check(self, imputer: Imputer, cells: Cells, views: Views) -> Check:
        rows = spaced_rows(len(cells), CELLS)
        stained, views = cells.take(rows).only(imputer.panel), views.take(rows)
        scale = imputer.scale_of(imputer.panel)
        problems = [f"{OTHER_SCALE}: {why}" for why in self.other_scale(stained, scale.floor)]
        if len(cells) < FEWEST_CELLS:
            return Check(len(cells), problems)
        recovery = hide_and_recover(imputer, views)
        both = ~np.isnan(recovery + self.recovery)
        here, there = (scores[both].clip(0) for scores in (recovery, self.recovery))
        if not problems and self.signature.mislabelled(traits(stained, views)):
            problems.append("its columns fit the pilot better under other names, as if mislabelled")
        if not views.markers[:, view.RANK].any():
            problems.append("no stained marker varies between its cells")
        elif both.sum() > 2 and there.mean() > 0.15 and here.mean() < COLLAPSE * there.mean():
            problems.append(
                f"its stained markers do not predict one another as in the pilot (Spearman "
                f"{here.mean():.2f} against {there.mean():.2f}), so it may be another tissue"
            )
        trust = min((here + CHANCE).sum() / (there + CHANCE).sum(), 1) if both.any() else 1
        trust *= ONE_SLIDE_TRUST if self.one_slide else 1

        def by_marker(values: Array) -> dict[str, float | None]:
            rounded = (None if np.isnan(value) else round(float(value), 3) for value in values)
            return dict(zip(imputer.panel, rounded, strict=True))

        gains = (float(f"{gain:.3g}") for gain in np.exp(scale.log_gains(stained.intensities)))
        return Check(
            len(cells),
            problems,
            round(float(trust), 3),
            by_marker(recovery),
            by_marker(self.recovery),
            dict(zip(imputer.panel, gains, strict=True)),
        )

    def other_scale(self, stained: Cells, floor: Array) -> list[str]:
        """A gain moves all of a marker's log quantiles alike; logs or z-scores do not."""
        values = stained.intensities
        if not np.any(values > 0):
            return []
        if np.median(np.mean(values < 0, axis=0)) > 0.25 and not floor.any():
            return ["many of its values are negative, and none of the pilot's was"]
        quantiles = log_quantiles(stained)
        known = ~np.isnan(quantiles[0])
        here, there = quantiles[:, known], self.quantiles[:, known]
        for (logs, raw), cause in (
            ((here, there), "it looks like logs, and the pilot held raw intensities"),
            ((there, here), "it looks like raw intensities, and the pilot held logs"),
        ):
            if looks_like_logs(logs, raw, sure_only=len(values) < FEWEST_CELLS):
                return [cause]
        return []


def looks_like_logs(logs: Array, raw: Array, *, sure_only: bool) -> bool:
    """Both are log quantiles. Only markers that are bright in `raw` show a difference."""
    bright = raw[2] > np.log(3)
    if logs.max() > np.log(LARGEST_LOG) or not bright.any():
        return False
    logs, raw = logs[:, bright], raw[:, bright]
    contrast = np.median((logs[-1] - logs[0]) / np.maximum(raw[-1] - raw[0], 1e-9))
    if np.median(raw[1]) > np.log(LARGEST_LOG):
        return bool(contrast < 0.45)
    # Small counts change little under log1p, so undoing it must also restore their size.
    undone = np.log(np.expm1(np.exp(logs)))
    restored = np.abs(undone - raw).mean() < 0.5 * np.abs(logs - raw).mean()
    return bool(contrast < 0.65 and restored and not sure_only)


def log_quantiles(stained: Cells) -> Array:
    return np.asarray(np.log(positive_quantiles(stained.intensities, SHARES)))


def hide_and_recover(imputer: Imputer, views: Views) -> Array:
    """Hide each stained marker in turn, and score its prediction from the rest."""
    truth = np.where(views.present, views.markers[:, view.RANK], np.nan)

    def guess(marker: str) -> Array:
        return imputer.estimate(views.showing(np.array(imputer.panel) != marker), [marker]).order

    return spearman(truth, np.hstack(imputer.each(guess, imputer.panel)))
