"""Multiple-instance training: score every tile, learn from each bag's highest, and repeat."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.progress import track
from leanplex.signatures.bags import (
    Bag,
    Logits,
    Rule,
    in_group,
    slide_logit,
    stratified_folds,
    top_tiles,
)
from leanplex.signatures.cohort import LABELLED
from leanplex.signatures.metrics import mean_intensity_logits
from leanplex.signatures.networks import Member, Network
from leanplex.signatures.presets import Preset
from leanplex.signatures.tiles import Tiled

HALF_BATCH = 16
FEWEST_STEPS = 16
RANDOM_EPOCHS = 2
GAIN_SPREAD = 0.1
Pool = list[tuple[Tiled, int]]


class Trainer:
    def __init__(self, network: Network, preset: Preset, rule: Rule, top: int) -> None:
        self.network, self.preset, self.rule, self.top = network, preset, rule, top
        network.model.prepare_training(preset.learning_rate)
        self.initial_state = [(state, state.numpy()) for state in network.model.optimizer.variables]

    def fit(
        self, training: Sequence[Tiled], validation: Sequence[Tiled], rng: np.random.Generator
    ) -> tuple[Member, list[float]]:
        """The network at its lowest validation loss, and that loss after each epoch."""
        network, preset = self.network, self.preset
        best = start = Member(*scaling(training), network.fresh_weights(rng))
        network.load(start)
        for state, value in self.initial_state:
            state.assign(value)
        validation_bags, losses = self.rule(validation, rng), []
        for epoch in range(preset.most_epochs):
            for tiles, labels in self.batches(self.pools(training, epoch, rng), rng):
                network.model.train_on_batch(tiles, labels)
            losses.append(self.loss(validation_bags))
            stale = epoch - int(np.argmin(losses))
            if not stale:
                best = replace(start, weights=network.model.get_weights())
            if stale >= preset.patience and len(losses) >= preset.fewest_epochs:
                break
        return best, losses

    def pools(
        self, slides: Sequence[Tiled], epoch: int, rng: np.random.Generator
    ) -> tuple[Pool, Pool]:
        """This epoch's negative and positive tiles."""
        at_random: Logits = {slide: rng.random(len(slide.corners)) for slide in slides}
        # An untrained network ranks nothing, so the first epochs take tiles at random, and more.
        ranked = epoch >= RANDOM_EPOCHS
        logits = {s: self.network.tile_logits(s) for s in slides} if ranked else at_random
        count = self.top if ranked else 4 * self.top
        pools: tuple[Pool, Pool] = [], []
        for bag in self.rule(slides, rng):
            pools[bag.positive].extend(top_tiles(bag, logits, count))
            if not bag.positive:  # every tile of a normal slide is known to be negative
                pools[False].extend(top_tiles(bag, at_random, count))
        return pools

    def batches(
        self, pools: tuple[Pool, Pool], rng: np.random.Generator
    ) -> Iterator[tuple[Array, Array]]:
        """Half negative and half positive, however few the normal slides."""
        steps = max(FEWEST_STEPS, max(map(len, pools)) // HALF_BATCH)
        turns = [np.resize(rng.permutation(len(pool)), (steps, HALF_BATCH)) for pool in pools]
        labels = np.arange(2, dtype=np.float32).repeat(HALF_BATCH)[:, None]
        for step in range(steps):
            picks = [pool[n] for pool, turn in zip(pools, turns, strict=True) for n in turn[step]]
            tiles = np.stack([moved(slide, tile, rng) for slide, tile in picks])
            yield self.network.member.standardised(restained(tiles, rng)), labels

    def loss(self, bags: Sequence[Bag]) -> float:
        """Cross-entropy of the bags' scores, with both classes weighing the same."""
        losses: tuple[list[float], list[float]] = [], []
        for bag in bags:
            logit = max(slide_logit(self.network.tile_logits(s), self.top) for s in bag.slides)
            losses[bag.positive].append(np.logaddexp(0, -logit if bag.positive else logit))
        return float(np.mean([np.mean(part) for part in losses]))


def scaling(slides: Sequence[Tiled]) -> tuple[Array, Array]:
    """Each channel's mean and spread, with the slides weighing the same."""
    mean, square = np.mean([slide.moments for slide in slides], axis=0)
    variance = square - mean**2
    spread = np.sqrt(np.where(variance > 1e-6 * square, variance, 1))
    return mean.astype(np.float32), spread.astype(np.float32)


def moved(slide: Tiled, tile: int, rng: np.random.Generator) -> Array:
    """The tile shifted by up to a quarter of its side, turned by quarters, and maybe flipped."""
    reach = slide.tiling.side // 4
    pixels = slide.tile(tile, rng.integers(-reach, reach + 1, 2).tolist())
    flipped, turns = divmod(int(rng.integers(8)), 4)
    return np.rot90(pixels[::-1] if flipped else pixels, turns)


def restained(tiles: Array, rng: np.random.Generator) -> Array:
    """The tiles with a random gain for each channel."""
    gains = rng.lognormal(0, GAIN_SPREAD, (len(tiles), 1, 1, tiles.shape[-1]))
    return np.asarray(tiles * gains.astype(np.float32))


def cross_validate(
    trainer: Trainer, slides: Sequence[Tiled], folds: int, rng: np.random.Generator
) -> tuple[dict[Member, list[Tiled]], dict[Tiled, float], pd.DataFrame]:
    """Each fold is held out once, while the next one decides when to stop.

    Gives each member's held-out slides, the baseline's logits on the same folds, and the losses.
    """
    labelled = in_group(slides, *LABELLED)
    partitions = [stratified_folds(labelled, folds, rng) for _ in range(trainer.preset.repeats)]
    splits = [parts[fold:] + parts[:fold] for parts in partitions for fold in range(folds)]
    slides_by_member, baseline, history = {}, defaultdict(list), []
    for number, (held_out, validation, *rest) in enumerate(track(splits, "Training networks"), 1):
        training = [slide for fold in rest for slide in fold]
        member, losses = trainer.fit(training, validation, rng)
        seen = {slide.image.patient for slide in training + validation}
        slides_by_member[member] = [slide for slide in slides if slide.image.patient not in seen]
        history += [(number, epoch, loss) for epoch, loss in enumerate(losses, 1)]
        logits = mean_intensity_logits(training + validation, held_out)
        for slide, logit in zip(held_out, logits, strict=True):
            baseline[slide].append(logit)
    return (
        slides_by_member,
        {slide: float(np.mean(logits)) for slide, logits in baseline.items()},
        pd.DataFrame(history, columns=["network", "epoch", "validation_loss"]),
    )
