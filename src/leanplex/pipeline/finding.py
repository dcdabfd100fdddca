"""Tell Nextflow what an INPUT holds, from file names alone."""

import posixpath
import re
from pathlib import PurePath

from leanplex.errors import InputError
from leanplex.io.project import places
from leanplex.io.project.layout import FILES, Sample, find_samples, sample_name
from leanplex.pipeline.staging import Job, local

SCHEME = re.compile(r"^([a-z][a-z0-9]+):/")


def find(job: Job) -> Job:
    """The project at `input`: a folder with the files `names`, or else a staged file."""
    address, names, sheets = job["input"], job["names"], job["sheets"]
    if names is None:
        from leanplex.io.sheets.samplesheet import is_samplesheet, read_samplesheet

        base, path = posixpath.dirname(address), local(address)
        as_it_is = not is_samplesheet(path)
        lone = Sample(sample_name(path), PurePath(path.name))
        samples = [lone] if as_it_is else read_samplesheet(path)
        links = places.sample_links(samples)
    else:
        base, as_it_is, files = address, True, list(map(PurePath, names))
        if not (samples := find_samples(files)):
            raise InputError(
                f"{address} holds no cell table. Give a project or a folder of tables."
            )
        links = places.folder_links(files)
        if "samples.csv" in names:
            sheets = {"samples": joined(base, "samples.csv")} | sheets

    def row(sample: Sample) -> dict[str, str]:
        files = {name: joined(base, file) for name in FILES if (file := getattr(sample, name))}
        return {"sample": sample.name, **files, **sample.attributes}

    return {
        "input": address,
        # A samplesheet is written again, with the paths that its files have in a task.
        "as_it_is": as_it_is,
        "rows": list(map(row, samples)),
        "table_names": places.table_names(samples),
        "links": {str(name): joined(base, target) for name, target in links.items()},
        "sheets": sheets,
    }


def joined(base: str, file: PurePath | str) -> str:
    """One spelling for each file. PurePath and normpath make one slash of a URL's two."""
    whole = file if SCHEME.match(str(file)) else posixpath.join(base, file)
    return SCHEME.sub(r"\1://", posixpath.normpath(whole))
