"""AnnData as scimap, sopa and SpatialData keep it: intensities in raw or X, the rest in obs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.tables.base import Edit, FrameTable
from leanplex.io.tables.columns import Columns
from leanplex.io.tables.provenance import STAMP, Provenance, from_rows, from_text, to_rows, to_text


def dense(matrix: Array) -> Array:
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix)  # type: ignore[attr-defined]


def longer_var(var: pd.DataFrame, added: list[str]) -> pd.DataFrame:
    """With rows for new markers, in which each column is empty and keeps its type."""
    longer = var.reindex([*var.index, *added])
    for name, column in var.items():
        if column.dtype.kind in "iu" and added:
            longer[name] = column.convert_dtypes().reindex(longer.index)
        elif column.dtype == bool:
            longer[name] = column.reindex(longer.index, fill_value=False)
        elif column.dtype in (object, "str"):
            longer[name] = longer[name].fillna("").astype(str)
    return longer


def longer_varm(varm: Any, added: list[str]) -> dict[str, Any]:
    def longer(values: Any) -> Any:
        if isinstance(values, pd.DataFrame):
            return longer_var(values, added)
        values = dense(values)
        numbers = values.dtype.kind in "iuf"
        rows = np.full((len(added), *values.shape[1:]), np.nan if numbers else values.dtype.type())
        return np.concatenate([values, rows.astype(np.float32) if numbers else rows])

    return {name: longer(values) if added else values for name, values in varm.items()}


class AnnDataTable(FrameTable):
    """`var["imputed"]` says which markers are imputed."""

    extension = ".h5ad"

    def __init__(
        self, data: anndata.AnnData, name: str, roles: Mapping[str, str] | None = None
    ) -> None:
        self.data = data
        self.source = data if data.raw is None else data.raw
        if self.source.X is None:
            raise InputError(f"{name} holds no intensities. Put them in X or raw.")
        frame = pd.DataFrame(dense(self.source.X), data.obs_names, list(self.source.var_names))
        obs = data.obs.drop(columns=frame.columns, errors="ignore")
        spatial = data.uns.get("spatialdata_attrs", {})
        roles = (
            {"id": spatial["instance_key"], **(roles or {})} if "instance_key" in spatial else roles
        )
        own = {role: column for role, column in (roles or {}).items() if column not in frame}
        described = Columns.of(list(obs.columns), name, own)
        x, y = described.positions or ([], [])
        region = [spatial["region_key"]] if spatial.get("region_key") in obs else []
        used = [described.id, *described.labels, *region, *x, *y, *described.shapes.values()]
        # The rest of obs would pass for markers.
        obs = obs[list(dict.fromkeys(filter(None, used)))]
        if not x and "spatial" in data.obsm and "X_centroid" not in frame:
            places = np.asarray(data.obsm["spatial"])
            obs = obs.assign(X_centroid=places[:, 0], Y_centroid=places[:, 1])
        super().__init__(pd.concat([frame, obs], axis=1), name, roles)
        self.format = "SpatialData" if spatial else "AnnData"
        self.columns = replace(
            self.columns,
            regions=[*self.columns.regions, *region],
            markers=[m for m in self.columns.markers if self.columns.named[m] in frame],
            unexplained=[],
        )
        self.put_on_record(
            *(from_rows(var, var.index) for var in (data.var, self.source.var)),
            from_text(data.uns.get(STAMP, "{}"), name),
        )

    @classmethod
    def open(cls, path: Path, roles: Mapping[str, str]) -> AnnDataTable:
        try:
            data = anndata.read_h5ad(path)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} cannot be read as AnnData: {error}. Save it again.") from None
        return cls(data, str(path), roles)

    def texts(self, column: str) -> pd.Series | None:
        if column not in self.data.obs:
            return None
        return pd.Series(self.data.obs[column].astype("string").fillna("").array)

    def save(self, path: Path, edit: Edit, record: Provenance) -> None:
        # scimap's anndata, which is below 0.11, cannot read nullable strings.
        with anndata.settings.override(allow_write_nullable_strings=False):
            self.stamped(edit, record).write_h5ad(path)

    def stamped(self, edit: Edit, record: Provenance) -> anndata.AnnData:
        data, frame = self.data, super().stamped(replace(edit, kept=None), record)
        added = [name for name in edit.added if name not in self.header]

        def annotated(var: pd.DataFrame) -> pd.DataFrame:
            return to_rows(record, longer_var(var, added), [*var.index, *added])

        var = annotated(data.var)
        before, after = self.frame[data.var_names].to_numpy(), frame[var.index].to_numpy()
        edited = anndata.AnnData(
            self.extended(data.X, before, after, "X"),
            obs=data.obs.copy(),
            var=var,
            uns={**data.uns, STAMP: to_text(record)},
            obsm=dict(data.obsm),
            obsp=dict(data.obsp),
            layers={
                name: self.extended(layer, before, after, f"layer {name}")
                for name, layer in data.layers.items()
                if name is not None  # X
            },
            varm=longer_varm(data.varm, added),
            varp={
                name: np.pad(dense(values), (0, len(added))) for name, values in data.varp.items()
            },
        )
        if data.raw is not None:
            var = annotated(data.raw.var)
            edited.raw = anndata.AnnData(
                frame[var.index].to_numpy(), var=var, varm=longer_varm(data.raw.varm, added)
            )
        if "all_markers" in edited.uns:
            edited.uns["all_markers"] = [*edited.uns["all_markers"], *added]
        return edited if edit.kept is None else edited[edit.kept].copy()

    def extended(self, matrix: Array, before: Array, after: Array, label: str) -> Array:
        """`matrix` with the new intensities, put through the transform that made it."""
        matrix = dense(matrix)
        for transform in (np.asarray, np.log1p):
            with np.errstate(invalid="ignore", divide="ignore"):
                if np.allclose(matrix, transform(before), rtol=1e-4, atol=1e-6, equal_nan=True):
                    extended = np.array(transform(after), np.result_type(matrix, np.float32))
                    same = after[:, : before.shape[1]] == before
                    np.copyto(extended[:, : before.shape[1]], matrix, where=same)
                    return extended
        raise InputError(
            f"{self.name}: {label} is neither the raw intensities nor their log1p, so new values "
            "cannot be put on its scale. Run Leanplex before rescaling or gating."
        )
