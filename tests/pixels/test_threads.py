"""A seed fixes what is made from pixels, however many threads make it. The data is simulated."""

import filecmp
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

from leanplex import phenotype
from leanplex.cells.crops import read_crops
from leanplex.io.images import image_writer, planes, segmented
from leanplex.memory import Scratch
from leanplex.phenotype import pixels
from leanplex.signatures.simulation import write_slides
from leanplex.simulation import CHANNELS

MEVAE = """
import sys
from pathlib import Path
from leanplex.imputation import MevaeImputer
from leanplex.imputation.pixel.settings import Training
from leanplex.io.images.cropping import Cropper
from leanplex.io.model_file import write_archive
from leanplex.io.project.pilot import read_pilot
from leanplex.io.project.opening import open_project

project = open_project(sys.argv[1])
pilot = Cropper(project.sources, 16, None)(read_pilot(project).samples)
imputer = MevaeImputer(training=Training(steps=10)).fit(pilot, ["CD3"])
write_archive(Path(sys.argv[2]), "test", {}, imputer.parts())
"""
SIGNATURES = """
import sys
from leanplex import signatures

learned = signatures.learn(sys.argv[1], label="diagnosis", normal="normal", epochs=2, repeats=1)
signatures.save_model(learned.model, sys.argv[2])
"""


def test_measuring_cropping_painting_and_phenotyping(stained_core, tmp_path, monkeypatch):
    monkeypatch.setattr(planes, "WINDOW", 128)
    monkeypatch.setattr(segmented, "GROUP", 16)
    monkeypatch.setattr(pixels, "TILE", 64)
    image, mask = (next(stained_core.glob(f"{kind}/**/*.tif")) for kind in ("dearray", "seg*"))

    def results(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        with segmented.open_segmented(image, mask) as slide:
            table = slide.table(CHANNELS)
            crop_index = slide.crop({"a": 0, "b": 2}, table["CellID"].to_numpy(), 16, Scratch())
            channels = [("stained", 2), ("painted", len(CHANNELS))]
            image_writer.write_image(tmp_path / "a.tif", slide, channels, lambda c: c.x[None] / 3)
        taught = phenotype.learn(stained_core, answers=stained_core / "cell_types.csv", queries=5)
        arrays = *read_crops(crop_index, ["a", "b"]), tifffile.imread(tmp_path / "a.tif")
        return pd.concat([table, taught.cell_types], axis=1), arrays

    (table, arrays), (same_table, same_arrays) = results("1"), results("3")
    pd.testing.assert_frame_equal(table, same_table, check_exact=True)
    np.testing.assert_equal(arrays, same_arrays)


@pytest.mark.slow
@pytest.mark.parametrize("script", [MEVAE, SIGNATURES], ids=["mevae", "signatures"])
def test_training(script, new_core, tmp_path):
    """In new processes, since TensorFlow takes its number of threads once."""
    write_slides(slides := tmp_path / "slides", patients=3, side=160)
    own = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    for threads in ("1", "3"):
        given = [new_core if script == MEVAE else slides, tmp_path / threads]
        command = [sys.executable, "-c", script, *given]
        subprocess.run(command, env=own | {"OMP_NUM_THREADS": threads}, check=True)
    assert filecmp.cmp(tmp_path / "1", tmp_path / "3", shallow=False)
