"""The one error that users are meant to see."""

import shlex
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


def quoted(names: Iterable[str]) -> str:
    """Names as the value of an option such as --failed, ready to paste into a shell."""
    return shlex.quote(",".join(f'"{name}"' if "," in name else name for name in names))
