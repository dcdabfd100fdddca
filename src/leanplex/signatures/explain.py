"""What the networks saw: channel occlusion, saliency, and a map of the tiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE

from leanplex.cells.sample import Array, spaced_rows
from leanplex.progress import track
from leanplex.signatures.bags import Logits, highest, in_group
from leanplex.signatures.cohort import NORMAL
from leanplex.signatures.networks import Member, Network
from leanplex.signatures.tiles import Tiled

PATH_STEPS, NOISY_COPIES, NOISE = 32, 8, 0.15
MAPPED_TILES, FEWEST_MAPPED = 600, 10
# The slides that each member scores.
SlidesByMember = Mapping[Member, Sequence[Tiled]]


def occlusion(
    network: Network,
    slides_by_member: SlidesByMember,
    logits: Logits,
    top: int,
    rng: np.random.Generator,
) -> dict[Tiled, Array]:
    """For each slide with positive tiles, the mean fall in the top ones' logits by channel.

    A channel is covered with that of a normal tile. A flat fill is like no tissue, and the
    cohort's mean is mostly disease, so neither would show what tells the two apart.
    """
    normal = in_group(list(logits), NORMAL)
    donors = [(s, int(t)) for s in normal or logits for t in np.flatnonzero(logits[s] < 0)]
    if not donors:
        return {}
    falls: dict[Tiled, list[Array]] = {}
    for member, slides in track(slides_by_member.items(), "Occluding channels"):
        network.load(member)
        for slide in (slide for slide in slides if slide not in normal):
            for tile in highest(logits[slide], min(top, int(np.sum(logits[slide] > 0)))):
                donor, cover = donors[rng.integers(len(donors))]
                pair = member.standardised(np.stack([slide.tile(tile), donor.tile(cover)]))
                falls.setdefault(slide, []).append(channel_falls(network, *pair))
    return {slide: np.mean(found, axis=0) for slide, found in falls.items()}


def channel_falls(network: Network, tile: Array, cover: Array) -> Array:
    """How far the tile's logit falls when each channel in turn is taken from `cover`."""
    channels = tile.shape[-1]
    covered = np.eye(channels + 1, channels, -1, dtype=bool)[:, None, None]
    parts = np.array_split(covered, 1 + channels * tile.size // 2**24)
    logits = np.concatenate([network.logits(np.where(part, cover, tile)) for part in parts])
    return np.asarray(logits[0] - logits[1:])


def occlusion_table(falls: Mapping[Tiled, Array], channels: Sequence[str]) -> pd.DataFrame:
    """Each group's mean fall for each channel, the largest first."""
    rows = [
        (slide.image.group, channel, fall)
        for slide, by_channel in falls.items()
        for channel, fall in zip(channels, by_channel, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["group", "marker_name", "fall"]).astype({"fall": float})
    means = table.groupby(["group", "marker_name"])["fall"].agg(
        fall="mean", standard_error="sem", samples="size"
    )
    return means.reset_index().sort_values(
        ["group", "fall"], ascending=[True, False], ignore_index=True
    )


def weights_table(falls: pd.DataFrame, channels: Sequence[str]) -> pd.DataFrame:
    """Weights with mean 1: each channel's largest fall in any group. All equal if none falls."""
    weights = (
        falls.groupby("marker_name")["fall"].max().reindex([*channels]).fillna(0).clip(lower=0)
    )
    weights = weights / weights.mean() if weights.any() else weights + 1
    table = pd.DataFrame({"marker_name": channels, "weight": weights.to_numpy()})
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def integrated_gradients(network: Network, tile: Array, batch: int) -> Array:
    """Each pixel's part in the rise in logit from a flat tile at the channels' means."""
    path = ((np.arange(PATH_STEPS, dtype=np.float32) + 0.5) / PATH_STEPS).reshape(-1, 1, 1, 1)
    parts = (path[start : start + batch] for start in range(0, PATH_STEPS, batch))
    slopes = sum(network.model.gradients(part * tile).sum(axis=0) for part in parts)
    return np.asarray(tile * slopes / PATH_STEPS)


def saliency(network: Network, slide: Tiled, tile: int, rng: np.random.Generator) -> Array:
    """Integrated gradients, averaged over noisy copies of the tile (SmoothGrad)."""
    (clean,) = network.member.standardised(slide.tile(tile)[None])
    copies = clean + NOISE * rng.standard_normal((NOISY_COPIES, *clean.shape), np.float32)
    maps = [integrated_gradients(network, copy, slide.tiling.batch) for copy in copies]
    return np.asarray(np.mean(maps, axis=0))


@dataclass(frozen=True, eq=False)
class TileMap:
    tiles: list[tuple[Tiled, int]]
    places: Array


def tile_map(network: Network, slides: Sequence[Tiled], seed: int) -> TileMap | None:
    """A t-SNE of one member's features. Those of different members are not comparable."""
    every = [(slide, tile) for slide in slides for tile in range(len(slide.corners))]
    if len(every) < FEWEST_MAPPED:
        return None
    tiles = [every[number] for number in spaced_rows(len(every), MAPPED_TILES)]
    batch = slides[0].tiling.batch
    batches = (
        np.stack([slide.tile(tile) for slide, tile in tiles[start : start + batch]])
        for start in range(0, len(tiles), batch)
    )
    features = np.concatenate(
        [network.model.features(network.member.standardised(b)) for b in batches]
    )
    tsne = TSNE(perplexity=min(30, len(tiles) / 4), init="random", max_iter=500, random_state=seed)
    return TileMap(tiles, tsne.fit_transform(features))
