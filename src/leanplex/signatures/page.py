"""What `signatures` writes: its tables, heat maps and report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.image import imsave
from scipy.special import expit
from sklearn.metrics import roc_curve

from leanplex.cells.sample import Array, spaced_rows
from leanplex.io.output.folder import file_name
from leanplex.io.sheets.base import write_summary
from leanplex.report.drawing import BLUE, GREY, ORANGE, picture
from leanplex.report.templating import render
from leanplex.signatures import explain
from leanplex.signatures.bags import Logits, in_group, slide_logit
from leanplex.signatures.cohort import DISEASE, NORMAL, UNCERTAIN, UNLABELLED
from leanplex.signatures.findings import Findings
from leanplex.signatures.metrics import MAIN, Roc, group_aucs
from leanplex.signatures.model import SignatureModel
from leanplex.signatures.tiles import Tiled

TABLES = ("scores", "tiles", "groups", "metrics", "occlusion")
FILES = (*(f"{name}.csv" for name in TABLES), "heatmaps", "report.html")
HEAT = "inferno"
COLOURS = {NORMAL: BLUE, UNCERTAIN: "#8e44ad", DISEASE: ORANGE, UNLABELLED: GREY}
MAP_PIXELS, SHOWN_MAPS, MAPS_ACROSS = 1024, 24, 4
SALIENT_PER_GROUP, SHOWN_CHANNELS, THUMBNAILS_ACROSS = 2, 15, 14


@dataclass(frozen=True, eq=False)
class Palette:
    """Up to three channels as red, green and blue, on one scale for the whole cohort."""

    channels: list[int]
    black: Array
    white: Array

    def paint(self, levels: Array) -> Array:
        shown = ((levels - self.black) / (self.white - self.black))[..., self.channels].clip(0, 1)
        return np.pad(shown, [(0, 0), (0, 0), (0, 3 - len(self.channels))])


def write_tables(folder: Path, findings: Findings) -> None:
    for name, table in vars(findings).items():
        if isinstance(table, pd.DataFrame):
            write_summary(table, folder / f"{name}.csv")


def write_page(
    folder: Path,
    data: str,
    findings: Findings,
    model: SignatureModel,
    slides_by_member: explain.SlidesByMember,
    logits: Logits,
    seed: int,
) -> None:
    description, first = model.description, model.members[0]
    channels = description.channels
    leading = explain.weights_table(findings.occlusion, channels)["marker_name"][:3].tolist()
    black = np.maximum(first.centre - 2 * first.spread, np.minimum(first.centre, 0))
    palette = Palette(list(map(channels.index, leading)), black, first.centre + 3 * first.spread)
    (folder / "heatmaps").mkdir()
    for slide in logits:
        path = folder / "heatmaps" / f"{file_name(slide.image.sample)}.png"
        imsave(path, heat_map(slide, logits[slide], MAP_PIXELS), vmin=0, vmax=1, cmap=HEAT)
    ranked = sorted(logits, key=lambda slide: -slide_logit(logits[slide], description.top))
    model.network.load(first)
    tile_map = explain.tile_map(model.network, slides_by_member[first], seed)
    render(
        folder,
        "signatures",
        data=data,
        **{"weights": None} | vars(findings) | {"model": description},
        aucs=group_aucs(findings.curves),
        colours=", ".join(map(" ".join, zip(leading, ("red", "green", "blue"), strict=False))),
        roc_figure=roc_curves(findings.curves) if findings.curves else None,
        occlusion_figure=falls(findings.occlusion) if len(findings.occlusion) else None,
        maps_figure=heat_maps(ranked, logits, palette),
        map_figure=tile_map and embedding(tile_map, logits, palette),
        saliency_figure=saliency_maps(ranked, model, slides_by_member, logits, palette, seed),
    )


def thinned(slide: Tiled, most: int) -> tuple[Array, int]:
    """The cached image at no more than `most` pixels across, and the step taken through it."""
    step = -(-max(slide.levels.shape[:2]) // most)
    return slide.levels[::step, ::step], step


def heat_map(slide: Tiled, logits: Array, most: int) -> Array:
    """Each place's mean score over the tiles that cover it."""
    levels, step = thinned(slide, most)
    total, count = np.zeros((2, *levels.shape[:2]))
    starts, ends = -(-slide.corners // step), -(-(slide.corners + slide.tiling.side) // step)
    for (top, left), (bottom, right), score in zip(starts, ends, expit(logits), strict=True):
        total[top:bottom, left:right] += score
        count[top:bottom, left:right] += 1
    return np.asarray(total / count)


def show(axes: Any, pixels: Array, title: str = "", **style: Any) -> Any:
    axes.set_title(title, fontsize=8)
    axes.set_axis_off()
    return axes.imshow(pixels, interpolation="none", **style)


def heat_maps(ranked: Sequence[Tiled], logits: Logits, palette: Palette) -> str:
    slides = [ranked[number] for number in spaced_rows(len(ranked), SHOWN_MAPS)]
    rows = -(-len(slides) // MAPS_ACROSS)
    with picture(10, 1.45 * rows) as drawn:
        pairs = drawn.figure.subplots(rows, 2 * MAPS_ACROSS).reshape(-1, 2)
        for axes in pairs.flat:
            axes.set_axis_off()
        for (left, right), slide in zip(pairs, slides, strict=False):
            show(left, palette.paint(thinned(slide, 128)[0]), slide.image.sample[-20:])
            heat = heat_map(slide, logits[slide], 128)
            image = show(right, heat, slide.image.group, cmap=HEAT, vmin=0, vmax=1)
        drawn.figure.colorbar(image, ax=pairs, label="tile score", shrink=min(1, 2 / rows))
    return drawn.address


def roc_curves(curves: Mapping[str, Roc]) -> str:
    with picture(9, 3.6) as drawn:
        axes = drawn.figure.subplots()
        axes.plot([0, 1], [0, 1], ":", color=GREY)
        for name, curve in curves.items():
            style = {"linewidth": 3, "color": "black"} if name == MAIN else {"linewidth": 1.2}
            axes.plot(*roc_curve(*curve.labelled)[:2], label=f"{name}: {curve.auc[0]:.2f}", **style)
        axes.set(xlabel="share of normal samples called", ylabel="share of the others called")
        axes.set_aspect("equal")
        drawn.figure.legend(loc="outside right center")
    return drawn.address


def falls(occlusion: pd.DataFrame) -> str:
    groups = occlusion.groupby("group").head(SHOWN_CHANNELS).groupby("group")
    with picture(4 * len(groups), 0.2 * groups.size().max() + 1) as drawn:
        panels = drawn.figure.subplots(1, len(groups), sharex=True, squeeze=False)[0]
        for axes, (group, rows) in zip(panels, groups, strict=True):
            errors, colour = rows["standard_error"].fillna(0), COLOURS[str(group)]
            axes.barh(rows["marker_name"], rows["fall"], xerr=errors, color=colour)
            axes.set(
                title=f"{group} ({rows['samples'].iloc[0]} samples)", xlabel="fall in log-odds"
            )
            axes.invert_yaxis()
    return drawn.address


def embedding(tile_map: explain.TileMap, logits: Logits, palette: Palette) -> str:
    tiles, places = tile_map.tiles, tile_map.places
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    groups = np.array([slide.image.group for slide, _ in tiles])
    with picture(10, 6.6) as drawn:
        axes: Any = drawn.figure.subplot_mosaic("stt;gtt")
        scores = expit([logits[slide][tile] for slide, tile in tiles])
        dots = axes["s"].scatter(*places.T, c=scores, s=9, cmap=HEAT, vmin=0, vmax=1)
        drawn.figure.colorbar(dots, label="tile score", location="bottom")
        for group in np.unique(groups):
            axes["g"].scatter(*places[groups == group].T, color=COLOURS[group], s=9, label=group)
        axes["g"].legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3)
        squares = (places * (THUMBNAILS_ACROSS - 1)).round()
        for number in np.unique(squares, axis=0, return_index=True)[1]:
            (slide, tile), (x, y) = tiles[number], squares[number]
            show(axes["t"], palette.paint(slide.tile(tile)), extent=(x, x + 0.95, y, y + 0.95))
        axes["t"].set(xlim=(0, THUMBNAILS_ACROSS), ylim=(0, THUMBNAILS_ACROSS))
        for panel in axes.values():
            panel.set_axis_off()
    return drawn.address


def saliency_maps(
    ranked: Sequence[Tiled],
    model: SignatureModel,
    slides_by_member: explain.SlidesByMember,
    logits: Logits,
    palette: Palette,
    seed: int,
) -> str | None:
    """The highest tile of the highest samples, and its two most salient channels."""
    positive = [slide for slide in ranked if logits[slide].max() > 0]
    groups = (in_group(positive, group) for group in (DISEASE, UNCERTAIN, UNLABELLED))
    if not (slides := [slide for group in groups for slide in group[:SALIENT_PER_GROUP]]):
        return None
    rng, channels = np.random.default_rng(seed), model.description.channels
    with picture(9, 1.7 * len(slides)) as drawn:
        rows = drawn.figure.subplots(len(slides), 6, squeeze=False)
        for row, slide in zip(rows, slides, strict=True):
            model.network.load(
                next(member for member in slides_by_member if slide in slides_by_member[member])
            )
            tile = int(logits[slide].argmax())
            parts, pixels = explain.saliency(model.network, slide, tile, rng), slide.tile(tile)
            limit = np.quantile(np.abs(parts).max(axis=-1), 0.99)
            signed = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
            for axes in row:
                axes.set_axis_off()
            show(row[0], palette.paint(pixels), f"{slide.image.sample[-20:]}\n{slide.image.group}")
            show(row[1], parts.sum(axis=-1), "saliency", **signed)
            leading = np.argsort(-parts.sum(axis=(0, 1)))
            for (left, right), channel in zip(row[2:].reshape(2, 2), leading, strict=False):
                show(left, pixels[..., channel].astype(float), channels[channel], cmap="gray")
                show(right, parts[..., channel], "its saliency", **signed)
    return drawn.address
