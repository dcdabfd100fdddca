"""The reports, in a real browser."""

import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow
ODD = {
    "CD3": "<script>document.title='run'</script>",
    "CD5": '=CMD("x")',
    "ECAD": "Na/K $(ATPase) $a^{$",
    "AFP": "<img src=x> 'β' 抗体",
}


def opened(page, folder):
    """Open a report, and check that it is whole and asks for nothing else."""
    asked, address = [], (folder / "report.html").as_uri()
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address)
    assert [url for url in asked if not url.startswith("data:")] == [address]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert page.title().startswith("Leanplex")
    return page


def test_the_design_report_opens_with_the_answer(page, budget_model):
    report = opened(page, budget_model.parent)
    assert report.inner_text("h1") == "Stain 6 of 15 markers, in 2 rounds"
    assert report.locator(".box").first.inner_text().startswith("These do not come back: Ki67, AFP")
    assert report.locator("img").count() == 5


def test_odd_names_stay_text_everywhere(page, pilot_tables, full_table, tmp_path):
    sample = "../<b>a $(b)"
    pilot = {name: table.rename(columns=ODD) for name, table in pilot_tables.items()}
    new = {sample: full_table.rename(columns=ODD)}
    panel = ["DNA1", ODD["CD3"], "PanCK", "CD20"]
    model = leanplex.design(pilot, tmp_path / "design", panel=panel, imputer="linear").model
    leanplex.impute(new, model, tmp_path / "impute", suffix="_i")
    leanplex.evaluate(new, model, tmp_path / "evaluate")
    for step in ("design", "impute", "evaluate"):
        text = opened(page, tmp_path / step).inner_text("body")
        assert all(name in text for name in ODD.values())
        assert step == "design" or sample in text
    for sheet in ("design/panel.csv", "evaluate/metrics.csv"):
        assert "'" + ODD["CD5"] in set(pd.read_csv(tmp_path / sheet)["marker_name"])
    (table,) = (tmp_path / "impute/quantification").iterdir()
    assert ODD["CD5"] + "_i" in pd.read_csv(table)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["design", "evaluate", "impute"]
