"""What a report shows in the browser, for the tests that read it."""

import pandas as pd


def opened(page, folder):
    """Open a report, and check that it is whole and asks for nothing else."""
    asked, address = [], (folder / "report.html").as_uri()
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address)
    assert [url for url in asked if not url.startswith("data:")] == [address]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert page.title().startswith("Leanplex")
    return page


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
