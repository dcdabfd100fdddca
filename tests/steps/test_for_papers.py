"""What a run gives the author of a paper: its inputs' checksums, its methods, and what to cite."""

import hashlib
import html
import json
import re

import leanplex
from leanplex.io.output.inputs import input_checksums


def paragraph_and_citations(folder):
    page = (folder / "report.html").read_text()
    text, rest = re.search(r'(?s)<p class="methods">(.*?)</p>(.*)', page).groups()
    return html.unescape(text), re.findall("<li>(.*?)</li>", rest)


def test_run_json_has_the_checksum_of_each_file_that_was_read(budget_model, pilot):
    files = [*pilot.glob("quantification/*"), pilot / "markers.csv", pilot / "samples.csv"]
    expected = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    record = json.loads(budget_model.with_name("run.json").read_text())
    assert {one["name"]: one["sha256"] for one in record["inputs"]} == expected


def test_images_count_only_where_they_are_read(tmp_path):
    image, table = tmp_path / "a.ome.tif", tmp_path / "a.csv"
    image.touch()

    def names(**options):
        return [one["name"] for one in input_checksums([tmp_path, table, image, None], **options)]

    assert names() == ["a.ome.tif"]
    table.touch()
    assert names() == ["a.csv"]
    assert names(images=True) == ["a.csv", "a.ome.tif"]


def test_the_methods_paragraph_is_that_of_the_run(budget_model, full_table, tmp_path):
    text, cited = paragraph_and_citations(budget_model.parent)
    assert "was specified in advance" in text
    assert "ridge regression" in text
    assert "Graded poor: Ki67 and AFP." in text
    assert [paper.split()[1] for paper in cited] == ["Leanplex"]

    model = leanplex.load_model(budget_model)
    model.description.settings = {"size": 6, "method": "subspace", "keep": ["CD3"]}
    leanplex.impute(full_table, model, tmp_path, suffix="_i")
    text, cited = paragraph_and_citations(tmp_path)
    assert "subspace selection (Ternes et al. 2022), for 6 markers. Markers required: CD3." in text
    assert f"Of 1 new sample, the model imputed 1, with {len(full_table):,} cells" in text
    assert "Computational multiplex panel reduction" in cited[1]
