"""The `leanplex` command."""

import atexit
import gc
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import leanplex
from leanplex import progress
from leanplex.cli import (
    adapt,
    compare,
    design,
    evaluate,
    impute,
    options,
    order,
    phenotype,
    printing,
    repair,
    signatures,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        printing.out.print(f"leanplex {version('leanplex')}")
        raise typer.Exit


@app.callback()
def leanplex_command(
    _: Annotated[
        bool, Option("--version", callback=show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Stain fewer markers, impute the rest, and know how far to trust each."""


@app.command()
def demo(out: options.Out = Path("leanplex-demo"), overwrite: options.Overwrite = False) -> None:
    """Run the whole job on a simulated tissue microarray."""
    printing.out.print("All data in this demo is simulated.", style="bold")
    result = leanplex.demo(out, overwrite=overwrite)
    design.show_design(result.design)
    impute.show_imputation(result.imputation)
    printing.out.print("\nScores on simulated patients that the model never saw:", style="bold")
    evaluate.show_evaluation(result.evaluation)
    printing.out.print(f"Open {out / 'design' / 'report.html'} to see the design.")


app.add_typer(design.app)
app.add_typer(adapt.app)
app.add_typer(impute.app)
app.add_typer(compare.app)
app.add_typer(evaluate.app)
app.add_typer(repair.app)
app.add_typer(phenotype.app, name="phenotype")
app.add_typer(order.app)
app.add_typer(signatures.app, name="signatures")


def run(arguments: list[str] | None = None) -> None:
    # The libraries make many lasting objects. The collector would sift them often, and at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    progress.listener.set(printing.show_progress)
    log = logging.getLogger("leanplex")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    app(arguments, prog_name="leanplex")


def main() -> None:
    try:
        run()
    except leanplex.InputError as error:
        printing.err.print(f"Error: {error}")
        sys.exit(options.MISTAKE)
    except OSError as error:
        printing.err.print(f"Error: {error}. Check the disk's space and the permissions.")
        sys.exit(options.MISTAKE)
