"""The one error that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in the input. The message names the file, the cause and the mend."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
