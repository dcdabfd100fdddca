"""Tell antibodies from nuclear stains and blank channels, and place each in its round."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from leanplex.names import DYE, bare, key

# What may stand before or after a channel's name: its number, its round and its dye.
AROUND = rf"({DYE}|(r|c|cy|cyc|cycle|round|ch|channel)?\d)*"
IRIDIUM = r"(ir19[13]|19[13]ir)(di)?|iridium|intercalator"
NUCLEAR = re.compile(
    rf"{AROUND}(spectral|opal|ppd)?((dna|dsdna|dapi|hoechst|hoescht|draq|syto|nuclei|nucleus"
    rf"|sytox(green|orange|blue)?|nuclear(stain)?|{IRIDIUM}){AROUND})+(init(ial)?|final)?"
)
HISTONE = re.compile(rf"\d*({DYE})?(hh3|h3|histoneh?3)({DYE})?")
HOST = "(goat|donkey|rabbit|mouse|rat)"
BLANK = re.compile(
    rf"{AROUND}((bg|bkg|bkgd|bckg|background|blank|empty|unstained|bleach(ed)?|noodle"
    r"|no(antibody|ab|primary|stain)|none|unused|pbs|mock|quench(ed)?|2nd(ab|ary)?"
    r"|(sample)?af|autofl(uor|uorescence|ourescence)?|(neg|negative|isotype|igg)?(control|ctrl)"
    rf"|(igg\d?[ab]?)?isotype|secondary(only)?|{HOST}igg|{HOST}?anti{HOST}(igg)?){AROUND})+"
    r"((?<=\d)[a-d])?"
)
# Mass spectrometry also records the tissue's own elements, the slide's coating and the gas.
ELEMENT = re.compile(
    r"na(23)?|au(197)?|ca(40)?|fe(56)?|si(28)?|ta(181)?|mg(24)?|p(31)?|c(12)?|23na|197au|40ca|56fe"
    r"|28si|181ta|31p|12c|(xe1[23]\d|1[23]\dxe|pb20\d|20\dpb|i127|127i|ba138|138ba|80arar|arar80)(di)?"
    r"|chan\d+"
)
DYE_ONLY = re.compile(rf"{AROUND}({DYE}){AROUND}")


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

    def fitting(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in names if any(map(pattern.fullmatch, {key(name), bare(name)}))]

    dyes = fitting(NUCLEAR)
    nuclear = dyes or fitting(HISTONE)[:1]
    elements = [name for name in names if ELEMENT.fullmatch(key(name))]
    # With no other element, C is an epitope tag and not carbon.
    blank = set(elements if any(len(name) > 1 for name in elements) else ())
    blank |= set(fitting(BLANK))
    unnamed = set(fitting(DYE_ONLY))
    # Where no channel is named after an antibody, the dyes' names stand for the antibodies.
    only_dyes = len(unnamed) > 1 and set(names) <= {*nuclear, *blank, *unnamed}
    blank = blank - unnamed if only_dyes else blank | unnamed

    def kind(name: str) -> str:
        if name in nuclear:
            return "nuclear" if name == nuclear[0] else "repeat"
        return "blank" if name in blank else "antibody"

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
