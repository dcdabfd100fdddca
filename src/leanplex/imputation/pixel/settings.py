"""How a pixel network is sized, fed and trained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError, require_choice

PRESETS = ("cpu", "published")
Arrays = dict[str, Array]
# A network's inputs and targets for one step.
Draw = Callable[[np.random.Generator], tuple[Arrays, Arrays]]


class Store(Protocol):
    """Where a training keeps its state, under a name that tells it from any other."""

    def load(self, name: str) -> list[Array] | None: ...

    def save(self, name: str, state: Sequence[Array]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Training:
    """`steps` overrides the preset's number."""

    preset: str = "cpu"
    steps: int | None = None
    checkpoints: Store | None = None

    def __post_init__(self) -> None:
        require_choice("--preset", self.preset, PRESETS)
        if self.steps is not None and self.steps < 1:
            raise InputError(f"--steps is {self.steps}. It must be 1 or more.")


@dataclass(frozen=True, kw_only=True)
class Preset:
    """`sizes` are the network's own arguments."""

    side: int
    sizes: Mapping[str, Any]
    batch: int
    steps: int
    rate: float
    weight_decay: float = 0.0
