"""Signatures on simulated slides whose groups have equal channel means.

python benchmarks/signatures_simulated.py learn      the whole command, with default settings
python benchmarks/signatures_simulated.py compare    bagging rules and magnifications, 5 seeds
"""

import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from datasets import report
from sklearn.metrics import roc_auc_score

from leanplex import signatures
from leanplex.signatures import bags
from leanplex.signatures.cohort import with_groups
from leanplex.signatures.networks import Network
from leanplex.signatures.presets import PRESETS
from leanplex.signatures.reading import open_cohort, read_tiled
from leanplex.signatures.simulation import CHANNELS, write_slides
from leanplex.signatures.tiles import Tiling
from leanplex.signatures.training import Trainer

LABELS = {"label": "diagnosis", "normal": "normal", "uncertain": "margin"}
# Magnification, bagging rule, and the share of a bag's top tiles that one slide may supply.
VARIANTS = {
    "mix-and-match": ("high", "mix-and-match", bags.SLIDE_SHARE),
    "slide": ("high", "slide", bags.SLIDE_SHARE),
    "subject": ("high", "subject", bags.SLIDE_SHARE),
    "mix-and-match, no limit per slide": ("high", "mix-and-match", 1),
    "medium magnification": ("medium", "mix-and-match", bags.SLIDE_SHARE),
    "low magnification": ("low", "mix-and-match", bags.SLIDE_SHARE),
}


@contextmanager
def simulated(patients, seed):
    with TemporaryDirectory() as folder:
        write_slides(Path(folder), patients, seed=seed)
        yield Path(folder), pd.read_csv(Path(folder, "samples.csv")).fillna("").set_index("sample")


def aucs(scores, truth):
    """Slides that carry each signature, against the normal ones."""
    truth, found = truth.loc[scores.index], {}
    for signature in ("overlap", "specks"):
        used = (truth["planted"] == signature) | (truth["diagnosis"] == "normal")
        found[f"auc_{signature}"] = roc_auc_score(truth["planted"][used] != "", scores[used])
    return found


def learn():
    with simulated(15, seed=0) as (folder, truth):
        wall, cpu = time.perf_counter(), time.process_time()
        result = signatures.learn(folder, regions=folder / "regions", **LABELS)
    figures = aucs(result.scores.set_index("sample")["score"], truth)
    figures |= {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}
    report("signatures-simulated", pd.DataFrame([figures]))
    for name in ("metrics", "groups", "occlusion"):
        report(f"signatures-simulated-{name}", getattr(result, name))


@cache
def trainer(top):
    return Trainer(Network("small", 32, len(CHANNELS)), PRESETS["small"], None, top)


def one_network(slides, truth, rule, seed):
    """Train on the first half of the patients, stopping on a fifth of those; score the rest."""
    learned, tested = slides[: len(slides) // 2], slides[len(slides) // 2 :]
    rng, fitter = (
        np.random.default_rng(seed),
        trainer(slides[0].tiling.top_count([slides[0].image])),
    )
    fitter.rule = bags.RULES[rule]
    validation = bags.stratified_folds(learned, 5, rng)[0]
    member, _ = fitter.fit([s for s in learned if s not in validation], validation, rng)
    fitter.network.load(member)
    logits = {slide.image.sample: fitter.network.tile_logits(slide) for slide in tested}
    scores = pd.Series({name: bags.slide_logit(logits[name], fitter.top) for name in logits})
    clean = truth.index[truth["planted"] == ""].intersection(scores.index)
    return aucs(scores, truth) | {"false_tiles": np.mean([logits[name] > 0 for name in clean])}


def compare():
    rows = []
    for seed in range(1, 6):
        with simulated(30, seed) as (folder, truth):
            images, _ = with_groups(open_cohort(folder, None, None), *LABELS.values())
            for name, (magnification, rule, share) in VARIANTS.items():
                tiling = Tiling.of(images, magnification, PRESETS["small"].tile, None)
                slides = read_tiled(images, CHANNELS, tiling)
                with patch.object(bags, "SLIDE_SHARE", share):
                    rows.append({"variant": name, **one_network(slides, truth, rule, seed)})
                print(seed, rows[-1], flush=True)
    table = pd.DataFrame(rows).groupby("variant", sort=False).agg(["mean", "std", "min"])
    report("signatures-compared", table.set_axis(table.columns.map(" ".join), axis=1))


if __name__ == "__main__":
    {"learn": learn, "compare": compare}[sys.argv[1]]()
