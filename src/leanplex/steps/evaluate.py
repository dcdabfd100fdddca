"""`evaluate`: score a model on fully stained samples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.ranks import standardise
from leanplex.cells.sample import Array, Cells, thin_out
from leanplex.cells.scaling import Scale, relative_gains
from leanplex.errors import InputError, listed
from leanplex.evaluation.accuracy import Scored, marker_metrics
from leanplex.evaluation.clusters import cluster_agreement, type_recognition
from leanplex.evaluation.scores import FEWEST_CELLS, Comparison
from leanplex.evaluation.similarity import Similarity
from leanplex.evaluation.splits import fold_units
from leanplex.imputation.devices import running_on
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, Project, open_project
from leanplex.io.sheets.annotations import with_cell_types, with_gates
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.progress import track
from leanplex.report.evaluate import evaluate_page
from leanplex.steps.cell_images import similarity_of
from leanplex.threads import in_parallel
from leanplex.trust.check import Fault
from leanplex.trust.model import Model

CLUSTER_CELLS = 3000
TYPE_CELLS = 30_000
FILES = ("metrics.csv", "clusters.csv", "cell_type_scores.csv", "ssim.csv", "report.html")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The tables are those of the files with the same names."""

    metrics: pd.DataFrame
    clusters: pd.DataFrame
    cell_type_scores: pd.DataFrame | None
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
    device: str = "auto",
    overwrite: bool = False,
) -> Evaluation:
    """Impute fully stained samples from their panel alone, and compare with their stains."""
    given, model = model, model if isinstance(model, Model) else load_model(model)
    settings, inputs = model_record(given), [given, gates, cell_types]
    project = open_project(stained, samples=samples, markers=markers)
    inputs += [*project.inputs, project.root]
    if model.imputer.needs_pixels:
        require_pixels(project.tissues, f"this {model.imputer.name} model")
    with (
        running_on(device, needed=model.imputer.needs_pixels),
        output_folder(
            out, "evaluate", writes=FILES, inputs=inputs, settings=settings, overwrite=overwrite
        ) as folder,
    ):
        cells, about, withheld = read_stained(project, model)
        cells, seen, notes = without_pilot(cells, model)
        channels = list(
            {c.name for s in project.tissues for c in s.channels} - set(cells[0].markers)
        )
        if gates is not None:
            cells = with_gates(cells, gates, [*model.imputer.markers, *channels])
        cells, type_names = (
            (cells, []) if cell_types is None else with_cell_types(cells, cell_types)
        )
        crop = Cropper(project.tissues, model.imputer.crop_side, folder)
        if model.imputer.needs_pixels:
            cells = [replace(c, crops=crop.crop(c.only(model.panel)).crops) for c in cells]
        results = model.imputer.each(partial(compare, model, withheld), track(cells, "Imputing"))
        scored = [sample for sample, _ in results]
        notes += [note for _, doubts in results for note in doubts]
        groups = groups_of([about[sample.sample] for sample in cells])
        by_group = in_parallel(
            lambda members: marker_metrics([scored[number] for number in members], withheld),
            track(groups.values(), "Scoring"),
        )
        metrics = pd.concat(by_group, keys=list(groups), names=["group"]).reset_index()
        promised = {marker.name: marker.grade for marker in model.description.markers}
        metrics.insert(2, "pilot_grade", metrics["marker_name"].map(promised))
        metrics["seen_in_training"] = seen
        rows = thin_out(cells, CLUSTER_CELLS)
        owner = np.repeat(np.arange(len(cells)), list(map(len, rows)))
        clusters = cluster_agreement(
            level_tables(scored, rows), {name: np.isin(owner, m) for name, m in groups.items()}
        )
        types = score_types(cells, scored, type_names) if type_names else None
        similarity = similarity_of(model.imputer, cells, withheld, crop)
        evaluation = Evaluation(metrics, clusters, types, notes, similarity)
        if folder:
            for name, table in vars(evaluation).items():
                if isinstance(table, pd.DataFrame):
                    write_summary(table, folder / f"{name}.csv")
            if similarity:
                write_summary(similarity.table, folder / "ssim.csv")
            comparisons = [sample.comparison for sample in scored]
            evaluate_page(folder, vars(evaluation), model.description, cells, comparisons)
    return evaluation


def read_stained(
    project: Project, model: Model
) -> tuple[list[Cells], dict[str, dict[str, str]], list[str]]:
    """The samples, what is known of each, and the withheld markers that any of them measured."""
    samples, about = [], {}
    for source in track(project.tissues, "Reading tables"):
        for part in source.read(source.find(model.imputer.markers, optional=model.withheld)):
            if len(part.cells) >= FEWEST_CELLS:
                samples.append(part.cells)
                about[part.cells.sample] = source.about(part.cells.sample)
    withheld = [m for m in model.withheld if any(m in cells.markers for cells in samples)]
    if not withheld:
        raise InputError(
            f"{project.name} has nothing to score: no sample of {FEWEST_CELLS} cells has a "
            f"measured column for a withheld marker ({listed(model.withheld) or 'there is none'}). "
            "Imputed columns do not count. Give fully stained samples."
        )
    return samples, about, withheld


def compare(model: Model, withheld: list[str], cells: Cells) -> tuple[Scored, list[str]]:
    """One sample's imputed markers beside its stains, and what `impute` would object to."""
    result = model.impute(cells, withheld)
    for objection in result.check.objections:
        if objection.fault is Fault.OTHER_SCALE:
            raise InputError(f"{cells.sample}: {objection.reason}. Give it on the pilot's scale.")
    comparison = Comparison.of(cells, withheld, result.values)
    return (
        Scored.of(comparison, result.low, result.high, cells.values(model.panel)),
        [f"`impute` would refuse {cells.sample}: {why}." for why in result.check.problems],
    )


def without_pilot(samples: list[Cells], model: Model) -> tuple[list[Cells], bool, list[str]]:
    """Leave out the samples that trained the model, unless there are no others."""
    known = set(model.description.pilot_fingerprints)
    seen = [cells for cells in samples if cells.fingerprint(model.panel) in known]
    patients = {cells.patient for cells in seen} - {None}
    related = [cells for cells in samples if cells in seen or cells.patient in patients]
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
