"""The table of a SpatialData store, or an AnnData saved as Zarr."""

from collections.abc import Mapping
from pathlib import Path

import anndata
import zarr

from leanplex.errors import InputError, listed
from leanplex.io.tables.anndata_table import AnnDataTable
from leanplex.io.tables.base import Edit
from leanplex.io.tables.provenance import Provenance


def table_in(store: zarr.Group, path: Path, wanted: str | None) -> str:
    """The table's place in the store, which is "" if the store is the table."""
    if "obs" in store:
        return ""
    places = {table.name: f"{table.parent.name}/{table.name}" for table in path.glob("table*/*/")}
    name = wanted or (next(iter(places)) if len(places) == 1 else None)
    if name not in places:
        raise InputError(
            f"{path} has the tables {listed(sorted(places))}. Choose one with --columns table=NAME."
            if places
            else f"{path} holds no table of cells. Measure the cells first."
        )
    return places[name]


class ZarrTable(AnnDataTable):
    """It is written as a store of the same kind, which holds that table alone."""

    extension = ".zarr"

    def __init__(self, path: Path, roles: Mapping[str, str]) -> None:
        try:
            self.store = zarr.open_group(path, mode="r", use_consolidated=False)
            self.place = table_in(self.store, path, roles.get("table"))
            data = anndata.read_zarr(path / self.place)
        except InputError:
            raise
        except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path} cannot be read as Zarr: {error}. Save it again.") from None
        super().__init__(data, str(path), roles)

    def save(self, path: Path, edit: Edit, record: Provenance) -> None:
        store = zarr.open_group(path, mode="w", zarr_format=self.store.metadata.zarr_format)
        group, _, name = self.place.rpartition("/")
        anndata.io.write_elem(
            store.create_group(group) if group else store, name or "/", self.stamped(edit, record)
        )
        for place in {"", group, self.place}:
            old, new = (root[place] if place else root for root in (self.store, store))
            new.attrs.update({**old.attrs, **new.attrs})
