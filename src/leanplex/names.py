"""Match marker names as people write them."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from leanplex.errors import InputError, listed


@lru_cache(maxsize=2**14)
def key(name: str) -> str:
    """A name without case or punctuation: `Ki-67` and `KI67` share one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def match(wanted: Iterable[str], offered: Sequence[str], where: object) -> dict[str, str]:
    """The offered name for each wanted one that has an exact match, or one sure loose match."""
    wanted = list(wanted)
    matches = {name: name for name in wanted if name in offered}
    free = [name for name in offered if name not in matches]
    for name in (name for name in wanted if name not in matches):
        fits = [other for other in free if key(other) == key(name)]
        # mcquant renames the first of several `DNA` channels `DNA_1`.
        fits = fits or [other for other in free if f"{name}_1" == other or f"{other}_1" == name]
        if len(fits) > 1:
            raise InputError(f"{where}: {name} could be {' or '.join(fits)}. Use the exact name.")
        if fits and fits[0] in matches.values():
            raise InputError(f"{where}: {fits[0]} fits more than one marker. Use exact names.")
        if fits:
            matches[name] = fits[0]
    return {name: matches[name] for name in wanted if name in matches}


def require(wanted: Iterable[str], offered: Sequence[str], where: object) -> list[str]:
    """As `match`, but a name with no match is an error that gives the nearest names."""
    wanted = list(wanted)
    matches = match(wanted, offered, where)
    if missing := [name for name in wanted if name not in matches]:
        free = [name for name in offered if name not in matches.values()]
        raise InputError(
            f"{where}: no marker is named {listed(describe(name, free) for name in missing)}. "
            "Check the spelling."
        )
    return [matches[name] for name in wanted]


def describe(name: str, offered: Sequence[str]) -> str:
    """A missing name, with the nearest names on offer."""
    by_key = {key(other): other for other in offered}
    nearest = [by_key[near] for near in difflib.get_close_matches(key(name), by_key, cutoff=0.5)]
    return f"{name} (nearest: {', '.join(nearest)})" if nearest else name
