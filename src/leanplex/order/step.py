"""`order`: from a cohort to the order of its test markers, with controls."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import InputError, require_choice
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.sheets.partition import read_partition
from leanplex.io.tables.columns import Roles
from leanplex.order import checks, resampling
from leanplex.order.page import order_page
from leanplex.order.scores import complete_rows, read_scores
from leanplex.order.search import Fit, best_order

FEWEST_DRAWS = 20
MOST_PARTITIONS = 100_000
TABLES = ("order", "correlations", "controls", "scores", "partitions")
FILES = (*(f"{name}.csv" for name in (*TABLES, "fit")), "report.html")


@dataclass(frozen=True, eq=False)
class Order:
    """The tables are those of the files with the same names."""

    order: pd.DataFrame
    fit: Fit
    references: list[str]
    correlations: pd.DataFrame
    controls: pd.DataFrame
    scores: pd.DataFrame
    partitions: pd.DataFrame | None
    notes: list[str]

    @property
    def verdict(self) -> str:
        residual = f"residual sum of squares {self.fit.residual:.4g}"
        if self.fit.proven:
            return f"Proven best: {residual}."
        return (
            f"Unproven: {residual}, and no order has less than {self.fit.residual_bound:.4g}. "
            "Raise --time-limit, or use fewer references."
        )


def find_order(
    cohort: Input,
    out: Path | str | None = None,
    *,
    reference: Sequence[str] = (),
    test: Sequence[str] = (),
    ignore: Sequence[str] = (),
    partition: Path | str | None = None,
    reference_count: int | None = None,
    per: str = "core",
    drop_incomplete: bool = False,
    resamples: int = 999,
    scan: bool = False,
    time_limit: float = 60,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Order:
    """Order the `test` markers (all others by default) by their correlations with `reference`."""
    require_choice("--per", per, ("core", "patient"))
    if resamples < FEWEST_DRAWS or not time_limit >= 0:
        raise InputError(f"Use --resamples of {FEWEST_DRAWS} or more, and --time-limit 0 or more.")
    if bool(reference) == (partition is not None) or (partition and (test or ignore)):
        raise InputError("Give either --reference (with --test or --ignore) or --partition.")
    read = read_scores(cohort, list(dict.fromkeys([*reference, *test])), samples, markers, columns)
    if partition is not None:
        reference, test = read_partition(Path(partition), read.columns, reference_count)
        checks.check_partition(reference, test, str(partition))
    references, tests, left_out = checks.choose_markers(read, reference, test, ignore)
    table, notes = complete_rows(read, references + tests, per=per, drop_incomplete=drop_incomplete)
    checks.require_variation(table, read.name, per)
    if scan and (count := math.comb(table.shape[1], len(references))) > MOST_PARTITIONS:
        raise InputError(
            f"{read.name}: --scan would try {count:,} partitions, and the limit is "
            f"{MOST_PARTITIONS:,}. Name fewer references, or fewer markers with --test."
        )
    settings = {"reference": references, "test": tests, "per": per, "resamples": resamples}
    settings |= {"drop_incomplete": drop_incomplete, "scan": scan}
    settings |= {"time_limit": time_limit, "seed": seed}
    inputs = [*read.inputs, partition]
    with output_folder(
        out, "order", writes=FILES, inputs=inputs, settings=settings, overwrite=overwrite
    ) as folder:
        values, size, rng = table.to_numpy(), len(references), np.random.default_rng(seed)
        matrix = pd.DataFrame(resampling.correlations(values, size).T, tests, references)
        notes = [*read.notes, *left_out, *notes, *checks.tie_notes(matrix, read.name)]
        fit = best_order(matrix.to_numpy().T, time_limit)
        drawn = resampling.bootstrap(values, size, fit.positions, resamples, rng)
        controls = {
            name: resampling.control(values, size, name, resamples, rng)
            for name in resampling.CONTROLS
        }
        result = Order(
            order_table(tests, fit, drawn),
            fit,
            references,
            matrix.iloc[fit.positions.argsort()].rename_axis("marker_name"),
            pd.DataFrame([row for row, _ in controls.values()]),
            table.rename_axis("patient" if per == "patient" else "sample"),
            resampling.scan_partitions(values, references + tests, size, time_limit)
            if scan
            else None,
            notes + checks.sample_notes(len(table), resamples, len(drawn)),
        )
        if folder:
            by_chance = {name: sums for name, (_, sums) in controls.items()}
            write(folder, read.name, result, drawn, by_chance, settings)
    return result


def order_table(tests: Sequence[str], fit: Fit, drawn: Array) -> pd.DataFrame:
    table = pd.DataFrame({"marker_name": tests, "position": fit.positions, "proven": fit.proven})
    enough = len(drawn) >= FEWEST_DRAWS
    for name, share in (("position_low", 0.025), ("position_high", 0.975)):
        table[name] = np.quantile(drawn, share, axis=0, method="nearest") if enough else np.nan
    table["same_position"] = (drawn == fit.positions).mean(axis=0) if enough else np.nan
    return table.sort_values("position", ignore_index=True)


def write(
    folder: Path,
    data: str,
    result: Order,
    drawn: Array,
    by_chance: dict[str, Array],
    settings: Mapping[str, object],
) -> None:
    for name in TABLES:
        if (table := getattr(result, name)) is not None:
            indexed = table.index.name is not None
            write_summary(table.reset_index() if indexed else table, folder / f"{name}.csv")
    figures = ("residual", "residual_bound", "explained", "total", "proven")
    fit = pd.DataFrame([{name: getattr(result.fit, name) for name in figures}])
    write_summary(fit, folder / "fit.csv")
    order_page(
        folder, data, vars(result) | {"settings": settings}, result.verdict, drawn, by_chance
    )
