"""Long steps report here; the command line listens and draws bars."""

from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from typing import Any

Listener = Callable[[Collection[Any], str], Iterable[Any]]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def track[Item](items: Collection[Item], description: str) -> Iterable[Item]:
    show = listener.get()
    return show(items, description) if show else items
