"""What the labelling page can ask for."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from leanplex.cells.sample import Array, positions_of, spaced_rows
from leanplex.errors import InputError
from leanplex.phenotype import learner as rules
from leanplex.phenotype.answers import (
    labels_table,
    require_class_name,
    require_exclusive,
    write_labels,
)
from leanplex.phenotype.classifier import UNKNOWN
from leanplex.phenotype.learner import Answers, Learner
from leanplex.phenotype.results import Phenotypes, colours_of
from leanplex.phenotype.server import Actions
from leanplex.phenotype.viewer import Viewer, plain

PLOTTED_CELLS = 8000
HEAVIEST, RECENT = 5, 8
# First examples start here and move towards the middle: the very extremes are often artefacts.
BRIGHT, DIM, STRIDE = 0.998, 0.25, 0.0005
Reply = dict[str, Any]


class Labelling:
    """An answer is on disk before the page hears that it was taken."""

    def __init__(
        self,
        learner: Learner,
        file: Path,
        answers: Answers,
        classes: Sequence[str],
        save: Callable[[Answers], Phenotypes],
    ) -> None:
        self.learner, self.cohort, self.file, self.save = learner, learner.cohort, file, save
        self.answers = answers
        self.history: list[Answers] = []
        answered = [name for _, name in answers if name != UNKNOWN]
        self.classes = list(dict.fromkeys([*classes, *answered]))
        require_exclusive(self.classes, file)
        self.viewer = Viewer(self.cohort)
        self.last_saved: tuple[Answers, Phenotypes] | None = None
        self.state()

    def actions(self) -> Actions:
        named = (self.state, self.add_class, self.answer, self.undo, self.find, self.finish)
        return {action.__name__: action for action in (*named, self.show, self.plot)}

    def state(self) -> Reply:
        step = self.learner.step(self.answers)
        convergence = self.learner.convergence(self.answers)
        counts, colours = Counter(name for _, name in self.answers), colours_of(self.classes)
        called = Counter[str]()
        if step:
            shares = np.bincount(step.calls) / len(step.calls)
            called.update(dict(zip(step.classifier.classes, shares.tolist(), strict=False)))
        recent = self.answers[-RECENT:]
        ids = labels_table(recent, self.cohort)["CellID"].astype(str)
        return {
            "markers": self.cohort.markers,
            "nuclear": self.cohort.nuclear,
            "classes": [
                {"name": n, "colour": colours[n], "answers": counts[n], "share": called.get(n)}
                for n in self.classes
            ],
            "answers": len(self.answers),
            "recent": [(*answer, name) for answer, name in zip(recent, ids, strict=True)],
            "query": step.query if step else None,
            "trained": step is not None,
            "heaviest": step.classifier.heaviest()[:HEAVIEST].to_dict("records") if step else [],
            "convergence": vars(convergence)
            | {
                "reached": convergence.reached,
                "needs": [rules.FEWEST_QUERIES, rules.CALM_STEPS],
                "look_back": rules.LOOK_BACK,
            },
        }

    def add_class(self, name: str) -> Reply:
        require_class_name(name := str(name).strip())
        require_exclusive([*self.classes, name], self.file)
        self.classes += [name] * (name not in self.classes)
        return self.state()

    def answer(self, cell: int, name: str | None) -> Reply:
        """No `name` means "not sure". A new answer for a cell takes the place of the old."""
        self.cohort.locate(cell := int(cell))
        if name is not None and name not in self.classes:
            raise InputError(f"{name} is not one of the cell types. Reload the page.")
        if name is not None and not self.learner.complete[cell]:
            raise InputError("Some of this cell's values are empty or lost. Choose another cell.")
        before = self.answers
        self.keep((*(old for old in before if old[0] != cell), (cell, name or UNKNOWN)))
        self.history.append(before)
        return self.state()

    def undo(self) -> Reply:
        if not self.answers:
            raise InputError("There is no answer to undo.")
        cell = self.answers[-1][0]
        self.keep(self.history[-1] if self.history else self.answers[:-1])
        del self.history[-1:]
        return self.state() | {"undone": cell}

    def keep(self, answers: Answers) -> None:
        write_labels(answers, self.cohort, self.file)
        self.answers = answers

    def find(self, marker: str, bright: bool, skip: int) -> Reply:
        """An unanswered cell that is bright or dim for a marker; with `skip`, a further one."""
        column = self.cohort.markers.index(marker)
        values = np.concatenate([cells.intensities[:, column] for cells in self.cohort.samples])
        cells = np.setdiff1d(self.learner.pool, [cell for cell, _ in self.answers])
        if not len(cells):
            raise InputError("Every cell has been answered.")
        cells = cells[np.argsort(values[cells], kind="stable")]
        stride = max(int(STRIDE * len(cells)), 1) * int(skip)
        place = int(BRIGHT * len(cells)) - stride if bright else int(DIM * len(cells)) + stride
        return {"cell": int(cells[place % len(cells)])}

    def calls(self, cells: Array) -> Reply:
        """The place in `classes` of each cell's call and of its answer, or -1, and the chance."""
        calls, chances = np.full(len(cells), -1), np.full(len(cells), np.nan)
        if step := self.learner.step(self.answers):
            model = step.classifier
            columns = self.learner.encoder.columns(model.encoder.names)
            codes, chances = model.call(self.learner.features[cells][:, columns])
            calls = np.append(positions_of(model.classes, self.classes), -1)[codes]
        given = {cell: self.classes.index(n) for cell, n in self.answers if n != UNKNOWN}
        answered = [given.get(cell, -1) for cell in cells.tolist()]
        return {"calls": calls.tolist(), "chances": plain(chances), "answered": answered}

    def show(self, cell: int, markers: Sequence[str], zoom: float) -> Reply:
        view = self.viewer.show(int(cell), markers, float(np.clip(zoom, 0.1, 8)))
        return view | self.calls(np.array(view["around"]))

    def plot(self, cell: int, x: str, y: str) -> Reply:
        """Cells of the same sample for the linked views: this one, the answered, and a spread."""
        sample, _ = self.cohort.locate(int(cell))
        cells, (start, end) = self.cohort.samples[sample], self.cohort.starts[sample : sample + 2]
        marked = [int(n) for n in (cell, *(n for n, _ in self.answers)) if start <= n < end]
        numbers = np.union1d(spaced_rows(len(cells), PLOTTED_CELLS) + start, marked)
        shown = cells.take(numbers - start)
        cofactors = np.median(self.viewer.reference, axis=0) + self.viewer.span / 50
        return self.calls(numbers) | {
            "sample": cells.sample,
            "total": len(cells),
            "cells": numbers.tolist(),
            "ids": np.asarray(shown.ids).astype(str).tolist(),
            "places": None if shown.positions is None else plain(shown.positions),
            "markers": [x, y],
            "values": plain(shown.values([x, y]).T),
            "cofactors": plain(np.abs(cofactors[positions_of([x, y], self.cohort.markers)])),
        }

    def finish(self) -> Reply:
        return {"folder": str(self.file.parent), "cells": len(self.saved().cell_types)}

    def saved(self) -> Phenotypes:
        """The results of the present answers, written once."""
        if not self.last_saved or self.last_saved[0] != self.answers:
            self.last_saved = self.answers, self.save(self.answers)
        self.viewer.close()
        return self.last_saved[1]
