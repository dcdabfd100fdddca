"""A taught classifier: how it calls a sample's cells, and its file."""

from collections.abc import Collection
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.cells.scaling import Scale
from leanplex.io.model_file import as_damage, read_archive, write_archive
from leanplex.phenotype import regression
from leanplex.phenotype.features import VIEWS, Encoder, Feature

KIND = "phenotype"
UNKNOWN = "unknown"
# How the name of the class of all other cells begins.
REST = "not "
# A cell is called only if the features that it has explain this share of each score's variance.
ENOUGH = 0.9
RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Classifier:
    """`examples` counts the answers by class. `means` and `covariance` describe the features.

    `numbers` are those that the classes had on the labelling page, which fix their colours.
    """

    examples: dict[str, int]
    encoder: Encoder
    weights: Array
    means: Array
    covariance: Array
    numbers: dict[str, int] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        return list(self.examples)

    def heaviest(self) -> pd.DataFrame:
        """Each feature that has a weight, and the class that high values speak for."""
        slopes = self.weights[:, :-1]
        slopes = slopes if len(slopes) > 1 else np.array([np.zeros_like(slopes[0]), slopes[0]])
        slopes = slopes.reshape(len(slopes), VIEWS, -1)
        scores = slopes.sum(axis=1)
        table = pd.DataFrame(
            {
                "feature": self.encoder.names,
                "weight": np.ptp(slopes, axis=0).sum(axis=0),
                "speaks_for": np.array(self.classes)[scores.argmax(axis=0)],
                "speaks_against": np.array(self.classes)[scores.argmin(axis=0)],
            }
        )
        # Of several classes that a feature leaves alone, none is spoken for or against.
        for column, extreme in (("speaks_for", np.max), ("speaks_against", np.min)):
            table.loc[(scores == extreme(scores, axis=0)).sum(axis=0) > 1, column] = ""
        return table[table["weight"] > 0].sort_values("weight", ascending=False, kind="stable")

    def without(self, missing: Array) -> tuple[Array, float]:
        """Weights that predict the `missing` features from the rest, and the share they keep."""
        slopes, known = self.weights[:, :-1], ~missing
        if not slopes[:, missing].any():
            return self.weights, 1.0
        among = self.covariance[known][:, known] + RIDGE * np.eye(known.sum())
        moved = slopes * known
        moved[:, known] += (
            np.linalg.solve(among, self.covariance[known][:, missing] @ slopes[:, missing].T)
        ).T
        kept, whole = ((w @ self.covariance * w).sum(axis=1) + 1e-12 for w in (moved, slopes))
        constants = self.weights[:, -1] + (slopes - moved) @ self.means
        return np.column_stack([moved, constants]), float((kept / whole).min())

    def call(self, encoded: Array) -> tuple[Array, Array]:
        """Each cell's class and its probability; -1 and NaN where too much is missing."""
        codes, chances = np.full(len(encoded), -1), np.full(len(encoded), np.nan)
        missing = np.isnan(encoded)
        patterns = pd.DataFrame(np.packbits(missing, axis=1))
        for members in patterns.groupby(list(patterns.columns)).indices.values():
            rows = np.asarray(members)
            weights, kept = self.without(missing[rows[0]])
            if kept >= ENOUGH:
                shares = regression.probabilities(weights, np.nan_to_num(encoded[rows]))
                codes[rows], chances[rows] = shares.argmax(axis=0), shares.max(axis=0)
        return codes, chances

    def cell_types(self, cells: Cells, log_gains: Array | float = 0.0) -> pd.DataFrame:
        codes, chances = self.call(self.encoder.encode(cells, log_gains))
        types = np.array([*self.classes, UNKNOWN], dtype=object)[codes]
        columns = {"CellID": cells.ids, "cell_type": types, "probability": chances}
        return pd.DataFrame({"sample": cells.sample, **columns})

    def lacking(self, present: Collection[str]) -> Array:
        return np.tile([name not in present for name in self.encoder.names], VIEWS)

    def save(self, path: Path | str) -> None:
        description = {
            "leanplex": version("leanplex"),
            "examples": self.examples,
            **({"numbers": self.numbers} if self.numbers else {}),
            "features": [vars(feature) for feature in self.encoder.features],
            "settings": {"penalty": regression.PENALTY, "ridge": regression.RIDGE},
        }
        arrays = {name: getattr(self, name) for name in ("weights", "means", "covariance")}
        parts = {f"view{n}": vars(scale) for n, scale in enumerate(self.encoder.scales)}
        parts["classifier"] = arrays
        write_archive(Path(path), KIND, description, parts)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        description, parts = read_archive(Path(path), KIND)
        with as_damage(path):
            features = [Feature(str(f["of"]), str(f["kind"])) for f in description["features"]]
            encoder = Encoder(features, [Scale(**parts[f"view{n}"]) for n in range(VIEWS)])
            numbers = {name: int(n) for name, n in dict(description.get("numbers", {})).items()}
            model = cls(
                dict(description["examples"]), encoder, numbers=numbers, **parts["classifier"]
            )
            count, classes = VIEWS * len(features), len(model.classes)
            shapes = {
                "weights": (1 if classes == 2 else classes, count + 1),
                "means": (count,),
                "covariance": (count, count),
            }
            for name, array in (pair for part in parts.values() for pair in part.items()):
                shape = shapes.get(name, (len(encoder.intensities),))
                if classes < 2 or array.shape != shape or not np.isfinite(array).all():
                    raise ValueError("arrays that do not fit the description")
        return model
