"""Imputers behind one contract, with intervals, the sample check and repair."""

from leanplex.imputation.base import Imputer
from leanplex.imputation.linear import LinearImputer
from leanplex.imputation.substitution import SubstitutionImputer
from leanplex.imputation.table import TableImputer

IMPUTERS: dict[str, type[Imputer]] = {
    imputer.name: imputer for imputer in (TableImputer, LinearImputer, SubstitutionImputer)
}
