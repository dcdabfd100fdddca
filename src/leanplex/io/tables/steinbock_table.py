"""steinbock's pair of tables for an image, in intensities/ and regionprops/, and its panel."""

from collections.abc import Mapping
from pathlib import Path, PurePath

import pandas as pd

from leanplex.io.sheets.base import read_sheet
from leanplex.io.tables.base import Edit, TextTable
from leanplex.io.tables.provenance import Provenance

INTENSITIES, REGIONPROPS, PANEL = "intensities", "regionprops", "panel.csv"


def companions_of[P: PurePath](table: P) -> list[P]:
    """Where a table's positions and its panel would be, if steinbock made it."""
    root, paired = table.parent.parent, table.parent.name in (INTENSITIES, "quantification")
    return [root / REGIONPROPS / table.name, root / PANEL] if paired else []


class SteinbockTable(TextTable):
    """An output project has all three too, so that steinbock and imcRtools read it."""

    def __init__(
        self, path: Path, regionprops: Path, panel: Path, roles: Mapping[str, str]
    ) -> None:
        super().__init__(path, roles)
        self.geometry, self.panel = TextTable(regionprops), panel

    def save(self, path: Path, edit: Edit, record: Provenance) -> None:
        assert self.geometry
        super().save(path, edit, record)
        if not (companions := companions_of(path)):
            return
        (regionprops, panel), intensities = companions, path.parent.with_name(INTENSITIES)
        for folder in (regionprops.parent, intensities):
            folder.mkdir(exist_ok=True)
        path.copy(intensities / path.name)
        kept = None
        if edit.kept is not None:
            cells = self.identities()[0][edit.kept]
            kept = pd.Index(self.geometry.identities()[0]).isin(cells)
        self.geometry.save(regionprops, Edit(self.geometry.header, kept=kept), {})
        if self.panel.is_file():
            self.panel_with(edit).to_csv(panel, index=False)

    def panel_with(self, edit: Edit) -> pd.DataFrame:
        """imcRtools stops at a column of intensities that the panel does not name."""
        rows = read_sheet(self.panel, dict.fromkeys(("channel", "name", "keep"), ()))
        new = [name for name in edit.added if name not in set(rows.get("name", ()))]
        added = pd.DataFrame({"channel": new, "name": new, "keep": "1"})
        return pd.concat([rows, added])[rows.columns]
