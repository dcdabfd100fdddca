"""`leanplex impute`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import leanplex
from leanplex.cli import options, printing
from leanplex.cli.options import names

if TYPE_CHECKING:
    from leanplex.steps.impute import Imputation

app = typer.Typer()


@app.command()
def impute(
    new: options.Input,
    model: options.ModelFile,
    out: options.Out,
    all_markers: options.AllMarkers = False,
    force: options.Force = False,
    failed: options.FailedStains = None,
    suffix: options.Suffix = "",
    images: Annotated[bool, Option("--images", help="Paint them into the images too.")] = False,
    device: options.Device = "auto",
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Add the withheld markers to new samples, as a new MCMICRO project."""
    result = leanplex.impute(
        new,
        model,
        out,
        all_markers=all_markers,
        force=force,
        failed=names(failed),
        suffix=suffix,
        images=images,
        device=device,
        samples=samples,
        markers=markers,
        columns=columns,
        overwrite=overwrite,
    )
    show_imputation(result)
    printing.out.print(f"Wrote {out}.")
    if result.refused:
        raise typer.Exit(options.SOME_REFUSED)


@app.command()
def downstream(
    table: Annotated[Path, Option(metavar="FILE", help="One cell table.")],
    model: Annotated[Path, Option(metavar="FILE", envvar="LEANPLEX_MODEL", show_envvar=True)],
    out: options.Out = Path(),
    all_markers: options.AllMarkers = False,
    force: options.Force = False,
    failed: options.FailedStains = None,
    suffix: options.Suffix = "",
) -> None:
    """Impute one table, as a downstream module of MCMICRO."""
    from leanplex.steps.downstream import downstream

    result = downstream(
        table, model, out, all_markers=all_markers, force=force, failed=names(failed), suffix=suffix
    )
    show_imputation(result)
    if result.refused:
        raise typer.Exit(options.SOME_REFUSED)


def show_imputation(imputation: Imputation) -> None:
    done = [check for check in imputation.checks if check["status"] != "refused"]
    if done:
        added = ", ".join(done[0]["imputed"]) or "no marker"
        total = len(imputation.checks) + len(imputation.failures)
        printing.out.print(f"Imputed {added} in {len(done)} of {total} samples.")
        for heading, key in (
            ("Poor, and left out unless --all-markers", "left_out"),
            ("Already measured, and kept as it is", "measured_and_kept"),
        ):
            if done[0][key]:
                printing.out.print(f"{heading}: {', '.join(done[0][key])}")
        if done[0]["measured_and_kept"]:
            printing.out.print("This model does not read them. One from `design --panel` would.")
        printing.show_notes(imputation.notes)
    for check in done:
        if check["problems"]:
            printing.err.print(
                f"Forced {check['sample']}, although {'; '.join(check['problems'])}."
            )
        for shift in check["out_of_register"]:
            printing.err.print(
                f"Round {shift['round']} of {check['sample']} is out of register in "
                f"{shift['cells']:,} cells, where its values count as missing."
            )
        if check["turned_poor"]:
            printing.err.print(
                f"Poor in {check['sample']}, for lack of a stain: {', '.join(check['turned_poor'])}"
            )
    for sample, reason in imputation.refused.items():
        mend = "" if sample in imputation.failures else ". Check it, or use --force."
        printing.err.print(f"Refused {sample}: {reason}{mend}")
