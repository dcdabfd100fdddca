"""Seconds for every command through the command line, the Python API and Nextflow in Docker.

Needs `nextflow` and the image: python benchmarks/commands.py IMAGE [small|large] [COMMAND ...]
The API's time is that of one call in a fresh process, after its module has been imported.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from datasets import report
from timing import LEANPLEX, timed
from workloads import PAPER_CELLS, PAPER_CORES, write_cores

from leanplex.io.project.opening import open_project
from leanplex.simulation import write_tma

ROOT = Path(__file__).resolve().parents[1]
SEED = 21
# Each command's input, options, function, and step in Nextflow. A model comes from one before.
COMMANDS = {
    "design": ("pilot", {"size": 9}, "design", "design"),
    "impute": ("new", {"model": "design", "suffix": "_i"}, "impute", "impute"),
    "adapt": ("controls", {"model": "design"}, "adapt", "adapt"),
    "compare": ("new", {"model": "design", "by": "arm"}, "compare", "compare"),
    "evaluate": ("new", {"model": "design"}, "evaluate", "evaluate"),
    "repair": ("new", {}, "repair", "repair"),
    "phenotype learn": ("pilot", {"answers": "types.csv"}, "phenotype.learn", None),
    "phenotype apply": ("new", {"model": "phenotype learn"}, "phenotype.apply", "phenotype"),
    "order": ("new", {"reference": ["CD5", "CD20"]}, "order.find_order", "order"),
    "signatures learn": (
        "slides",
        {"label": "diagnosis", "normal": "normal", "repeats": 1},
        "signatures.learn",
        "signatures",
    ),
    "signatures apply": ("slides", {"model": "signatures learn"}, "signatures.apply", "signatures"),
}
# Cores, cells and images.
SIZES = {"small": (8, 16_000, 10), "large": (PAPER_CORES, PAPER_CELLS, 88)}
CALL = """
import pathlib, time, leanplex
function, start = leanplex.{function}, time.perf_counter()
function({data!r}, out="api", **{options!r})
pathlib.Path("seconds").write_text(str(time.perf_counter() - start))
"""


def write_inputs(folder, cores, cells, slides):
    for seed, name in enumerate(("pilot", "new"), SEED):
        write_cores(folder / name, cores, cells, seed)
    write_cores(folder / "controls", 3, 900, SEED + 2)
    # Each core is a patient, so that even the small input has enough in each arm.
    new = pd.read_csv(folder / "new/samples.csv")
    new = new.assign(patient=new["sample"], arm=new.index // 2 % 2)
    new.to_csv(folder / "new/samples.csv", index=False)
    types = []
    for source in open_project(folder / "pilot").sources:
        table = pd.read_csv(source.path, usecols=["CellID", "CD20"])
        bright = table.pop("CD20").rank(pct=True) > 0.8
        types.append(
            table.assign(sample=source.name, cell_type=bright.map({True: "B", False: "-"}))
        )
    pd.concat(types).to_csv(folder / "types.csv", index=False)
    write_tma(folder / "slides", range(slides), seed=SEED)
    samples = pd.DataFrame(
        {"sample": range(slides), "diagnosis": ["normal", "ill"] * (slides // 2)}
    )
    samples.to_csv(folder / "slides/samples.csv", index=False)


def interfaces(command, folder, image):
    data, options, function, step = COMMANDS[command]
    if "model" in options:
        options = options | {"model": f"{options['model']}/model.leanplex"}
    flags = [f"--{k}={','.join(v) if isinstance(v, list) else v}" for k, v in options.items()]
    run = timed(*LEANPLEX, *command.split(), data, *flags, "-o", command, cwd=folder)
    row = {"command line": run["seconds"], "GB": run["GB"]}
    timed(
        sys.executable, "-c", CALL.format(function=function, data=data, options=options), cwd=folder
    )
    row["API"] = float((folder / "seconds").read_text())
    if step:
        nextflow = "nextflow", "run", ROOT, "-profile", "docker", "--container", image
        run = timed(*nextflow, "--step", step, "--input", data, *flags, cwd=folder)
        row["Nextflow"] = run["seconds"]
    for name in ("api", "results", "work"):
        shutil.rmtree(folder / name, ignore_errors=True)
    print(command, row, flush=True)
    return row


def main(folder, image, *chosen):
    rows = {}
    for size in [name for name in SIZES if name in chosen] or SIZES:
        write_inputs(folder / size, *SIZES[size])
        for command in [name for name in chosen if name not in SIZES] or COMMANDS:
            rows[command, size] = interfaces(command, folder / size, image)
    report("commands", pd.DataFrame(rows).T)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
