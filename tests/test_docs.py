"""The manual's commands run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from manual import ROOT, blocks, commands
from reading import assert_readable

from leanplex.simulation import write_tma

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.slow
def test_the_readmes_two_commands_run(cli, pilot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design, impute = (shlex.split(command)[1:] for command in commands("README.md")[1:3])
    Path("pilot").symlink_to(pilot)
    assert cli(*design).code == 0
    panel = pd.read_csv("design/panel.csv").groupby("role")["marker_name"].agg(list)
    write_tma(Path("new"), range(9, 10), stained=panel["stain"])
    assert cli(*impute).code == 0
    (table,) = Path("imputed/quantification").iterdir()
    assert set(panel["impute"]) < set(pd.read_csv(table))


def test_every_page_with_an_example_is_read_by_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    for page in PAGES:
        if not page.name.startswith("benchmarks") and "```" in page.read_text():
            assert f'{page.name}"' in tests
            assert not blocks(page, ""), f"{page.name} has a block that names no language"


@pytest.mark.slow
def test_the_tutorial_and_the_api_example_run(cli, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [cli(*shlex.split(command)[1:]) for command in commands("docs/tutorial.md")]
    assert [(run.code, run.err) for run in runs if run.code] == []
    assert "All data in this demo is simulated." in runs[0].out
    # What the tutorial's text says of these results.
    assert pd.read_csv("design/panel.csv", index_col=0)["grade"]["AFP"] == "poor"
    assert pd.read_csv("design/plan.csv")["round"].max() == 2
    assert pd.read_csv("design/cohorts.csv").query("cohort == 60")["stain_fully"].min() == 16
    assert len(list(tmp_path.glob("imputed/quantification/*.csv"))) == 44
    b_cells = pd.read_csv("comparison/comparisons.csv", index_col="name").loc["B cell"]
    assert b_cells["low"] > 0
    assert b_cells["q_value"] < 0.05
    for folder, step, data in (
        ("design", "design", "pilot"),
        ("adapted", "adapt", "controls"),
        ("imputed", "impute", "reduced"),
        ("comparison", "compare", "samplesheet.csv"),
        ("evaluation", "evaluate", "new-fully-stained"),
        ("repaired", "repair", "pilot"),
    ):
        assert_readable(page, tmp_path / folder, step, data)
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
