"""The pages, driven in Chromium."""

from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from leanplex import phenotype

pytestmark = pytest.mark.slow
# A busy machine takes longer than the default 5 s to crop the first cells.
expect.set_options(timeout=30_000)


@pytest.fixture
def visit(page):
    """Opens a page, and afterwards checks that it raised no error and asked no other host."""
    faults, addresses = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith(tuple(addresses)) or faults.append(r.url))

    def open_page(address):
        addresses.append(address)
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
    settled(page)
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


@pytest.fixture
def labelling(page, visit, served, planted, tmp_path):
    """Opens the page on two simulated samples, after stopping any earlier run as Ctrl-C would."""
    tables = {name: planted(seed, 200)[0] for seed, name in enumerate("ab")}
    tables = {name: table.rename(columns={"CD5": "CD21"}) for name, table in tables.items()}
    runs = []

    def start(*types, look=True, **options):
        if runs:
            served.stop(runs[-1])
        runs.append(served(phenotype.learn, tables, tmp_path, types=types, **options))
        if look:
            visit(runs[-1].address)
            settled(page)
        return runs[-1]

    return start


def labels(folder):
    file = folder / "labels.csv"
    return pd.read_csv(file)["cell_type"].tolist() if file.exists() else []


def type_buttons(page):
    read = "b => [b.id, b.childNodes[1].data, b.style.getPropertyValue('--colour')]"
    return page.locator(".type").evaluate_all(f"buttons => buttons.map({read})")


def channels(page):
    colour = "c.firstChild.style.getPropertyValue('--colour')"
    read = f"c => [c.textContent.split(' ')[0], {colour}, c.lastChild.value]"
    return page.locator(".channel").evaluate_all(f"channels => channels.map({read})")


def test_channels_keys_and_colours_outlive_a_reload_and_a_restart(page, labelling, tmp_path):
    labelling("tumour", "B")
    page.select_option("#marker", "PanCK")
    page.select_option("#channel", "AFP")
    settled(page)
    before = picture(page, "tissue")
    page.get_by_label("Brightness of PanCK").fill("2")
    assert picture(page, "tissue") != before
    settled(page)
    for key in "1212":
        press(page, key)
    chosen = channels(page), type_buttons(page)
    assert [(name, stops) for name, _, stops in chosen[0]] == [("PanCK", "2"), ("AFP", "0")]
    page.reload()
    settled(page)
    assert (channels(page), type_buttons(page)) == chosen
    run = labelling("B", "tumour").run
    assert (channels(page), type_buttons(page)) == chosen
    page.click("#finish")
    run.result(30)
    for _, name, colour in chosen[1]:
        assert f'{colour}">●</span> <b>{name}:' in (tmp_path / "report.html").read_text()
    assert phenotype.Classifier.load(tmp_path / "model.leanplex").numbers == {"tumour": 0, "B": 1}


def test_typing_and_double_clicks_give_no_stray_answers(page, labelling, tmp_path):
    labelling()
    page.focus("#name")
    for name in ("T", "B", "M1 or 2"):
        page.keyboard.type(name)
        press(page, "Enter")
    assert [name for _, name, _ in type_buttons(page)] == ["T", "B", "M1 or 2"]
    page.focus("#marker")
    page.keyboard.type("cd21", delay=60)
    press(page, "Enter")
    assert [name for name, *_ in channels(page)] == ["CD21"]
    assert labels(tmp_path) == []
    press(page, "1")
    # The clicks are far enough apart for the next cell to have appeared.
    page.hover("#key2")
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        settled(page)
    assert labels(tmp_path) == ["T", "B"]


def test_questions_go_on_while_a_type_has_no_example_and_finish_names_it(page, labelling, tmp_path):
    ask = labelling("T", "B", "rare")
    seen = [settled(page), *(press(page, key) for key in "01212")]
    assert len(set(seen)) == 6
    assert labels(tmp_path) == ["unknown", "T", "B", "T", "B"]
    page.click("#finish")
    expect(page.locator("#problem")).to_contain_text("No cell is labelled rare")
    labelling(look=False)
    assert any("No cell is called rare" in note for note in ask.run.result().notes)


def test_types_are_renamed_and_removed_and_the_others_keep_their_keys(page, labelling, tmp_path):
    labelling("T", "B", "C")
    for key in "123":
        press(page, key)
    last = type_buttons(page)[2]
    page.on("dialog", lambda dialog: dialog.accept("T cell"))
    for action in ("Rename T", "Remove B"):
        page.get_by_title(action).click()
        settled(page)
    assert labels(tmp_path) == ["T cell", "C", "unknown"]
    labelling("T", "B", "C")
    assert type_buttons(page)[1:] == [last]
    press(page, "z")
    assert labels(tmp_path) == ["T cell", "B", "C"]


@pytest.mark.parametrize("same_port", [False, True])
def test_an_old_tab_says_that_it_saves_nothing(page, labelling, tmp_path, same_port):
    port = urlsplit(labelling("T").address).port
    labelling("T", look=False, port=port if same_port else 0)
    page.keyboard.press("1")
    expect(page.locator("#done")).to_contain_text("was not saved")
    page.keyboard.press("1")
    expect(page.locator("#work")).to_be_hidden()
    assert labels(tmp_path) == []


def test_undo_after_a_restart_restores_a_corrected_answer(page, labelling, tmp_path):
    labelling("T")
    for key in "12":
        press(page, key)
    page.locator("#recent button").last.click()
    settled(page)
    press(page, "2")
    assert labels(tmp_path) == ["not T", "not T"]
    labelling("T")
    press(page, "z")
    assert labels(tmp_path) == ["T", "not T"]


def test_questions_come_from_the_chosen_sample(page, labelling, tmp_path):
    labelling("T")
    page.select_option("#sample", label="b")
    settled(page)
    for key in "121212":
        press(page, key)
    assert pd.read_csv(tmp_path / "labels.csv")["sample"].tolist() == ["b"] * 6


def test_with_no_image_the_cell_in_question_is_on_top(page, visit, served, planted, tmp_path):
    """Each cell has a dark twin in the same place, in the next row."""
    table = planted(0, 200)[0]
    twins = table.assign(CellID=table["CellID"] + 200, CD3=1.0)
    both = pd.concat([table, twins]).sort_index(kind="stable", ignore_index=True)
    visit(served(phenotype.learn, both, tmp_path, types=["T"]).address)
    assert settled(page) % 2 == 0
    middle = "c => [...c.getContext('2d').getImageData(c.width / 2, c.width / 2, 1, 1).data]"
    assert page.locator("#tissue").evaluate(middle)[1] > 150


def test_the_counts_on_screen_are_those_of_the_file_wherever_a_drag_ends(
    page, visit, served, cores
):
    options = {"cell_types": cores / "cell_types.csv", "cell_type": "tumour", "marker": "Ki67"}
    ask = served(phenotype.analyte, cores, **options)
    visit(ask.address)
    expect(page.locator("#finish")).to_be_enabled()
    expect(page.locator("#above canvas")).to_have_count(4)
    first = page.inner_text("#tally")
    assert [name for name, *_ in channels(page)] == ["Ki67", "DNA1"]
    page.select_option("#sample", index=2)
    name = page.locator("#sample option").nth(2).inner_text()
    expect(page.locator("#above div", has_text=f"of sample {name}")).to_have_count(4)
    box = page.locator("#histogram").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.1, box["y"] + 60)
    page.mouse.move(box["x"] + box["width"] * 0.1, box["y"] + box["height"] + 20)
    page.mouse.up()
    expect(page.locator("#finish")).to_be_enabled()
    tally = page.inner_text("#tally")
    page.click("#finish")
    assert tally != first
    assert tally.startswith(f"{ask.run.result(30).samples['positive'].sum()} of")
