"""`downstream`: impute one table in MCMICRO's downstream slot.

All of that slot's tasks publish into the same folders, so every output is named after the table.
"""

import tempfile
from pathlib import Path
from typing import Any

from leanplex.errors import InputError
from leanplex.io.project.layout import OWN_SHEET, sample_name, stem
from leanplex.io.tables.provenance import record_path
from leanplex.steps.impute import Imputation, impute


def downstream(table: Path, model: Path, out: Path, **options: Any) -> Imputation:
    """Write `<table>_imputed.csv`, its marker sheet, and `qc/<table>.*` into `out`."""
    if table.is_dir():
        raise InputError(f"{table} is a folder. Give one table, or use `leanplex impute`.")
    name = stem(table)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out) as scratch:
        result = impute(table, model, project := Path(scratch, "project"), **options)
        sample = sample_name(table)
        moves = {
            file: Path("qc", f"{name}.{file.name.removeprefix(f'{sample}.')}")
            for file in [*project.glob("qc/*"), project / "report.html", *project.glob("*.csv")]
            if file.name not in ("markers.csv", "samples.csv")
        }
        imputed = Path(f"{name}_imputed{table.name.removeprefix(name)}")
        (out / imputed).unlink(missing_ok=True)
        if not result.refused:
            moves[project / "markers.csv"] = Path(f"{name}_imputed{OWN_SHEET}")
            moves[project / "quantification" / table.name] = imputed
        if (record := record_path(project / "quantification" / table.name)) in moves:
            moves[record] = record_path(imputed)
        (out / "qc").mkdir(exist_ok=True)
        for file, target in moves.items():
            file.replace(out / target)
    return result
