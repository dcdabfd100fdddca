"""Train one imputer for one benchmark panel, and keep it with its learning curve."""

import time

import pandas as pd
from datasets import RESULTS
from pixels_data import cropped, withheld_spearman

from leanplex.cells.sample import positions_of
from leanplex.imputation import IMPUTERS
from leanplex.imputation.pixel.settings import Training
from leanplex.io.model_file import read_archive, write_archive

KEPT = RESULTS / "pixels"
CURVE_CELLS = 4000
CURVE_STEPS = {250, 500, 750, *range(1000, 100_000, 1000)}


def watched(name, new, withheld, curve):
    """The imputer's class, made to score the new samples as it trains. Nothing learns from that."""

    class Watched(IMPUTERS[name]):
        paused = 0.0

        def stages(self, pilot, rng):
            start, columns = time.process_time(), positions_of(withheld, self.markers)
            for step in super().stages(pilot, rng):
                if step in CURVE_STEPS:
                    pause = time.process_time()
                    views, truths = self.excerpts(new, CURVE_CELLS)
                    orders = [self.estimate(part, withheld).order for part in views]
                    score = withheld_spearman([truth[:, columns] for truth in truths], orders)
                    curve.append((step, pause - start - self.paused, score))
                    print(name, *curve[-1], flush=True)
                    self.paused += time.process_time() - pause
                yield step

    return Watched


def trained(data, size, name):
    """The imputer, the CPU seconds that it took, and its curve. They are kept between runs."""
    split, pilot, new = cropped(data)
    panel, kept, curve = split.correlation_panel(size), KEPT / f"{data}-{size}-{name}.zip", []
    if not kept.exists():
        kind = watched(name, new, split.withheld(panel), curve)
        imputer = kind(training=Training())
        start = time.process_time()
        imputer.fit(pilot, panel)
        record = {"seconds": time.process_time() - start - imputer.paused, "curve": curve}
        KEPT.mkdir(parents=True, exist_ok=True)
        write_archive(kept, "benchmark", record, imputer.parts())
    record, parts = read_archive(kept, "benchmark")
    curve = pd.DataFrame(record["curve"], columns=["steps", "seconds", "spearman"])
    return IMPUTERS[name].restore(pilot[0].markers, panel, parts), record["seconds"], curve
