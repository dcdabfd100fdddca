"""A signature model and its file: network weights and channel summaries, but no pixels."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from leanplex.io.model_file import as_damage, read_archive, write_archive
from leanplex.limits import MOST_MARKERS
from leanplex.signatures.networks import Member, Network
from leanplex.signatures.tiles import Tiling

KIND = "signatures"


class Description(BaseModel):
    """`dimmest` and `brightest` are each channel's extreme mean over the training slides."""

    channels: list[str] = Field(min_length=1, max_length=MOST_MARKERS)
    network: str
    side: int = Field(ge=1, le=256)
    shrink: int = Field(ge=1)
    stride: int = Field(ge=1)
    top: int = Field(ge=1)
    members: int = Field(ge=1)
    pixel_size: float | None
    dimmest: list[float]
    brightest: list[float]
    fingerprints: list[str]
    held_out_aucs: dict[str, tuple[float, float, float]]
    settings: dict[str, str | int | None]

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.side, self.shrink, self.stride)

    @property
    def separated(self) -> list[str]:
        """The groups that were told from normal, on held-out patients, better than by chance."""
        return [group for group, (_, low, _) in self.held_out_aucs.items() if low > 0.5]


@dataclass(frozen=True, eq=False)
class SignatureModel:
    """A tile's logit is the mean over `members`, which take turns in `network`."""

    description: Description
    members: list[Member]
    network: Network


def save_model(model: SignatureModel, path: Path) -> None:
    parts = {
        f"member{number}": {
            "centre": member.centre,
            "spread": member.spread,
            **{f"weight{place}": weight for place, weight in enumerate(member.weights)},
        }
        for number, member in enumerate(model.members)
    }
    write_archive(path, KIND, model.description.model_dump(), parts)


def load_model(path: Path | str) -> SignatureModel:
    described, parts = read_archive(Path(path), KIND)
    import_module("leanplex.imputation.backend")
    with as_damage(path):
        description = Description.model_validate(described)
        channels, side = len(description.channels), description.side
        if not channels == len(description.dimmest) == len(description.brightest):
            raise ValueError("channels do not fit the arrays")
        network, members = Network(description.network, side, channels), []
        for number in range(description.members):
            part = parts[f"member{number}"]
            weights = [part[f"weight{place}"] for place in range(len(part) - 2)]
            members.append(member := Member(part["centre"], part["spread"], weights))
            # Score a made-up tile, so that arrays that do not fit fail here and not mid-run.
            network.load(member)
            with np.errstate(all="ignore"):
                logit = network.logits(member.standardised(np.ones((1, side, side, channels))))
            if not all(np.isfinite(array).all() for array in (logit, *part.values())):
                raise ValueError("numbers that are not finite")
    return SignatureModel(description, members, network)
