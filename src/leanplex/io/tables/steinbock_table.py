"""steinbock's pair of tables for an image: intensities/ and regionprops/."""

from collections.abc import Mapping
from pathlib import Path, PurePath

import pandas as pd

from leanplex.io.tables.base import Edit, TextTable
from leanplex.io.tables.provenance import Provenance

INTENSITIES, REGIONPROPS = "intensities", "regionprops"


def regionprops_of[P: PurePath](table: P) -> list[P]:
    paired = table.parent.name in (INTENSITIES, "quantification")
    return [table.parent.parent / REGIONPROPS / table.name] if paired else []


class SteinbockTable(TextTable):
    """An output project has both folders too, so that steinbock and imcRtools read it."""

    def __init__(self, path: Path, regionprops: Path, roles: Mapping[str, str]) -> None:
        super().__init__(path, roles)
        self.geometry = TextTable(regionprops)

    def save(self, path: Path, edit: Edit, record: Provenance) -> None:
        assert self.geometry
        super().save(path, edit, record)
        for regionprops in regionprops_of(path):
            intensities = path.parent.with_name(INTENSITIES) / path.name
            for file in (regionprops, intensities):
                file.parent.mkdir(exist_ok=True)
            path.copy(intensities)
            kept = None
            if edit.kept is not None:
                cells = self.identities()[0][edit.kept]
                kept = pd.Index(self.geometry.identities()[0]).isin(cells)
            self.geometry.save(regionprops, Edit(self.geometry.header, kept=kept), {})
