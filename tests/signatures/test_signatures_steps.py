import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.image import imread
from sklearn.metrics import roc_auc_score

from leanplex import InputError, signatures
from leanplex.io.sheets.annotations import read_weights
from leanplex.signatures import explain, learning
from leanplex.signatures.simulation import CHANNELS
from leanplex.signatures.training import Trainer

LABELS = {"label": "diagnosis", "normal": "normal", "uncertain": "margin"}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("signatures") / "learned"


@pytest.fixture(scope="module")
def learned(slides, out):
    return signatures.learn(slides, out, regions=slides / "regions", repeats=1, **LABELS)


def edit_image(folder, sample, change):
    path = folder / "registration" / f"{sample}.ome.tif"
    pixels = change(tifffile.imread(path))
    tifffile.imwrite(path, pixels, photometric="minisblack", metadata={"axes": "CYX"})


@pytest.mark.parametrize("signature", ["overlap", "specks"])
def test_signatures_that_means_cannot_show_are_found(learned, slides, signature):
    table = pd.read_csv(slides / "samples.csv").merge(learned.scores, on="sample")
    table = table[(table["planted"] == signature) | (table["diagnosis"] == "normal")]
    assert roc_auc_score(table["planted"] == signature, table["score"]) >= 0.95
    by_means = learned.metrics["comparison"].str.contains("mean intensities")
    assert learned.metrics["auc"][by_means].item() < 0.75


def test_signatures_are_located(learned, slides, out):
    groups = learned.groups.set_index("group")
    assert groups.loc[["disease", "uncertain"], "coverage"].min() > 0.6
    assert groups.loc["normal", "positive_ratio"] < 0.05
    lesion = tifffile.imread(slides / "regions/simulated-1-0.tif") > 0
    heat = imread(out / "heatmaps/simulated-1-0.png")[..., :3].mean(axis=-1)
    assert roc_auc_score(lesion.ravel(), heat.ravel()) > 0.85


def test_occlusion_names_the_planted_channels_and_design_reads_the_weights(learned, out):
    ranked = learned.occlusion.groupby("group")["marker_name"].agg(list)
    assert ranked["uncertain"][0] == "NADH"
    assert set(ranked["disease"][:2]) == {"PanCK", "SMA"}
    weights = pd.Series(read_weights(out / "weights.csv", CHANNELS, CHANNELS), CHANNELS)
    assert weights[["PanCK", "SMA", "NADH"]].min() > 2 * weights[["DNA", "CD45"]].max()


def test_integrated_gradients_add_up_to_the_rise_in_logit(learned, slides):
    network, member = learned.model.network, learned.model.members[0]
    network.load(member)
    pixels = tifffile.imread(slides / "registration/simulated-1-0.ome.tif")[:, :32, :32]
    (tile,) = member.standardised(np.sqrt(pixels.transpose(1, 2, 0))[None])
    flat, whole = network.logits(np.stack([0 * tile, tile]))
    parts = explain.integrated_gradients(network, tile, batch=12)
    assert parts.sum() == pytest.approx(whole - flat, abs=0.05)


def test_the_command_applies_a_saved_model_to_each_sample_alone(learned, out, few, cli, tmp_path):
    labels = "--label", "diagnosis", "--normal", "NORMAL", "--uncertain", "margin"
    model, new = out / "model.leanplex", tmp_path / "new"
    assert cli("signatures", "apply", few, "--model", model, *labels, "-o", new).code == 0
    assert pd.read_csv(new / "metrics.csv")["auc"][0] > 0.9
    scores = pd.read_csv(new / "scores.csv").set_index("sample")["score"]
    # The same image alone, with its channels in another order.
    edit_image(few, "simulated-1-0", lambda pixels: pixels[::-1])
    (sheet := few / "one.csv").write_text("sample,image\none,registration/simulated-1-0.ome.tif")
    markers = pd.DataFrame({"marker_name": CHANNELS[::-1]})
    alone = signatures.apply(sheet, learned.model, markers=markers).scores["score"].item()
    assert alone == pytest.approx(scores["simulated-1-0"], abs=1e-5)


def test_apply_marks_training_patients_and_odd_images(learned, slides, few):
    shutil.copy(slides / "registration/simulated-1-0.ome.tif", few / "registration")
    edit_image(few, "simulated-0-0", lambda pixels: pixels * 5)
    result = signatures.apply(few, learned.model, **LABELS)
    assert set(result.scores["patient"][result.scores["seen_in_training"]]) == {"simulated-1"}
    assert result.metrics["patients"][0] == 2
    assert [note[:32] for note in result.notes if "Doubt" in note] == [
        "Doubt the score of simulated-0-0"
    ]


def test_painted_channels_are_not_scored(learned, few):
    markers = pd.DataFrame({"marker_name": CHANNELS, "imputed": np.array(CHANNELS) == "SMA"})
    with pytest.raises(InputError, match="SMA is on record as imputed"):
        signatures.apply(few, learned.model, markers=markers)


@pytest.mark.parametrize("change", [{"members": 6}, {"network": "os.system"}, {"dimmest": [1]}])
def test_a_damaged_model_is_refused(learned, out, tmp_path, change):
    with (
        zipfile.ZipFile(out / "model.leanplex") as good,
        zipfile.ZipFile(tmp_path / "model", "w") as bad,
    ):
        for name in set(good.namelist()) - {"model.json"}:
            bad.writestr(name, good.read(name))
        bad.writestr("model.json", json.dumps(json.loads(good.read("model.json")) | change))
    with pytest.raises(InputError, match="damaged"):
        signatures.load_model(tmp_path / "model")


def test_no_patient_is_scored_by_a_network_that_saw_them(few, cli, monkeypatch, tmp_path):
    seen, scored, fit, mean_logits = {}, {}, Trainer.fit, learning.mean_logits

    def watched_fit(self, training, validation, rng):
        member, losses = fit(self, training, validation, rng)
        seen[member] = [{slide.image.patient for slide in part} for part in (training, validation)]
        return member, losses

    monkeypatch.setattr(Trainer, "fit", watched_fit)
    monkeypatch.setattr(learning, "mean_logits", lambda n, j: scored.update(j) or mean_logits(n, j))
    monkeypatch.setattr(learning, "write_page", lambda *_: None)
    samples = pd.read_csv(few / "samples.csv")
    samples.loc[4, "diagnosis"] = ""
    samples.to_csv(few / "samples.csv", index=False)
    options = "--label", "diagnosis", "--normal", "normal", "--epochs", 1, "--repeats", 1
    run = cli("signatures", "learn", few, *options, "-o", tmp_path / "out")
    assert "No signature is shown" in run.out
    assert len(scored) == 3
    for member, slides in scored.items():
        training, validation = seen[member]
        assert not training & validation
        assert not (training | validation) & {slide.image.patient for slide in slides}
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert scores["sample"].tolist() == samples["sample"].tolist()
    assert scores["group"][4] == "unlabelled"


def other_image(folder):
    return tifffile.imread(folder / "registration/simulated-2-0.ome.tif")


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"label": "stage"}, None, "no column stage"),
        ({"normal": "healthy"}, None, "margin, normal, tumour, and --normal is healthy"),
        ({"normal": "margin"}, None, "one of its own"),
        ({"label": "patient", "normal": "simulated-0", "uncertain": None}, None, "from 1 patients"),
        ({"bagging": "bulk"}, None, "mix-and-match, slide, subject"),
        ({"folds": 2}, None, "--folds is 2"),
        ({"ignore": CHANNELS}, None, "0 channels"),
        ({"regions": "nowhere"}, None, "no mask"),
        ({}, lambda pixels, _: pixels[:, :20], "0-0.ome.tif is 20 x 160 pixels"),
        ({}, lambda pixels, _: pixels[:4], "0-0.ome.tif has 4 channels"),
        ({}, lambda pixels, _: pixels * 0 + 7, "0-0.ome.tif is blank"),
        ({}, lambda pixels, _: pixels * np.float32("nan"), "0-0.ome.tif has pixels that are not"),
        ({}, lambda _, folder: other_image(folder), "the same pixels"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(few, tmp_path, options, change, message):
    if change:
        edit_image(few, "simulated-0-0", lambda pixels: change(pixels, few))
    with pytest.raises(InputError, match=message):
        signatures.learn(few, tmp_path / "out", **LABELS | options)
    assert list(tmp_path.iterdir()) == [few]


@pytest.mark.slow
def test_the_report_shows_its_figures_and_names_stay_text(learned, out, few, tmp_path, page):
    name = "=<b>..\\$x^$"
    (sheet := few / "one.csv").write_text(
        f"sample,image\n{name},registration/simulated-1-0.ome.tif"
    )
    signatures.apply(sheet, learned.model, tmp_path / "new", markers=few / "markers.csv")
    for folder, figures in ((out, 5), (tmp_path / "new", 4)):
        page.goto((folder / "report.html").as_uri())
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert drawn == [True] * figures
    assert name in page.inner_text("body")
    assert f"'{name}" in (tmp_path / "new/scores.csv").read_text()
