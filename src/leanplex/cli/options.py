"""Arguments and exit codes that several commands share."""

import csv
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

MISTAKE, SOME_REFUSED = 2, 3
Input = Annotated[
    Path,
    Argument(
        metavar="INPUT",
        help="An MCMICRO project, a folder of tables, one table, or a samplesheet.",
        show_default=False,
    ),
]
Out = Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace earlier results in DIR, even if they are lost.")
]
ModelFile = Annotated[Path, Option("--model", metavar="FILE", help="A model.leanplex.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Fixes every random choice.")]
Device = Annotated[
    str,
    Option(metavar="NAME", envvar="LEANPLEX_DEVICE", help="auto, cpu or gpu: where networks run."),
]
Samples = Annotated[
    Path | None,
    Option(metavar="FILE", help="Patient and other columns by sample; else the project's own."),
]
Markers = Annotated[
    Path | None, Option(metavar="FILE", help="A marker sheet; else the project's own.")
]
Columns = Annotated[
    str | None,
    Option(metavar="ROLE=NAME,...", help="For a layout that is not known: id, x, y, sample."),
]
Gates = Annotated[
    Path | None, Option(metavar="FILE", help="Gates in natural logs; else found from the data.")
]
AllMarkers = Annotated[bool, Option("--all-markers", help="Write poor markers too.")]
Force = Annotated[bool, Option("--force", help="Impute samples that fail the check.")]
FailedStains = Annotated[str | None, Option(metavar="A,B", help="Stains to treat as missing.")]
Suffix = Annotated[str, Option(metavar="TEXT", help="Add this to imputed columns' names.")]
CellTypes = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="A scimap phenotype workflow, a list (sample, CellID, cell_type), or a column's name.",
    ),
]


def names(text: str | None) -> list[str]:
    """A comma-separated list. A name with a comma in it goes in double quotes."""
    fields = next(csv.reader([text or ""], skipinitialspace=True), [])
    return [field.strip() for field in fields if field.strip()]
