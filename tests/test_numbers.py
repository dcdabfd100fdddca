"""How the reports write numbers."""

from leanplex.report.templating import cell_text, percent


def test_only_none_is_0_percent_and_only_all_is_100():
    shares = 0, 0.00002, 0.0003, 0.031, 0.42, 0.9996, 0.99999, 1, float("nan")
    expected = "0%", "<0.01%", "0.03%", "3.1%", "42%", "99.96%", ">99.99%", "100%", ""
    assert tuple(map(percent, shares)) == expected


def test_a_small_number_keeps_its_digits():
    assert list(map(cell_text, [0.0, 0.0004, 0.256, 1234.5])) == ["0.00", "0.0004", "0.26", "1,234"]
