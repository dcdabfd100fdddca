"""`evaluate`: score a model on fully stained samples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.ranks import standardise
from leanplex.cells.sample import Array, Cells, thin_out
from leanplex.cells.scaling import Scale, relative_gains
from leanplex.errors import InputError, listed
from leanplex.evaluation.accuracy import Scored, marker_metrics
from leanplex.evaluation.agreement import between_samples, sample_metrics
from leanplex.evaluation.clusters import cluster_agreement, type_recognition
from leanplex.evaluation.scores import FEWEST_CELLS, Comparison, gates_of
from leanplex.evaluation.similarity import Similarity
from leanplex.evaluation.splits import fold_units
from leanplex.imputation.devices import running_on
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, Project, open_project
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.tables.columns import Roles
from leanplex.progress import track
from leanplex.report.evaluate import evaluate_page
from leanplex.report.templating import percent
from leanplex.steps.cell_images import similarity_of
from leanplex.steps.cohort import gate_notes, gated, read_samples, with_panel_crops, with_true_types
from leanplex.steps.evaluate_types import type_metrics
from leanplex.threads import in_parallel
from leanplex.trust.calls import BOUNDS, SHARE_COLUMNS
from leanplex.trust.cell_types import TypeCalls
from leanplex.trust.check import Fault
from leanplex.trust.model import Model
from leanplex.trust.own_output import require_stained

CLUSTER_CELLS = 3000
TYPE_CELLS = 30_000
FILES = (
    "metrics.csv",
    "sample_metrics.csv",
    "clusters.csv",
    "cell_type_scores.csv",
    "cell_type_shares.csv",
    "ssim.csv",
    "report.html",
)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The tables are those of the files with the same names."""

    metrics: pd.DataFrame
    sample_metrics: pd.DataFrame
    clusters: pd.DataFrame
    cell_type_scores: pd.DataFrame | None
    cell_type_shares: pd.DataFrame | None
    notes: list[str]
    similarity: Similarity | None = None

    @property
    def overall(self) -> pd.DataFrame:
        """The metrics of all samples together."""
        return self.metrics[self.metrics["group"] == "all"]


def evaluate(
    stained: Input,
    model: Model | Path | str,
    out: Path | str | None = None,
    *,
    gates: Sheet | None = None,
    cell_types: Sheet | None = None,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Evaluation:
    """Impute fully stained samples from their panel alone, and compare with their stains."""
    given, model = model, model if isinstance(model, Model) else load_model(model)
    settings, inputs = model_record(given), [stained, given, gates, cell_types]
    project = open_project(stained, samples=samples, markers=markers, columns=columns)
    inputs += [*project.inputs, project.root]
    if model.imputer.needs_pixels:
        require_pixels(project.tissues, f"this {model.imputer.name} model")
    with (
        running_on(device, needed=model.imputer.needs_pixels),
        output_folder(
            out,
            "evaluate",
            writes=FILES,
            inputs=inputs,
            settings=settings,
            overwrite=overwrite,
            images=model.imputer.needs_pixels,
        ) as folder,
    ):
        cells, about, withheld, tiny = read_stained(project, model)
        cells, seen, notes = without_pilot(cells, model)
        cautions, notes = (notes, []) if seen else ([], notes)
        if tiny:
            notes.append(f"Left out, with under {FEWEST_CELLS} cells to score: {listed(tiny)}.")
        cells = gated(cells, project, model, gates)
        cells, type_names = with_true_types(cells, project, model, cell_types)
        crop = Cropper(project.tissues, model.imputer.crop_side, folder)
        cells = [with_panel_crops(sample, model, crop) for sample in cells]
        results = model.imputer.each(partial(score, model, withheld), track(cells, "Imputing"))
        scored, tables, called, doubts = zip(*results, strict=True)
        by_sample = pd.concat(tables, ignore_index=True)
        cautions += [note for own in doubts for note in own]
        groups = groups_of([about[sample.sample] for sample in cells])
        metrics = metrics_of(model, withheld, cells, scored, by_sample, groups)
        metrics["seen_in_training"] = seen
        rows = thin_out(cells, CLUSTER_CELLS)
        owner = np.repeat(np.arange(len(cells)), list(map(len, rows)))
        levels = level_tables(scored, rows)
        written = np.isin([*model.panel, *withheld], model.description.having("stain", "impute"))
        clusters = cluster_agreement(
            levels | {"imputed": levels["imputed"][:, written]},
            {name: np.isin(owner, members) for name, members in groups.items()},
        )
        types = score_types(cells, scored, type_names) if type_names else None
        type_shares = None
        if types is not None and model.types:
            own, type_shares = type_metrics(model.description, cells, called, type_names)
            types = own.merge(types.drop(columns="cells"), how="left", on="cell_type")
        elif model.types:
            notes.append("To score the cell types too, give the true ones with --cell-types.")
        misses = far_off(by_sample, type_shares, model)
        cautions += far_off_notes(misses)
        notes = cautions + notes + gate_notes(model, withheld, gates)
        similarity = similarity_of(model.imputer, cells, withheld, crop)
        evaluation = Evaluation(metrics, by_sample, clusters, types, type_shares, notes, similarity)
        if folder:
            for name, table in vars(evaluation).items():
                if isinstance(table, pd.DataFrame):
                    write_summary(table, folder / f"{name}.csv")
            if similarity:
                write_summary(similarity.table, folder / "ssim.csv")
            comparisons = [sample.comparison for sample in scored]
            shown = vars(evaluation) | {
                "data": project.name,
                "cautions": cautions,
                "far_off": misses,
            }
            evaluate_page(folder, shown, model.description, cells, comparisons)
    return evaluation


def read_stained(
    project: Project, model: Model
) -> tuple[list[Cells], dict[str, dict[str, str]], list[str], list[str]]:
    """The samples, what is known of each, their withheld markers, and the samples too small."""
    samples, about, tiny = [], {}, []
    for source, cells in read_samples(project, model):
        if len(cells) >= FEWEST_CELLS:
            samples.append(cells)
            about[cells.sample] = source.about(cells.sample)
        else:
            tiny.append(cells.sample)
    withheld = [m for m in model.withheld if any(m in cells.markers for cells in samples)]
    if not withheld:
        raise InputError(
            f"{project.name} has nothing to score: no sample of {FEWEST_CELLS} cells has a "
            f"measured column for a withheld marker ({listed(model.withheld) or 'there is none'}). "
            "Imputed columns do not count. Give fully stained samples."
        )
    return samples, about, withheld, tiny


def score(
    model: Model, withheld: list[str], cells: Cells
) -> tuple[Scored, pd.DataFrame, TypeCalls | None, list[str]]:
    """One sample's imputed and stained markers, its types, and what `impute` would object to."""
    require_stained(model, cells, withheld)
    result, gates = model.impute(cells, withheld), gates_of(cells, withheld)
    for objection in result.check.objections:
        if objection.fault is Fault.OTHER_SCALE:
            raise InputError(f"{cells.sample}: {objection.reason}. Give it on the pilot's scale.")
    # With no gates from the model, a user can only put the stains' gates to the written columns.
    calls = np.array([result.calls.gates[m] for m in withheld]) if result.calls else gates
    shares = result.calls.shares if result.calls else pd.DataFrame(columns=SHARE_COLUMNS)
    shares = (
        shares[shares["kind"] == "marker"].set_index("name")[BOUNDS].astype(float).reindex(withheld)
    )
    comparison = Comparison(cells.values(withheld), result.values, gates, calls)
    table = sample_metrics(comparison, shares).reset_index(names="marker_name")
    table.insert(0, "sample", cells.sample)
    return (
        Scored.of(comparison, result.low, result.high, cells.values(model.panel)),
        table,
        result.calls.types if result.calls else None,
        [
            f"{cells.sample} is scored, but `impute` would refuse it: {why}."
            for why in result.check.problems
        ],
    )


def metrics_of(
    model: Model,
    withheld: list[str],
    cells: Sequence[Cells],
    scored: Sequence[Scored],
    by_sample: pd.DataFrame,
    groups: Mapping[str, list[int]],
) -> pd.DataFrame:
    def of_group(members: list[int]) -> pd.DataFrame:
        rows = by_sample[by_sample["sample"].isin([cells[n].sample for n in members])]
        agreement = {m: between_samples(part) for m, part in rows.groupby("marker_name")}
        metrics = marker_metrics([scored[number] for number in members], withheld)
        return metrics.join(pd.DataFrame.from_dict(agreement, orient="index"))

    by_group = in_parallel(of_group, track(groups.values(), "Scoring"))
    metrics = pd.concat(by_group, keys=list(groups), names=["group", "marker_name"]).reset_index()
    for place, grade in enumerate(("grade", "share_grade"), 2):
        promised = {marker.name: getattr(marker, grade) for marker in model.description.markers}
        metrics.insert(place, f"pilot_{grade}", metrics["marker_name"].map(promised))
    return metrics


def far_off(markers: pd.DataFrame, types: pd.DataFrame | None, model: Model) -> pd.DataFrame:
    """Each sample's misses, by `name`, in the markers and types that the model vouches for."""
    misses = []
    for rows, column, known in (
        (types, "cell_type", model.description.cell_types),
        (markers, "marker_name", model.description.markers),
    ):
        claimed = [one.name for one in known if {one.grade, one.share_grade} & {"good", "fair"}]
        if rows is not None:
            wrong = rows[rows["far_off"] & rows[column].isin(claimed)]
            misses.append(wrong.rename(columns={column: "name"}))
    return pd.concat(misses)


def far_off_notes(rows: pd.DataFrame) -> list[str]:
    misses = [
        f"{row['name']} in {row['sample']} "
        f"({percent(row['true_share'])} stained, {percent(row['imputed_share'])} imputed)"
        for row in rows.to_dict("records")
    ]
    return [f"The share is far off for {listed(misses, 6)}."] if misses else []


def without_pilot(samples: list[Cells], model: Model) -> tuple[list[Cells], bool, list[str]]:
    """Leave out the samples that trained the model, unless there are no others."""
    known = set(model.description.pilot_fingerprints)
    seen = [cells for cells in samples if cells.fingerprint(model.panel) in known]
    patients = {cells.patient for cells in seen} - {None}
    related = [
        cells
        for cells in samples
        if cells in seen or cells.patient in patients or model.description.knows(cells.patient)
    ]
    if len(related) == len(samples):
        unit = "samples" if len(seen) == len(samples) else "patients"
        return (
            samples,
            True,
            [f"The model was trained on these very {unit}, so these scores flatter it."],
        )
    note = f"Left out, as part of the pilot or its patients: {listed(c.sample for c in related)}."
    return [cells for cells in samples if cells not in related], False, [note] if related else []


def groups_of(attributes: Sequence[Mapping[str, str]]) -> dict[str, list[int]]:
    """All samples, then those that share a value in each further column."""
    groups = defaultdict(list)
    for number, row in enumerate(attributes):
        for column, value in row.items():
            if value:
                groups[f"{column}={value}"].append(number)
    return {"all": list(range(len(attributes))), **dict(sorted(groups.items()))}


def level_tables(scored: Sequence[Scored], rows: Sequence[Array]) -> dict[str, Array]:
    """Levels of all true markers, of the panel with the imputed ones, and of the panel alone."""
    true, imputed = [], []
    for sample, some in zip(scored, rows, strict=True):
        truth, guess = sample.comparison.truth[some], sample.comparison.imputed[some]
        true.append(np.hstack([sample.stained[some], truth]))
        imputed.append(np.hstack([sample.stained[some], guess * relative_gains(truth, guess)]))
    scale = Scale.fit([Cells("", (), np.concatenate(true))])
    levels = np.nan_to_num(scale.to_levels(np.concatenate(true)))
    return {
        "true": levels,
        "imputed": np.nan_to_num(scale.to_levels(np.concatenate(imputed))),
        "panel_only": standardise(levels[:, : scored[0].stained.shape[1]]),
    }


def score_types(cells: Sequence[Cells], scored: Sequence[Scored], names: list[str]) -> pd.DataFrame:
    rows = [
        some[np.asarray(sample.types)[some] >= 0]
        for sample, some in zip(cells, thin_out(cells, TYPE_CELLS), strict=True)
    ]
    labelled = [sample.take(some) for sample, some in zip(cells, rows, strict=True)]
    types = np.concatenate([np.asarray(sample.types) for sample in labelled])
    return type_recognition(level_tables(scored, rows), types, fold_units(labelled), names)
