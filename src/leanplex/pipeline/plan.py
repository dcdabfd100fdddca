"""Tell Nextflow what an INPUT holds, from file names alone."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from leanplex.errors import InputError
from leanplex.io.output.folder import file_name
from leanplex.io.project import places
from leanplex.io.project.layout import FILES, Sample, find_samples, sample_name
from leanplex.pipeline.staging import Targets, local

SCHEME = re.compile(r"^([a-z][a-z0-9]+):/")


def plan_folder(address: str, names: Sequence[str], targets: Targets) -> dict[str, Any]:
    files = [PurePath(name) for name in names]
    if not (samples := find_samples(files)):
        raise InputError(f"{address} holds no cell table. Give a project or a folder of tables.")
    attributes = joined(address, "samples.csv") if "samples.csv" in names else None
    return plan(address, samples, places.folder_links(files), targets) | {"samples": attributes}


def plan_file(address: str, targets: Targets) -> dict[str, Any]:
    """The plan of a table or samplesheet that is staged."""
    from leanplex.io.sheets.samplesheet import is_samplesheet, read_samplesheet

    path = local(address)
    lone = not is_samplesheet(path)
    samples = [Sample(sample_name(path), PurePath(path.name))] if lone else read_samplesheet(path)
    return plan(posixpath.dirname(address), samples, places.sample_links(samples), targets) | {
        "lone": lone
    }


def plan(
    base: str, samples: Sequence[Sample], links: dict[PurePath, PurePath], targets: Targets
) -> dict[str, Any]:
    def row(sample: Sample) -> dict[str, str]:
        files = {name: joined(base, file) for name in FILES if (file := getattr(sample, name))}
        return {"sample": sample.name, **files, **sample.attributes}

    def records(sample: Sample) -> list[str]:
        address = joined(base, sample.table)
        table = PurePath(targets.get(address, address))
        repairs = places.repair_records(table, file_name(sample.name))
        return [joined(base, file) for file in [*places.sheet_records(table), *repairs]]

    return {
        "rows": list(map(row, samples)),
        "table_names": places.table_names(samples),
        "records": list(map(records, samples)),
        "targets": targets,
        "links": {str(name): joined(base, target) for name, target in links.items()},
        "sheet_copies": list(map(str, places.sheet_copies(links))),
    }


def joined(base: str, file: PurePath | str) -> str:
    """One spelling for each file. PurePath and normpath make one slash of a URL's two."""
    whole = file if SCHEME.match(str(file)) else posixpath.join(base, file)
    return SCHEME.sub(r"\1://", posixpath.normpath(whole))
