"""`leanplex order`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from leanplex.cli import options, printing
from leanplex.cli.options import names

app = typer.Typer(no_args_is_help=True)


@app.command()
def order(
    cohort: Annotated[
        Path,
        Argument(
            metavar="INPUT",
            help="A project, a samplesheet, or a table of scores: samples by markers.",
            show_default=False,
        ),
    ],
    out: options.Out,
    reference: Annotated[str | None, Option(metavar="A,B", help="The reference markers.")] = None,
    test: Annotated[str | None, Option(metavar="A,B", help="Those to order; else all.")] = None,
    ignore: Annotated[str | None, Option(metavar="A,B", help="Leave these out.")] = None,
    partition: Annotated[
        Path | None, Option(metavar="FILE", help="References and tests by column number.")
    ] = None,
    reference_count: Annotated[
        int | None, Option(metavar="N", min=1, help="The partition's first N are references.")
    ] = None,
    per: Annotated[str, Option(metavar="UNIT", help="One row per core or patient.")] = "core",
    drop_incomplete: Annotated[
        bool, Option("--drop-incomplete", help="Leave out samples that lack a score.")
    ] = False,
    resamples: Annotated[
        int, Option(metavar="N", help="Draws for each control and for the bootstrap.")
    ] = 999,
    scan: Annotated[
        bool, Option("--scan", help="Also try every other choice of as many references.")
    ] = False,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="Then give the best order so far, unproven.")
    ] = 60,
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Order markers by how they depend on reference markers across a cohort."""
    from leanplex.order import find_order

    result = find_order(
        cohort,
        out,
        reference=names(reference),
        test=names(test),
        ignore=names(ignore),
        partition=partition,
        reference_count=reference_count,
        per=per,
        drop_incomplete=drop_incomplete,
        resamples=resamples,
        scan=scan,
        time_limit=time_limit,
        samples=samples,
        markers=markers,
        columns=columns,
        seed=seed,
        overwrite=overwrite,
    )
    printing.show_notes([*result.notes, f"References: {', '.join(result.references)}\n"])
    printing.show_table(result.order.drop(columns="proven"))
    printing.out.print(result.verdict, style="bold")
    for name, p_value in zip(result.controls["control"], result.controls["p_value"], strict=True):
        printing.out.print(f"Against the {name} control, p = {p_value:.3g}.")
    printing.out.print(f"Wrote {out}. Open report.html there.")
