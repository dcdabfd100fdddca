"""The manifest: the jobs of one step, each with the files that Nextflow must stage for it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from leanplex import names
from leanplex.errors import InputError, require_choice
from leanplex.imputation import IMPUTERS
from leanplex.imputation.table.imputer import TableImputer
from leanplex.io.model_file import as_damage, read_archive
from leanplex.io.output.folder import file_name
from leanplex.io.project import places
from leanplex.io.project.records import record_files
from leanplex.io.sheets.samplesheet import Attributes, read_attributes, slide_in
from leanplex.io.tables.provenance import in_project, is_true
from leanplex.pipeline.finding import joined
from leanplex.pipeline.publishing import require_room
from leanplex.pipeline.staging import Job, local

# It bounds the work that one dead task, or one mended sample, costs.
MOST_SAMPLES = 25
Rows = Sequence[int]


def manifest(project: Job) -> Job:
    """Every step has `batches`: one of the whole project, or for `impute` as many as it takes."""
    for earlier in project.get("outs", []):
        require_room(earlier, project)
    pixels, networks = needs(project)
    device = project["options"].get("device")
    gpu = device == "gpu" or (networks and device != "cpu")
    if project["step"] == "impute":
        return imputation(project, pixels, gpu)
    whole = job_of(project, range(len(project["rows"])), pixels)
    return {"batches": [whole | {"links": project["links"], "gpu": gpu}]}


def needs(project: Job) -> tuple[bool, bool]:
    """Whether the step reads images and masks, and whether it runs a network on Keras."""
    step, options = project["step"], project["options"]
    if step in ("repair", "order"):
        return False, False
    if step == "signatures":
        return True, True
    if step == "design":
        from leanplex.selection import DEFAULT_METHOD, METHODS

        require_choice("--method", method := options.get("method", DEFAULT_METHOD), METHODS)
        require_choice("--imputer", name := options.get("imputer", TableImputer.name), IMPUTERS)
        pixels = (METHODS[method].estimator or IMPUTERS[name]).needs_pixels
        return pixels, pixels or name == TableImputer.name
    path = local(project["model"])
    model, _ = read_archive(path, "phenotype" if step == "phenotype" else "imputation")
    with as_damage(path):
        if step == "phenotype":
            from leanplex.phenotype.features import PIXEL_KINDS

            return any(feature["kind"] in PIXEL_KINDS for feature in model["features"]), False
        return (pixels := IMPUTERS[model["imputer"]].needs_pixels), pixels


def job_of(project: Job, numbers: Rows, pixels: bool) -> Job:
    """A job on some rows. It names no other row, so that Nextflow's cache can keep its result."""
    rows = [project["rows"][number] for number in numbers]
    real = {row["table"]: project["real"].get(row["table"], row["table"]) for row in rows}
    sheets = [row["markers"] for row in rows if "markers" in row]
    for row in rows:
        table = PurePath(real[row["table"]])
        records = record_files(table, row["sample"])
        # An older table of several images has its repairs under names that only its rows tell.
        records += [table.parent.parent / f"qc/*.{places.REPAIRS}"] * in_project(table)
        sheets += [joined("", record) for record in records]
    files = {"table": list(real.values()), "sheet": [*sheets, *project["sheets"].values()]}
    for kind in ("image", "mask") if pixels else ():
        files[kind] = [row[kind] for row in rows if kind in row]
    return {name: project[name] for name in ("input", "as_it_is", "options", "sheets")} | {
        "rows": rows,
        "targets": {address: target for address, target in real.items() if address != target},
        "files": {kind: list(dict.fromkeys(addresses)) for kind, addresses in files.items()},
    }


def imputation(project: Job, pixels: bool, gpu: bool) -> Job:
    """The jobs of `impute`: adapt to each slide's controls, plan, impute in batches, summarise."""
    rows, table_names = project["rows"], project["table_names"]
    painting = bool(project["options"].get("images"))
    controls, slides = by_slide(project)
    new = sorted(number for numbers in slides.values() for number in numbers)

    def batch(slide: str, samples: Sequence[Rows]) -> Job:
        numbers = [number for sample in samples for number in sample]
        images = {rows[number].get("image") for number in numbers} if painting else ()
        return job_of(project, numbers, pixels or painting) | {
            "task": "impute",
            "id": re.sub(r"\W", "_", rows[numbers[0]]["sample"]),
            "gpu": gpu,
            "slide": slide,
            "table_names": [table_names[number] for number in numbers],
            "links": {name: image for name, image in project["links"].items() if image in images},
            "alone": [batch(slide, [sample]) for sample in samples] if len(samples) > 1 else [],
        }

    def adaptation(slide: str) -> Job:
        own = {"id": re.sub(r"\W", "_", slide), "slide": slide, "folder": file_name(slide)}
        options = {name: project["options"].get(name) for name in ("columns", "device")}
        return job_of(project, controls[slide], pixels) | own | {"gpu": gpu, "options": options}

    left_out = {file for numbers in controls.values() for n in numbers for file in rows[n].values()}
    return {
        "controls": [adaptation(slide) for slide in controls if slide in slides],
        "survey": job_of(project, places.surveyed(new), False)
        | {"task": "survey", "gpu": False, "uses_pilots": "" in slides},
        "batches": [
            batch(slide, samples)
            for slide, numbers in slides.items()
            for samples in packed(project, numbers)
        ],
        "joined": "qc/*.cell_types.parquet",
        "summary": {
            "task": "summarise",
            "input": project["input"],
            "tables": {table_names[number]: rows[number]["sample"] for number in new},
            "links": {k: file for k, file in project["links"].items() if file not in left_out},
        },
    }


def by_slide(project: Job) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """The controls' rows and the other rows, by slide. Slides with no control share the name ""."""
    sheet = project["sheets"].get("samples")
    further = read_attributes(local(sheet)) if sheet else Attributes()
    rows = ({**row, **further.of(row["sample"])} for row in project["rows"])
    abouts = [{names.key(name): value for name, value in row.items()} for row in rows]
    slides = [slide_in(about) or "unnamed" for about in abouts]
    flags = [is_true(about.get("control", "")) for about in abouts]
    controls, others = defaultdict(list), defaultdict(list)
    for number in (number for number, flag in enumerate(flags) if flag):
        controls[slides[number]].append(number)
    for number in (number for number, flag in enumerate(flags) if not flag):
        others[slides[number] if slides[number] in controls else ""].append(number)
    if not others:
        raise InputError(f"{project['input']} holds only controls. Use --step adapt for those.")
    return controls, others


def packed(project: Job, numbers: Rows) -> list[list[Rows]]:
    """Batches of samples, each sample as its rows."""
    samples = defaultdict(list)
    for number in numbers:
        samples[project["rows"][number]["sample"]].append(number)
    batches: list[list[Rows]] = []
    room = 0.0
    for sample in samples.values():
        size = sum(project["bytes"][number] for number in sample)
        if size >= room or len(batches[-1]) == MOST_SAMPLES:
            batches.append([])
            room = project["batch_mb"] * 1e6
        batches[-1].append(sample)
        room -= size
    return batches
