"""One bad sample, a dead task or a killed run loses nothing else."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

# Python runs this at start-up. While the file `faults` exists, two tables are fatal to open.
FAULTS = """
import os, sys
def strike(event, arguments):
    name = os.path.basename(str(arguments[0])) if event == "open" else ""
    if name == "s28.csv":
        os.kill(os.getpid(), 9)
    if name == "s12.csv":
        raise ZeroDivisionError("planted")
if os.path.exists(os.path.join(os.path.dirname(__file__), "faults")):
    sys.addaudithook(strike)
"""


def test_bad_samples_fail_alone_and_resume_redoes_only_them(
    pipeline, configure, stained, model, cli, assert_same_files, tmp_path
):
    (new := tmp_path / "new").mkdir()
    cores = sorted(stained.glob("quantification/*"))
    sound = {f"s{number}": cores[number % 4] for number in range(1, 29)}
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
    (new / "s9.csv").write_text(cores[0].read_text() + "1,2\n")
    (new / "s10.csv").unlink()
    (new / "s10.csv").symlink_to("nowhere")
    cells.assign(**np.log1p(cells[stains])).to_csv(new / "s11.csv", index=False)
    for name in ("s13", "s14"):
        images = np.where(cells.index % 2, "same", name)
        cells.assign(imageid=images).to_csv(new / f"{name}.csv", index=False)
    (tmp_path / "sitecustomize.py").write_text(FAULTS)
    (tmp_path / "faults").touch()
    configure(f"env.PYTHONPATH = '{tmp_path}'")
    causes = {
        "s1": f"{withheld} is measured in only one of",
        "s2": f"{new}/s2.csv is empty",
        "s3": "no column for the stained marker CD3",
        "s9": "cannot be read",
        "s10": "does not exist",
        "s11": "the intensity scales differ",
        "s12": "crashed with ZeroDivisionError: planted",
        "s13": "Another table would also write qc/same",
        "s14": "Another table would also write qc/same",
        "s28": "failed or was killed",
    }
    arguments = ["--step", "impute", "--input", new, "--model", model]

    first = pipeline(*arguments, code=1)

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
    assert "in 18 of 28 samples" in (out / "report.html").read_text()
    run_record = json.loads((out / "run.json").read_text())
    assert run_record["settings"]["model_sha256"] == record["model_sha256"]
    assert len(first.fresh("FILL:LEANPLEX_IMPUTE_ALONE (s28)")) == 3

    (tmp_path / "faults").unlink()
    for name in set(causes) - {"s12", "s28"}:
        (new / f"{name}.csv").unlink()
        shutil.copy(sound[name], new / f"{name}.csv")

    assert pipeline("-resume", *arguments).imputed == set(causes)
    (out / "notes.txt").unlink()
    assert_same_files(out, tmp_path / "whole")


def test_when_every_sample_fails_an_earlier_result_is_left_whole(
    pipeline, stained, model, cli, assert_same_files, tmp_path
):
    table = shutil.copy(stained / "quantification/9--simulated_cell.csv", tmp_path / "a.csv")
    assert cli("impute", table, "--model", model, "-o", tmp_path / "results/impute").code == 0
    earlier = shutil.copytree(tmp_path / "results/impute", tmp_path / "earlier")
    pd.read_csv(table).drop(columns="CD3").to_csv(table, index=False)

    done = pipeline("--step", "impute", "--input", table, "--model", model, code=1)

    assert f"a: {table} has no column" in done.log
    assert_same_files(tmp_path / "results/impute", earlier)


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
    assert len(done.fresh("LEANPLEX_IMPUTE")) == 1


def test_a_killed_run_resumes(pipeline, root, stained, model, cli, assert_same_files, tmp_path):
    arguments = ["--step", "impute", "--input", stained, "--model", model, "--batch_mb", "0"]
    program = shutil.which("nextflow") or pytest.skip("nextflow is not on the PATH")
    with subprocess.Popen(
        [program, "run", root, "-qs", "1", *arguments], cwd=tmp_path, start_new_session=True
    ) as process:
        while not any(page.stat().st_size for page in tmp_path.glob("work/imputed/*/*.json")):
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (tmp_path / "results/impute").exists()

    assert 0 < len(pipeline("-resume", *arguments).imputed) < 4

    assert cli("impute", stained, "--model", model, "-o", tmp_path / "cli").code == 0
    assert_same_files(tmp_path / "results/impute", tmp_path / "cli")
