"""Stain fewer markers, impute the rest, and know how far to trust each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leanplex.errors import InputError

if TYPE_CHECKING:
    from leanplex.io.model_file import load_model, save_model
    from leanplex.steps.adapt import adapt
    from leanplex.steps.compare import compare
    from leanplex.steps.demo import demo
    from leanplex.steps.design import design
    from leanplex.steps.evaluate import evaluate
    from leanplex.steps.impute import impute
    from leanplex.steps.repair import repair

__all__ = [
    "InputError",
    "adapt",
    "compare",
    "demo",
    "design",
    "evaluate",
    "impute",
    "load_model",
    "repair",
    "save_model",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `leanplex --help` need not wait for NumPy."""
    if name in ("order", "phenotype", "signatures"):
        return import_module(f"leanplex.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'leanplex' has no attribute {name!r}")
    module = "io.model_file" if name.endswith("_model") else f"steps.{name}"
    return getattr(import_module(f"leanplex.{module}"), name)
