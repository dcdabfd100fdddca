"""One table with its sheet, image and mask, read as the cells of one or more samples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from leanplex import memory, names
from leanplex.cells.channels import Channel, classify
from leanplex.cells.damage import Rounds
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed, quoted
from leanplex.io.images.slide import check_channels
from leanplex.io.output.folder import file_name
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.sheets.samplesheet import Attributes, slide_in
from leanplex.io.tables.base import Table
from leanplex.io.tables.cells import read_images
from leanplex.io.tables.provenance import Provenance, imputed_in, merged


@dataclass(frozen=True, eq=False)
class Part:
    """One sample of a table. Values lost with the tissue are missing in `cells`.

    `image` is its imageid, if the table has one. `originals` holds what the table has in the place
    of each missing value.
    """

    image: str
    rows: Array
    cells: Cells
    originals: Array
    losses: dict[int, Array]

    @cached_property
    def measured(self) -> Array:
        measured = memory.copy_of(self.cells.intensities)
        measured[np.isnan(measured)] = self.originals
        return measured


@dataclass(frozen=True, eq=False)
class Source:
    """`attributes` come from a samplesheet's row, `annotations` from a samples file, by sample."""

    name: str
    table: Table
    sheet: MarkerSheet | None = None
    path: Path | None = None
    image: Path | None = None
    mask: Path | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    annotations: Attributes = field(default_factory=Attributes)
    primary: bool = True
    # Whether `name` stands, even if the table names its one image otherwise.
    named: bool = True
    # The slide of a core whose sheets name none.
    tma: str | None = None
    # Why its table could not be opened, for a step whose samples fail one by one.
    fault: InputError | None = None
    # The other name of a table's only sample, once it is read: its file's, or its imageid.
    aliases: dict[str, str] = field(default_factory=dict)

    @cached_property
    def provenance(self) -> Provenance:
        """The table's record, by marker."""
        record, named = self.table.provenance, self.table.columns.named
        return {marker: record[column] for marker, column in named.items() if column in record}

    @property
    def imputed(self) -> frozenset[str]:
        """The markers whose columns are on record as imputed."""
        return frozenset(imputed_in(self.provenance))

    def sheet_with(self, imputed: Provenance) -> MarkerSheet:
        """The marker sheet of an output: this table's record, and the newly `imputed` markers."""
        markers = [channel.name for channel in self.channels]
        sheet = self.sheet or MarkerSheet.of(markers, self.table.name)
        sheet = sheet if self.image else sheet.among(markers)
        record = merged(imputed_in(self.provenance), imputed)
        spelling = names.match(record, sheet.markers, sheet.name, any_dye=False)
        rows = sheet.with_imputed({spelling.get(name, name): record[name] for name in record})
        return MarkerSheet(sheet.name, rows)

    def empty(self, markers: Collection[str]) -> list[str]:
        """Those of this table's `markers` that hold no value, and so were not measured."""
        named = self.table.columns.named
        empty = self.table.empty_columns([named[marker] for marker in markers])
        return [marker for marker in markers if named[marker] in empty]

    @cached_property
    def channels(self) -> list[Channel]:
        """The table's channels, imputed ones too, checked against its sheet and image."""
        columns = self.table.columns
        labels = self.table.text_columns([columns.named[name] for name in columns.markers])
        markers = [name for name in columns.markers if columns.named[name] not in labels]
        if columns.unexplained and not (self.sheet and columns.positions):
            raise InputError(
                f"{self.table.name} is in no layout that Leanplex knows, so "
                f"{listed(columns.unexplained)} could pass for markers. Its columns are "
                f"{listed(self.table.header, 20)}. List the markers' columns in a sheet for "
                "--markers, and name the others with --columns id=NAME,x=NAME,y=NAME,sample=NAME."
            )
        if self.sheet is None:
            return classify(markers)
        listed_markers = self.sheet.markers
        if self.image:
            stained = [name for name in listed_markers if name not in self.sheet.flagged("imputed")]
            check_channels(self.image, stained, listed_markers, self.sheet.name)
        in_table = names.match(listed_markers, list(columns.named), self.table.name)
        unlisted = [name for name in markers if name not in in_table.values()]
        if unlisted and columns.exact:
            raise self.mismatch(f"the sheet lacks {listed(unlisted)}")
        channels = classify(
            listed_markers, self.sheet.column("cycle_number"), self.sheet.column("filter")
        )
        removed = self.sheet.flagged("remove")
        return [
            Channel(in_table[c.name], "blank" if c.name in removed else c.kind, c.round, c.filter)
            for c in channels
            if c.name in in_table
        ]

    def require_every_listed_marker(self) -> None:
        if self.sheet and len(self.channels) < len(self.sheet.markers):
            found = names.match(self.sheet.markers, [c.name for c in self.channels], self.name)
            dropped = self.sheet.flagged("remove")
            if absent := [m for m in self.sheet.markers if m not in found and m not in dropped]:
                raise self.mismatch(f"the table lacks {listed(absent)}")

    def mismatch(self, cause: str) -> InputError:
        assert self.sheet
        return InputError(
            f"{self.sheet.name} lists {len(self.sheet.markers)} markers and {self.table.name} has "
            f"{len(self.table.columns.markers)}: {cause}. Use the sheet that made this table."
        )

    def about(self, sample: str) -> dict[str, str]:
        """The patient and further columns of one of this table's samples."""
        return {**self.attributes, **self.annotations.of(self.listed_as(sample))}

    def listed_as(self, sample: str) -> str:
        """The sample's name, or its other name if the samples file has only that."""
        options = sample, self.aliases.get(sample, sample)
        return next(
            (name for name in options if names.names_for(name, self.annotations.rows)), sample
        )

    def find(
        self, markers: Sequence[str], optional: Collection[str] = (), *, can_fail: bool = False
    ) -> dict[str, str]:
        """This table's name for each marker, among the columns that were measured.

        `can_fail` says that the markers are a model's panel, and that --failed can excuse some.
        """
        offered = [name for name in self.table.columns.named if name not in self.imputed]
        found = names.match(markers, offered, self.table.name)
        if missing := [name for name in markers if name not in found and name not in optional]:
            if guessed := names.match(missing, sorted(self.imputed), self.table.name):
                raise InputError(
                    f"{self.table.name}: {listed(guessed)} is on record as imputed, and cannot "
                    "stand in for a stain. Use a table in which it was measured."
                )
            free = [name for name in offered if name not in found.values()]
            mend = "Use a table that has it"
            if can_fail and found:
                mend = (
                    f"If it was not stained, give --failed {quoted(missing)} to impute without it, "
                    "or train a model for the stains that you have with `design --panel`"
                )
            raise InputError(
                f"{self.table.name} has no column for the stained marker "
                f"{listed(names.describe(name, free) for name in missing)}. "
                f"{mend}. If its column has another name, rename it."
            )
        return found

    def read(self, markers: Mapping[str, str], *, every_round: bool = True) -> list[Part]:
        """The table's samples. `markers` maps the names wanted to this table's.

        Damage is looked for in `every_round`, or else only in the rounds of these markers.
        """
        rounds = Rounds.of([c for c in self.channels if c.name not in self.imputed])
        rounds, parts = rounds if every_round else rounds.holding(markers.values()), []
        for image, rows, cells in self.samples([*markers.values(), *rounds.stains]):
            measured, stains = np.split(cells.intensities, [len(markers)], axis=1)
            losses, shifts = rounds.damage(stains, cells.positions)
            shifts = [replace(shift, round=self.sheet_round(shift.round)) for shift in shifts]
            intact = memory.copy_of(measured)
            for column, name in zip(intact.T, markers.values(), strict=True):
                if name in rounds.markers:
                    column[losses[rounds.markers[name]]] = np.nan
                # What `repair` filled in is an estimate, so it counts as missing.
                if (origin := self.provenance.get(name)) and origin.cells:
                    column[origin.fills(np.asarray(cells.ids), image)] = np.nan
            cells = replace(cells, markers=tuple(markers), intensities=intact, shifts=shifts)
            parts.append(Part(image, rows, cells, measured[np.isnan(intact)], losses))
        return parts

    def sheet_round(self, number: int) -> int:
        """The sheet's own number for the `number`th round, if it has one."""
        cycles = self.sheet.column("cycle_number") if self.sheet else None
        own = str(list(dict.fromkeys(cycles))[number - 1]) if cycles else ""
        return int(own) if own.isdecimal() else number

    def qc_name(self, table_name: str, sample: str) -> str:
        """Files in qc/ are named after the sample, or after the table for its further tables."""
        if self.primary:
            return file_name(sample)
        return file_name(table_name if sample == self.name else f"{table_name}--{sample}")

    def samples(self, markers: Sequence[str]) -> list[tuple[str, Array, Cells]]:
        """Each sample's imageid in the table, its rows and its cells."""
        images = read_images(self.table, markers)
        return [(c.sample, rows, self.introduced(c, alone=len(images) == 1)) for rows, c in images]

    def introduced(self, cells: Cells, *, alone: bool) -> Cells:
        """With the name, patient and slide that the sheets give, or else the table."""
        sample = cells.sample or self.name
        if alone:
            same = names.sample_key(sample) == names.sample_key(self.name)
            own = sample.split("--")[0]
            sample, alias = (self.name, sample) if self.named or same else (own, self.name)
            self.aliases[sample] = alias
        about = {names.key(name): value for name, value in self.about(sample).items()}
        patient = about.get("patient") or cells.patient
        return replace(
            cells, sample=sample, patient=patient, slide=slide_in(about) or cells.slide or self.tma
        )
