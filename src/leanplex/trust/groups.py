"""Compare each group of patients with a reference group, and check how the stained were picked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.trust.inference import Group, difference

COLUMNS = [
    *("name", "group", "reference", "difference", "low", "high", "p_value", "q_value", "worth"),
    *("kind", "source", "gate", "group_share", "reference_share", "group_patients"),
    *("group_stained", "reference_patients", "reference_stained", "flag"),
]
NAME = ["kind", "name"]
# How often a cohort whose fully stained patients were picked at random is flagged all the same.
FALSE_ALARMS = 0.02
NOT_RANDOM = "not picked at random"


def by_patient(samples: pd.DataFrame) -> pd.DataFrame:
    """Each patient's mean shares in each group.

    Of a patient with stained and reduced samples, only the stained count, so that the two means
    are of the same tissue.
    """
    keys, known = ["group", "patient", *NAME], samples["measured"].notna()
    used = known | ~known.groupby([samples[key] for key in keys]).transform("any")
    return samples[used].groupby(keys, sort=False)[["measured", "imputed"]].mean().reset_index()


@dataclass(frozen=True, eq=False)
class Cohort:
    """`names` has a row for each column of the groups' arrays."""

    names: pd.DataFrame
    groups: dict[str, Group]

    @classmethod
    def of(cls, patients: pd.DataFrame) -> Self:
        names = patients[NAME].drop_duplicates(ignore_index=True)

        def group(rows: pd.DataFrame) -> Group:
            measured, imputed = (
                rows.pivot(index="patient", columns=NAME, values=source).reindex(
                    columns=pd.MultiIndex.from_frame(names)
                )
                for source in ("measured", "imputed")
            )
            return Group.of(np.array(measured.index), measured.to_numpy(), imputed.to_numpy())

        return cls(names, {str(name): group(rows) for name, rows in patients.groupby("group")})

    def compared_with(self, reference: str) -> pd.DataFrame:
        """A row for each name and other group. `enough` says which have the patients they need."""
        from scipy.stats import false_discovery_control  # slow to load

        base, tables = self.groups[reference], []
        for name, group in self.groups.items():
            if group is not base:
                helped = (group.stained < group.size) | (base.stained < base.size)
                tables.append(
                    self.names.assign(
                        group=name,
                        reference=reference,
                        **difference(group, base),
                        source=np.where(helped, "imputed", "measured"),
                        group_patients=group.size,
                        group_stained=group.stained,
                        reference_patients=base.size,
                        reference_stained=base.stained,
                        enough=group.enough & base.enough,
                    )
                )
        table = pd.concat(tables, ignore_index=True)
        tested = table["p_value"][table["enough"]]
        return table.assign(q_value=pd.Series(false_discovery_control(tested), tested.index))

    def not_random(self) -> dict[str, list[str]]:
        """By group, the names whose shares set its fully stained patients apart from the rest."""
        chances = {
            (name, column): p_value
            for name, group in self.groups.items()
            for column, p_value in enumerate(picking_chances(group))
            if not np.isnan(p_value)
        }
        found: dict[str, list[str]] = {}
        for name, column in sorted(chances, key=chances.__getitem__):
            if chances[name, column] < FALSE_ALARMS / len(chances):
                found.setdefault(name, []).append(self.names["name"][column])
        return found


def picking_chances(group: Group) -> Array:
    """For each share that all patients have, the chance of a random pick being as one-sided."""
    from scipy.stats import mannwhitneyu

    known = ~np.isnan(group.measured)
    picks = np.unique(known[:, group.enough & (group.stained < group.size)], axis=1).T
    chances = np.full((len(picks) + 1, known.shape[1]), np.nan)
    for row, picked in zip(chances, picks, strict=False):
        for column, shares in enumerate(group.imputed.T):
            ours, rest = (part[~np.isnan(part)] for part in (shares[picked], shares[~picked]))
            if len(ours) and len(rest) and np.nanmin(shares) < np.nanmax(shares):
                row[column] = mannwhitneyu(ours, rest).pvalue * len(picks)
    return np.asarray(np.fmin.reduce(chances))
