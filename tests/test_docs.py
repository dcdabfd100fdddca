"""The manual's commands run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_walkthrough_and_the_api_example_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [cli(*shlex.split(command)[1:]) for command in blocks("docs/walkthrough.md", "sh")]
    assert [run.code for run in runs] == [0] * 5
    assert "All data in this demo is simulated." in runs[0].out
    assert len(list(tmp_path.glob("imputed/quantification/*.csv"))) == 4
    (example,) = blocks("docs/api.md", "python")
    exec(example, names := {})
    assert set(names["design"].model.description.having("impute")) < set(names["imputed"].table)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
