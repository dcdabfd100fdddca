import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.special import ndtri

from leanplex import InputError
from leanplex.signatures import bags, checks, tiles
from leanplex.signatures.cohort import Image
from leanplex.signatures.metrics import auc_interval
from leanplex.signatures.networks import Network
from leanplex.signatures.reading import annotated_tiles, open_cohort, read_tiled
from leanplex.signatures.simulation import CHANNELS
from leanplex.signatures.tiles import Tiling


def image(patient="", group="", shape=(64, 64), pixel_size=None):
    return Image("s", Path("s.tif"), [], [], shape, pixel_size, {"patient": patient}, group=group)


@dataclass(eq=False)
class Slide:
    image: Image


def slides_of(**patients):
    groups = {"n": "normal", "u": "uncertain", "d": "disease"}
    return [Slide(image(name, groups[letter])) for name in patients for letter in patients[name]]


def contents(found):
    letters = ("".join(slide.image.group[0] for slide in bag.slides) for bag in found)
    return sorted(zip(letters, (bag.positive for bag in found), strict=True))


@pytest.mark.parametrize(
    ("rule", "positive", "negative"),
    [
        ("mix-and-match", ["du", "duu"], ["n", "n"]),
        ("slide", ["d", "d", "u", "u", "u"], ["n", "n"]),
        ("subject", ["d", "duu", "u"], ["nn"]),
    ],
)
def test_bagging_rules(rule, positive, negative):
    found = bags.RULES[rule](slides_of(a="nn", b="duu", c="d", e="u"), np.random.default_rng(0))
    assert contents(found) == sorted([(p, True) for p in positive] + [(n, False) for n in negative])


def test_one_slide_cannot_take_all_of_a_mixed_bag():
    strong, weak = slides_of(a="du")
    logits = {strong: np.array([6, 9, 8, 7]), weak: np.array([1, 0, 2, -1])}
    mixed = bags.top_tiles(bags.Bag([strong, weak], True), logits, 4)
    assert mixed == [(strong, 1), (strong, 2), (weak, 2), (weak, 0)]
    assert [tile for _, tile in bags.top_tiles(bags.Bag([strong], True), logits, 3)] == [1, 2, 3]


def test_every_fold_has_normal_and_disease_when_patients_have_both():
    slides = slides_of(a="n", b="nd", c="nud", e="d", f="u", g="u")
    for seed in range(20):
        folds = bags.stratified_folds(slides, 3, np.random.default_rng(seed))
        assert sum(len(bags.by_patient(fold)) for fold in folds) == 6
        assert all(bags.in_group(f, "normal") and bags.in_group(f, "disease") for f in folds)


@pytest.mark.parametrize(
    ("side", "magnification", "window", "step", "top"),
    [
        (128, "high", 32, 32, 4),
        (1024, "high", 128, 128, 4),
        (8000, "high", 256, 256, 10),
        (8000, "medium", 512, 256, 10),
        (8000, "low", 1024, 204, 10),
    ],
)
def test_tiles_scale_with_the_image_and_reach_its_edge(side, magnification, window, step, top):
    images = [image(shape=(side, side))]
    tiling = Tiling.of(images, magnification, 256, None)
    assert (tiling.window, tiling.stride * tiling.shrink) == (window, step)
    assert tiling.top_count(images) == top
    assert tiling.corners((side, side)).max() * tiling.shrink + window == side


@pytest.mark.parametrize("block", [50, 1024])
def test_cached_tiles_are_the_images_pixels_whatever_the_block(few, monkeypatch, block):
    monkeypatch.setattr(tiles, "BLOCK", block)
    (scratch := few / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    first = open_cohort(few, None, None).images[0]
    pixels = tifffile.imread(first.path)[[3, 1], :159, :159]
    expected = np.sqrt(pixels.reshape(2, 53, 3, 53, 3).mean(axis=(2, 4))).transpose(1, 2, 0)
    (slide,) = read_tiled([first], ["nadh", "PanCK"], Tiling(32, 3, 32))
    assert slide.tile(1) == pytest.approx(expected[:32, 21:], rel=1e-3)
    assert slide.tile(1, (5, 5)) == pytest.approx(expected[5:37, 21:], rel=1e-3)
    np.testing.assert_array_equal(*slide.batches(), [slide.tile(n) for n in range(4)])
    assert slide.means == pytest.approx(pixels.mean(axis=(1, 2)), rel=1e-5)
    assert not list(scratch.iterdir())


def test_a_project_gives_its_images_patients_and_stains(pilot):
    images = open_cohort(pilot, None, None).images
    assert [found.patient for found in images[:3]] == ["simulated-1", "simulated-1", "simulated-2"]
    assert images[0].stains[:4] == ["DNA1", "CD3", "PanCK", "CD20"]


def test_a_tile_is_annotated_from_half_its_area(tmp_path):
    mask = np.zeros((64, 64), np.uint8)
    mask[:16, 32:], mask[32:47, :32] = 255, 255
    tifffile.imwrite(tmp_path / "s.tif", mask)
    annotated = annotated_tiles(tmp_path, [image()], Tiling(16, 2, 16))
    assert annotated["s"].tolist() == [False, True, False, False]
    with pytest.raises(InputError, match="the size of"):
        annotated_tiles(tmp_path, [image(shape=(64, 80))], Tiling(16, 2, 16))


def test_another_pixel_size_is_refused():
    checks.require_fit([image(pixel_size=0.66), image()], Tiling(32, 1, 32), 0.65)
    with pytest.raises(InputError, match="Resample"):
        checks.require_fit([image(pixel_size=0.325)], Tiling(32, 1, 32), 0.65)


@pytest.mark.parametrize("true", [0.5, 0.8, 0.95])
def test_the_interval_covers_the_true_auc_with_six_normal_patients(true):
    rng = np.random.default_rng(0)
    positive = rng.normal(2**0.5 * ndtri(true), 1, (500, 41, 1))
    aucs = (positive > rng.normal(size=(500, 1, 6))).mean(axis=(1, 2))
    low, high = np.array([auc_interval(auc, 41, 6) for auc in aucs]).T
    assert 0.93 < np.mean((low <= true) & (true <= high)) < 0.995


def test_resnet34_has_the_published_size():
    model = Network("resnet34", 32, 3).model
    # With a head for ImageNet's 1,000 classes, in place of this one for 1, it has 21,797,672.
    assert sum(np.prod(w.shape) for w in model.trainable_weights) == 21_797_672 - 999 * 513


def test_simulated_groups_have_equal_channel_means(slides):
    images = open_cohort(slides, None, None).images
    means = np.array([tifffile.imread(found.path).mean(axis=(1, 2)) for found in images])
    labels = np.array([found.about["diagnosis"] for found in images])
    for label in set(labels):
        assert means[labels == label].mean(axis=0) == pytest.approx([200] * len(CHANNELS), rel=0.08)
