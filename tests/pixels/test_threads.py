"""A seed fixes what is made from pixels, however many threads make it. The data is simulated."""

import numpy as np
import pandas as pd
import tifffile

from leanplex import phenotype
from leanplex.cells.crops import read_crops
from leanplex.io import image_writer, planes, segmented
from leanplex.io.spool import Spool
from leanplex.phenotype import pixels
from leanplex.simulation import CHANNELS


def test_measuring_cropping_painting_and_phenotyping(stained_core, tmp_path, monkeypatch):
    monkeypatch.setattr(planes, "WINDOW", 128)
    monkeypatch.setattr(segmented, "GROUP", 16)
    monkeypatch.setattr(pixels, "TILE", 64)
    image, mask = (next(stained_core.glob(f"{kind}/**/*.tif")) for kind in ("dearray", "seg*"))

    def results(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        with segmented.open_segmented(image, mask) as slide:
            table = slide.table(CHANNELS)
            tickets = slide.crop({"a": 0, "b": 2}, table["CellID"].to_numpy(), 16, Spool())
            channels = [("stained", 2), ("painted", len(CHANNELS))]
            image_writer.write_image(tmp_path / "a.tif", slide, channels, lambda c: c.x[None] / 3)
        taught = phenotype.learn(stained_core, answers=stained_core / "cell_types.csv", queries=5)
        arrays = *read_crops(tickets, ["a", "b"]), tifffile.imread(tmp_path / "a.tif")
        return pd.concat([table, taught.cell_types], axis=1), arrays

    (table, arrays), (same_table, same_arrays) = results("1"), results("3")
    pd.testing.assert_frame_equal(table, same_table, check_exact=True)
    np.testing.assert_equal(arrays, same_arrays)
