"""`phenotype apply`: call the cells of any project with a saved classifier."""

from pathlib import Path

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.io.model_file import model_record
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, open_project
from leanplex.io.project.source import Source
from leanplex.io.sheets.base import Sheet
from leanplex.io.tables.columns import Roles
from leanplex.phenotype.classifier import ENOUGH, Classifier
from leanplex.phenotype.pages import write_phenotypes
from leanplex.phenotype.pixels import with_pixel_features
from leanplex.phenotype.results import FILES, MAPS, Phenotypes, unknown_notes
from leanplex.progress import track
from leanplex.trust.check import FEWEST_CELLS

NOTABLE_GAIN = np.log(2)


def apply(
    new: Input,
    model: Classifier | Path | str,
    out: Path | str | None = None,
    *,
    keep_gain: bool = False,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    overwrite: bool = False,
) -> Phenotypes:
    """Give every cell a type. A sample's result depends on that sample and the model alone.

    Gain beyond the range of the labelled samples is divided out, unless `keep_gain`.
    """
    classifier = model if isinstance(model, Classifier) else Classifier.load(model)
    project = open_project(new, samples=samples, markers=markers, columns=columns)
    settings = {**model_record(model), "keep_gain": keep_gain}
    inputs = [new, *project.inputs, project.root, model]
    with output_folder(
        out,
        "phenotype apply",
        writes=FILES,
        inputs=inputs,
        settings=settings,
        overwrite=overwrite,
        images=classifier.encoder.needs_pixels,
    ) as folder:
        tables = []
        mapped: list[Cells] = []
        remarks: dict[str, list[str]] = {}
        for source in track(project.tissues, "Calling cells"):
            for cells, imputed in read_features(source, classifier):
                gains = classifier.encoder.log_gains(cells, imputed)
                found = missing_remarks(source, cells, imputed, classifier)
                found += gain_remarks(cells, gains, classifier, keep_gain)
                for remark in found:
                    remarks.setdefault(remark, []).append(cells.sample)
                tables.append(classifier.cell_types(cells, 0.0 if keep_gain else gains))
                mapped += [cells.only([])] * (len(mapped) < MAPS)
        cell_types = pd.concat(tables, ignore_index=True)
        if cell_types.empty:
            raise InputError(f"{project.name} holds no cells. Give tables with one row a cell.")
        notes = [f"In {listed(where)}: {remark}" for remark, where in remarks.items()]
        result = Phenotypes(cell_types, classifier, notes + unknown_notes(cell_types))
        if folder:
            write_phenotypes(folder, project.name, result, mapped)
    return result


def read_features(source: Source, classifier: Classifier) -> list[tuple[Cells, list[str]]]:
    """Each sample with what it has of the classifier's features, and which are imputed."""
    features = classifier.encoder.features
    wanted = dict.fromkeys(feature.of for feature in features if feature.kind != "shape")
    found = names.match(wanted, list(source.table.columns.named), source.table.name)
    if not found:
        raise InputError(
            f"{source.table.name} has none of the model's markers: {listed(wanted)}. "
            "Check the model and the table."
        )
    imputed = [name for name, column in found.items() if column in source.imputed]
    samples = []
    for part in source.read(found):
        columns = zip(found, part.cells.intensities.T, strict=True)
        cells = part.cells.only([n for n, v in columns if not (len(v) and np.isnan(v).all())])
        samples.append((with_pixel_features(source, cells, features), imputed))
    return samples


def missing_remarks(
    source: Source, cells: Cells, imputed: list[str], classifier: Classifier
) -> list[str]:
    """Refuse a sample that lacks too much, and say what stood in for the rest."""
    present = {*cells.markers, *cells.shapes}
    _, kept = classifier.without(classifier.lacking(present))
    heaviest = classifier.heaviest()["feature"].tolist()
    absent = [name for name in heaviest if name not in present]
    if kept < ENOUGH:
        raise InputError(
            f"{source.table.name} lacks {listed(absent)}, and its other features recover only "
            f"{kept:.0%} of the model's score, where {ENOUGH:.0%} is needed. Stain or impute what "
            "is missing, or run `phenotype learn` again with --ignore, --features or --no-pixels: "
            "it keeps your answers."
        )
    remarks = []
    if absent:
        remarks.append(
            f"{listed(absent)} could not be read, and were predicted from the other features, "
            f"which recover {kept:.0%} of the model's score."
        )
    if guessed := [name for name in heaviest if name in imputed]:
        remarks.append(
            f"the calls rest on imputed {listed(guessed)}, and are no better than their grades."
        )
    return remarks


def gain_remarks(cells: Cells, gains: Array, classifier: Classifier, keep_gain: bool) -> list[str]:
    if len(cells) < FEWEST_CELLS:
        return [f"under {FEWEST_CELLS} cells cannot show a gain, so none was corrected."]
    by_name = dict(zip(classifier.encoder.intensities, gains, strict=True))
    far = [
        f"{name} ({np.exp(by_name[name]):.2g} times)"
        for name in classifier.heaviest()["feature"]
        if abs(by_name.get(name, 0)) > NOTABLE_GAIN
    ]
    done = (
        "It was left as it is."
        if keep_gain
        else "It was divided out as gain. If most cells there are truly positive, use --keep-gain."
    )
    return [f"the background of {listed(far)} is unlike the labelled samples'. {done}"] * bool(far)
