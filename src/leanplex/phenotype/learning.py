"""`phenotype learn`: teach cell types on the page, or replay known labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed, require_choice
from leanplex.io.output.folder import output_folder, recorded, require_room
from leanplex.io.project.opening import Input, open_project
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.tables.columns import Roles
from leanplex.phenotype import results
from leanplex.phenotype.answers import (
    LABELS,
    known_classes,
    labels_table,
    read_labels,
    require_class_name,
    rest_name,
    sole_use,
)
from leanplex.phenotype.classifier import UNKNOWN
from leanplex.phenotype.cohort import Cohort
from leanplex.phenotype.labelling import Labelling
from leanplex.phenotype.learner import RULES, Answers, Learner
from leanplex.phenotype.pages import write_phenotypes
from leanplex.phenotype.results import Phenotypes
from leanplex.phenotype.server import serve
from leanplex.progress import track

MODEL = "model.leanplex"
FEW_ANSWERS = 30


def learn(
    pilot: Input,
    out: Path | str | None = None,
    *,
    types: Sequence[str] = (),
    answers: Sheet | None = None,
    labels: Sheet | None = None,
    queries: int = 50,
    stop: bool = False,
    rule: str = RULES[0],
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    pixels: bool = True,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    seed: int = 0,
    port: int = 0,
    announce: Callable[[str], object] = print,
    overwrite: bool = False,
) -> Phenotypes:
    """Teach cell types, and call every cell of `pilot`.

    With `answers`, the loop is replayed against those known types: one random example of each
    class, then `queries` questions, or fewer with `stop`. With `labels`, exactly those are fitted.
    With neither, a page is served until Finish is pressed, and `announce` gets its address.
    """
    types = list(dict.fromkeys([types] if isinstance(types, str) else types))
    require_settings(types, rule, queries, seed)
    on_page = answers is None and labels is None
    if labels is not None and (answers is not None or types):
        raise InputError("--labels are fitted as they are. Leave out --answers and --type.")
    if on_page and out is None:
        raise InputError("The labelling page needs a folder for your answers. Give `out`.")
    project = open_project(pilot, samples=samples, markers=markers, columns=columns)
    kept = Path(out or "") / LABELS
    # Labels are checked against their cells, so they identify even tables that have no file.
    inputs = [*project.inputs, project.root, answers, kept if on_page else labels]
    # Only a replay owns labels.csv. A person's is in no run's record, so no rerun removes it.
    command = "phenotype learn" + " --answers" * (answers is not None)
    writes = [*results.FILES, MODEL, *[LABELS] * (answers is not None)]
    if out is not None:
        require_free(Path(out), command, writes, inputs, overwrite)

    cohort = Cohort.read(project, features, ignore)
    known = None if answers is None else known_classes(cohort, answers, types)
    earlier = kept if on_page and kept.exists() else labels
    given = () if earlier is None else read_labels(earlier, cohort)
    cohort, encoder = cohort.measured(cohort.features(features, pixels))
    learner = Learner(cohort, encoder, rule, None if known is None else known != UNKNOWN)
    settings = {"rule": rule, "features": features, "ignore": ignore, "pixels": pixels}

    def finish(final: Answers, numbers: Mapping[str, int] = {}) -> Phenotypes:
        result = conclude(learner, final, numbers)
        record = {**settings, "answers": len(final)}
        with output_folder(
            out,
            command,
            writes=writes,
            inputs=inputs,
            settings=record,
            overwrite=overwrite,
            images=encoder.needs_pixels,
        ) as folder:
            if folder:
                result.model.save(folder / MODEL)
                write_phenotypes(folder, project.name, result, cohort.samples)
                if LABELS in writes:
                    write_summary(labels_table(final, cohort), folder / LABELS)
        return result

    if known is not None:
        settings |= {"types": types, "queries": queries, "stop": stop, "seed": seed}
        return finish(replay(learner, known, queries, stop, seed))
    if not on_page:
        return finish(given)
    with sole_use(kept.parent):
        # Read again under the lock: another page may have been open while the pixels were measured.
        given = read_labels(kept, cohort) if kept.exists() else ()
        page = Labelling(learner, kept, given, classes_for(types), finish)
        serve("phenotype_label", page.actions(), port, announce)
        return page.saved()


def require_settings(types: Sequence[str], rule: str, queries: int, seed: int) -> None:
    for name in types:
        require_class_name(name)
    require_choice("--rule", rule, RULES)
    if min(queries, seed) < 0:
        raise InputError("--queries and --seed must be 0 or more.")


def require_free(
    out: Path, command: str, writes: Sequence[str], inputs: Sequence[object], overwrite: bool
) -> None:
    """Find out that the results cannot be written before anyone labels, not after."""
    if LABELS in writes and (out / LABELS).exists() and LABELS not in recorded(out):
        raise InputError(f"{out / LABELS} holds answers given on the page. Choose another -o.")
    require_room(out, command, writes, inputs, overwrite)


def classes_for(types: Sequence[str]) -> list[str]:
    return [*types, rest_name(types)] if len(types) == 1 else list(types)


def replay(learner: Learner, known: Array, queries: int, stop: bool, seed: int) -> Answers:
    rng = np.random.default_rng(seed)
    usable = np.where(learner.complete, known, UNKNOWN)
    answers: Answers = tuple(
        (int(rng.choice(np.flatnonzero(usable == name))), name)
        for name in sorted(set(usable) - {UNKNOWN})
    )
    for _ in track(range(queries), "Answering"):
        step = learner.step(answers)
        if not step or step.query is None or (stop and learner.convergence(answers).reached):
            break
        answers += ((step.query, known[step.query]),)
    return answers


def conclude(learner: Learner, answers: Answers, numbers: Mapping[str, int]) -> Phenotypes:
    """`numbers` are those of the types on the page."""
    if not (step := learner.step(answers)):
        raise InputError(
            "No model was made, since fewer than two cell types have an example. Any answers are "
            "kept: run the command again, and label a cell of each type."
        )
    model, samples = replace(step.classifier, numbers=dict(numbers)), learner.cohort.samples
    cell_types = pd.concat(map(model.cell_types, samples), ignore_index=True)
    notes = results.unknown_notes(cell_types)
    if untaught := [name for name in numbers if name not in model.examples]:
        notes.append(f"No cell is called {listed(untaught)}, because none was labelled so.")
    if (count := sum(model.examples.values())) < FEW_ANSWERS:
        notes.append(f"The model rests on only {count} answers. About 50 a type are advised.")
    return Phenotypes(cell_types, model, notes, labels_table(answers, learner.cohort))
