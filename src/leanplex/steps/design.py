"""`design`: from a fully stained pilot to a panel, its grades and a model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.errors import InputError, require_choice
from leanplex.evaluation.similarity import Similarity
from leanplex.imputation import IMPUTERS
from leanplex.imputation.devices import prefer_one_thread, running_on
from leanplex.imputation.pixel.settings import Training
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import save_model
from leanplex.io.output.checkpoints import checkpoints_for
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, open_project
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.tables.columns import Roles
from leanplex.report.design import design_page
from leanplex.report.pages import examples
from leanplex.selection import DEFAULT_METHOD, METHODS
from leanplex.selection.plan import staining_plan
from leanplex.selection.request import Panels, Request, split_panels
from leanplex.steps.cell_images import similarity_of
from leanplex.steps.design_panel import Choice, Recipe
from leanplex.steps.design_pilot import Pilot, channel_names, read, require_one_panel
from leanplex.steps.design_summary import describe, how_chosen, panel_table
from leanplex.steps.design_types import type_notes, type_table
from leanplex.threads import meanwhile
from leanplex.trust.check import Reference
from leanplex.trust.model import Model
from leanplex.trust.planning import cohort_plans

TABLES = (
    *("panel", "curve", "rounds", "candidates", "candidate_grades"),
    *("plan", "channels", "cohorts", "cell_type_grades"),
)
FILES = (*(f"{name}.csv" for name in TABLES), "ssim.csv", "model.leanplex", "report.html")


@dataclass(frozen=True, eq=False)
class Design:
    """The tables are those of the files with the same names. `notes` say what was decided.

    `by_size` has each marker's Spearman at each of the curve's sizes.
    """

    panel: pd.DataFrame
    curve: pd.DataFrame
    rounds: pd.DataFrame
    candidates: pd.DataFrame | None
    candidate_grades: pd.DataFrame | None
    plan: pd.DataFrame
    channels: pd.DataFrame
    cohorts: pd.DataFrame
    cell_type_grades: pd.DataFrame | None
    model: Model
    notes: list[str]
    similarity: Similarity | None
    by_size: pd.DataFrame
    choice: Choice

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
    panel: Panels | None = None,
    keep: Sequence[str] = (),
    withhold: Sequence[str] = (),
    ignore: Sequence[str] = (),
    cell_types: Sheet | None = None,
    weights: Sheet | None = None,
    gates: Sheet | None = None,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    method: str | None = None,
    imputer: str = "table",
    seed: int = 0,
    preset: str = "cpu",
    steps: int | None = None,
    checkpoints: Path | str | None = None,
    device: str = "auto",
    overwrite: bool = False,
    on_read: Callable[[Pilot], None] | None = None,
) -> Design:
    """Choose a panel, train a model for it, and grade both by cross-validation.

    `pilot` is a path, a DataFrame or AnnData, or a dict of those two by sample. With `out`, the
    results and a report are also written there. `on_read` gets the pilot before any training.
    `panel` may be a list of panels, which are graded side by side. The model is for the first.
    """
    request = Request(
        size=size,
        rounds=rounds,
        target=target,
        **split_panels(panel),
        keep=keep,
        withhold=withhold,
        ignore=ignore,
    )
    named, method = bool(method), method or (DEFAULT_METHOD if cell_types is None else "greedy")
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
    project = open_project(pilot, samples=samples, markers=markers, columns=columns)
    if viewer.needs_pixels:
        purpose = f"--method {method}" if METHODS[method].estimator else f"--imputer {imputer}"
        require_pixels(project.tissues, purpose)
    else:
        prefer_one_thread()
    request = request.spelled_as(channel_names(project), project.name)
    settings = {name: value for name, value in asdict(request).items() if value}
    settings |= {"method": method, "imputer": imputer, "seed": seed}
    settings |= {"preset": preset, "steps": steps} if viewer.needs_pixels else {}
    given = {"cell_types": cell_types, "weights": weights, "gates": gates}
    settings |= {name: True for name, sheet in given.items() if sheet is not None}
    inputs = [pilot, *project.inputs, project.root, *given.values()]

    with (
        running_on(device, needed=viewer.needs_pixels or device != "auto"),
        checkpoints_for(out, checkpoints) as store,
        output_folder(
            out,
            "design",
            writes=FILES,
            inputs=inputs,
            settings=settings,
            overwrite=overwrite,
            images=viewer.needs_pixels,
        ) as folder,
    ):
        found = read(project, request, gates=gates, cell_types=cell_types, weights=weights)
        if viewer.needs_pixels:
            require_one_panel(project, request.ignore)
        if on_read:
            on_read(found)
        recipe = Recipe(method, kind, seed, replace(training, checkpoints=store), named)
        result = compute(
            found, request, recipe, Cropper(project.tissues, viewer.crop_side, folder), settings
        )
        if folder:
            write(folder, project.name, result, found.samples)
    return result


def compute(
    pilot: Pilot, request: Request, recipe: Recipe, crop: Cropper, settings: dict[str, object]
) -> Design:
    choice = Choice(pilot, request, recipe, crop)
    # Training leaves threads free for comparing panels, unless that needs a network too.
    with meanwhile(choice.quick_comparisons, waits=bool(choice.evidence.estimator)) as quick:
        validation, cells = choice.validation, crop(pilot.samples)
        folds = list(dict.fromkeys(sample.imputer for sample in validation.grading.held_out))
        with meanwhile(validation.grading.reliance, waits=folds[0].needs_pixels) as reliance:
            final = recipe.new(recipe.imputer).fit_from(folds, cells)
        compared = choice.compared(*quick())
    grading, table = validation.grading, panel_table(validation, compared.picks)
    reference = Reference.fit(final, cells, grading.recovery())
    types, type_grades, notes = choice.types, None, list[str]()
    if types and choice.quick.type_trial:
        type_grades = type_table(types, choice.quick.type_trial, choice.chosen)
        notes = type_notes(types.pilot, [each.sample for each in cells], pilot.workflow)
    model = Model(
        describe(
            table, compared.curve, settings, validation.units, cells, type_grades, pilot.workflow
        ),
        final,
        grading.intervals(cells, final.scale_of(grading.withheld)),
        replace(
            reference,
            one_slide=np.array(grading.allowance.shifted.sum() > len(grading.withheld) / 2),
        ),
        reliance(),
        validation.caller(final, cells),
        types.caller(pilot.samples) if types else None,
    )
    plan = staining_plan([c for c in pilot.channels if c.name in choice.stain])
    unseen = [
        c
        for c, h in zip(validation.units.samples, grading.held_out, strict=True)
        if h.imputer is folds[0]
    ]
    return Design(
        table,
        compared.curve,
        compared.rounds,
        compared.candidates,
        compared.candidate_grades,
        plan,
        pilot.decisions,
        cohort_plans(table, pilot.channels, plan),
        type_grades,
        model,
        pilot.notes + how_chosen(request, recipe.method, choice) + notes,
        similarity_of(folds[0], unseen, grading.withheld, crop),
        compared.by_size,
        choice,
    )


def write(folder: Path, data: str, result: Design, pilot: Sequence[Cells]) -> None:
    if result.similarity:
        write_summary(result.similarity.table, folder / "ssim.csv")
    for name in TABLES:
        if (table := getattr(result, name)) is not None:
            write_summary(table, folder / f"{name}.csv")
    save_model(result.model, folder / "model.leanplex")
    choice, grading = result.choice, result.choice.validation.grading
    samples = [sample.cells for sample in grading.held_out]
    written = result.model.description.having("impute")
    shown = examples(samples, grading.comparisons, choice.stain, written, grading.scores)
    shifted = [cells for cells in pilot if cells.shifts]
    shown |= {"data": data, "shifted": shifted}
    design_page(folder, vars(result), choice.evidence.spearman, shown)
