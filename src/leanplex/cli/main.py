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
from leanplex.cli import options, order, phenotype, printing, signatures
from leanplex.cli.options import names

MISTAKE, SOME_REFUSED = 2, 3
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
def demo(out: options.Out = Path("leanplex-demo")) -> None:
    """Run the whole job on a simulated tissue microarray."""
    printing.out.print("All data in this demo is simulated.", style="bold")
    result = leanplex.demo(out)
    printing.show_design(result.design)
    printing.show_imputation(result.imputation)
    printing.out.print("\nScores on simulated patients that the model never saw:", style="bold")
    printing.show_evaluation(result.evaluation)
    printing.out.print(f"Open {out / 'design' / 'report.html'} to see the design.")


@app.command()
def design(
    pilot: options.Input,
    out: options.Out,
    size: Annotated[
        int | None, Option(metavar="K", help="Stain K markers, nuclear stain too.")
    ] = None,
    rounds: Annotated[int | None, Option(metavar="R", help="Stain what fits R rounds.")] = None,
    target: Annotated[
        float | None, Option(metavar="SCORE", help="The smallest panel with this mean Spearman.")
    ] = None,
    panel: Annotated[str | None, Option(metavar="A,B", help="The whole panel, exactly.")] = None,
    keep: Annotated[str | None, Option(metavar="A,B", help="These must be stained.")] = None,
    withhold: Annotated[str | None, Option(metavar="A,B", help="These must not be.")] = None,
    ignore: Annotated[str | None, Option(metavar="A,B", help="Neither input nor target.")] = None,
    cell_types: options.CellTypes = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="How much each matters: marker_name, weight.")
    ] = None,
    gates: options.Gates = None,
    samples: options.Samples = None,
    markers: options.Markers = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="correlation (default), greedy (with --cell-types), subspace, gradient or random.",
        ),
    ] = None,
    imputer: Annotated[
        str, Option(metavar="NAME", help="table, linear, substitution, mae or mevae.")
    ] = "table",
    preset: Annotated[
        str, Option(metavar="NAME", help="A pixel network's size: cpu or published.")
    ] = "cpu",
    steps: Annotated[
        int | None, Option(metavar="N", help="Train a pixel network for N steps.")
    ] = None,
    checkpoints: Annotated[
        Path | None, Option(metavar="DIR", help="Keep its checkpoints here; else beside -o.")
    ] = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
) -> None:
    """Choose a panel from a fully stained pilot, and train its model.

    With no size, rounds, target or panel, it is the smallest that leaves no marker poor.
    """
    result = leanplex.design(
        pilot,
        out,
        size=size,
        rounds=rounds,
        target=target,
        panel=None if panel is None else names(panel),
        keep=names(keep),
        withhold=names(withhold),
        ignore=names(ignore),
        cell_types=cell_types,
        weights=weights,
        gates=gates,
        samples=samples,
        markers=markers,
        method=method,
        imputer=imputer,
        preset=preset,
        steps=steps,
        checkpoints=checkpoints,
        device=device,
        seed=seed,
    )
    printing.show_design(result)
    printing.out.print(f"Wrote {out}. Open report.html there.")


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
    )
    printing.show_imputation(result)
    printing.out.print(f"Wrote {out}.")
    if result.refused:
        raise typer.Exit(SOME_REFUSED)


@app.command()
def evaluate(
    stained: options.Input,
    model: options.ModelFile,
    out: options.Out,
    gates: options.Gates = None,
    cell_types: options.CellTypes = None,
    samples: options.Samples = None,
    markers: options.Markers = None,
    device: options.Device = "auto",
) -> None:
    """Score a model on fully stained samples that it has not seen."""
    printing.show_evaluation(
        leanplex.evaluate(
            stained,
            model,
            out,
            gates=gates,
            cell_types=cell_types,
            samples=samples,
            markers=markers,
            device=device,
        )
    )
    printing.out.print(f"Wrote {out}. Open report.html there.")


@app.command()
def repair(
    damaged: options.Input,
    out: options.Out,
    failed: Annotated[
        str | None, Option(metavar="A,B", help="Channels to fill: MARKER, or SAMPLE:MARKER.")
    ] = None,
    samples: options.Samples = None,
    markers: options.Markers = None,
    seed: options.Seed = 0,
) -> None:
    """Fill in values that are empty or were lost with the tissue, as a new MCMICRO project."""
    printing.show_repair(
        leanplex.repair(
            damaged, out, failed=names(failed), samples=samples, markers=markers, seed=seed
        )
    )
    printing.out.print(f"Wrote {out}. Open report.html there.")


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
    printing.show_imputation(result)
    if result.refused:
        raise typer.Exit(SOME_REFUSED)


app.add_typer(phenotype.app, name="phenotype")
app.add_typer(order.app)
app.add_typer(signatures.app, name="signatures")


def main() -> None:
    # The libraries make many lasting objects. The collector would sift them often, and at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    progress.listener.set(printing.show_progress)
    log = logging.getLogger("leanplex")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="leanplex")
    except leanplex.InputError as error:
        printing.err.print(f"Error: {error}")
        sys.exit(MISTAKE)
    except OSError as error:
        printing.err.print(f"Error: {error}. Check the disk's space and the permissions.")
        sys.exit(MISTAKE)
