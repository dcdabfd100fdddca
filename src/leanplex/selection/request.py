"""What the user asks of a panel, checked for conflicts and turned into rules."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from leanplex import names
from leanplex.cells.channels import Channel
from leanplex.errors import InputError, listed
from leanplex.selection.problem import Rules
from leanplex.trust.planning import ANTIBODIES_IN_ROUND

LISTS = ("panel", "keep", "withhold", "ignore")
Panels = Sequence[str] | Sequence[Sequence[str]]


def split_panels(given: Panels | None) -> dict[str, Any]:
    """One panel, or a list of several, as a `Request` takes them."""
    if given is None or all(np.ndim(item) == 0 for item in given):
        return {"panel": given}
    first, *others = given
    return {"panel": first, "other_panels": others}


@dataclass(frozen=True, kw_only=True)
class Request:
    """`other_panels` are graded beside the `panel`."""

    size: int | None = None
    rounds: int | None = None
    target: float | None = None
    panel: Sequence[str] | None = None
    other_panels: Sequence[Sequence[str]] = ()
    keep: Sequence[str] = ()
    withhold: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in LISTS:
            if (given := getattr(self, name)) is not None:
                object.__setattr__(
                    self, name, [given] if isinstance(given, str) else list(map(str, given))
                )
        if len(self.budgets) > 1:
            raise InputError(
                f"{' and '.join(self.budgets)} conflict: each sets the size. Give one."
            )
        for name in ("size", "rounds"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"--{name} is {getattr(self, name)}. It must be at least 1.")
        if self.target is not None and not 0 < self.target <= 1:
            raise InputError(f"--target is {self.target}. Give a Spearman above 0, up to 1.")
        if not all(map(len, self.candidates)):
            raise InputError("--panel is empty. Name the markers to stain.")

    def spelled_as(self, markers: Sequence[str], where: str) -> Self:
        """The request with the pilot's own spellings, and no marker in conflicting lists."""
        lists = {
            option: names.require(dict.fromkeys(wanted), markers, f"--{option} on {where}")
            for option in LISTS
            if (wanted := getattr(self, option)) is not None
        }
        for one in ("panel", "keep", "withhold"):
            for other in {"withhold", "ignore"} - {one}:
                if both := [name for name in lists.get(one, ()) if name in lists[other]]:
                    raise InputError(
                        f"--{one} and --{other} conflict: both name {listed(both)}. Name it in one."
                    )
        if outside := [name for name in lists["keep"] if name not in lists.get("panel", markers)]:
            raise InputError(
                f"--keep and --panel conflict: the panel lacks {listed(outside)}. Add it there."
            )
        others = [
            replace(self, panel=other, other_panels=()).spelled_as(markers, where).panel
            for other in self.other_panels
        ]
        return replace(self, **lists, other_panels=others)  # type: ignore[arg-type]

    @property
    def candidates(self) -> list[Sequence[str]]:
        return [] if self.panel is None else [self.panel, *self.other_panels]

    @property
    def budgets(self) -> list[str]:
        """The options given that set the panel's size."""
        options = ("size", "rounds", "target", "panel")
        return [f"--{name}" for name in options if getattr(self, name) is not None]

    @property
    def named(self) -> set[str]:
        return {*chain(*self.candidates), *self.keep, *self.withhold}

    def rules(self, channels: Sequence[Channel]) -> Rules:
        """`channels` are the markers in play. The first nuclear stain is kept unless withheld."""
        markers = np.array([channel.name for channel in channels], dtype=object)
        withhold = np.isin(markers, list(self.withhold))
        nuclear = np.array([channel.kind == "nuclear" for channel in channels])
        keep = np.isin(markers, list(self.keep)) | (nuclear & ~withhold & (self.panel is None))
        rules = Rules(keep, withhold, np.zeros((0, len(markers)), bool))
        if self.rounds:
            rules = self.within_rounds(rules, channels, self.rounds)
        if withhold.all() or not rules.largest:
            raise InputError("--withhold leaves nothing to stain. Withhold fewer markers.")
        if self.size and self.size < keep.sum():
            raise InputError(
                f"--size {self.size} conflicts with --keep: {keep.sum()} markers must be stained "
                f"({listed(markers[keep])}; the nuclear stain counts). Raise the size."
            )
        if self.size and self.size > rules.largest:
            cause = "--withhold leaves" if withhold.any() else "the pilot has"
            raise InputError(
                f"--size {self.size} is too large: {cause} {rules.largest} markers to choose from. "
                "Lower the size."
            )
        return rules

    def round_budgets(self, channels: Sequence[Channel], most: int) -> dict[int, Rules]:
        """The rules for each number of rounds that can keep them, until one more adds nothing."""
        free = Request(keep=self.keep, withhold=self.withhold).rules(channels)
        antibodies = np.array([[channel.kind != "nuclear" for channel in channels]])
        budgets: dict[int, Rules] = {}
        for rounds in range(1, most + 1):
            if all(channel.filter for channel in channels):
                with suppress(InputError):
                    budgets[rounds] = self.within_rounds(free, channels, rounds)
            elif (antibodies & free.keep).sum() <= (places := ANTIBODIES_IN_ROUND * rounds):
                budgets[rounds] = replace(free, channels=antibodies, rounds=places)
            if rounds in budgets and budgets[rounds].largest == (~budgets[rounds].withhold).sum():
                break
        return budgets

    def within_rounds(self, rules: Rules, channels: Sequence[Channel], rounds: int) -> Rules:
        if any(channel.filter is None for channel in channels):
            raise InputError(
                "--rounds needs each marker's cycle. Give --markers a sheet with a cycle_number "
                "column, or use --size."
            )
        markers = np.array([channel.name for channel in channels], dtype=object)
        filters = np.array([channel.filter for channel in channels], dtype=object)
        nuclear = np.array([channel.kind == "nuclear" for channel in channels])
        if (nuclear & rules.withhold).any():
            raise InputError(
                f"--rounds and --withhold conflict: every round needs {markers[nuclear][0]}."
            )
        blocked = np.isin(filters, filters[nuclear]) & ~nuclear
        if (blocked & rules.keep).any():
            raise InputError(
                f"--rounds and --keep conflict: {listed(markers[blocked & rules.keep])} shares "
                "a channel with the nuclear stain, which every round needs. Use --size."
            )
        rows = np.array([(filters == name) & ~nuclear for name in dict.fromkeys(filters)])
        for row in rows:
            if (row & rules.keep).sum() > rounds:
                raise InputError(
                    f"--rounds {rounds} conflicts with --keep: {listed(markers[row & rules.keep])} "
                    f"share channel {filters[row][0]}, and need a round each. Allow more rounds."
                )
        return Rules(rules.keep, rules.withhold | blocked, rows, rounds)
