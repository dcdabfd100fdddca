"""The networks on offer, and how each is trained."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Preset:
    """`tile` is the widest tile taken. `repeats` is the number of cross-validations averaged."""

    tile: int
    learning_rate: float
    fewest_epochs: int
    most_epochs: int
    patience: int
    repeats: int

    def changed(self, **settings: int | None) -> Self:
        return replace(self, **{name: value for name, value in settings.items() if value})


PRESETS = {
    "small": Preset(32, 3e-3, fewest_epochs=10, most_epochs=30, patience=4, repeats=3),
    "resnet34": Preset(256, 1.5e-4, fewest_epochs=50, most_epochs=200, patience=30, repeats=1),
}
