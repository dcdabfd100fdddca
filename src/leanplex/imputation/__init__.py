"""Imputers behind one contract, with intervals, the sample check and repair."""

from leanplex.imputation.base import Imputer
from leanplex.imputation.linear import LinearImputer
from leanplex.imputation.mae import MaeImputer
from leanplex.imputation.mevae import MevaeImputer
from leanplex.imputation.pixel import PixelImputer
from leanplex.imputation.pixel_settings import Training
from leanplex.imputation.substitution import SubstitutionImputer
from leanplex.imputation.table import TableImputer

IMPUTERS: dict[str, type[Imputer]] = {
    imputer.name: imputer
    for imputer in (TableImputer, LinearImputer, SubstitutionImputer, MaeImputer, MevaeImputer)
}


def make_imputer(
    kind: type[Imputer], seed: int, training: Training, *, any_panel: bool = False
) -> Imputer:
    if issubclass(kind, PixelImputer):
        return kind(seed=seed, any_panel=any_panel, training=training)
    return kind(seed=seed, any_panel=any_panel)
