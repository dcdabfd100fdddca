"""A person's answers are never lost."""

import signal
import subprocess
import sys

import pandas as pd
import pytest

from leanplex import InputError, phenotype


def first_examples(ask, types):
    for name, members in {
        "T": types["cell_type"] == "T",
        "not T": types["cell_type"] != "T",
    }.items():
        state = ask("answer", cell=int(members.argmax()), name=name)
    return state


def test_not_sure_undo_and_a_changed_mind(served, planted, tmp_path):
    table, types = planted(0)
    ask = served(phenotype.learn, table, tmp_path, types=["T"])
    before = first_examples(ask, types)
    after = ask("answer", cell=before["query"], name=None)
    assert after["query"] != before["query"]
    assert after["heaviest"] == before["heaviest"]
    ask("answer", cell=before["query"], name="T")
    assert pd.read_csv(tmp_path / "labels.csv")["cell_type"].tolist() == ["T", "not T", "T"]
    ask("undo")
    assert pd.read_csv(tmp_path / "labels.csv")["cell_type"].tolist() == ["T", "not T", "unknown"]
    assert ask("undo") == before | {"undone": before["query"]}


def test_answers_outlive_a_kill_and_ctrl_c_writes_the_model(client, planted, tmp_path):
    table, types = planted(0)
    table.to_csv(tmp_path / "-a.csv", index=False)
    command = [sys.executable, "-m", "leanplex", "phenotype", "learn", tmp_path / "-a.csv"]
    states = []
    for ending in (signal.SIGKILL, signal.SIGTERM):
        with subprocess.Popen(
            [*command, "-o", tmp_path / "out", "--type", "T"], stdout=subprocess.PIPE, text=True
        ) as run:
            try:
                ask = client(next(line for line in run.stdout if "http" in line).strip())
                states.append(ask("state") if states else first_examples(ask, types))
            finally:
                run.send_signal(ending)
                run.communicate(timeout=60)
    assert states[0] == states[1]
    assert run.returncode == 0
    assert phenotype.Classifier.load(tmp_path / "out/model.leanplex").examples == {
        "not T": 1,
        "T": 1,
    }


def test_no_other_run_replaces_them(served, planted, tmp_path):
    table, types = planted(0)
    ask = served(phenotype.learn, table, tmp_path, types=["T"])
    first_examples(ask, types)
    saved = (tmp_path / "labels.csv").read_bytes()
    with pytest.raises(InputError, match="page is open"):
        served(phenotype.learn, table, tmp_path)
    with pytest.raises(InputError, match="answers given on the page"):
        phenotype.learn(table, tmp_path, answers=types)
    ask("finish")
    model = ask.run.result().model
    for step, arguments, options, message in [
        (phenotype.learn, ({"other": table}, tmp_path), {}, "not in the input"),
        (phenotype.learn, (table, tmp_path), {"types": ["B"]}, "overlaps"),
        (phenotype.learn, (planted(1)[0], tmp_path), {}, "new segmentation"),
        (phenotype.learn, (table, tmp_path), {"answers": types}, "another -o"),
    ]:
        with pytest.raises(InputError, match=message):
            served(step, *arguments, **options)
    with pytest.raises(InputError, match="another -o"):
        phenotype.apply(table, model, tmp_path)
    phenotype.learn(table, tmp_path, labels=tmp_path / "labels.csv", features=["CD3"])
    assert (tmp_path / "labels.csv").read_bytes() == saved


def test_an_answer_that_cannot_be_saved_is_not_taken(served, planted, tmp_path):
    ask = served(phenotype.learn, planted(0)[0], tmp_path, types=["T"])
    (tmp_path / ".labels.csv.partial").mkdir()
    assert "Not saved" in ask("answer", cell=0, name="T")["error"]
    assert ask("state")["answers"] == 0


def test_the_page_needs_its_token(served, planted, tmp_path):
    ask = served(phenotype.learn, planted(0)[0], tmp_path, types=["T"])
    assert ask.address.startswith("http://127.0.0.1:")
    root = ask.address.rsplit("/", 2)[0]
    assert ask.fetch(ask.address)[0] == 200
    assert ask.fetch(f"{root}/")[0] == 403
    assert ask.fetch(f"{root}/wrong/answer", b'{"cell": 0, "name": "T"}')[0] == 403
    assert ask.fetch(ask.address, Host="another-name")[0] == 403
    assert not (tmp_path / "labels.csv").exists()
