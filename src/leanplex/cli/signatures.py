"""`leanplex signatures`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from leanplex.cli import options, printing

if TYPE_CHECKING:
    from leanplex.signatures import Findings

app = typer.Typer(
    no_args_is_help=True, help="Find and locate disease signatures from one label per sample."
)
Images = Annotated[
    Path,
    Argument(
        metavar="INPUT",
        help="A project with its images, a folder of images, or a samplesheet.",
        show_default=False,
    ),
]
LABEL = Option(metavar="COLUMN", help="The samples' column that holds the diagnosis.")
NORMAL = Option(metavar="VALUE", help="The label of normal samples; others are disease.")
Uncertain = Annotated[
    str | None, Option(metavar="VALUE", help="The label of samples that may hold disease.")
]
Regions = Annotated[
    Path | None, Option(metavar="DIR", help="Masks of annotated regions: <sample>.tif.")
]


@app.command()
def learn(
    cohort: Images,
    label: Annotated[str, LABEL],
    normal: Annotated[str, NORMAL],
    out: options.Out,
    uncertain: Uncertain = None,
    regions: Regions = None,
    ignore: Annotated[str | None, Option(metavar="A,B", help="Channels to leave out.")] = None,
    bagging: Annotated[
        str, Option(metavar="RULE", help="mix-and-match, slide or subject.")
    ] = "mix-and-match",
    magnification: Annotated[str, Option(metavar="NAME", help="high, medium or low.")] = "high",
    network: Annotated[str, Option(metavar="NAME", help="small or resnet34.")] = "small",
    tile_size: Annotated[
        int | None, Option(metavar="PIXELS", help="At high magnification; else from the images.")
    ] = None,
    top: Annotated[
        int | None, Option(metavar="K", help="Tiles learned from each bag; else from the images.")
    ] = None,
    folds: Annotated[int, Option(metavar="N", help="Folds of patients.")] = 5,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Cross-validations to average; 3 for small.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most epochs; 30 for small.")
    ] = None,
    samples: options.Samples = None,
    markers: options.Markers = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn what sets disease apart, scoring each sample with its patient held out."""
    from leanplex import signatures

    result = signatures.learn(
        cohort,
        out,
        label=label,
        normal=normal,
        uncertain=uncertain,
        regions=regions,
        ignore=options.names(ignore),
        bagging=bagging,
        magnification=magnification,
        network=network,
        tile_size=tile_size,
        top=top,
        folds=folds,
        repeats=repeats,
        epochs=epochs,
        samples=samples,
        markers=markers,
        seed=seed,
        overwrite=overwrite,
    )
    printing.show_table(result.weights.head(10))
    show(result, out)


@app.command()
def apply(
    cohort: Images,
    model: options.ModelFile,
    out: options.Out,
    label: Annotated[str | None, LABEL] = None,
    normal: Annotated[str | None, NORMAL] = None,
    uncertain: Uncertain = None,
    regions: Regions = None,
    samples: options.Samples = None,
    markers: options.Markers = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score new images. With labels, also measure how well the scores separate them."""
    from leanplex import signatures

    result = signatures.apply(
        cohort,
        model,
        out,
        label=label,
        normal=normal,
        uncertain=uncertain,
        regions=regions,
        samples=samples,
        markers=markers,
        overwrite=overwrite,
    )
    show(result, out)


def show(findings: Findings, out: Path) -> None:
    printing.show_table(findings.groups)
    printing.show_table(findings.metrics)
    printing.show_notes(findings.notes)
    printing.out.print(f"Wrote {out}. Open report.html there.")
