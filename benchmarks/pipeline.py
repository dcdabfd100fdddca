"""Seconds for 100 small simulated cores through Nextflow in Docker, and to resume after a mend.

Needs `nextflow` and the image: python benchmarks/pipeline.py [IMAGE]
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from datasets import report

import leanplex
from leanplex.simulation import write_tma

ROOT = Path(__file__).resolve().parents[1]
CORES = 100


def main(folder, image="leanplex:0.2.0"):
    write_tma(folder / "pilot")
    panel = leanplex.design(folder / "pilot", folder / "design", size=9).model.panel
    write_tma(folder / "new", range(9, 9 + CORES), stained=panel)
    tables = sorted(folder.glob("new/quantification/*"))
    print(f"{CORES} simulated cores, {sum(len(pd.read_csv(t)) for t in tables):,} cells")
    # --force, because a simulated core can fail its check by chance.
    options = ["--model", "design/model.leanplex", "--force"]
    pipeline = ["nextflow", "run", ROOT, "-profile", "docker", "--container", image]
    pipeline += ["--step", "impute", "--input", "new", *options]

    def timed(command, out="results/impute", failures=0):
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        written = len(list(folder.glob(f"{out}/quantification/*")))
        if written != CORES - failures or bool(done.returncode) != bool(failures):
            sys.exit(done.stdout + done.stderr)
        return {"seconds": seconds, "tables": written}

    command = [sys.executable, "-m", "leanplex", "impute", "new", "-o", "cli", *options]
    rows = {"command line": timed(command, "cli"), "Nextflow": timed(pipeline)}
    shutil.rmtree(folder / "results")
    whole = tables[CORES // 2].read_bytes()
    tables[CORES // 2].write_text("")
    rows["Nextflow, one table empty"] = timed(pipeline, failures=1)
    tables[CORES // 2].write_bytes(whole)
    rows["-resume after mending it"] = timed([*pipeline, "-resume"])
    report("pipeline", pd.DataFrame(rows).T)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
