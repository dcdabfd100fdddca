"""How well scores tell groups apart, and what simpler scores would do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leanplex.cells.sample import Array
from leanplex.signatures.bags import by_patient, in_group, mix_and_match
from leanplex.signatures.cohort import DISEASE, NORMAL, UNCERTAIN
from leanplex.signatures.tiles import Tiled, level

NORMAL_975 = 1.959964
COMPARISONS = {group: f"{group} against normal" for group in (DISEASE, UNCERTAIN)}
MAIN = COMPARISONS[DISEASE]


@dataclass(frozen=True, eq=False)
class Roc:
    """Scores that should be high against those that should be low, and the patients behind each."""

    positive: Array
    negative: Array
    patients: tuple[int, int]

    @property
    def labelled(self) -> tuple[Array, Array]:
        labels = np.repeat([1, 0], [len(self.positive), len(self.negative)])
        return labels, np.concatenate([self.positive, self.negative])

    @property
    def auc(self) -> tuple[float, float, float]:
        """The AUC, and the ends of its 95% interval."""
        auc = float(roc_auc_score(*self.labelled))
        return auc, *auc_interval(auc, *self.patients)


def auc_interval(auc: float, positives: int, negatives: int) -> tuple[float, float]:
    """The true AUCs from which `auc` is under 1.96 standard errors away.

    A bootstrap would give 1 to 1 whenever a few normal samples happen to be separated.
    """

    def excess(true: float) -> float:
        others = (positives + negatives) / 2 - 1
        overlap = 1 + others * ((1 - true) / (2 - true) + true / (1 + true))
        variance = true * (1 - true) * overlap / (positives * negatives)
        return (auc - true) ** 2 - NORMAL_975**2 * variance

    inside = min(max(auc, 1e-9), 1 - 1e-9)
    return brentq(excess, 0, inside) if auc else 0.0, brentq(excess, inside, 1) if auc < 1 else 1.0


def rocs(
    scores: Mapping[Tiled, float], others: Mapping[str, Mapping[Tiled, float]]
) -> dict[str, Roc]:
    """Each comparison that the labels allow. `others` are other ways to score the main one."""
    slides = list(scores)
    normal, disease, uncertain = (in_group(slides, g) for g in (NORMAL, DISEASE, UNCERTAIN))

    def roc(bags: Sequence[Sequence[Tiled]], by: Mapping[Tiled, float]) -> Roc:
        positive = np.array([max(by[slide] for slide in bag) for bag in bags])
        patients = len(by_patient([bag[0] for bag in bags])), len(by_patient(normal))
        return Roc(positive, np.array([by[slide] for slide in normal]), patients)

    found = {}
    if normal and disease:
        for name, by in {MAIN: scores, **{f"{MAIN}, by {n}": others[n] for n in others}}.items():
            found[name] = roc([[slide] for slide in disease], by)
    if normal and uncertain:
        found[COMPARISONS[UNCERTAIN]] = roc([[s] for s in uncertain], scores)
    if normal and disease and uncertain:
        bags = mix_and_match(slides, np.random.default_rng(0))
        found["mixed bags against normal"] = roc([b.slides for b in bags if b.positive], scores)
    return found


def group_aucs(curves: Mapping[str, Roc]) -> dict[str, tuple[float, float, float]]:
    return {group: curves[name].auc for group, name in COMPARISONS.items() if name in curves}


def mean_intensity_logits(training: Sequence[Tiled], tested: Sequence[Tiled]) -> Array:
    """Logistic regression on each slide's channel means: all that is known without tiles."""
    training = in_group(training, NORMAL, DISEASE)
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    model.fit([level(s.means) for s in training], [s.image.group == DISEASE for s in training])
    return np.asarray(model.decision_function([level(slide.means) for slide in tested]))
