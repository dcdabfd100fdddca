"""Read fully stained samples, and decide which of their channels are markers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leanplex.cells.channels import Channel
from leanplex.cells.impostors import impostors
from leanplex.cells.sample import Cells
from leanplex.errors import InputError, listed
from leanplex.io.project.opening import Project
from leanplex.io.project.source import Part, Source
from leanplex.limits import MOST_MARKERS
from leanplex.names import match
from leanplex.progress import track
from leanplex.threads import in_parallel

REASONS = {
    "antibody": "marker",
    "nuclear": "marker: the first nuclear stain",
    "repeat": "left out: a repeat of the nuclear stain",
    "blank": "left out: a blank or removed channel",
    "ignored": "left out: named by --ignore",
    "imputed": "left out: on record as imputed",
    "constant": "left out: empty or the same in every cell",
}


@dataclass(frozen=True)
class Pilot:
    """`markers` are the channels in use, and `decisions` says what became of every channel."""

    parts: list[tuple[Source, Part]]
    markers: list[Channel]
    decisions: pd.DataFrame

    @property
    def samples(self) -> list[Cells]:
        used = [channel.name for channel in self.markers]
        return [part.cells.only(used) for _, part in self.parts]


def read_pilot(
    project: Project,
    *,
    named: Collection[str] = (),
    ignore: Collection[str] = (),
    joined: bool = False,
) -> Pilot:
    """`named` channels are markers whatever they look like.

    If the tables are to be `joined`, their markers may differ, and those that one lacks are NaN.
    """
    sources = project.tissues
    channels = all_channels(sources) if joined else sources[0].channels
    imputed = project.imputed
    if guessed := [name for name in named if name in imputed]:
        raise InputError(
            f"{project.name}: {listed(guessed)} is on record as imputed. Leave it out."
        )
    kinds = {
        c.name: "antibody" if c.name in named and c.kind != "nuclear" else c.kind for c in channels
    }
    kinds |= dict.fromkeys(imputed & kinds.keys(), "imputed")
    kinds |= dict.fromkeys(kinds.keys() & ignore, "ignored")
    wanted = [name for name, kind in kinds.items() if kind in ("antibody", "nuclear")]
    parts = read_parts(sources, wanted, ignore, joined=joined)
    require_distinct([part.cells for _, part in parts], project)
    low = np.fmin.reduce([np.fmin.reduce(p.cells.intensities, initial=np.inf) for _, p in parts])
    high = np.fmax.reduce([np.fmax.reduce(p.cells.intensities, initial=-np.inf) for _, p in parts])
    constant = [name for name, flat in zip(wanted, low >= high, strict=True) if flat]
    kinds |= dict.fromkeys(constant, "constant")
    plain = not (sources[0].sheet or sources[0].table.columns.format.intensities)
    false = impostors([part.cells for _, part in parts], list(named) if plain else wanted)
    false = {name: kind for name, kind in false.items() if name not in constant}
    for name in sorted(false.keys() & named):
        raise InputError(f"{project.name}: {name} holds {false[name]}, not a stain. Leave it out.")
    used = [c for c in channels if c.name in wanted and c.name not in (*constant, *false)]
    if len(used) < 2:
        raise InputError(
            f"{project.name} has fewer than two markers that vary between cells. "
            "Give tables with one row a cell and one column a marker. If it has them, list their "
            "columns in a sheet for --markers."
        )
    reasons = {name: REASONS[kind] for name, kind in kinds.items()}
    reasons |= {name: f"left out: by its values, {kind}" for name, kind in false.items()}
    decisions = pd.DataFrame(
        [(c.name, reasons[c.name], c.round, c.filter) for c in channels],
        columns=["marker_name", "decision", "pilot_round", "channel"],
    )
    return Pilot(parts, used, decisions)


def read_parts(
    sources: Sequence[Source],
    wanted: Sequence[str],
    ignore: Collection[str] = (),
    *,
    joined: bool = False,
) -> list[tuple[Source, Part]]:
    """The samples of tables that must all have the same markers, unless they are `joined`."""
    if len(wanted) > MOST_MARKERS:
        raise InputError(
            f"{sources[0].table.name} has {len(wanted)} markers, and the limit is {MOST_MARKERS}. "
            "Leave some out with --ignore."
        )

    def read(source: Source) -> list[tuple[Source, Part]]:
        source.require_every_listed_marker()
        if joined:
            parts = source.read(shared_names(source, sources[0], wanted))
            return [(source, replace(part, cells=part.cells.only(wanted))) for part in parts]
        require_same_markers(source, sources[0], ignore)
        return [(source, part) for part in source.read(source.find(wanted))]

    parts = [part for some in in_parallel(read, track(sources, "Reading tables")) for part in some]
    require_listed([(source, part.cells.sample) for source, part in parts])
    return parts


def all_channels(sources: Sequence[Source]) -> list[Channel]:
    """The first table's channels, and then the antibodies that only others have."""
    channels = list(sources[0].channels)
    for source in sources[1:]:
        own = [channel for channel in source.channels if channel.kind == "antibody"]
        known = match([c.name for c in own], [c.name for c in channels], sources[0].table.name)
        channels += [channel for channel in own if channel.name not in known]
    return channels


def shared_names(source: Source, first: Source, wanted: Sequence[str]) -> dict[str, str]:
    """The table's name for each marker that it has. One nuclear stain stands for another."""
    found = source.find(wanted, optional=wanted)
    nuclear = [c.name for one in (first, source) for c in one.channels if c.kind == "nuclear"]
    if len(nuclear) == 2 and nuclear[0] in wanted and nuclear[1] not in found.values():
        found.setdefault(*nuclear)
    antibodies = {channel.name for channel in first.channels if channel.kind == "antibody"}
    if len(found) < len(wanted) and not antibodies & found.keys():
        raise InputError(
            f"{source.table.name} has no antibody in common with {first.table.name}, so nothing "
            "links them. Spell their markers alike, or design from each on its own."
        )
    return found


def require_listed(samples: Sequence[tuple[Source, str]]) -> None:
    """Refuse a samples file that has a row for no sample while a sample has no row."""
    listed_as = (source.listed_as(name) for source, name in samples)
    samples[0][0].annotations.require_matching(list(dict.fromkeys(listed_as)))


def require_same_markers(source: Source, first: Source, ignore: Collection[str]) -> None:
    own = [c.name for c in source.channels if c.kind == "antibody" and c.name not in source.imputed]
    known = match(own, [c.name for c in first.channels], first.table.name)
    if extra := [name for name in own if name not in known and name not in ignore]:
        raise InputError(
            f"{source.table.name} has {listed(extra)}, and {first.table.name} does not. "
            "Give all tables the same markers, or leave those out with --ignore."
        )


def require_distinct(samples: Sequence[Cells], project: Project) -> None:
    """A copy of a sample could land on both sides of a split."""
    seen: dict[str, str] = {}
    for cells in samples:
        digest = cells.fingerprint(cells.markers)
        if len(cells) and digest in seen:
            raise InputError(
                f"{project.name}: samples {seen[digest]} and {cells.sample} hold the same cells. "
                "Remove the copy."
            )
        if cells.sample in seen.values():
            raise InputError(
                f"{project.name}: two tables have a sample {cells.sample}. Give each its own name."
            )
        seen[digest] = cells.sample
