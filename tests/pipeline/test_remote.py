"""Files that are not on a local disk: a loopback web server, and a stand-in for a bucket."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow


@pytest.fixture
def served(tmp_path):
    """The address of tmp_path."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def requests(run, monkeypatch, tmp_path):
    """Let Nextflow open bucket://disk/PATH. Gives the file that logs each request."""
    javac = shutil.which("javac") or pytest.skip("javac is not on the PATH")
    (services := tmp_path / "classes/META-INF/services").mkdir(parents=True)
    (services / "java.nio.file.spi.FileSystemProvider").write_text("Bucket\n")
    run(javac, "-d", tmp_path / "classes", Path(__file__).with_name("Bucket.java"))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-Xbootclasspath/a:{tmp_path / 'classes'}")
    monkeypatch.setenv("BUCKET_LOG", str(tmp_path / "requests"))
    return tmp_path / "requests"


def test_a_samplesheet_and_a_model_on_a_web_server(pipeline, served, stained, model, tmp_path):
    shutil.copytree(stained, tmp_path / "new")
    shutil.copy(model, tmp_path)
    leanplex.impute(stained, model, tmp_path / "once")
    nine, ten = (f"quantification/{core}--simulated_cell.csv" for core in (9, 10))
    (tmp_path / "sheet.csv").write_text(
        f"sample,table,markers\nnear,new/{nine},{served}/new/markers.csv\n"
        f"absent,new/absent.csv,\nagain,{served}/once/{ten},\n"
    )

    arguments = ["--input", f"{served}/sheet.csv", "--model", f"{served}/model.leanplex"]
    pipeline("--step", "impute", *arguments, code=1)

    out = tmp_path / "results"
    assert (out / "impute" / nine).read_bytes() == (tmp_path / "once" / nine).read_bytes()
    failures = json.loads((out / "pipeline_info/impute.json").read_text())["failures"]
    assert list(failures) == ["absent", "again"]
    assert f"{served}/new/absent.csv does not exist" in failures["absent"]
    # The record of its imputed columns was fetched from beside it.
    assert "Impute the original table" in failures["again"]


def test_a_project_and_its_results_in_a_bucket(
    pipeline, requests, stained, model, cli, assert_same_files, tmp_path
):
    new = shutil.copytree(stained, tmp_path / "new")
    (new / "raw/cycle").mkdir(parents=True)
    # An earlier result with a table that this run does not have.
    leanplex.impute(pd.read_csv(next(new.glob("quantification/*"))), model, tmp_path / "out/impute")
    given = {"input": new, "model": model, "outdir": tmp_path / "out"}

    done = pipeline(
        *["--step", "impute", "--overwrite"],
        *(word for name, path in given.items() for word in (f"--{name}", f"bucket://disk{path}")),
    )

    assert "no links to the images" in done.log
    assert cli("impute", new, "--model", model, "-o", tmp_path / "cli").code == 0
    for link in list(tmp_path.glob("cli/**/*.tif")):
        link.unlink()
    record = json.loads((tmp_path / "cli/run.json").read_text()) | {"input": f"bucket://disk{new}"}
    (tmp_path / "cli/run.json").write_text(json.dumps(record))
    assert_same_files(tmp_path / "out/impute", tmp_path / "cli")
    assert (tmp_path / "out/pipeline_info/versions.yml").exists()
    asked = requests.read_text()
    assert asked.count(f"list {new}/dearray\n") == 1
    for needless in (".tif", "raw/cycle", ".repaired.parquet", "_cell.markers.csv"):
        assert needless not in asked
