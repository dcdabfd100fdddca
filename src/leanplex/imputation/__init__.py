"""Imputers behind one contract."""

from leanplex.imputation.base import Imputer
from leanplex.imputation.linear import LinearImputer
from leanplex.imputation.pixel.mae import MaeImputer
from leanplex.imputation.pixel.mevae import MevaeImputer
from leanplex.imputation.substitution import SubstitutionImputer
from leanplex.imputation.table.imputer import TableImputer

IMPUTERS: dict[str, type[Imputer]] = {
    imputer.name: imputer
    for imputer in (TableImputer, LinearImputer, SubstitutionImputer, MaeImputer, MevaeImputer)
}
