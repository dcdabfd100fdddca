"""`gradient`: stain the markers whose latent numbers move an ME-VAE's reconstruction most."""

import numpy as np

from leanplex.imputation.pixel.mevae import MevaeImputer
from leanplex.selection.problem import Chooser, Evidence

CELLS = 512


def gradient(evidence: Evidence) -> Chooser:
    assert isinstance(evidence.estimator, MevaeImputer)
    importance = np.mean(evidence.estimator.importance(evidence.views(CELLS)), axis=0)
    return lambda rules, size: rules.fill(size, lambda _: importance * evidence.weights)
