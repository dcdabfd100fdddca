"""How much imputed cells look like stained ones: SSIM, beside that of known damage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy  # It loads ndimage on first use, which spares a report without pictures.

from leanplex.cells.ranks import column_means
from leanplex.cells.sample import Array

SSIM_WINDOW = 7
SALT_AND_PEPPER = 0.1
MEASURES = ("ssim", "blur", "salt_and_pepper", "mask_error", "blank")


@dataclass(frozen=True, eq=False)
class CellImages:
    """One sample's cells at the slide's resolution, stretched: markers x cells x side x side.

    `stained` shows the cell's surroundings too. `inside` is cells x side x side, and `known`,
    markers x cells, is False where a stain was lost.
    """

    sample: str
    stained: Array
    imputed: Array
    inside: Array
    known: Array

    def scores(self) -> Array:
        """Markers x cells x `MEASURES`."""
        rng = np.random.default_rng(0)
        cross = scipy.ndimage.generate_binary_structure(2, 1)[None]
        misdrawn = scipy.ndimage.binary_erosion(self.inside, cross)
        misdrawn[1::2] = scipy.ndimage.binary_dilation(self.inside[1::2], cross)
        scores = []
        for stained, imputed in zip(self.stained, self.imputed, strict=True):
            truth, dice = stained * self.inside, rng.random(stained.shape)
            speckled = np.where(dice < SALT_AND_PEPPER, dice < SALT_AND_PEPPER / 2, stained)
            others = [
                imputed,
                scipy.ndimage.gaussian_filter(stained, (0, 1, 1)) * self.inside,
                speckled * self.inside,
                stained * misdrawn,
                np.zeros_like(truth),
            ]
            scores.append(np.column_stack([ssim(truth, other) for other in others]))
        return np.where(self.known[..., None], scores, np.nan)


@dataclass(frozen=True, eq=False)
class Similarity:
    """`table` has each marker's mean SSIM and yardsticks. `example` is for the gallery."""

    table: pd.DataFrame
    example: CellImages

    @classmethod
    def of(cls, samples: Sequence[CellImages], markers: Sequence[str]) -> Self:
        scores = np.concatenate([sample.scores() for sample in samples], axis=1).swapaxes(0, 1)
        means = np.where(np.isnan(scores).all(axis=0), np.nan, column_means(scores))
        table = pd.DataFrame(means, pd.Index(markers, name="marker_name"), list(MEASURES))
        return cls(table.reset_index(), samples[0])


def ssim(first: Array, second: Array) -> Array:
    """Of each pair of pictures from 0 to 1: cells x side x side."""
    from skimage.metrics import structural_similarity

    # One call scores them all as a strip, of which each picture keeps the windows inside it.
    strips = (pictures.reshape(-1, first.shape[-1]) for pictures in (first, second))
    _, local = structural_similarity(*strips, win_size=SSIM_WINDOW, data_range=1, full=True)
    inside = slice(SSIM_WINDOW // 2, -(SSIM_WINDOW // 2))
    return np.asarray(local.reshape(first.shape)[:, inside, inside].mean(axis=(1, 2)))
