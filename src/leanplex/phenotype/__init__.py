"""Teach cell types with a few answers, call them on any project, and count analytes in them."""

from leanplex.phenotype.agreement import Agreement, compare
from leanplex.phenotype.analytes import analyte
from leanplex.phenotype.applying import apply
from leanplex.phenotype.classifier import Classifier
from leanplex.phenotype.learning import learn
from leanplex.phenotype.results import Analyte, Phenotypes

__all__ = [
    "Agreement",
    "Analyte",
    "Classifier",
    "Phenotypes",
    "analyte",
    "apply",
    "compare",
    "learn",
]
