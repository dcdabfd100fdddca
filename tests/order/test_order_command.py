from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from reading import assert_readable

from leanplex import InputError
from leanplex.order import find_order

PLANTED = ["D", "A", "E", "C", "B"]


@pytest.fixture
def scores():
    """Simulated tests that lean from the basal to the luminal reference, in the planted order."""
    rng = np.random.default_rng(0)
    luminal, basal = rng.normal(size=(2, 300))
    leans = dict(zip(PLANTED, np.linspace(-1, 1, 5), strict=True))
    tests = {name: leans[name] * (luminal - basal) + rng.normal(0, 2, 300) for name in "ABCDE"}
    samples = [f"s{number}" for number in range(300)]
    return pd.DataFrame({"sample": samples, "CK8": luminal, "CK5": basal, **tests})


def quick(cohort, out=None, **options):
    return find_order(cohort, out, **{"reference": ["CK8", "CK5"], "resamples": 39} | options)


def test_the_command_finds_a_planted_order(scores, cli, tmp_path):
    scores.to_csv(table := tmp_path / "scores.tsv", sep="\t", index=False)
    out = tmp_path / "out"
    run = cli("order", table, "--reference", "ck8,CK5", "--resamples", 99, "--scan", "-o", out)
    assert run.code == 0
    assert "Proven best" in run.out
    order = pd.read_csv(out / "order.csv")
    assert order["marker_name"].tolist() == PLANTED
    assert order["position"].tolist() == [1, 2, 3, 4, 5]
    assert (order["position_high"] - order["position_low"]).max() <= 1
    assert pd.read_csv(out / "controls.csv")["p_value"].tolist() == [0.01, 0.01]
    partitions = pd.read_csv(out / "partitions.csv").set_index("references")
    assert len(partitions) == 21
    assert partitions.index[partitions["chosen"]].tolist() == ["CK8, CK5"]
    other = quick(scores, reference=["A", "C"]).fit.residual
    assert partitions.loc["A, C", "residual"] == pytest.approx(other, rel=1e-5)


def test_unrelated_markers_give_even_p_values_and_wide_intervals():
    tables = np.random.default_rng(1).lognormal(size=(30, 40, 7))
    results = [quick(pd.DataFrame(t, columns=["CK8", "CK5", *"ABCDE"])) for t in tables]
    p_values = np.array([result.controls["p_value"] for result in results])
    assert p_values.mean(axis=0) == pytest.approx(0.5, abs=0.15)
    assert (p_values <= 0.05).mean() < 0.15
    assert np.mean([r.order["position_high"] - r.order["position_low"] for r in results]) > 2.5


def test_an_unproven_order_says_so_everywhere(cli, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 25))).add_prefix("m")
    table.to_csv(tmp_path / "scores.csv")
    options = "--reference", "m0,m1,m2,m3,m4", "--time-limit", 0, "--resamples", 20
    assert "Unproven" in cli("order", tmp_path / "scores.csv", *options, "-o", tmp_path / "o").out
    assert not pd.read_csv(tmp_path / "o/order.csv")["proven"].any()
    assert "An unproven order" in (tmp_path / "o/report.html").read_text()


def test_a_project_is_summarised_per_core_or_patient(pilot):
    means = [pd.read_csv(next(pilot.glob(f"quantification/{n}--*")))["CD5"].mean() for n in (1, 2)]
    cores = quick(pilot, reference=["CD3", "PanCK"])
    assert cores.scores["CD5"].iloc[:2].tolist() == pytest.approx(means)
    assert "DNA2" not in cores.scores
    assert any("repeat a patient" in note for note in cores.notes)
    samples = pd.DataFrame({"sample": range(1, 9), "patient": list("aabcdefg")})
    patients = quick(pilot, reference=["CD3", "PanCK"], per="patient", samples=samples)
    assert len(patients.scores) == 7
    assert patients.scores.loc["a", "CD5"] == pytest.approx(np.mean(means))


@pytest.mark.parametrize(
    ("line", "count"),
    [("r\tt\t1\t2\t3\t4\t6\n", 2), ("rt\t1\t2\t3\t4\t6\r\n", 2), ("p1\t1,2\t3 4 6", None)],
)
def test_a_partition_file_counts_columns_after_the_identifier(scores, tmp_path, line, count):
    (path := tmp_path / "partition.txt").write_text(line)
    result = quick(scores, reference=[], partition=path, reference_count=count)
    assert result.references == ["CK8", "CK5"]
    assert result.order["marker_name"].tolist() == ["D", "A", "B"]


@pytest.mark.parametrize(
    ("line", "count", "message"),
    [
        ("rt\t1\t2\t3\t4\t5", None, "--reference-count"),
        ("rt\t0\t2\t3\t4\t8", 2, "column 0, 8"),
        ("rt\t1\t2\t2\t4\t5", 2, "CK5 is given twice"),
        ("rt\t1\t2\t3", 3, "too few markers"),
        ("1\t2\t3\t4\t5", 2, "not a partition"),
        ("", 2, "not a partition"),
        ("rt\t\t2\t3\t4\t5\t6", 2, "not a partition"),
    ],
)
def test_a_bad_partition_is_refused(scores, tmp_path, line, count, message):
    (path := tmp_path / "partition.txt").write_text(line)
    with pytest.raises(InputError, match=f"partition.txt.*{message}"):
        quick(scores, reference=[], partition=path, reference_count=count)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(CK5=0.1), "CK5 is constant"),
        (lambda t: t.assign(B=t["B"].mask(t.index == 7)), "missing.*s7.*for B"),
        (lambda t: t.assign(B=t["B"].mask(t.index == 7, "2+")), "B holds '2\\+'"),
        (lambda t: t.head(4), "too few samples"),
        (lambda t: t.head(0), "no scores"),
        (lambda t: t.drop(columns=list("ABC")), "too few markers"),
        (lambda t: t.drop(columns="CK5"), "no marker is named CK5"),
        (lambda t: t.assign(sample="s"), "lists s twice"),
        (lambda t: t.drop(columns="sample"), "first column"),
        (lambda t: t.replace("s299", "Total"), "row Total"),
        (lambda t: t.assign(**dict.fromkeys("BCDE", t["A"])), "every order ties"),
    ],
)
def test_bad_scores_are_refused_and_nothing_is_written(scores, tmp_path, change, message):
    change(scores).to_csv(table := tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        quick(table, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [table]


def test_whatever_is_left_out_or_tied_is_noted(scores):
    table = scores.assign(flat=1, grade="high", twin=scores["A"], rare=(scores.index == 0) * 1)
    table.loc[7, "B"] = np.nan
    result = quick(table, drop_incomplete=True)
    assert len(result.scores) == 299
    for words in ("flat: left out", "grade: left out", "A, twin have", "s7", "bootstrap draws"):
        assert words in " ".join(result.notes)


def test_units_do_not_matter(scores):
    tiny = scores.assign(A=scores["A"] * 1e-9, CK8=scores["CK8"] * 1e6 + 5)
    assert quick(tiny).fit.residual == pytest.approx(quick(scores).fit.residual)


@pytest.mark.slow
def test_the_report_shows_its_figures_and_names_stay_text(scores, tmp_path, page):
    name = "=<script>$x^$</script>"
    quick(scores.rename(columns={"A": name}), tmp_path / "out", scan=True)
    assert_readable(page, tmp_path / "out", "order", "the given sheet", terms={})
    assert name in page.inner_text("body")
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
    assert f"'{name}" in (tmp_path / "out/order.csv").read_text()


def test_long_names_do_not_run_into_each_other(monkeypatch):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from leanplex.order import page

    names = [f"anti-human cytokeratin clone {n} conjugated to Alexa Fluor {n}" for n in range(8)]
    values = np.random.default_rng(0).uniform(-1, 1, (5, 3))
    figures, picture = [], page.picture

    @contextmanager
    def kept(*size):
        with picture(*size) as drawn:
            figures.append(drawn.figure)
            yield drawn

    monkeypatch.setattr(page, "picture", kept)
    page.connected_lines(pd.DataFrame(values, names[:5], names[5:]))
    FigureCanvasAgg(figure := figures[0]).draw()
    texts = [text for axes in figure.axes for text in (axes.yaxis.label, *axes.get_xticklabels())]
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert len(boxes) == 8
    assert len({text.get_text() for text in figure.axes[-1].get_xticklabels()}) == 5
    assert all(box.count_overlaps(boxes) == 1 and box.y0 >= 0 for box in boxes)
