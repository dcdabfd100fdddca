"""What the commands print. Users' names are never read as markup."""

import time
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Console

if TYPE_CHECKING:
    import pandas as pd


out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
QUIET_SECONDS, LOG_SECONDS = 1, 15


def show_progress(items: Collection[Any], description: str) -> Iterator[Any]:
    """A bar on a terminal. In a log, a line now and then, once a step has proved long."""
    if err.is_terminal:
        from rich.progress import track

        yield from track(items, description, len(items), console=err, transient=True)
        return
    start = time.monotonic()
    due = start + QUIET_SECONDS
    for done, item in enumerate(items):
        # The first few items bear the cost of starting, and say little of the rest.
        if (now := time.monotonic()) > due and done > len(items) // 10:
            left = f"about {(now - start) * (len(items) - done) / done:.0f} s left"
            print(f"{description}: {done} of {len(items)}, {left}", file=err.file, flush=True)
            due = now + LOG_SECONDS
        yield item


def show_table(frame: pd.DataFrame, digits: int = 2) -> None:
    if len(frame):
        out.print(frame.to_string(index=False, float_format=f"%.{digits}f", na_rep=""), end="\n\n")


def show_notes(notes: list[str]) -> None:
    for note in notes:
        out.print(note)
