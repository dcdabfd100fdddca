"""Simulated cells, saved as each tool exports them."""

from dataclasses import dataclass

import anndata
import pandas as pd
import zarr

STAINS, WITHHELD = ["DNA1", "CD3", "PanCK", "CD20"], ["CK19", "CD19"]
MARKERS = STAINS + WITHHELD
UNITS = "(Normalized Counts, Total Weighting)"


def each(cells, *layouts):
    """A column for each marker and layout. The last layout is the whole cell's mean."""
    factors = dict.fromkeys(layouts, cells["CellID"] % 3) | {layouts[-1]: 1}
    stained = [marker for marker in MARKERS if marker in cells]
    return {form.format(m): cells[m] * factors[form] for form in layouts for m in stained}


def save(columns, path, **options):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False, **options)
    return path


def qupath(cells, folder, layouts=("{}: Nucleus: Mean", "{}: Cell: Max", "{}: Cell: Mean")):
    columns = {"Image": cells["image"] + ".qptiff", "Object ID": "5f-" + cells["CellID"].map(hex)}
    columns |= {"ROI": "Polygon", "Centroid X µm": cells["x"] / 2, "Centroid Y µm": cells["y"] / 2}
    columns |= {"Nucleus: Area µm^2": 9, "Cell: Area µm^2": cells["Area"] / 4}
    columns |= each(cells, *layouts) | {"Smoothed: 25 µm: CD3: Cell: Mean": cells["x"]}
    return save(columns, folder / "measurements.tsv", sep="\t")


def watershed(cells, folder):
    return qupath(cells, folder, ("Nucleus: {} mean", "Cell: {} std dev", "Cell: {} mean"))


def halo(cells, folder):
    columns = {"Image Location": "D:\\scans\\" + cells["image"] + ".tif"}
    columns |= {"Analysis Inputs": "Dye:1;" * 60, "Object Id": cells["CellID"]}
    edges = {"Min": -(cells["CellID"] % 4), "Max": cells["CellID"] % 4}
    columns |= {f"{a.upper()}{edge}": cells[a] + by for a in "xy" for edge, by in edges.items()}
    columns |= each(
        cells, "{} Positive Classification", "{} Nucleus Intensity", "{} Cell Intensity"
    )
    return save(columns | {"Cell Area (µm²)": cells["Area"] / 4}, folder / "objects.csv")


def inform(cells, folder):
    for image, own in cells.groupby("image"):
        columns = {"Sample Name": f"{image}.im3", "Cell ID": own["CellID"], "Total Cells": "#N/A"}
        columns |= {"Cell X Position": own["x"], "Cell Y Position": own["y"]}
        columns |= {"Entire Cell Area (percent)": "0.1 %", "Entire Cell Area (pixels)": own["Area"]}
        layouts = (f"{part} {{}} (Opal 520) Mean {UNITS}" for part in ("Nucleus", "Entire Cell"))
        save(columns | each(own, *layouts), folder / f"{image}_cell_seg_data.txt", sep="\t")
        (folder / f"{image}_cell_seg_data_summary.txt").write_text("Sample Name\tTotal Cells\n")
    return folder


def ark(cells, folder):
    columns = {"cell_size": cells["Area"], "Au": cells["y"] % 7} | each(cells, "{}")
    columns |= {"label": cells["CellID"], "area": cells["Area"], "convex_hull_resid": cells["x"]}
    columns |= {"centroid-0": cells["y"], "centroid-1": cells["x"]}
    columns |= {f"{name}_nuclear": values / 2 for name, values in columns.items()}
    return save(columns | {"fov": cells["image"]}, folder / "cell_table.csv")


def cellprofiler(cells, folder):
    columns = {"ImageNumber": cells["image"], "ObjectNumber": cells["CellID"]}
    columns |= {"AreaShape_Area": cells["Area"], "Intensity_MeanIntensity_ProbabStack_c1": 1}
    columns |= each(cells, "Intensity_MeanIntensityEdge_{}", "Intensity_MeanIntensity_{}")
    columns |= {"Location_Center_X": cells["x"], "Location_Center_Y": cells["y"]}
    return save(columns, folder / "cell.csv")


def steinbock(cells, folder):
    for image, own in cells.groupby("image"):
        save({"Object": own["CellID"]} | each(own, "{}"), folder / f"intensities/{image}.csv")
        names = {"CellID": "Object", "Area": "area", "y": "centroid-0", "x": "centroid-1"}
        save(own[list(names)].rename(columns=names)[::-1], folder / f"regionprops/{image}.csv")
    names = list(each(cells, "{}"))
    save({"channel": range(len(names)), "name": names}, folder / "panel.csv")
    return folder


def as_anndata(cells):
    cells = cells.set_axis([f"c{row:05}" for row in range(len(cells))])
    obs = {"region": "boundaries", "slide": cells["image"], "instance_id": cells.index}
    obs = pd.DataFrame(obs | {"area": cells["Area"], "n_counts": cells["x"]})
    keys = {"region": "boundaries", "region_key": "region", "instance_key": "instance_id"}
    spatial = {"spatial": cells[["x", "y"]].to_numpy()}
    stains = pd.DataFrame(each(cells, "{}"))
    return anndata.AnnData(stains, obs, obsm=spatial, uns={"spatialdata_attrs": keys})


def sopa(cells, folder):
    as_anndata(cells).write_h5ad(folder / "cells.h5ad")
    return folder / "cells.h5ad"


def spatialdata(cells, folder):
    store = zarr.open_group(folder / "cells.zarr", mode="w", zarr_format=2)
    anndata.io.write_elem(store.create_group("tables"), "table", as_anndata(cells))
    store["tables/table"].attrs["region_key"] = "region"
    return folder / "cells.zarr"


def unknown(cells, folder):
    columns = {"Scan": cells["image"], "Cell Number": cells["CellID"], "Size": cells["Area"]}
    columns |= {"Pos X": cells["x"], "Pos Y": cells["y"]} | each(cells, "{}")
    return save(columns, folder / "cells.csv")


@dataclass
class Export:
    write: object
    column: str = "{}"
    columns: str | None = None


EXPORTS = [
    Export(qupath, "{}: Cell: Mean"),
    Export(watershed, "Cell: {} mean"),
    Export(halo, "{} Cell Intensity"),
    Export(inform, f"Entire Cell {{}} Mean {UNITS}"),
    Export(cellprofiler, "Intensity_MeanIntensity_{}"),
    *map(Export, (ark, steinbock, sopa, spatialdata)),
    Export(unknown, columns="id=Cell Number,x=Pos X,y=Pos Y,sample=Scan,area=Size"),
]
