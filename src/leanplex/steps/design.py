"""`design`: from a fully stained pilot to a panel, its grades and a model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.errors import InputError, listed, require_choice
from leanplex.evaluation.similarity import Similarity
from leanplex.imputation import IMPUTERS
from leanplex.imputation.base import Imputer
from leanplex.imputation.devices import prefer_one_thread, running_on
from leanplex.imputation.pixel.settings import Training
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import save_model
from leanplex.io.output.checkpoints import checkpoints_for
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, Project, open_project
from leanplex.io.project.pilot import Pilot, read_pilot
from leanplex.io.sheets.annotations import read_weights, with_cell_types, with_gates
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.report.design import design_page
from leanplex.report.pages import examples
from leanplex.selection import DEFAULT_METHOD, METHODS
from leanplex.selection.plan import staining_plan
from leanplex.selection.request import Request
from leanplex.steps.cell_images import similarity_of
from leanplex.steps.design_panel import Choice, choose_panel
from leanplex.steps.design_summary import describe, how_chosen, panel_table
from leanplex.trust.check import FEWEST_CELLS, Reference
from leanplex.trust.model import Model

FEWEST_PILOT_CELLS = 300
TABLES = ("panel", "curve", "plan", "channels")
FILES = (*(f"{name}.csv" for name in TABLES), "ssim.csv", "model.leanplex", "report.html")


@dataclass(frozen=True, eq=False)
class Design:
    """The tables are those of the files with the same names. `notes` say what was decided."""

    panel: pd.DataFrame
    curve: pd.DataFrame
    plan: pd.DataFrame
    channels: pd.DataFrame
    model: Model
    notes: list[str]
    similarity: Similarity | None = None

    @property
    def stain(self) -> list[str]:
        return self.model.panel


def design(
    pilot: Input,
    out: Path | str | None = None,
    *,
    size: int | None = None,
    rounds: int | None = None,
    target: float | None = None,
    panel: Sequence[str] | None = None,
    keep: Sequence[str] = (),
    withhold: Sequence[str] = (),
    ignore: Sequence[str] = (),
    cell_types: Sheet | None = None,
    weights: Sheet | None = None,
    gates: Sheet | None = None,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    method: str | None = None,
    imputer: str = "table",
    seed: int = 0,
    preset: str = "cpu",
    steps: int | None = None,
    checkpoints: Path | str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Design:
    """Choose a panel, train a model for it, and grade both on held-out data.

    `pilot` is a path, a DataFrame or AnnData, or a dict of those two by sample. With `out`, the
    results and a report are also written there.
    """
    request = Request(
        size=size,
        rounds=rounds,
        target=target,
        panel=panel,
        keep=keep,
        withhold=withhold,
        ignore=ignore,
    )
    method = method or (DEFAULT_METHOD if cell_types is None else "greedy")
    require_choice("--method", method, METHODS)
    require_choice("--imputer", imputer, IMPUTERS)
    if cell_types is not None and method != "greedy":
        raise InputError(f"--cell-types conflicts with --method {method}. Use --method greedy.")
    if seed < 0:
        raise InputError(f"--seed is {seed}. It must be 0 or more.")
    kind, training = IMPUTERS[imputer], Training(preset=preset, steps=steps)
    viewer = (METHODS[method].estimator or kind)(seed=seed, training=training)
    if not viewer.needs_pixels and training != Training():
        raise InputError(f"--preset and --steps do not apply to --imputer {imputer}. Remove them.")
    project = open_project(pilot, samples=samples, markers=markers)
    if viewer.needs_pixels:
        purpose = f"--method {method}" if METHODS[method].estimator else f"--imputer {imputer}"
        require_pixels(project.tissues, purpose)
    else:
        prefer_one_thread()
    channels = list(dict.fromkeys(c.name for source in project.tissues for c in source.channels))
    request = request.spelled_as(channels, project.name)
    settings = {name: value for name, value in asdict(request).items() if value}
    settings |= {"method": method, "imputer": imputer, "seed": seed}
    settings |= {"preset": preset, "steps": steps} if viewer.needs_pixels else {}
    given = {"cell_types": cell_types, "weights": weights, "gates": gates}
    settings |= {name: True for name, sheet in given.items() if sheet is not None}
    inputs = [*project.inputs, project.root, *given.values()]

    with (
        running_on(device, needed=viewer.needs_pixels or device != "auto"),
        checkpoints_for(out, checkpoints) as store,
        output_folder(
            out, "design", writes=FILES, inputs=inputs, settings=settings, overwrite=overwrite
        ) as folder,
    ):
        training = replace(training, checkpoints=store)

        def new(kind: type[Imputer], any_panel: bool = False) -> Imputer:
            return kind(seed=seed, any_panel=any_panel, training=training)

        crop = Cropper(project.tissues, viewer.crop_side, folder)
        read = read_pilot(project, named=request.named, ignore=request.ignore)
        names = [channel.name for channel in read.markers]
        if constant := sorted(request.named - set(names)):
            raise InputError(f"{project.name}: {listed(constant)} never varies. Leave it out.")
        rules = request.rules(read.markers)
        cells, notes = usable_samples(read, project)
        cells = cells if gates is None else with_gates(cells, gates, channels)
        cells = cells if cell_types is None else with_cell_types(cells, cell_types)[0]
        weighting = (
            np.ones(len(names)) if weights is None else read_weights(weights, names, channels)
        )

        choice = choose_panel(
            cells,
            request,
            rules,
            weights=weighting,
            method=method,
            kind=kind,
            new=new,
            crop=crop,
            seed=seed,
        )
        grading, cells = choice.grading, crop(cells)
        table = panel_table(names, grading.scores(), choice.picks, cells)
        final = new(kind).fit(cells, choice.stain)
        model = Model(
            describe(table, choice.curve, settings, choice.split, cells),
            final,
            grading.intervals(cells),
            Reference.fit(final, cells, grading.recovery()),
            grading.reliance(),
        )
        result = Design(
            table,
            choice.curve,
            staining_plan([c for c in read.markers if c.name in choice.stain]),
            read.decisions,
            model,
            notes + how_chosen(request, method, imputer, choice),
            similarity_of(grading.imputer, choice.split.held_out, grading.withheld, crop),
        )
        if folder:
            write(folder, result, choice, cells)
    return result


def write(folder: Path, result: Design, choice: Choice, pilot: Sequence[Cells]) -> None:
    if result.similarity:
        write_summary(result.similarity.table, folder / "ssim.csv")
    for name in TABLES:
        write_summary(getattr(result, name), folder / f"{name}.csv")
    save_model(result.model, folder / "model.leanplex")
    grading = choice.grading
    shown = examples(grading.samples, grading.comparisons, choice.stain, grading.scores())
    shifted = [cells for cells in pilot if cells.shifts]
    design_page(folder, vars(result) | {"shifted": shifted}, choice.by_size, choice.spearman, shown)


def usable_samples(pilot: Pilot, project: Project) -> tuple[list[Cells], list[str]]:
    """The samples with enough cells, and notes on all that was left out."""
    samples, notes = pilot.samples, []
    usable = [cells for cells in samples if len(cells) >= FEWEST_CELLS]
    if sum(map(len, usable)) < FEWEST_PILOT_CELLS:
        raise InputError(
            f"{project.name} is too small to train and score on: a pilot needs "
            f"{FEWEST_PILOT_CELLS} cells, in samples of {FEWEST_CELLS} or more. Add cells."
        )
    patients = {cells.sample: cells.patient for cells in usable}
    if any(patients.values()) and not all(patients.values()):
        unknown = listed(sample for sample, patient in patients.items() if not patient)
        raise InputError(
            f"{project.name}: no patient is given for {unknown}, so a patient could be on both "
            "sides of a split. Add them to the samples file."
        )
    for decision, group in pilot.decisions.groupby("decision", sort=False):
        if decision != "marker":
            notes.append(
                f"{listed(group['marker_name'], 12)}: {str(decision).replace(': ', ', ')}."
            )
    if small := [cells.sample for cells in samples if cells not in usable]:
        notes.append(f"Left out, with under {FEWEST_CELLS} cells: {listed(small)}.")
    if others := [source.table.name for source in project.sources if not source.primary]:
        notes.append(f"Left out, as further tables of the same tissue: {listed(others, 3)}.")
    if missing := sum(int(np.isnan(cells.intensities).sum()) for cells in usable):
        notes.append(f"Left out: {missing:,} values that are empty, lost or out of register.")
    return usable, notes
