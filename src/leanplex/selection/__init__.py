"""Panel selection methods behind one contract."""

from leanplex.selection import correlation, greedy, random, subspace
from leanplex.selection.problem import Method

METHODS: dict[str, Method] = {
    "greedy": greedy.greedy,
    "correlation": correlation.correlation,
    "subspace": subspace.subspace,
    "random": random.random,
}
DEFAULT_METHOD = "greedy"
