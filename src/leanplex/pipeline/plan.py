"""Tell Nextflow what an INPUT holds, from file names alone."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from leanplex.errors import InputError
from leanplex.io import project_writer as writer
from leanplex.io.layout import OWN_SHEET, Sample, find_samples, sample_name, stem
from leanplex.io.project import Project, list_files
from leanplex.io.samplesheet import FILES, is_samplesheet, read_samplesheet
from leanplex.io.source import REPAIRS, Source
from leanplex.io.tables import FrameTable
from leanplex.pipeline.staging import local

SCHEME = re.compile(r"^([a-z][a-z0-9]+):/")


def plan(source: str, names: Sequence[str]) -> dict[str, Any]:
    """`source` is the address of a staged file, or of a folder that holds the files `names`."""
    path = local(source)
    root = None if path.is_file() else path
    base = source if root else posixpath.dirname(source)
    lone = False
    if root:
        for name in names:
            local(f"{source}/{name}").touch()
        samples = find_samples(list_files(root))
    elif is_samplesheet(path):
        samples = read_samplesheet(path)
    else:
        lone, samples = True, [Sample(sample_name(path), Path(path.name))]
    if not samples:
        raise InputError(f"{source} holds no cell table. Give a project or a folder of tables.")

    def address(file: PurePath) -> str:
        """One spelling for each file. PurePath and normpath make one slash of a URL's two."""
        whole = file if SCHEME.match(str(file)) else posixpath.join(base, file)
        return SCHEME.sub(r"\1://", posixpath.normpath(whole))

    def row(sample: Sample) -> dict[str, str]:
        files = {name: address(file) for name in FILES if (file := getattr(sample, name))}
        return {"sample": sample.name, **files, **sample.attributes}

    project = unread(samples, root)
    return {
        "rows": list(map(row, samples)),
        "table_names": list(writer.table_names(project).values()),
        "samples": address(Path("samples.csv")) if "samples.csv" in names else None,
        "lone": lone,
        "records": [records(address(source.path or Path()), source) for source in project.sources],
        "links": {
            str(name): address(target.relative_to(root) if root else target)
            for name, target in writer.image_links(project).items()
        },
    }


def records(table: str, source: Source) -> list[str]:
    """Where files would be that say which of a table's values are imputed or repaired."""
    project, folder, name = table.rsplit("/", 2)
    beside = [f"{project}/{folder}/{stem(PurePath(name))}{OWN_SHEET}"]
    repairs = f"{project}/qc/{source.qc_name(name, source.name)}.{REPAIRS}"
    return [*beside, f"{project}/markers.csv", repairs] if folder == "quantification" else beside


def unread(samples: Sequence[Sample], root: Path | None) -> Project:
    """A project with empty tables, which is enough to name its outputs."""
    first = {sample.name: sample for sample in reversed(samples)}
    sources = [
        Source(
            sample.name,
            FrameTable(pd.DataFrame(columns=["CellID"]), sample.name),
            path=Path(sample.table),
            image=Path(sample.image) if sample.image else None,
            mask=Path(sample.mask) if sample.mask else None,
            primary=first[sample.name] is sample,
        )
        for sample in samples
    ]
    return Project("", sources, root)
