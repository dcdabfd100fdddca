"""Panel selection methods behind one contract."""

from leanplex.imputation.pixel.mevae import MevaeImputer
from leanplex.selection import correlation, gradient, greedy, random, subspace
from leanplex.selection.problem import Method

METHODS: dict[str, Method] = {
    "greedy": Method(greedy.greedy),
    "correlation": Method(correlation.correlation),
    "subspace": Method(subspace.subspace),
    "gradient": Method(gradient.gradient, estimator=MevaeImputer),
    "random": Method(random.random),
}
DEFAULT_METHOD = "correlation"
