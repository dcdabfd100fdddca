"""The reports, in a real browser."""

import base64

import numpy as np
import pandas as pd
import pytest
from reading import assert_readable, boxes, opened, squares, table_under

import leanplex
from leanplex.evaluation.grades import GRADES
from leanplex.report import figures
from leanplex.report.impute import impute_page
from leanplex.steps import evaluate

pytestmark = pytest.mark.slow
ODD = {
    "CD3": "<script>document.title='run'</script>",
    "CD5": '=CMD("x")',
    "ECAD": "Na/K $(ATPase) $a^{$",
    "AFP": "<img src=x> 'β' 抗体",
}


def mislabelled(table):
    return table.rename(columns={"DNA1": "CD20", "CD20": "PanCK", "PanCK": "CD3", "CD3": "DNA1"})


@pytest.fixture(scope="module")
def reports(unseen, budget_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("reports")
    leanplex.impute(unseen, budget_model, out / "impute", suffix="_i")
    leanplex.evaluate(unseen, budget_model, out / "evaluate")
    return {"design": budget_model.parent, "impute": out / "impute", "evaluate": out / "evaluate"}


def test_the_design_report_opens_with_the_answer(page, budget_model):
    report = opened(page, budget_model.parent)
    assert report.inner_text("h1") == "Stain 6 of 15 markers, in 2 rounds"
    assert report.inner_text(".box.poor").startswith("These do not come back: Ki67, AFP")
    assert report.locator("th").all_inner_texts()[:2] == ["round", "DAPI"]
    panel = pd.read_csv(budget_model.parent / "panel.csv", index_col=0).dropna(subset="grade")
    cells = table_under(report, "Withheld markers, cell by cell").loc[panel.index]
    samples = table_under(report, "Withheld markers, sample by sample").loc[panel.index]
    assert cells["cell grade"].tolist() == panel["grade"].tolist()
    assert cells["cautious Spearman"].tolist() == panel["score_low"].map("{:.2f}".format).tolist()
    assert samples["share grade"].tolist() == panel["share_grade"].tolist()
    assert set(samples["kind of gate"]) == {"fallback"}
    cohorts = table_under(report, "How many of a cohort to stain fully")
    expected = pd.read_csv(budget_model.parent / "cohorts.csv", dtype=str)
    assert cohorts["stain fully"].tolist() == expected["stain_fully"].tolist()
    (maps,) = page.get_by_alt_text("Stained against imputed").evaluate_all("a => a.map(i => i.src)")
    assert base64.b64decode(maps.partition(",")[2]).decode().count(">level<") == 4


def test_pages_name_their_data_explain_their_terms_and_print_whole(page, reports, pilot, unseen):
    for step, folder in reports.items():
        assert_readable(page, folder, step, (pilot if step == "design" else unseen).name)


def test_the_bars_shown_are_those_in_use(page, full_table, budget_model, monkeypatch, tmp_path):
    monkeypatch.setitem(GRADES, "good", (0.93, 0.87))
    leanplex.impute(full_table, budget_model, tmp_path, suffix="_i")
    assert "Spearman of 0.93 and a gate F1 of 0.87" in opened(page, tmp_path).inner_text("body")


def test_the_grids_show_the_shares_of_the_files(page, reports):
    def close(text, share):
        return float(text.removesuffix("%")) == pytest.approx(100 * share, abs=0.5)

    shown = squares(opened(page, reports["impute"]))
    assert page.locator("img").count() == 0
    assert "The grades are the model's" in page.inner_text("body")
    assert "CD3" in boxes(page)["Gated by a fallback"]
    for row in pd.read_csv(reports["impute"] / "shares.csv", dtype={"sample": str}).itertuples():
        kind, share, interval = shown.pop((row.sample, row.name))
        assert kind == ("stained" if row.source == "measured" else row.grade)
        texts = share, *interval.split(" to ")
        assert all(map(close, texts, [row.share, row.low, row.high], strict=True))
    assert {tuple(square) for square in shown.values()} <= {("poor", "not given")}

    shown = squares(opened(page, reports["evaluate"]))
    rows = pd.read_csv(reports["evaluate"] / "sample_metrics.csv", dtype={"sample": str})
    assert len(shown) == len(rows) == 36
    for row in rows.itertuples():
        kind, share, _, stained = shown[row.sample, row.marker_name]
        assert (kind == "good") == (row.low <= row.true_share <= row.high)
        assert close(share, row.imputed_share)
        assert close(stained.removeprefix("stained "), row.true_share)


def test_the_grid_stays_readable_at_500_samples(page, full_table, budget_model, tmp_path):
    model = leanplex.load_model(budget_model)
    one = leanplex.impute(full_table, model, suffix="_i")
    checks = [one.checks[0] | {"sample": f"core {n}"} for n in range(500)]
    checks[400]["checked"] = False
    shares = pd.concat([one.shares.assign(sample=check["sample"]) for check in checks])
    shares.loc[shares["sample"] == "core 1", "share"] = 0.0003
    impute_page(tmp_path, "", model.description, vars(one) | {"checks": checks, "shares": shares})
    grid = opened(page, tmp_path).locator(".scroll", has=page.locator(".grid")).first
    assert grid.locator("tbody th").first.inner_text() == "core 400"
    assert grid.locator("tbody tr").count() == 500
    assert "0.03%" in page.locator(".grid tr:has(th:text-is('core 1'))").last.inner_text()
    assert grid.evaluate("box => box.scrollWidth <= box.clientWidth && box.clientHeight < 900")
    grid.evaluate("box => box.scrollTop = box.scrollHeight")
    assert grid.locator("thead").bounding_box()["y"] == pytest.approx(
        grid.bounding_box()["y"], abs=2
    )


@pytest.mark.parametrize("all_markers", [False, True])
def test_a_marker_that_a_failed_stain_spoils_is_only_poor(
    page, cut, budget_model, tmp_path, all_markers
):
    model = leanplex.load_model(budget_model)
    model.reliance.turns_poor[model.panel.index("CD20"), model.withheld.index("CD19")] = True
    leanplex.impute(cut(budget_model), model, tmp_path, failed=["CD20"], all_markers=all_markers)
    listing = [name for name, listed in boxes(opened(page, tmp_path)).items() if "CD19" in listed]
    assert listing[0].startswith("These do not come back")
    assert set(listing[1:]) <= {"Do not compare samples by", "Gated by a fallback"}


def test_refused_and_tiny_samples_get_no_grade_and_no_trust(page, cut, budget_model, tmp_path):
    table = cut(budget_model)
    new = {"sound": table, "wrong": mislabelled(table), "tiny": table[:30]}
    leanplex.impute(new, budget_model, tmp_path / "mixed")
    checked = table_under(opened(page, tmp_path / "mixed"), "The sample check")
    assert checked["status"].to_dict() == {
        "wrong": "refused",
        "tiny": "unchecked",
        "sound": "imputed",
    }
    assert checked["trust"].ne("").to_dict() == {"wrong": False, "tiny": False, "sound": True}
    kinds = {kind for (sample, _), (kind, *_) in squares(page).items() if sample != "sound"}
    assert kinds <= {"unchecked", "stained"}
    for name, headline in {"wrong": "No sample was imputed", "tiny": "in 1 of 1 sample"}.items():
        leanplex.impute({name: new[name]}, budget_model, tmp_path / name)
        assert headline in opened(page, tmp_path / name).inner_text("h1")
        assert page.locator(".box.good, td.good, td.imputed").count() == 0


def test_evaluate_heads_its_page_with_what_went_wrong(
    page, full_table, budget_model, tmp_path, monkeypatch
):
    widths, cluster = [], evaluate.cluster_agreement
    monkeypatch.setattr(
        figures, "tsne", lambda sets: [widths.append(x.shape[1]) or x[:, :2] for x in sets]
    )
    monkeypatch.setattr(
        evaluate,
        "cluster_agreement",
        lambda tables, groups: widths.append(tables["imputed"].shape[1]) or cluster(tables, groups),
    )
    negative = full_table.assign(
        CK19=np.minimum(full_table["CK19"], full_table["CK19"].quantile(0.1))
    )
    new = {"negative": negative, "wrong": mislabelled(full_table), "tiny": full_table[:5]}
    leanplex.evaluate(new, budget_model, tmp_path)
    assert "but shares are far off in" in opened(page, tmp_path).inner_text("h1")
    cautions = " ".join(page.locator(".box.poor").all_inner_texts())
    assert "CK19 in negative (0% stained" in cautions
    assert "wrong is scored, but impute would refuse it" in cautions
    assert "with under 20 cells to score: tiny" in page.inner_text("ul")
    assert squares(page)["negative", "CK19"][0] == "poor"
    # The clusters and the second map lack the two poor markers, as impute's tables would.
    assert widths == [13, 15, 13]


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
    # With no marker sheet, a channel is known by its place alone.
    assert opened(page, tmp_path / "design").locator("th").nth(1).inner_text() == "channel 1"
    for sheet in ("design/panel.csv", "evaluate/metrics.csv"):
        assert "'" + ODD["CD5"] in set(pd.read_csv(tmp_path / sheet)["marker_name"])
    (table,) = (tmp_path / "impute/quantification").iterdir()
    assert ODD["CD5"] + "_i" in pd.read_csv(table)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["design", "evaluate", "impute"]
