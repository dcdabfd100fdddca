"""Judge each stain of a sample: is it dead, or does it stand under another's name?"""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import correlation_matrix
from leanplex.cells.sample import Array, Cells
from leanplex.cells.views import Views
from leanplex.trust.check import Reference, Signs
from leanplex.trust.scales import varies
from leanplex.trust.signature import CONTRAST, ZEROS

# So few cells can be equal by chance.
FEWEST_CELLS = 10
# Signs.expected, under which the other stains see no positive cells, and over which they see many.
NO_POSITIVES, MANY_POSITIVES = 0.4, 0.6
# A stain that is zero in this share of the pilot's cells is a count, and may be zero everywhere.
SPARSE = 0.05
USUAL_SPREADS = 1.35
NEARLY_EMPTY = 0.95
# Standard deviations of a chi-square, and a share of variance, that noise may reach.
CHANCE_SPREADS, CHANCE_SHARE = 5, 0.01
LOST_CONTRAST = 1.1


class Symptom(StrEnum):
    CONSTANT = "is the same in every cell"
    NOISE = "is noise, unrelated to the other stains and to the neighbouring cells"
    FLAT = "is flat background, although the other stains point to positive cells"
    SWAPPED = "seems to stand under another stain's name"


def dead_stains(signs: Signs, reference: Reference) -> dict[int, Symptom]:
    """By their place in the panel. One that the other stains agree is negative is not dead."""
    values, pilot = signs.stained.intensities, reference.signature
    if not len(values):
        return {}
    zeros, zeros_spread = pilot.mean[:, ZEROS], pilot.spread[:, ZEROS]
    sparse = zeros > SPARSE
    negative = signs.expected < np.minimum(NO_POSITIVES, 0.75 * reference.recovery)
    many = signs.expected > MANY_POSITIVES
    empty = np.mean(np.nan_to_num(values) == 0, axis=0)
    may_be_empty = np.where(sparse, (1 - zeros < USUAL_SPREADS * zeros_spread) & ~many, negative)
    known = (~np.isnan(values)).sum(axis=0) >= FEWEST_CELLS
    found = {Symptom.CONSTANT: known & ~varies(values) & ~((empty == 1) & may_be_empty)}
    if signs.checked:
        lost = ~(signs.recovery > 0.5 * reference.recovery) & varies(values)
        faint = signs.traits[:, CONTRAST] < pilot.mean[:, CONTRAST] - LOST_CONTRAST
        excused = np.where(sparse, (empty > NEARLY_EMPTY) & may_be_empty, negative)
        found[Symptom.NOISE] = lost & ~excused & unrelated(signs.views, reference.recovery)
        found[Symptom.FLAT] = lost & faint & many
    return {int(n): symptom for symptom in reversed(found) for n in np.flatnonzero(found[symptom])}


def unrelated(views: Views, recovery: Array) -> Array:
    """Stains that nothing explains, where there are enough cells to show it if something did.

    Even a negative stain shares background with its neighbours and with the other stains.
    """
    ranks, count = views.markers[:, view.RANK], views.present.shape[1]
    # Wider means than these come back to the cell itself.
    nearby = views.markers[:, view.AROUND.start + 1 : view.REGION].reshape(len(views), -1)
    sizes = views.form[:, [view.SHAPE.start, view.SPACING.start + 1]]
    matrix = correlation_matrix(np.hstack([ranks, nearby, sizes]))
    explained = np.zeros(count)
    for stain in range(count):
        own_nearby = range(count + stain, len(matrix) - 2, count)
        used = [*np.delete(range(count), stain), *own_nearby, -2, -1]
        within, between = matrix[np.ix_(used, used)], matrix[used, stain]
        explained[stain] = between @ np.linalg.solve(within + 1e-3 * np.eye(len(used)), between)
    cells = views.present.sum(axis=0).clip(1)
    chance = (len(used) + CHANCE_SPREADS * np.sqrt(2 * len(used))) / cells + CHANCE_SHARE
    due = np.fmax(recovery.clip(0) ** 2, np.median(explained))
    return np.asarray((explained < chance) & (due > 1.5 * chance))


@dataclass(frozen=True)
class Swap:
    """Two stains whose traits fit the pilot's better by `gain` if they trade names.

    `misfit` is what then remains for each trait: how unlike the pilot the sample is anyway.
    """

    pair: tuple[int, int]
    gain: float
    misfit: float

    def undone(self, stained: Cells) -> Cells:
        order = np.arange(len(stained.markers))
        order[list(self.pair)] = self.pair[::-1]
        return replace(stained, intensities=stained.intensities[:, order])

    def is_sure(self, recovery_gain: float = np.inf, likeness: float = 0, trust: float = 1) -> bool:
        """With no arguments, whether any further evidence could make it sure.

        It needs more, the less the swap would change (`likeness`), and the less the sample is
        like the pilot even then (`trust`): on a strange slide some swap always fits by chance.
        """
        evidence = self.gain + 6 * np.clip(recovery_gain, -1, 0.5)
        needed = 1 + 5 * self.misfit + 6 * max(likeness, 0) + 28 * max(0.8 - trust, 0)
        return bool(self.gain > 0 and evidence > needed)


def likeliest_swap(signs: Signs, reference: Reference) -> Swap | None:
    pairs, gains, misfit = reference.signature.swaps(signs.traits)
    if not len(pairs):
        return None
    # A marker with no positive cells suits no name, and its traits would fit some other by chance.
    usual = reference.signature.mean[pairs, CONTRAST].min(axis=1, keepdims=True)
    gains[(signs.traits[pairs, CONTRAST] < usual - LOST_CONTRAST).any(axis=1)] = 0
    best = gains.argmax()
    return Swap((int(pairs[best, 0]), int(pairs[best, 1])), float(gains[best]), float(misfit[best]))
