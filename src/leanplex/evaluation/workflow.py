"""Cell types from gates, by a phenotype workflow as scimap defines it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel

from leanplex.cells.sample import Array, Cells
from leanplex.evaluation.scores import gates_of

Condition = Literal["pos", "neg", "anypos", "anyneg", "allpos", "allneg"]
# scimap's names for a cell that meets no rule, and for one that meets its rule only on average.
UNKNOWN, LIKELY = "Unknown", "likely-"
GATE = 0.5
# What a rule of `allpos` or `allneg` gains over a rival with the same markers.
EDGE = 0.01


class Rule(BaseModel):
    """Cells of the `parent` type become `name` if they meet the conditions, given by marker."""

    parent: str
    name: str
    conditions: dict[str, Condition]

    def score(self, scaled: Mapping[str, Array]) -> tuple[Array, Array]:
        """How well each cell fits, from 0 to 1, and whether it fails one of several markers."""
        scores, fails = [], []
        for kind in dict.fromkeys(self.conditions.values()):
            values = np.array([scaled[m] for m, own in self.conditions.items() if own == kind])
            fits = 1 - values if kind.endswith("neg") else values
            failing = (fits < GATE).any(axis=0)
            if kind.startswith("any"):
                scores.append(fits.max(axis=0))
            elif kind.startswith("all"):
                scores.append(np.where(failing, 0, fits.max(axis=0)) + EDGE)
            else:
                scores.append(fits.mean(axis=0))
            fails.append(failing & (kind in ("pos", "neg") and len(fits) > 1))
        return np.mean(scores, axis=0), np.any(fails, axis=0)


class Workflow(BaseModel):
    """The first rule's parent stands for all cells. Parents are split in the order listed."""

    rules: list[Rule]

    @property
    def markers(self) -> list[str]:
        return list(dict.fromkeys(marker for rule in self.rules for marker in rule.conditions))

    @property
    def names(self) -> list[str]:
        """Every type that a cell could get."""
        named = list(dict.fromkeys(rule.name for rule in self.rules))
        return list(dict.fromkeys([*named, *(LIKELY + name for name in named), UNKNOWN]))

    def types_of(self, cells: Cells) -> Array:
        """Each cell's place in `names`, or -1 if it lacks a value that its type depends on."""
        if any(np.isnan(cells.values([marker])).all() for marker in self.markers):
            # The few types that the other markers settle would pass for the whole sample.
            return np.full(len(cells), -1)
        code = {name: number for number, name in enumerate(self.names)}
        scaled = {m: rescaled(cells.values([m])[:, 0], *gates_of(cells, [m])) for m in self.markers}
        types = np.full(len(cells), code[UNKNOWN])
        for turn, parent in enumerate(dict.fromkeys(rule.parent for rule in self.rules)):
            rules = [rule for rule in self.rules if rule.parent == parent]
            rows = np.flatnonzero(types == code[parent if turn else UNKNOWN])
            own = {m: scaled[m][rows] for rule in rules for m in rule.conditions}
            scores, fails = map(np.array, zip(*(rule.score(own) for rule in rules), strict=True))
            choices = np.array([[code[r.name], code[LIKELY + r.name]] for r in rules])
            best = scores.argmax(axis=0)
            chosen = choices[best, fails[best, np.arange(len(rows))].astype(int)]
            types[rows] = np.where(scores.max(axis=0) >= GATE, chosen, types[rows])
            types[rows[np.isnan(list(own.values())).any(axis=0)]] = -1
        return types


def rescaled(values: Array, gate: float) -> Array:
    """Logs, stretched so that the dimmest cell is at 0, the gate at 0.5 and the brightest at 1."""
    logs, cut = np.log1p(values.clip(0)), np.log1p(max(gate, 0))
    if not np.isfinite(cut):
        return np.asarray(0 * logs)
    low, high = np.fmin.reduce(logs, initial=cut), np.fmax.reduce(logs, initial=cut)
    # A cell at the gate is negative, which matters where the gate is 0.
    reach = np.where(logs > cut, high - cut, cut - low) + 1e-9
    return np.asarray(GATE + GATE * (logs - cut - 1e-9 * (logs <= cut)) / reach)
