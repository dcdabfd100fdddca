"""`leanplex phenotype`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import leanplex
from leanplex.cli import options, printing
from leanplex.cli.options import names

if TYPE_CHECKING:
    from leanplex.phenotype import Phenotypes

app = typer.Typer(
    no_args_is_help=True, help="Teach cell types with a few answers, and call them anywhere."
)
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="The page's port; 0 is any.")]


def announce(address: str) -> None:
    printing.out.print(f"Open this address in a browser on this computer:\n\n  {address}\n")


def show_phenotypes(result: Phenotypes, out: Path) -> None:
    printing.show_table(result.cell_types["cell_type"].value_counts().reset_index(name="cells"))
    printing.show_notes([*result.notes, f"Wrote {out}. Open report.html there."])


@app.command()
def learn(
    pilot: options.Input,
    out: options.Out,
    types: Annotated[
        str | None,
        Option("--type", metavar="A,B", help="The cell types; one alone is told from the rest."),
    ] = None,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Known cell types that answer in your place.")
    ] = None,
    queries: Annotated[
        int, Option(metavar="N", min=0, help="With --answers: questions after the first examples.")
    ] = 50,
    stop: Annotated[
        bool, Option("--stop", help="With --answers: end early by the published stopping rule.")
    ] = False,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Fit exactly these labels, with no page.")
    ] = None,
    rule: Annotated[
        str, Option(metavar="NAME", help="How to pick questions: uncertainty or fisher.")
    ] = "uncertainty",
    features: Annotated[
        str | None, Option(metavar="A,B", help='Only these, as in "CD31,CD31 surround,Area".')
    ] = None,
    ignore: Annotated[str | None, Option(metavar="A,B", help="Markers to leave out.")] = None,
    pixels: Annotated[bool, Option(help="Measure total, surround and texture in images.")] = True,
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    seed: options.Seed = 0,
    port: Port = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Teach cell types on a page in your browser, or from a file of answers.

    Every answer is saved at once. Run the same command again to carry on.
    """
    result = leanplex.phenotype.learn(
        pilot,
        out,
        types=names(types),
        answers=answers,
        labels=labels,
        queries=queries,
        stop=stop,
        rule=rule,
        features=names(features),
        ignore=names(ignore),
        pixels=pixels,
        samples=samples,
        markers=markers,
        columns=columns,
        seed=seed,
        port=port,
        announce=announce,
        overwrite=overwrite,
    )
    printing.show_table(result.model.heaviest()[:5])
    show_phenotypes(result, out)


@app.command()
def apply(
    new: options.Input,
    model: options.ModelFile,
    out: options.Out,
    keep_gain: Annotated[
        bool, Option("--keep-gain", help="Take intensities as they are, with no gain correction.")
    ] = False,
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Call the cells of any project, imputed or stained, with a taught model."""
    given = {"samples": samples, "markers": markers}
    show_phenotypes(
        leanplex.phenotype.apply(
            new, model, out, keep_gain=keep_gain, columns=columns, overwrite=overwrite, **given
        ),
        out,
    )


@app.command()
def analyte(
    stained: options.Input,
    out: options.Out,
    cell_types: Annotated[Path, Option(metavar="FILE", help="Cell types, as `apply` writes them.")],
    cell_type: Annotated[str, Option("--type", metavar="NAME", help="The cell type to count in.")],
    marker: Annotated[str, Option(metavar="NAME", help="The analyte, such as Ki67.")],
    threshold: Annotated[
        float | None, Option(metavar="X", help="Positive above this; else set it on a page.")
    ] = None,
    background: Annotated[bool, Option(help="Subtract each image's background.")] = True,
    by: Annotated[str, Option(metavar="COLUMN", help="Group the quartiles by this.")] = "patient",
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    port: Port = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """The share of a cell type that is positive for a marker, by sample, with quartiles."""
    result = leanplex.phenotype.analyte(
        stained,
        out,
        cell_types=cell_types,
        cell_type=cell_type,
        marker=marker,
        threshold=threshold,
        background=background,
        by=by,
        samples=samples,
        markers=markers,
        columns=columns,
        port=port,
        announce=announce,
        overwrite=overwrite,
    )
    printing.show_table(result.samples.drop(columns="threshold"))
    printing.show_table(result.quartiles)
    printing.show_notes([*result.notes, f"The threshold is {result.threshold}. Wrote {out}."])


@app.command()
def compare(
    reference: Annotated[Path, Argument(help="The labels taken as true.")],
    other: Annotated[Path, Argument(help="The labels to score.")],
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="DIR", help="Also write the tables here.")
    ] = None,
    cell_type: Annotated[
        str | None, Option("--type", metavar="NAME", help="Only this type against the rest.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Sensitivity, specificity, PPV, NPV and Cohen's kappa between two label files."""
    result = leanplex.phenotype.compare(
        reference, other, out, cell_type=cell_type, overwrite=overwrite
    )
    printing.out.print(result.types.to_string(index=False, float_format="%.3f", na_rep=""))
    printing.show_notes([f"\nCohen's kappa over all types: {result.kappa:.3f}", *result.notes])
