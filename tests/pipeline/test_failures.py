"""One bad sample, a dead task or a killed run loses nothing else."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow

# Python runs this at start-up. While the file `faults` exists, some samples are fatal to write,
# and the disk is full once.
FAULTS = """
import errno, os, sys
def strike(event, arguments):
    name = os.path.basename(str(arguments[0])) if event == "open" else ""
    if name == "s27.check.json":
        os.kill(os.getpid(), 9)
    if name == "s12.check.json":
        raise ZeroDivisionError("planted")
    if name == "s4.check.json" and not os.path.exists(f"{here}/was-full"):
        os.mkdir(f"{here}/was-full")
        raise OSError(errno.ENOSPC, "No space left on device")
here = os.path.dirname(__file__)
if os.path.exists(f"{here}/faults"):
    sys.addaudithook(strike)
"""


@pytest.fixture
def faults(configure, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULTS)
    (tmp_path / "faults").touch()
    configure(f"env.PYTHONPATH = '{tmp_path}'")
    return tmp_path / "faults"


def test_bad_samples_fail_alone_a_full_disk_is_retried_and_resume_finishes(
    pipeline, apart, faults, stained, model, cli, assert_same_files, tmp_path
):
    (new := tmp_path / "new").mkdir()
    cores = sorted(stained.glob("quantification/*"))
    sound = {f"s{number}": cores[number % 4] for number in range(1, 28)}
    for name, core in sound.items():
        shutil.copy(core, new / f"{name}.csv")
    assert cli("impute", new, "--model", model, "-o", tmp_path / "whole").code == 0
    # An earlier result, none of whose tables may outlive its sample's failure.
    out = shutil.copytree(tmp_path / "whole", tmp_path / "results/impute")
    (out / "notes.txt").write_text("mine")

    cells = pd.read_csv(cores[0])
    stains = cells.columns[1 : cells.columns.get_loc("X_centroid")]
    withheld = json.loads((out / "qc/s1.check.json").read_text())["imputed"][0]
    cells.assign(**{withheld: 1.0}).to_csv(new / "s1.csv", index=False)
    (new / "s2.csv").write_text("")
    cells.drop(columns="CD3").to_csv(new / "s3.csv", index=False)
    # Its record of imputed columns lies beside the link's target.
    (new / "s5.csv").unlink()
    once = shutil.copytree(tmp_path / "whole", tmp_path / "once")
    (new / "s5.csv").symlink_to(once / "quantification/s5.csv")
    (new / "s9.csv").write_text(cores[0].read_text() + "1,2\n")
    (new / "s10.csv").unlink()
    (new / "s10.csv").symlink_to("nowhere")
    cells.assign(**np.log1p(cells[stains])).to_csv(new / "s11.csv", index=False)
    for name in ("s13", "s14"):
        images = np.where(cells.index % 2, "same", name)
        cells.assign(imageid=images).to_csv(new / f"{name}.csv", index=False)
    causes = {
        "s1": f"{withheld} is measured in only one of",
        "s2": f"{new}/s2.csv is empty",
        "s3": "no column for the stained marker CD3",
        "s5": "Impute the original table",
        "s9": "cannot be read",
        "s10": "does not exist",
        "s11": "the intensity scales differ",
        "s12": "crashed with ZeroDivisionError: planted",
        "s13": "Another table would also write qc/same",
        "s14": "Another table would also write qc/same",
        "s27": "was killed",
    }
    arguments = ["--step", "impute", "--input", new, "--model", model]

    first = pipeline(*arguments, "--overwrite", code=1)

    record = json.loads((tmp_path / "results/pipeline_info/impute.json").read_text())
    assert list(record["failures"]) == list(causes), first.log
    for sample, cause in causes.items():
        assert cause in record["failures"][sample]
        assert f"{sample}: {record['failures'][sample]}" in first.log
    assert record["status"] == "some samples failed"
    assert record["model_sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    assert {table.stem for table in out.glob("quantification/*")} == set(sound) - set(causes)
    for name in ["markers.csv", *(t.relative_to(out) for t in out.glob("quantification/*"))]:
        assert (out / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert "in 16 of 27 samples" in (out / "report.html").read_text()
    run_record = json.loads((out / "run.json").read_text())
    assert run_record["settings"]["model_sha256"] == record["model_sha256"]
    assert len(first.fresh("LEANPLEX_IMPUTE_ALONE (s27)")) == 3
    assert [task["exit"] for task in first.fresh("LEANPLEX_IMPUTE (s1)")] == ["75", "0"]
    assert "No space left on device" in first.files(".command.err", "LEANPLEX_IMPUTE (s1)")[0]

    faults.unlink()
    for name in set(causes) - {"s12", "s27"}:
        (new / f"{name}.csv").unlink()
        shutil.copy(sound[name], new / f"{name}.csv")

    assert pipeline("-resume", *arguments).imputed == set(sound)
    (out / "notes.txt").unlink()
    assert_same_files(out, tmp_path / "whole")


def test_runs_that_would_do_harm_are_refused_and_change_nothing(
    together, configure, stained, model, subtests
):
    nine, ten = (f"quantification/{core}--simulated_cell.csv" for core in (9, 10))
    leanplex.impute(stained / nine, model, "earlier")
    Path("earlier/quantification/.DS_Store").touch()
    for name in ("edited", "lost", "all_bad", "linked", "in_sheet"):
        shutil.copytree("earlier", f"{name}/impute")
    with Path("edited/impute", nine).open("a") as table:
        table.write("my note")
    pd.read_csv(stained / nine).drop(columns="CD3").to_csv("bad.csv", index=False)
    Path("link").symlink_to("linked/impute")
    Path("sheet_link").symlink_to("in_sheet/impute")
    Path("sheet.csv").write_text(f"sample,table\n9,sheet_link/{nine}\n")
    Path("foreign/impute").mkdir(parents=True)
    Path("foreign/impute/report.html").write_text("mine")
    # Each run's input, the task that refuses it, and the reason.
    cases = {
        "edited": (stained / nine, "MAKE_ROOM", "changed since Leanplex wrote it"),
        "lost": (stained / ten, "MAKE_ROOM", f"{nine}, which this run does not write"),
        "all_bad": ("bad.csv", "SURVEY", f"{Path.cwd()}/bad.csv has no column"),
        "linked": ("link", "PLAN", "would overwrite or mix with the input"),
        "in_sheet": ("sheet.csv", "PLAN", "would overwrite or mix with the input"),
        "foreign": (stained / nine, "PLAN", "report.html was not written by Leanplex"),
    }

    def contents(name):
        return {file: file.read_bytes() for file in Path(name).glob("impute/**") if file.is_file()}

    before = {name: contents(name) for name in cases}
    # Otherwise the first refusal would end the other runs.
    configure("process { withName: '.*' { errorStrategy = 'ignore' } }")

    done = together(
        {name: {"step": "impute", "input": case[0], "model": model} for name, case in cases.items()}
    )

    for name, (_, process, reason) in cases.items():
        with subtests.test(name):
            assert [task["exit"] for task in done[name].fresh(process)] == ["2"]
            assert reason in done[name].files(".command.err", process)[0]
            assert contents(name) == before[name]


def test_a_mistake_in_the_options_stops_the_run_once(pipeline, configure, stained, model, tmp_path):
    # It gets as far as the mistake only because this is cut down to what the machine has.
    configure("process { withName: LEANPLEX_IMPUTE { cpus = 9999; memory = 100.TB } }")
    panel = ",".join(pd.read_csv(stained / "markers.csv")["marker_name"])

    done = pipeline(
        "--step", "impute", "--input", stained, "--model", model, "--failed", panel, code=1
    )

    assert "--failed names the whole panel" in done.log
    record = json.loads((tmp_path / "results/pipeline_info/impute.json").read_text())
    assert record["status"] == "unfinished"
    assert record["parameters"]["failed"] == panel
    assert len(done.fresh("LEANPLEX_SURVEY")) == 1
    assert not done.imputed


def test_a_killed_run_resumes_and_follows_its_tables_and_model(
    pipeline, root, pilot, stained, model, cli, assert_same_files, tmp_path
):
    new = shutil.copytree(stained, tmp_path / "new")
    model = shutil.copy(model, tmp_path)
    arguments = ["--step", "impute", "--input", new, "--model", model, "--force", "--batch_mb", "0"]
    program = shutil.which("nextflow") or pytest.skip("nextflow is not on the PATH")

    def assert_as_the_command_line():
        assert cli("impute", new, "--model", model, "--force", "-o", tmp_path / "cli").code == 0
        assert_same_files(tmp_path / "results/impute", tmp_path / "cli")

    with subprocess.Popen(
        [program, "run", root, "-qs", "1", *arguments], cwd=tmp_path, start_new_session=True
    ) as process:
        # With one task at a time, the first two batches are on record once the fourth has begun.
        while len(begun := list(tmp_path.glob("work/*/*/[0-9]*.imputed"))) < 4:
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (tmp_path / "results/impute").exists()
    kept, changed, _, killed = (path.stem for path in sorted(begun, key=os.path.getmtime))
    cells = pd.read_csv(table := new / f"quantification/{changed}--simulated_cell.csv", dtype=str)
    cells[:-5].to_csv(table, index=False)

    imputed = pipeline("-resume", *arguments).imputed

    assert {changed, killed} <= imputed
    assert kept not in imputed
    assert_as_the_command_line()

    panel = leanplex.load_model(model).panel
    leanplex.design(pilot, tmp_path / "other", panel=panel, imputer="substitution")
    shutil.copy(tmp_path / "other/model.leanplex", model)

    # This model knows no cell types, so cell_types.csv goes.
    assert pipeline("-resume", *arguments, "--overwrite").imputed == {"9", "10", "11", "12"}
    shutil.rmtree(tmp_path / "cli")
    assert_as_the_command_line()
