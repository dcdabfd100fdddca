"""The examples on the pages of `phenotype`, `order` and `signatures` run. The data is simulated."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import blocks, commands

from leanplex.signatures.presets import PRESETS
from leanplex.simulation import write_tma

pytestmark = pytest.mark.slow


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs a page's commands and then its Python, and returns the names that this defined."""
    monkeypatch.chdir(tmp_path)

    def follow(page, before=lambda command: None):
        for line in commands(f"docs/{page}"):
            _, *arguments = shlex.split(line)
            before(arguments[0])
            run = cli(*arguments)
            assert run.code == 0, f"{line}\n{run.err}"
        exec("".join(blocks(f"docs/{page}", "python")), defined := {})
        return defined

    return follow


def test_phenotype(follow, client, pilot, monkeypatch):
    Path("pilot").symlink_to(pilot)
    is_tumour = (pd.read_csv(pilot / "cell_types.csv")["cell_type"] == "tumour").to_numpy()

    def label(ask):
        try:
            for cell in (is_tumour.argmax(), is_tumour.argmin(), *[None] * 30):
                cell = ask("state")["query"] if cell is None else int(cell)
                ask("answer", cell=cell, name="tumour" if is_tumour[cell] else "not tumour")
        finally:
            ask("finish")

    def stain(command):
        if command == "impute":
            panel = pd.read_csv("design/panel.csv").query("role == 'stain'")["marker_name"]
            write_tma(Path("new"), range(9, 11), stained=panel.tolist())
            Path("checked.csv").symlink_to("new/cell_types.csv")

    visits = iter([label, lambda ask: ask("finish", threshold=1500)])
    with ThreadPoolExecutor() as person:
        monkeypatch.setattr(
            "leanplex.cli.phenotype.announce", lambda at: person.submit(next(visits), client(at))
        )
        follow("phenotype.md", before=stain)
    called, checked = (
        pd.read_csv(f)["cell_type"] for f in ("called/cell_types.csv", "checked.csv")
    )
    assert np.mean((called == "tumour") == (checked == "tumour")) > 0.97
    # The simulation has 12% of all cells dividing.
    assert pd.read_csv("ki67/quartiles.csv")["median"][0] == pytest.approx(0.12, abs=0.06)


def test_order(follow):
    write_tma(Path("my-tma"), range(1, 11))
    markers = ["CK5", "CK8", "ER", "PR", "EGFR", "p53", "Ki67"]
    scores = pd.DataFrame(np.random.default_rng(0).random((40, 7)), columns=markers)
    scores.rename_axis("sample").to_csv("scores.tsv", sep="\t")
    result = follow("order.md")["result"]
    assert result.order["marker_name"].tolist() == [*pd.read_csv("order/order.csv")["marker_name"]]


def test_signatures(follow, unseen, monkeypatch):
    monkeypatch.setitem(PRESETS, "small", PRESETS["small"].changed(most_epochs=2))
    write_tma(Path("my-tma"), range(21, 28))
    Path("new-tma").symlink_to(unseen)
    diagnoses = [*["normal", "tumour"] * 3, "margin"]
    samples = pd.DataFrame({"sample": range(21, 28), "diagnosis": diagnoses})
    samples.to_csv("my-tma/samples.csv", index=False)
    assert len(follow("signatures.md")["learned"].scores) == 7
    assert pd.read_csv("scored/scores.csv")["sample"].tolist() == [9, 10, 11, 12]
    assert (pd.read_csv("design/panel.csv")["role"] == "stain").sum() == 9
