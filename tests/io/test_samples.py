"""What is known of each sample: its name, patient and slide."""

import pandas as pd
import pytest

from leanplex import InputError
from leanplex.io.project.opening import open_project


def table(**columns):
    return pd.DataFrame({"CellID": [1, 2], "DNA": [3, 4], "CD3": [5, 6], **columns})


def samples_of(given, **options):
    sources = open_project(given, **options).sources
    return [part.cells for source in sources for part in source.read(source.find(["CD3"]))]


@pytest.mark.parametrize("column", ["slide", "Batch", "Slide ID"])
def test_the_slide_comes_from_the_samples_file_or_the_table(column):
    tables = {"a": table(**{column: "own"}), "b": table(**{column: "own"}), "c": table()}
    sheet = pd.DataFrame({"sample": ["a"], column: ["given"]})
    assert [cells.slide for cells in samples_of(tables, samples=sheet)] == ["given", "own", None]


def test_the_cores_of_a_tma_are_one_slide(pilot):
    assert {cells.slide for cells in samples_of(pilot)} == {"TMA"}


def test_a_sample_lies_on_one_slide():
    with pytest.raises(InputError, match="more than one slide"):
        samples_of(table(imageid="a", slide=["x", "y"]))
