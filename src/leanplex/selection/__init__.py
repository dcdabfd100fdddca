"""Panel selection methods behind one contract."""

from leanplex.selection import correlation, gradient, greedy, random, subspace
from leanplex.selection.problem import Method

METHODS: dict[str, Method] = {
    "greedy": greedy.greedy,
    "correlation": correlation.correlation,
    "subspace": subspace.subspace,
    "gradient": gradient.gradient,
    "random": random.random,
}
DEFAULT_METHOD = "correlation"
