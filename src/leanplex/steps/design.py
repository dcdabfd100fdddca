"""`design`: from a fully stained pilot to a panel, its grades and a model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.evaluation.likeness import Likeness
from leanplex.evaluation.splits import Split, hold_out, resampling_units
from leanplex.imputation import IMPUTERS, make_imputer
from leanplex.imputation.base import Imputer
from leanplex.imputation.check import FEWEST_CELLS, Reference
from leanplex.imputation.devices import prefer_one_thread, running_on
from leanplex.imputation.grading import Grading
from leanplex.imputation.mae import MaeImputer
from leanplex.imputation.mevae import MevaeImputer
from leanplex.imputation.model import Model
from leanplex.imputation.pixel import Training
from leanplex.imputation.table import TableImputer
from leanplex.io.annotations import read_weights, with_cell_types, with_gates
from leanplex.io.checkpoints import checkpoints_for
from leanplex.io.cropping import Cropper, require_pixels
from leanplex.io.model_file import save_model
from leanplex.io.output import output_folder
from leanplex.io.pilot import Pilot, read_pilot
from leanplex.io.project import Input, Project, open_project
from leanplex.io.sheets import Sheet, write_summary
from leanplex.selection import DEFAULT_METHOD, METHODS, search
from leanplex.selection.problem import Evidence, Rules
from leanplex.selection.reasons import reasons, stability
from leanplex.selection.request import Request, staining_plan
from leanplex.selection.trial import Trial
from leanplex.steps.design_summary import describe, how_chosen, panel_table
from leanplex.steps.portraits import likeness_of

FEWEST_PILOT_CELLS = 300
TABLES = ("panel", "curve", "plan", "channels")
FILES = (*(f"{name}.csv" for name in TABLES), "ssim.csv", "model.leanplex", "report.html")
Choice = TypeVar("Choice")


@dataclass(frozen=True, eq=False)
class Design:
    """The tables are those of the files with the same names. `notes` say what was decided."""

    panel: pd.DataFrame
    curve: pd.DataFrame
    plan: pd.DataFrame
    channels: pd.DataFrame
    model: Model
    notes: list[str]
    likeness: Likeness | None = None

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
    select, kind = named(METHODS, method, "--method"), named(IMPUTERS, imputer, "--imputer")
    if cell_types is not None and method != "greedy":
        raise InputError(f"--cell-types conflicts with --method {method}. Use --method greedy.")
    if seed < 0:
        raise InputError(f"--seed is {seed}. It must be 0 or more.")
    training = Training(preset=preset, steps=steps)
    viewer = make_imputer(MevaeImputer if method == "gradient" else kind, seed, training)
    if not viewer.crop_side and training != Training():
        raise InputError(f"--preset and --steps do not apply to --imputer {imputer}. Remove them.")
    project = open_project(pilot, samples=samples, markers=markers)
    if viewer.crop_side:
        purpose = "--method gradient" if method == "gradient" else f"--imputer {imputer}"
        require_pixels(project.tissues, purpose)
    else:
        prefer_one_thread()
    channels = list(dict.fromkeys(c.name for source in project.tissues for c in source.channels))
    request = request.spelled_as(channels, project.name)
    settings = {name: value for name, value in asdict(request).items() if value}
    settings |= {"method": method, "imputer": imputer, "seed": seed}
    settings |= {"preset": preset, "steps": steps} if viewer.crop_side else {}
    given = {"cell_types": cell_types, "weights": weights, "gates": gates}
    settings |= {name: True for name, sheet in given.items() if sheet is not None}
    inputs = [*project.inputs, project.root, *given.values()]

    with (
        running_on(device, needed=bool(viewer.crop_side) or device != "auto"),
        checkpoints_for(out, checkpoints) as store,
        output_folder(out, "design", writes=FILES, inputs=inputs, settings=settings) as folder,
    ):
        new = partial(make_imputer, seed=seed, training=replace(training, checkpoints=store))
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

        rng = np.random.default_rng(seed)
        outer = hold_out(cells, rng)
        # Cropped apart, so that a held-out region has no part in stretching the rest.
        outer = replace(outer, rest=crop(outer.rest), held_out=crop(outer.held_out))
        inner = hold_out(outer.rest, rng)
        # An ME-VAE serves one panel, so the table imputer tries the sizes for it.
        searcher = new(TableImputer if kind is MevaeImputer else kind, any_panel=True)
        searcher.fit(inner.rest, names)
        guided = kind is MaeImputer and method == "greedy" and cell_types is None
        adviser = searcher if guided else None
        adviser = new(MevaeImputer).fit(outer.rest, names) if method == "gradient" else adviser
        evidence = Evidence(outer.rest, weighting, seed, adviser=adviser)
        choose = select(evidence)
        trial = Trial(searcher, inner.rest, inner.held_out, inner.unit == "regions")
        panels = search.panels_by_size(choose, rules)
        proposed = search.settle(request, choose, rules, panels, trial)
        unbudgeted = not (size or rounds or target or panel)
        chosen, grading = grade(new(kind), outer, proposed, rules, veto=unbudgeted)
        curve, by_size = search.curve(panels, chosen, evidence, rules, trial)

        stain = list(trial.markers[chosen])
        nuclear = next((c for c in read.markers if c.kind == "nuclear" and c.name in stain), None)
        plan = staining_plan([c for c in read.markers if c.name in stain], nuclear)
        table = reasons(evidence, rules, chosen)
        if not panel and not chosen.all():
            units = resampling_units(outer.rest)
            # The method did not pick the markers that are stained only for being poor.
            forced = chosen & ~choose(rules, len(stain))
            held = replace(rules, keep=rules.keep | forced)
            picked = stability(select, evidence, units, held, len(stain))
            table["stability"] = np.where(forced, np.nan, picked)[chosen]
        table = panel_table(names, grading.scores(), table, cells)
        cells = crop(cells)
        final = new(kind).fit(cells, stain)
        model = Model(
            describe(table, curve, settings, outer, cells),
            final,
            grading.intervals(cells),
            Reference.fit(final, cells, grading.recovery()),
            grading.reliance(),
        )
        notes += how_chosen(
            request, method, outer, trial.markers[chosen & ~proposed], stain == names
        )
        if kind is MevaeImputer:
            notes.append(
                "The curve and the panel's size are the table imputer's, not the ME-VAE's."
            )
        likeness = likeness_of(grading.imputer, outer.held_out, grading.withheld, crop)
        result = Design(table, curve, plan, read.decisions, model, notes, likeness)
        if folder:
            from leanplex.report.pages import design_page, examples

            if likeness:
                write_summary(likeness.table, folder / "ssim.csv")
            for name in TABLES:
                write_summary(getattr(result, name), folder / f"{name}.csv")
            save_model(model, folder / "model.leanplex")
            shown = examples(grading.samples, grading.comparisons, stain, grading.scores())
            design_page(folder, vars(result), by_size, evidence.spearman, shown)
    return result


def named(choices: Mapping[str, Choice], name: str, option: str) -> Choice:
    if name not in choices:
        raise InputError(f"{option} {name} is not known. Use one of {', '.join(choices)}.")
    return choices[name]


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
        notes.append(f"Left out: {missing:,} values that are empty or were lost with the tissue.")
    return usable, notes


def grade(
    imputer: Imputer, split: Split, panel: Array, rules: Rules, *, veto: bool
) -> tuple[Array, Grading]:
    """Grade a panel on held-out data. With `veto`, stain what is poor there, and grade again."""
    markers = np.array(split.rest[0].markers, dtype=object)
    while True:
        imputer.fit(split.rest, list(markers[panel]))
        grading = Grading.of(imputer, split.held_out, split.unit == "regions")
        poor = np.zeros_like(panel)
        poor[~panel] = grading.scores()["grade"] == "poor"
        if not veto or not (poor & ~rules.withhold).any():
            return panel, grading
        panel = panel | (poor & ~rules.withhold)
