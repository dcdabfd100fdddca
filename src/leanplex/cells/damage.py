"""Find tissue that lifted off: cells whose nuclear stain fades against the first round's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from leanplex.cells.channels import Channel
from leanplex.cells.registration import Tiles, mapped
from leanplex.cells.sample import Array, Shift
from leanplex.threads import in_parallel

SPREADS = 5
# However steady a round is, a cell that keeps over 1/e of its stain is still there.
LEAST_FALL = 1.0
FEWEST_CELLS = 20


def lost_cells(first: Array, later: Array) -> Array:
    """Cells far below the round's usual ratio to the first, so a dim round loses none."""
    known = (first > 0) & ~np.isnan(later)
    if known.sum() < FEWEST_CELLS:
        return np.zeros(len(first), bool)
    ratio = np.log(np.maximum(later[known] / first[known], 1e-9))
    # Starting high finds the intact cells even when most of the tissue is gone.
    usual = np.quantile(ratio, 0.9)
    for _ in range(3):
        intact = ratio[np.abs(ratio - usual) <= max(LEAST_FALL, np.abs(ratio - usual).min())]
        usual = np.median(intact)
    spread = 1.4826 * np.median(np.abs(intact - usual))
    lost = np.zeros(len(first), bool)
    lost[known] = ratio < usual - max(SPREADS * spread, LEAST_FALL)
    return lost


@dataclass(frozen=True)
class Rounds:
    """A table's first nuclear stain, each later round's, and the markers stained beside it."""

    first: str | None
    later: dict[int, str]
    markers: dict[str, int]

    @classmethod
    def of(cls, channels: Sequence[Channel]) -> Rounds:
        first = next((c for c in channels if c.kind == "nuclear" and c.round), None)
        later = {
            c.round: c.name
            for c in reversed(channels)
            if first and c.kind == "repeat" and c.round and c.round != first.round
        }
        markers = {c.name: c.round for c in channels if c.round and c.round in later}
        return cls(first.name if first and later else None, dict(sorted(later.items())), markers)

    def holding(self, markers: Collection[str]) -> Rounds:
        own = {name: turn for name, turn in self.markers.items() if name in markers}
        later = {turn: name for turn, name in self.later.items() if turn in own.values()}
        return Rounds(self.first if later else None, later, own)

    @property
    def stains(self) -> list[str]:
        return [self.first, *self.later.values()] if self.first else []

    def losses(self, stains: Array) -> dict[int, Array]:
        """By round, the lost cells. The columns of `stains` follow `self.stains`."""
        lost = in_parallel(lambda later: lost_cells(stains[:, 0], later), stains.T[1:])
        return dict(zip(self.later, lost, strict=True))

    def damage(
        self, stains: Array, positions: Array | None
    ) -> tuple[dict[int, Array], list[Shift]]:
        """By round, the cells that are lost or out of register; and where the latter lie."""
        losses, shifts = self.losses(stains), []
        if losses and (tiles := Tiles.of(positions)):
            found = in_parallel(
                lambda each: tiles.shifted_cells(stains[:, 0], *each),
                zip(stains.T[1:], losses.values(), strict=True),
            )
            for turn, shifted in zip(self.later, list(found), strict=True):
                if shifted.any():
                    losses[turn] |= shifted
                    shifts.append(mapped(turn, shifted, tiles.positions))
        return losses, shifts
