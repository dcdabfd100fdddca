"""`leanplex design`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import leanplex
from leanplex.cli import options, printing
from leanplex.cli.options import names

if TYPE_CHECKING:
    from leanplex.steps.design import Design
    from leanplex.steps.design_pilot import Pilot

app = typer.Typer()


@app.command()
def design(
    pilot: options.Input,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="DIR", help="The folder to write.")
    ] = None,
    size: Annotated[
        int | None, Option(metavar="K", help="Stain K markers, nuclear stain too.")
    ] = None,
    rounds: Annotated[int | None, Option(metavar="R", help="Stain what fits R rounds.")] = None,
    target: Annotated[
        float | None, Option(metavar="SCORE", help="The smallest panel with this mean Spearman.")
    ] = None,
    panel: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="The whole panel, exactly. Repeat it to grade several."),
    ] = None,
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
    columns: options.Columns = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Such as correlation (default), greedy (with --cell-types) or subspace.",
        ),
    ] = None,
    imputer: Annotated[
        str, Option(metavar="NAME", help="Such as table, linear, mae or mevae.")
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
    overwrite: options.Overwrite = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the format, samples and markers found, and stop.")
    ] = False,
) -> None:
    """Choose a panel from a fully stained pilot, and train its model.

    With no size, rounds, target or panel, it is the smallest that leaves no cell type poor, or
    without --cell-types no marker.
    """
    if out is None and not dry_run:
        raise leanplex.InputError("Give a folder to write with -o, or else --dry-run.")

    def show_pilot(found: Pilot) -> None:
        printing.show_notes(found.summary)
        if dry_run:
            printing.show_notes(found.notes)
            raise typer.Exit

    result = leanplex.design(
        pilot,
        None if dry_run else out,
        size=size,
        rounds=rounds,
        target=target,
        panel=list(map(names, panel)) if panel else None,
        keep=names(keep),
        withhold=names(withhold),
        ignore=names(ignore),
        cell_types=cell_types,
        weights=weights,
        gates=gates,
        samples=samples,
        markers=markers,
        columns=columns,
        method=method,
        imputer=imputer,
        preset=preset,
        steps=steps,
        checkpoints=checkpoints,
        device=device,
        seed=seed,
        overwrite=overwrite,
        on_read=show_pilot,
    )
    show_design(result)
    printing.out.print(f"Wrote {out}. Open report.html there.")


def show_design(design: Design) -> None:
    printing.show_notes(design.notes)
    rounds = f" in {design.plan['round'].max()} rounds" if len(design.plan) else ""
    printing.out.print(
        f"\nStain {len(design.stain)} markers{rounds}: {', '.join(design.stain)}\n", style="bold"
    )
    withheld = design.panel[design.panel["role"] != "stain"].sort_values("score", ascending=False)
    printing.show_table(
        withheld[["marker_name", "role", "grade", "score", "gate_f1", "share_grade"]]
    )
    if dropped := design.model.description.having("drop"):
        printing.out.print(
            f"Poor, and left out of imputed tables unless --all-markers: {', '.join(dropped)}"
        )
    show_types(design)
    show_options(design)


def show_options(design: Design) -> None:
    """The user's own candidates, or else each number of rounds."""
    given = design.candidates is not None
    table = design.rounds if design.candidates is None else design.candidates
    if len(table):
        printing.out.print(f"\nWhat each {'panel' if given else 'round'} buys:\n", style="bold")
        columns = ["candidate", "rounds", "size", "back", "lost", "types_lost", "add"]
        printing.show_table(table.filter(columns))


def show_types(design: Design) -> None:
    if (types := design.cell_type_grades) is None:
        printing.out.print(
            "No cell types were named, so this panel may leave out the markers that define yours. "
            "Naming them with --cell-types changes the panel."
        )
        return
    back = (types["grade"] != "poor").sum()
    printing.out.print(f"\n{back} of {len(types)} cell types come back:\n", style="bold")
    columns = ["cell_type", "grade", "f1", "share_grade", "share_spearman", "rescue"]
    printing.show_table(types.sort_values("f1", ascending=False)[columns])
