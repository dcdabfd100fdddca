"""The two networks, and the selection methods that consult them. The data is simulated."""

from dataclasses import replace

import numpy as np
import pytest

import leanplex
from leanplex.cells.crops import CropCache, Frame, Stretch, blank_crops
from leanplex.cells.ranks import spearman
from leanplex.cells.sample import Cells
from leanplex.cells.scaling import Scale
from leanplex.imputation import IMPUTERS, base, devices
from leanplex.imputation.base import Estimate
from leanplex.imputation.pixel import trainer
from leanplex.imputation.pixel.mae import MaeImputer
from leanplex.imputation.pixel.mevae import MevaeImputer
from leanplex.imputation.pixel.settings import Training
from leanplex.imputation.table import network
from leanplex.imputation.table.imputer import Schedule
from leanplex.io.model_file import read_archive, write_archive
from leanplex.io.output.checkpoints import Checkpoints
from leanplex.progress import listener
from leanplex.selection import METHODS
from leanplex.selection.problem import Evidence, Rules

MARKERS, PANEL, WITHHELD = ("DNA", "A", "twin", "hidden"), ["DNA", "A"], ["twin", "hidden"]
FREE = Rules(np.zeros(4, bool), np.zeros(4, bool), np.zeros((0, 4), bool))


def planted(seed, count=600, scrambled=()):
    """`twin` follows A's mean. `hidden` follows how much of A is on the rim: only pixels tell."""
    rng = np.random.default_rng(seed)
    dna, a, rim = rng.uniform(0.1, 0.9, (3, count, 1, 1))
    ring = np.pad(np.zeros((12, 12)), 2, constant_values=1)
    pattern = rim * ring / ring.mean() + (1 - rim) * (1 - ring) / (1 - ring.mean())
    planes = np.broadcast_arrays(dna, 0.4 * a * pattern, a * ring, rim, np.ones(1))
    crops = (255 * np.stack(planes, axis=1)).astype(np.uint8)
    for marker in scrambled:
        crops[:, MARKERS.index(marker)] = rng.integers(256, size=(count, 16, 16))
    cache = CropCache(
        MARKERS, Stretch(np.zeros(4), np.full(4, 255)), Frame(16, 16), crops.__getitem__
    )
    means = crops[:, :-1].mean(axis=(2, 3))
    return Cells(str(seed), MARKERS, means, crops=cache.crop_index(np.arange(count)))


@pytest.fixture(scope="module", params=[kind for kind in IMPUTERS.values() if kind.needs_pixels])
def imputer(request, hurried):
    with hurried():
        return request.param(training=Training(steps=300)).fit([planted(1), planted(2)], PANEL)


def imputed(imputer, cells):
    views = imputer.view(cells)
    return imputer.impute(views, WITHHELD), imputer.stain_patterns(views, WITHHELD)


def test_it_finds_what_only_pixels_show_and_where_it_lies(imputer):
    new = planted(3)
    values, patterns = imputed(imputer, new)
    assert spearman(new.values(WITHHELD), values).min() > 0.8
    assert patterns[:, 0, :2].mean() > 3 * patterns[:, 0, 4:12, 4:12].mean()


def test_a_withheld_or_failed_channel_changes_no_prediction(imputer):
    np.testing.assert_equal(
        imputed(imputer, planted(3, scrambled=WITHHELD)), imputed(imputer, planted(3))
    )
    pair = (planted(3, scrambled=scrambled).only(["A"]) for scrambled in ([], ["DNA"]))
    np.testing.assert_equal(*(imputed(imputer, cells) for cells in pair))


def test_chunk_size_and_the_model_file_change_nothing(imputer, monkeypatch, tmp_path):
    expected = imputer.estimate(views := imputer.view(planted(3, 150)), WITHHELD)
    write_archive(tmp_path / "model", "test", {}, imputer.parts())
    _, parts = read_archive(tmp_path / "model", "test")
    again = type(imputer).restore(MARKERS, PANEL, parts)
    monkeypatch.setattr(base, "CHUNK", 37)
    np.testing.assert_allclose(again.estimate(views, WITHHELD), expected, atol=1e-5)


def test_a_killed_training_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    taken = []

    class Killing(Checkpoints):
        def save(self, name, state):
            super().save(name, state)
            if state[0] == 4:
                raise KeyboardInterrupt

    def train(store, seed=0):
        def listen(steps, _):
            for step in steps:
                taken.append(step)
                yield step

        taken.clear()
        token = listener.set(listen)
        try:
            training = Training(steps=6, checkpoints=store)
            return MevaeImputer(training=training).fit([planted(seed, 100)], ["A"]).weights
        finally:
            listener.reset(token)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        with pytest.raises(KeyboardInterrupt):
            train(Killing(tmp_path))
    resumed = train(Checkpoints(tmp_path))
    assert taken == [4, 5]
    (checkpoint,) = tmp_path.iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    np.testing.assert_equal(train(Checkpoints(tmp_path)), resumed)
    assert taken == list(range(6))
    train(Checkpoints(tmp_path), seed=1)
    assert taken == list(range(6)), "another pilot took up this one's checkpoint"


def test_folds_start_afresh_and_the_final_network_goes_on_from_the_first(monkeypatch):
    runs = []

    class Recorder:
        """Its only weight counts the steps on each pilot's cells."""

        def __init__(self, new_network, preset, draw, seed, start):
            self.start = start[0] if start else np.zeros(3)

        def run(self, steps, task, store, name):
            runs.append(name)
            return [self.start + steps * np.eye(3)[len(runs) - 1]]

    monkeypatch.setattr(trainer, "Trainer", Recorder)
    monkeypatch.setattr(MevaeImputer, "fit_spread", lambda self, _: self)
    imputer, pilot = MevaeImputer(training=Training(steps=100)), [planted(1, 50), planted(2, 50)]
    folds = imputer.fit_folds([pilot[:1], pilot[1:]], PANEL)
    final = imputer.fit_from(folds, pilot)
    steps = [each.weights["network_0"].tolist() for each in (*folds, final)]
    assert steps == [[30, 0, 0], [0, 30, 0], [30, 0, 70]]
    assert len(set(runs)) == 3, "two trainings share a checkpoint"


@pytest.mark.slow
@pytest.mark.parametrize("kind", [MaeImputer, MevaeImputer])
def test_the_gpus_mixed_precision_trains_on_the_cpu_too(kind, monkeypatch):
    monkeypatch.setattr(Schedule, "steps", lambda *_: 1)
    monkeypatch.setattr(devices, "gpus", lambda: ["pretended"])
    imputer, pilot = kind(), [planted(1, 100)]
    imputer.markers, imputer.panel, imputer.scale = MARKERS, ("A",), Scale.fit(pilot)
    imputer.weights["brightness"] = np.full(4, 0.3)
    imputer.presets = {"cpu": replace(imputer.preset, batch=4)}
    draw = imputer.prepare(pilot, np.random.default_rng(0))
    training = trainer.Trainer(imputer.new_network, imputer.preset, draw, 0)
    before = training.network.get_weights()
    after = training.run(20, "test", None, "")
    assert training.network.compute_dtype == "float16"
    assert all(np.isfinite(array).all() and array.dtype == np.float32 for array in after)
    assert any((old != new).any() for old, new in zip(before, after, strict=True))


@pytest.mark.parametrize(("kind", "millions"), [(MaeImputer, 78), (MevaeImputer, 1.8)])
def test_the_published_presets_have_the_published_sizes(kind, millions, monkeypatch):
    monkeypatch.setattr(network, "predict", lambda *_: np.zeros((3, 1, 25), "f"))
    imputer = kind(training=Training(preset="published"))
    imputer.markers = tuple(map(str, range(25)))
    imputer.panel, imputer.weights["brightness"] = imputer.markers[:9], np.full(25, 0.3)
    cell = Cells("", imputer.panel, np.ones((1, 9)), crops=blank_crops(1, imputer.crop_side))
    imputer.scale = Scale.fit([cell])
    (built := imputer.new_network()).build_for(imputer.inputs(imputer.view(cell)))
    assert built.count_params() / 1e6 == pytest.approx(millions, rel=0.03)


@pytest.mark.slow
def test_gradient_passes_over_a_marker_that_explains_nothing():
    pilot = [planted(1)]
    pilot[0].crops["cache"][0].fetch.__self__[:, 0] = 0
    estimator = MevaeImputer(training=Training(steps=150)).fit(pilot, MARKERS)
    choose = METHODS["gradient"](Evidence(pilot, np.ones(4), estimator=estimator))
    assert not choose(FREE, 3)[0]
    assert choose(replace(FREE, keep=np.arange(4) == 0), 2).sum() == 2


@pytest.mark.parametrize("favourite", [0, 3])
def test_greedy_follows_its_adviser(favourite):
    class Adviser(MaeImputer):
        """It is right whenever its favourite is stained."""

        def estimate_chunk(self, views, columns):
            truth = views.crops["cache"][0].fetch(views.crops["place"]).mean(axis=(2, 3))
            return Estimate(*[truth[:, columns] * views.present[:, [favourite]]] * 2)

    pilot, estimator = [planted(1)], Adviser()
    estimator.markers, estimator.panel, estimator.scale = MARKERS, MARKERS, Scale.fit(pilot)
    choose = METHODS["greedy"](Evidence(pilot, np.ones(4), estimator=estimator))
    assert np.flatnonzero(choose(FREE, 1)).tolist() == [favourite]
    assert choose(FREE, 2)[favourite]


def test_cells_without_crops_are_refused(imputer):
    with pytest.raises(leanplex.InputError, match="images and masks"):
        imputed(imputer, replace(planted(3), crops=None))
