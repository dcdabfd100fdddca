"""Tell antibodies from nuclear stains and blank channels, and place each in its round."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from leanplex.names import key

NUMBERING = r"((r|c|cy|cyc|cycle|round|ch|ir)?\d+)*"
DYE = re.compile(r"(dna|dsdna|dapi|hoechst|hoescht|draq|syto|sytox|ir19[13]|iridium)" + NUMBERING)
HISTONE = re.compile(r"hh3|h3|histoneh?3")
FLUOROPHORE = (
    r"((a|af|alexa|alexafluor)(405|488|532|546|555|568|594|647|680|750)|fitc|tritc|cy[357])"
)
BLANK = re.compile(
    r"(bg|bkg|background|blank|empty|af|autofluorescence|control|ctrl|secondary"
    rf"|(goat|donkey|rabbit|mouse|rat)igg|(?={FLUOROPHORE})){FLUOROPHORE}?"
    r"(bg|background|blank)?" + NUMBERING
)


@dataclass(frozen=True)
class Channel:
    """`kind` is nuclear, repeat (of the nuclear stain), blank or antibody."""

    name: str
    kind: str
    round: int | None = None
    filter: str | None = None


def classify(
    names: Sequence[str], cycles: Sequence[str] | None = None, filters: Sequence[str] | None = None
) -> list[Channel]:
    """Channels in staining order. With no `cycles`, each nuclear stain starts a round."""
    dyes = [name for name in names if DYE.fullmatch(key(name))]
    nuclear = dyes or [name for name in names if HISTONE.fullmatch(key(name))][:1]

    def kind(name: str) -> str:
        if name in nuclear:
            return "nuclear" if name == nuclear[0] else "repeat"
        return "blank" if BLANK.fullmatch(key(name)) else "antibody"

    starts = [row for row, name in enumerate(names) if name in dyes]
    if cycles is None and len(starts) > 1 and starts[0] == 0 and starts[1] > 1:
        cycles = [str(sum(start <= row for start in starts)) for row in range(len(names))]
    if cycles is None:
        return [Channel(name, kind(name)) for name in names]
    order = list(dict.fromkeys(cycles))
    rounds = [order.index(cycle) + 1 for cycle in cycles]
    filters = filters or places_in_round(rounds, [name in nuclear for name in names])
    return [Channel(n, kind(n), r, f) for n, r, f in zip(names, rounds, filters, strict=True)]


def places_in_round(rounds: Sequence[int], nuclear: Sequence[bool]) -> list[str]:
    """Positions within each round. A round that does not list its nuclear stain still has one."""
    rows = sorted(range(len(rounds)), key=rounds.__getitem__)
    groups = [list(group) for _, group in groupby(rows, rounds.__getitem__)]
    stained = [group for group in groups if any(nuclear[row] for row in group)]
    slot = [nuclear[row] for row in stained[0]].index(True) if stained else None
    full = max([2, *map(len, stained)])
    places = {}
    for group in groups:
        unlisted = group not in stained and len(group) < full
        for place, row in enumerate(group):
            places[row] = place + 1 + (unlisted and slot is not None and place >= slot)
    return [str(places[row]) for row in range(len(rounds))]
