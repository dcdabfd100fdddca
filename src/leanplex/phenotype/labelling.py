"""What the labelling page can ask for."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from leanplex.cells.sample import Array, positions_of, spaced_rows
from leanplex.errors import InputError, listed
from leanplex.phenotype import learner as rules
from leanplex.phenotype.answers import (
    labels_table,
    require_class_name,
    require_exclusive,
    write_labels,
)
from leanplex.phenotype.classifier import REST, UNKNOWN
from leanplex.phenotype.learner import Answers, Learner
from leanplex.phenotype.results import Phenotypes, colours_of
from leanplex.phenotype.server import Actions
from leanplex.phenotype.session import SESSION, Session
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
        save: Callable[[Answers, Mapping[str, int]], Phenotypes],
    ) -> None:
        self.learner, self.cohort, self.file, self.save = learner, learner.cohort, file, save
        self.answers = answers
        session = Session.read(file.with_name(SESSION))
        new = [name for name in classes if name not in session.offered]
        session = session.with_types([*new, *(name for _, name in answers if name != UNKNOWN)])
        self.session = session.changed(offered=[*session.offered, *new])
        require_exclusive(self.classes, file)
        self.samples = [cells.sample for cells in self.cohort.samples]
        self.viewer = Viewer(self.cohort)
        self.last_saved: tuple[object, Phenotypes] | None = None
        self.state()

    @property
    def classes(self) -> list[str]:
        return list(self.session.types)

    @property
    def sample(self) -> int | None:
        """The number of the sample that questions come from, if the user chose one."""
        chosen = self.session.sample
        return self.samples.index(chosen) if chosen in self.samples else None

    def actions(self) -> Actions:
        named = (
            *(self.state, self.show, self.plot, self.find, self.choose_sample, self.remember),
            *(self.add_class, self.rename_class, self.remove_class),
            *(self.answer, self.undo, self.finish),
        )
        return {action.__name__: action for action in named}

    def state(self) -> Reply:
        step = self.learner.step(self.answers)
        convergence = self.learner.convergence(self.answers)
        counts, colours = Counter(name for _, name in self.answers), colours_of(self.session.types)
        called = Counter[str]()
        if step:
            shares = np.bincount(step.calls) / len(step.calls)
            called.update(dict(zip(step.classifier.classes, shares.tolist(), strict=False)))
        asking = step if self.sample is None else self.learner.step(self.answers, self.sample)
        recent = self.answers[-RECENT:]
        ids = labels_table(recent, self.cohort)["CellID"].astype(str)
        return {
            "markers": self.cohort.markers,
            "nuclear": self.cohort.nuclear,
            "classes": [
                {
                    "name": name,
                    "key": str(number + 1) if number < 9 else None,
                    "colour": colours[name],
                    "answers": counts[name],
                    "share": called.get(name),
                }
                for name, number in self.session.types.items()
            ],
            "answers": len(self.answers),
            "recent": [(*answer, name) for answer, name in zip(recent, ids, strict=True)],
            "samples": self.samples,
            "sample": self.sample,
            "display": self.session.display,
            "query": asking.query if asking else None,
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
        return self.keep(self.answers, self.session.with_types([name]))

    def rename_class(self, old: str, name: str) -> Reply:
        require_class_name(name := str(name).strip())
        names = {old: name, REST + old: REST + name}
        if name != old and name in self.classes:
            raise InputError(f"{name} is already a cell type. Choose another name.")
        session = self.session.renamed(names)
        require_exclusive(session.types, self.file)
        return self.keep(tuple((cell, names.get(n, n)) for cell, n in self.answers), session)

    def remove_class(self, name: str) -> Reply:
        """Its answers become "not sure", as corrections that Undo takes back."""
        others = {other: number for other, number in self.session.types.items() if other != name}
        answers, session = self.answers, self.session.changed(types=others)
        for cell in [cell for cell, given in self.answers if given == name]:
            answers, session = self.answered(answers, session, cell, UNKNOWN)
        return self.keep(answers, session)

    def choose_sample(self, sample: int | None) -> Reply:
        name = None if sample is None else self.samples[sample]
        return self.keep(self.answers, self.session.changed(sample=name))

    def remember(self, **display: Any) -> Reply:
        return self.keep(self.answers, self.session.changed(display=display))

    def answer(self, cell: int, name: str | None) -> Reply:
        """No `name` means "not sure". A new answer for a cell takes the place of the old."""
        self.cohort.locate(cell := int(cell))
        if name is not None and name not in self.classes:
            raise InputError(f"{name} is not one of the cell types. Reload the page.")
        if name is not None and not self.learner.complete[cell]:
            raise InputError("Some of this cell's values are empty or lost. Choose another cell.")
        return self.keep(*self.answered(self.answers, self.session, cell, name or UNKNOWN))

    def answered(
        self, answers: Answers, session: Session, cell: int, name: str
    ) -> tuple[Answers, Session]:
        if old := [(place, given) for place, (n, given) in enumerate(answers) if n == cell]:
            key = self.cohort.identity(cell)
            earlier = [*session.corrected.get(key, []), *old]
            session = session.changed(corrected=session.corrected | {key: earlier})
        return (*(other for other in answers if other[0] != cell), (cell, name)), session

    def undo(self) -> Reply:
        """Take back the last answer, and restore any that it corrected."""
        if not self.answers:
            raise InputError("There is no answer to undo.")
        (*answers, (cell, _)), session = self.answers, self.session
        if earlier := session.corrected.get(key := self.cohort.identity(cell)):
            place, name = earlier[-1]
            answers.insert(place, (cell, name))
            session = session.changed(corrected=session.corrected | {key: earlier[:-1]})
            session = session.with_types({name} - {UNKNOWN})
            require_exclusive(session.types, self.file)
        return self.keep(tuple(answers), session) | {"undone": cell}

    def keep(self, answers: Answers, session: Session) -> Reply:
        if answers != self.answers:
            write_labels(answers, self.cohort, self.file)
            self.answers = answers
        self.session = session
        session.write(self.file.with_name(SESSION))
        return self.state()

    def find(self, marker: str, bright: bool, skip: int) -> Reply:
        """An unanswered cell that is bright or dim for a marker; with `skip`, a further one."""
        column = self.cohort.markers.index(marker)
        values = np.concatenate([cells.intensities[:, column] for cells in self.cohort.samples])
        cells = self.learner.pool[self.learner.unasked(self.answers, self.sample)]
        if not len(cells):
            raise InputError("Every cell has been answered. Finish, or choose another sample.")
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
        taught = {name for _, name in self.answers}
        if untaught := [name for name in self.classes if name not in taught]:
            raise InputError(
                f"No cell is labelled {listed(untaught)}, so none would be called so. "
                "Label an example, or remove the type."
            )
        return {"folder": str(self.file.parent), "cells": len(self.saved().cell_types)}

    def saved(self) -> Phenotypes:
        """The results of the present answers, written once."""
        present = self.answers, self.session.types
        if not self.last_saved or self.last_saved[0] != present:
            self.last_saved = present, self.save(*present)
        self.viewer.close()
        return self.last_saved[1]
