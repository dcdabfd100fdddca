"""What a report shows in the browser, for the tests that read it."""

import re
from datetime import date

import pandas as pd
from playwright.sync_api import expect

A4 = {"width": 718, "height": 1000}
# How each term is written in the text, and how its definition begins.
TERMS = {
    "spearman": "Spearman",
    "gate f1": "Gate F1",
    "held.out": "Held out",
    "share": "A share",
    "coverage": "Coverage",
    "90% interval": "A 90% interval",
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


def assert_readable(page, folder, step, data, terms=TERMS):
    """The title names the data and the day, terms are defined where first used, and all prints."""
    day = date.fromtimestamp((folder / "report.html").stat().st_mtime)
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    title = f"Leanplex {step} of {data}, {day}"
    assert opened(page, folder).title() == page.inner_text(".step") == title
    # The last section is the paragraph for a paper.
    sections = re.sub("<img.*?>", "", page.inner_html("body")).split("<h2>")[:-1]
    for word, term in terms.items():
        using = [text for text in sections if re.search(word, text.lower())]
        defining = [f"<b>{term}</b>" in text for text in using]
        assert defining == [text is using[0] for text in using], (step, term)
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.locator("td").evaluate_all(edges)) <= A4["width"], step
    for image in page.locator("img").all():
        expect(image.locator("xpath=parent::*[h2]")).to_have_css("break-inside", "avoid")


def boxes(page):
    """What each coloured box lists, by its heading."""
    texts = page.locator(".box > p:first-child").all_inner_texts()
    return {text.split(": ")[0]: text.partition(": ")[2].split(", ") for text in texts}


def table_under(page, heading):
    rows = page.locator(f"xpath=//h2[.='{heading}']/following::table[1]//tr")
    head, *body = rows.evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.innerText))")
    return pd.DataFrame(body, columns=head).set_index(head[0])


def squares(page):
    """The class and the lines of each square of the grids, by sample and name."""
    read = """squares => squares.map(square => [
        square.parentNode.cells[0].innerText,
        square.closest('table').rows[0].cells[square.cellIndex].firstChild.data,
        square.className, ...square.innerText.split('\\n')])"""
    return {(s, name): rest for s, name, *rest in page.locator(".grid td").evaluate_all(read)}
