"""The one error that users are meant to see."""

from collections.abc import Collection, Iterable


class InputError(ValueError):
    """A mistake in the input. The message names the file, the cause and the mend."""


def require_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} {value} is not known. Use one of {', '.join(choices)}.")


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
