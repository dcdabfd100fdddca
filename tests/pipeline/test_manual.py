"""The commands that the manual shows for the pipeline, read from its pages."""

import hashlib
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import ROOT, blocks, commands

import leanplex
from leanplex.simulation import write_tma

pytestmark = pytest.mark.slow

NOT_RUNNABLE = {"apptainer", "awsbatch", "googlebatch"}
READ_PIXELS = {"phenotype", "signatures"}
# Added to a command to save time.
QUICK = {
    "design": ["--imputer", "linear"],
    "order": ["--resamples", "20"],
    "signatures": ["--folds", "3", "--repeats", "1", "--epochs", "1"],
}


def options_of(command):
    """The options of `nextflow run .`, by name."""
    words = [part for word in shlex.split(command)[3:] for part in word.split("=", 1)]
    return dict(zip(words[::2], words[1::2], strict=True))


def name_of(command):
    options = options_of(command)
    return "-".join(
        [options["-profile"], options.get("--step", "")] + ["pilot"] * ("--pilot" in options)
    )


SHOWN = commands("docs/nextflow.md")
RUNS = [command for command in SHOWN if command.startswith("nextflow run . ")]
CONFIGURED = [c for c in RUNS if NOT_RUNNABLE & set(options_of(c)["-profile"].split(","))]
STEPS = [command for command in RUNS if command not in CONFIGURED and "--step" in command]
(TEST_PROFILE,) = set(RUNS) - {*CONFIGURED, *STEPS}
BUILD, BUILD_FOR_GPU, DEMO = (command for command in SHOWN if command not in RUNS)


@pytest.fixture(scope="module")
def built(image, run):
    """`image` leaves every layer in the cache, so this build needs no network."""
    run("bash", "-c", BUILD, cwd=ROOT)


@pytest.fixture
def checkout(built, tmp_path, monkeypatch):
    for name in ("conf", "modules", "workflows"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("main.nf", "nextflow.config", "nextflow_schema.json"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.chdir(tmp_path)


def write_input(name, pilot, unseen, stained, model):
    """A simulated input for one of the names that the commands use."""
    if name == "results/design/model.leanplex":
        shutil.copytree(model.parent, "results/design")
    elif name == "taught/model.leanplex":
        # On the stained panel alone, so that it applies to `new`.
        write_tma(Path("examples"), range(1, 3), stained=leanplex.load_model(model).panel)
        answers = "examples/cell_types.csv"
        leanplex.phenotype.learn("examples", "taught", types=["T cell"], answers=answers)
    elif name == "cohort":
        write_tma(Path(name), range(1, 13))
        for path in [*Path(name).glob("quantification/*"), Path(name, "markers.csv")]:
            path.write_text(path.read_text().replace("CK19", "ER").replace("ECAD", "HER2"))
        labels = pd.DataFrame({"sample": range(1, 13), "diagnosis": ["normal", "tumour"] * 6})
        labels.to_csv("cohort/samples.csv", index=False)
    else:
        shutil.copytree({"pilot": pilot, "new": stained}.get(name, unseen), name)
        if name == "damaged":
            cells = pd.read_csv(table := "damaged/quantification/9--simulated_cell.csv")
            cells.assign(CD5=cells["CD5"].mask(cells.index < 20, np.nan)).to_csv(table, index=False)


@pytest.mark.parametrize("command", STEPS, ids=name_of)
def test_each_step_runs_on_staged_copies_and_writes_what_the_command_line_does(
    command,
    checkout,
    apart,
    pipeline,
    pilot,
    unseen,
    stained,
    model,
    cli,
    assert_same_files,
    request,
):
    options = options_of(command)
    if "slurm" in options["-profile"]:
        request.getfixturevalue("slurm")
        request.getfixturevalue("configure")("executor.pollInterval = '1 sec'")
    step, both = options["--step"], "--pilot" in options
    for name in filter(None, map(options.get, ["--input", "--pilot", "--model"])):
        write_input(name, pilot, unseen, unseen if both else stained, model)
    quick = QUICK.get("design" if both else step, [])

    done = pipeline(*shlex.split(command)[3:], *quick, project=".")

    out = Path("results", step)
    assert done.given_images == {f"LEANPLEX_{name.upper()}" for name in {step} & READ_PIXELS}
    record = json.loads(Path(f"results/pipeline_info/{step}.json").read_text())
    assert (record["status"], record["nextflow"][:2].isdigit()) == ("complete", True)
    assert record["parameters"]["input"] == str(Path(options["--input"]).resolve())
    assert {used["image"] for used in record["versions"].values()} == {"leanplex:0.1.0"}
    assert "numpy" in Path("results/pipeline_info/versions.yml").read_text()
    run_record = json.loads((out / "run.json").read_text())
    assert {"leanplex", "numpy", "tensorflow"} < set(run_record["versions"])
    used = Path(options.get("--model", f"results/{'design' if both else step}/model.leanplex"))
    if step not in ("repair", "order"):
        checksum = hashlib.sha256(used.read_bytes()).hexdigest()
        assert record["model_sha256"] == run_record["settings"]["model_sha256"] == checksum

    if step == "signatures":
        applying = ["--step", step, "--input", "cohort", "--model", used, "--outdir", "applied"]
        pipeline("-profile", "docker", *applying)
        assert cli(step, "apply", "cohort", "--model", used, "-o", "cli").code == 0
        scores = (pd.read_csv(f"{run}/scores.csv") for run in ("applied/signatures", "cli"))
        pd.testing.assert_frame_equal(*scores, atol=1e-4)
        return
    own = [
        f"{n}={options[n]}" for n in ("--model", "--size", "--reference") if n in options
    ] + quick
    words = [step, *["apply"] * (step == "phenotype"), options["--input"]]
    assert cli(*words, *(["--model", used] if both else own), "-o", "cli").code == 0
    # A model's last digits can differ between the image and this Python.
    if name := {"design": "panel.csv", "order": "order.csv"}.get(step):
        assert (out / name).read_text() == Path("cli", name).read_text()
    else:
        assert_same_files(out, Path("cli"))


def test_the_test_profile_needs_no_data_and_runs_in_the_strict_syntax(checkout, pipeline):
    done = pipeline(*shlex.split(TEST_PROFILE)[3:], *QUICK["design"], project=".", strict=True)

    assert "simulated" in done.log
    panel = pd.read_csv("results/design/panel.csv")
    imputed = set(panel["marker_name"][panel["role"] == "impute"])
    table = pd.read_csv("results/impute/quantification/9--simulated_cell.csv")
    sheet = pd.read_csv("results/impute/markers.csv")
    assert imputed
    assert imputed == set(sheet["marker_name"][sheet["imputed"]]) < set(table)
    assert "LEANPLEX_DESIGN" in Path("results/pipeline_info/versions.yml").read_text()


def test_the_readme_shows_commands_that_are_run_here():
    shown = [line for line in commands("README.md") if "docker" in line]
    assert shown
    assert set(shown) <= {BUILD, TEST_PROFILE, *STEPS}


def test_the_gpu_image_is_the_same_recipe_with_an_extra():
    assert BUILD_FOR_GPU.replace("-gpu --build-arg EXTRAS=gpu", "") == BUILD


@pytest.mark.parametrize("command", CONFIGURED, ids=name_of)
def test_other_profiles_are_configured_by_their_parameters(command, nextflow, tmp_path):
    options = options_of(command)
    parameters = {name[2:]: value for name, value in options.items() if name.startswith("--")}
    # `nextflow config` takes no parameters, so they go in as the defaults of a copy.
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    config = (ROOT / "nextflow.config").read_text()
    for name, value in parameters.items():
        config, count = re.subn(rf"(?m)^    {name} += .*", f"    {name} = '{value}'", config)
        assert count == 1, name
    (tmp_path / "nextflow.config").write_text(config)

    settings = nextflow("config", "-flat", "-profile", options["-profile"]).splitlines()

    expected = {
        "slurm,apptainer,gpu": ["process.executor = 'slurm'", "apptainer.enabled = true"],
        "awsbatch": [
            "process.executor = 'awsbatch'",
            "process.queue = '{queue}'",
            "aws.region = '{region}'",
            "aws.batch.cliPath = '{aws_cli}'",
            "aws.batch.maxSpotAttempts = 5",
        ],
        "googlebatch": [
            "process.executor = 'google-batch'",
            "google.project = '{project}'",
            "google.location = '{region}'",
            "google.batch.maxSpotAttempts = 5",
        ],
    }[options["-profile"]]
    assert {line.format(**parameters) for line in expected} <= set(settings)


def test_the_demo_runs_in_the_image(built, run, tmp_path):
    assert "simulated" in run("bash", "-c", DEMO, cwd=tmp_path)
    assert (tmp_path / "leanplex-demo/imputed/report.html").exists()


def test_another_pipeline_can_include_the_workflows(nextflow, configure, pilot, tmp_path):
    (tmp_path / "leanplex").symlink_to(ROOT)
    (tmp_path / "pilot").symlink_to(pilot)
    (tmp_path / "main.nf").write_text(*blocks("docs/nextflow.md", "groovy"))
    configure("process.ext.args = '--imputer substitution'")

    (model,) = re.findall(r"\[\[id:pilot], (.*)]", nextflow("run", "main.nf"))

    assert len(leanplex.load_model(model).panel) == 9


def test_with_mcmicro(checkout, run, nextflow, configure, stained, model):
    hand_over, export, slot, build = commands("docs/mcmicro.md")
    stand_in = str(Path(__file__).with_name("mcmicro.nf"))
    Path("nextflow.config").unlink()
    configure("docker.enabled = true")
    nextflow("-version")
    shutil.copytree(model.parent, "design")
    name = "9--simulated_cell"
    shutil.copytree(stained, "project", ignore=shutil.ignore_patterns("1?--*"))
    leanplex.impute(f"project/quantification/{name}.csv", model, "alone")
    leanplex.impute("project", model, "imputed")
    expected = Path(f"alone/quantification/{name}.csv").read_bytes()
    table = Path(f"project/downstream/leanplex/{name}_imputed.csv")

    def mcmicro(*lines):
        run("bash", "-ec", "\n".join(lines).replace("labsyspharm/mcmicro", stand_in))

    mcmicro(hand_over, export, slot)

    assert table.read_bytes() == expected
    assert {path.name for path in Path("project").glob("*/leanplex/*")} == {
        f"{name}_imputed.csv",
        f"{name}_imputed.markers.csv",
        *(f"{name}.{ending}" for ending in ("check.json", "intervals.parquet", "report.html")),
    }
    with pytest.raises(leanplex.InputError, match="Imputed columns do not count"):
        leanplex.evaluate(table, model)

    table.unlink()
    settings = Path("conf/mcmicro/params.yml")
    named = settings.read_text().replace("container: leanplex", "container: leanplex-with-model")
    settings.write_text(named)
    mcmicro(build, slot.partition(" -c ")[0])
    assert table.read_bytes() == expected
