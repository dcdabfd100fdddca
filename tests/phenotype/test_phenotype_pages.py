"""The pages, driven in Chromium."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from leanplex import phenotype

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(page):
    """Opens a page, and afterwards checks that it raised no error and asked no other host."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error))

    def open_page(address):
        page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
        page.goto(address)

    yield open_page
    assert not faults


def settled(page):
    """The number of the cell on screen, once the page takes answers again."""
    page.wait_for_selector("body[aria-busy=false]")
    return int(page.get_attribute("#identity", "data-cell"))


def press(page, key):
    page.keyboard.press(key)
    return settled(page)


def picture(page, name):
    return page.locator(f"#{name}").evaluate("canvas => canvas.toDataURL()")


def test_teaching_a_type_by_keys(page, visit, served, cores, tmp_path):
    is_t = (pd.read_csv(cores / "cell_types.csv")["cell_type"] == "T cell").to_numpy()
    ask = served(phenotype.learn, cores, tmp_path, types=["T cell"])
    visit(ask.address)
    settled(page)
    page.select_option("#marker", "CD5")
    assert is_t[settled(page)]
    press(page, "1")
    page.click("#dim")
    cell = settled(page)
    for _ in range(16):
        cell = press(page, "1" if is_t[cell] else "2")
    assert press(page, "0") != cell
    assert press(page, "z") == cell
    assert len(pd.read_csv(tmp_path / "labels.csv")) == 17
    expect(page.locator("#heaviest .bar")).to_have_count(5)
    expect(page.locator("#heaviest .bar").first).to_contain_text(
        ask("state")["heaviest"][0]["feature"]
    )

    with_dots = picture(page, "tissue")
    press(page, "d")
    assert (plain := picture(page, "tissue")) != with_dots
    page.click("#channels >> text=CD5")
    expect(page.locator("#channels")).not_to_contain_text("CD5")
    assert picture(page, "tissue") != plain

    page.reload()
    assert settled(page) == cell
    page.click("#finish")
    expect(page.locator("#outcome")).to_contain_text(f"Called {len(is_t)} cells", timeout=30_000)
    assert np.mean((ask.run.result().cell_types["cell_type"] == "T cell") == is_t) > 0.95


def test_linked_views_without_an_image(page, visit, served, planted, tmp_path):
    table, types = planted(0)
    name = "<b>T</b>"
    visit(served(phenotype.learn, {name: table}, tmp_path).address)
    settled(page)
    page.fill("#name", name)
    press(page, "Enter")
    expect(page.locator("#classes")).to_contain_text(name)
    expect(page.locator("#selected")).to_contain_text("500 cells")
    assert page.locator("b").count() == 0

    before = {view: picture(page, view) for view in ("map", "scatter", "tissue")}
    page.locator("#histogram").scroll_into_view_if_needed()
    box = page.locator("#histogram").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.53, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 60)
    page.mouse.up()
    is_t = types["cell_type"] == "T"
    expect(page.locator("#selected")).to_contain_text(f"{is_t.sum()} selected")
    assert all(picture(page, view) != earlier for view, earlier in before.items())
    page.locator("#rows tr").nth(1).click()
    assert settled(page) == table["CD3"].nlargest(2).index[1]  # the brightest was on screen already


def test_setting_a_threshold(page, visit, served, cores):
    options = {"cell_types": cores / "cell_types.csv", "cell_type": "tumour", "marker": "Ki67"}
    expected = phenotype.analyte(cores, threshold=1500, **options)
    ask = served(phenotype.analyte, cores, **options)
    visit(ask.address)
    expect(page.locator("#above canvas")).to_have_count(4)
    page.fill("#threshold", "1500")
    positive, cells = expected.samples[["positive", "cells"]].sum()
    expect(page.locator("#tally")).to_contain_text(f"{positive} of {cells} cells")
    page.click("#finish")
    pd.testing.assert_frame_equal(ask.run.result(30).samples, expected.samples, check_dtype=False)
