"""`compare`: differences in share between groups, from fully stained and reduced samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leanplex.errors import InputError, listed
from leanplex.imputation.devices import running_on
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, open_project
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.tables.columns import Roles
from leanplex.report.templating import render
from leanplex.steps.cohort import NO_SHARES, gate_notes
from leanplex.steps.compare_samples import Counted, count_samples, read, with_measured_types
from leanplex.trust.groups import COLUMNS, NAME, NOT_RANDOM, Cohort, by_patient
from leanplex.trust.inference import FEWEST_MEASURED, FEWEST_STAINED
from leanplex.trust.model import Model

TABLES = ("comparisons", "patient_shares")
FILES = (*(f"{name}.csv" for name in TABLES), "report.html")
# The false discovery rate at which a difference is reported as found.
DISCOVERY = 0.05


@dataclass(frozen=True, eq=False)
class Comparisons:
    """The tables are those of the files with the same names.

    `refused` says what was not compared, and why. `flags` put the imputed differences in doubt.
    """

    comparisons: pd.DataFrame
    patient_shares: pd.DataFrame
    refused: list[str]
    flags: list[str]
    notes: list[str]

    @property
    def found(self) -> pd.DataFrame:
        return self.comparisons[self.comparisons["q_value"] < DISCOVERY]


def compare(
    cohort: Input,
    model: Model | Path | str,
    out: Path | str | None = None,
    *,
    by: str,
    reference: object = None,
    gates: Sheet | None = None,
    cell_types: Sheet | None = None,
    force: bool = False,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Comparisons:
    """Compare each group in the samples' column `by` with the `reference` group, or the first.

    The fully stained patients must have been picked at random within each group.
    """
    given, model = model, model if isinstance(model, Model) else load_model(model)
    if model.caller is None:
        raise InputError(NO_SHARES)
    project = open_project(cohort, samples=samples, markers=markers, columns=columns)
    if model.imputer.needs_pixels:
        require_pixels(project.tissues, f"this {model.imputer.name} model")
    inputs = [cohort, given, gates, cell_types, *project.inputs]
    settings = {"by": by, "reference": reference and str(reference), "force": force}
    settings |= {"gates": gates is not None, "cell_types": cell_types is not None}
    settings |= model_record(given)
    with (
        running_on(device, needed=model.imputer.needs_pixels),
        output_folder(
            out,
            "compare",
            writes=FILES,
            inputs=inputs,
            settings=settings,
            overwrite=overwrite,
            images=model.imputer.needs_pixels,
        ) as folder,
    ):
        grouped, notes = read(project, model, by, gates)
        grouped, type_notes = with_measured_types(grouped, project, model, cell_types)
        notes += type_notes
        base = reference_among(sorted(set(grouped.values())), reference, by)
        crop = Cropper(project.tissues, model.imputer.crop_side, folder)
        counted = count_samples(model, grouped, crop, force=force)
        result = compute(counted, base, notes + gate_notes(model, model.imputer.markers, gates))
        if folder:
            for name in TABLES:
                write_summary(getattr(result, name), folder / f"{name}.csv")
            shown = {"model": model.description, "by": by, "result": result, "rate": DISCOVERY}
            render(folder, "compare", data=project.name, **shown)
    return result


def reference_among(groups: Sequence[str], reference: object, by: str) -> str:
    if len(groups) < 2:
        raise InputError(f"Every sample has {by} {groups[0]}. Give samples of at least two groups.")
    if reference is not None and str(reference) not in groups:
        raise InputError(f"No sample has {by} {reference}. Give one of {listed(groups)}.")
    return groups[0] if reference is None else str(reference)


def compute(counted: Counted, reference: str, notes: list[str]) -> Comparisons:
    patients = by_patient(counted.shares)
    sizes = patients.groupby("group")["patient"].nunique()
    large = sizes.index[sizes >= FEWEST_MEASURED]
    if reference not in large or len(large) < 2:
        raise InputError(
            f"Too few patients to compare: {reference} and another group each need at least "
            f"{FEWEST_MEASURED}, and the groups have {counts(sizes.to_dict())}. "
            + " ".join(counted.refused[:1])
        )
    cohort = Cohort.of(patients[patients["group"].isin(large)])
    table, picked = cohort.compared_with(reference), cohort.not_random()
    doubted = table[["group", "reference"]].isin(list(picked)).any(axis=1)
    table["flag"] = (doubted & (table["source"] == "imputed")).map({True: NOT_RANDOM, False: ""})
    table = table.join(counted.shares.groupby(NAME)["gate"].max(), on=NAME)
    refused = counted.refused + refusals(table[~table["enough"]])
    if lone := sizes.index.difference(large).tolist():
        refused.append(f"Not compared, with only one patient: {listed(lone)}.")
    flags = [
        f"The fully stained patients of {group} differ from its others in {listed(names, 4)}, so "
        "they were hardly picked at random, and its imputed differences may be wrong. "
        "Stain a random part of the group fully."
        for group, names in picked.items()
    ]
    comparisons = table[table["enough"]][COLUMNS].reset_index(drop=True)
    return Comparisons(comparisons, patients, refused, flags, notes + counted.notes)


def refusals(rows: pd.DataFrame) -> list[str]:
    keys = ["source", "group", "group_stained", "reference", "reference_stained"]
    return [
        f"Not compared between {group} and {reference}: {listed(part['name'])}. Each group needs "
        f"{FEWEST_STAINED if source == 'imputed' else FEWEST_MEASURED} patients who are stained "
        f"for them, and they have {counts({group: ours, reference: theirs})}. "
        "Pick more at random, and stain them fully."
        for (source, group, ours, reference, theirs), part in rows.groupby(keys)
    ]


def counts(groups: Mapping[object, object]) -> str:
    return listed(f"{count} ({group})" for group, count in groups.items()) or "none"
