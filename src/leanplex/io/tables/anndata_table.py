"""AnnData as scimap uses it: log1p in X, intensities in raw, everything else in obs."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.tables.base import Edit, FrameTable
from leanplex.io.tables.columns import Columns


def dense(matrix: Array) -> Array:
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix)  # type: ignore[attr-defined]


class AnnDataTable(FrameTable):
    """`var["imputed"]` says which markers are imputed."""

    extension = ".h5ad"

    def __init__(self, data: anndata.AnnData, name: str) -> None:
        self.data = data
        self.source = data if data.raw is None else data.raw
        if self.source.X is None:
            raise InputError(f"{name} holds no intensities. Put them in X or raw.")
        frame = pd.DataFrame(dense(self.source.X), data.obs_names, list(self.source.var_names))
        obs = data.obs.drop(columns=frame.columns, errors="ignore")
        described = Columns.of(list(obs.columns), name)
        if described.positions is None and "spatial" in data.obsm:
            x, y = np.asarray(data.obsm["spatial"]).T[:2]
            obs = obs.assign(X_centroid=x, Y_centroid=y)
        # The rest of obs would pass for markers.
        obs = obs.drop(columns=list(described.named.values()))
        frame = pd.concat([frame, obs], axis=1)
        frame.attrs["imputed"] = [
            marker
            for var in (data.var, self.source.var)
            if "imputed" in var
            for marker in var.index[var["imputed"].astype(bool)]
        ]
        super().__init__(frame, name)

    @classmethod
    def open(cls, path: Path) -> AnnDataTable:
        try:
            data = anndata.read_h5ad(path)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} cannot be read as AnnData: {error}. Save it again.") from None
        return cls(data, str(path))

    def write(self, path: Path, edit: Edit) -> None:
        # scimap's anndata, which is below 0.11, cannot read nullable strings.
        with anndata.settings.override(allow_write_nullable_strings=False):
            self.edited(edit).write_h5ad(path)

    def edited(self, edit: Edit) -> anndata.AnnData:
        data, frame = self.data, super().edited(Edit(edit.header, edit.added, edit.replaced))

        def annotated(var: pd.DataFrame) -> pd.DataFrame:
            var = var.reindex([*var.index, *edit.added])
            for name in var.select_dtypes([object, str]):
                var[name] = var[name].fillna("").astype(str)
            return var.assign(imputed=var.index.isin(frame.attrs["imputed"]))

        var = annotated(data.var)
        before, after = self.frame[data.var_names].to_numpy(), frame[var.index].to_numpy()
        edited = anndata.AnnData(
            self.extended(data.X, before, after, "X"),
            obs=data.obs.copy(),
            var=var,
            uns=dict(data.uns),
            obsm=dict(data.obsm),
            obsp=dict(data.obsp),
            layers={
                name: self.extended(layer, before, after, f"layer {name}")
                for name, layer in data.layers.items()
                if name is not None  # X
            },
            varm={
                name: np.pad(values, [(0, len(edit.added)), (0, 0)], constant_values=np.nan)
                for name, values in data.varm.items()
            },
            varp={
                name: np.pad(dense(values), (0, len(edit.added)))
                for name, values in data.varp.items()
            },
        )
        if data.raw is not None:
            var = annotated(data.raw.var)
            edited.raw = anndata.AnnData(frame[var.index].to_numpy(), var=var)
        if "all_markers" in edited.uns:
            edited.uns["all_markers"] = [*edited.uns["all_markers"], *edit.added]
        return edited if edit.kept is None else edited[edit.kept].copy()

    def extended(self, matrix: Array, before: Array, after: Array, label: str) -> Array:
        """`matrix` with the new intensities, put through the transform that made it."""
        matrix = dense(matrix)
        for transform in (np.asarray, np.log1p):
            with np.errstate(invalid="ignore", divide="ignore"):
                if np.allclose(matrix, transform(before), rtol=1e-4, atol=1e-6, equal_nan=True):
                    extended = np.array(transform(after))
                    same = after[:, : before.shape[1]] == before
                    np.copyto(extended[:, : before.shape[1]], matrix, where=same)
                    return extended
        raise InputError(
            f"{self.name}: {label} is neither the raw intensities nor their log1p, so new values "
            "cannot be put on its scale. Run Leanplex before rescaling or gating."
        )
