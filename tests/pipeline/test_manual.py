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
from manual import ROOT, commands

import leanplex
from leanplex.pipeline.staging import flags

pytestmark = pytest.mark.slow

NOT_RUNNABLE = {"apptainer", "awsbatch", "googlebatch"}
READ_PIXELS = {"phenotype", "signatures"}
# Added to a command to save time.
QUICK = {
    "design": {"imputer": "linear"},
    "order": {"resamples": 20},
    "signatures": {"folds": 3, "repeats": 1, "epochs": 1},
}
SUMMARIES = {"design": "panel", "adapt": "panel", "order": "order", "signatures": "scores"}


def options_of(command):
    """The options of `nextflow run .`, by name."""
    words = [part for word in shlex.split(command)[3:] for part in word.split("=", 1)]
    return dict(zip(words[::2], words[1::2], strict=True))


def parameters_of(command):
    return {name[2:]: value for name, value in options_of(command).items() if name[:2] == "--"}


SHOWN = commands("docs/nextflow.md")
RUNS = [command for command in SHOWN if command.startswith("nextflow run . ")]
CONFIGURED = [c for c in RUNS if NOT_RUNNABLE & set(options_of(c)["-profile"].split(","))]
STEPS = [command for command in RUNS if command not in CONFIGURED and "--step" in command]
IN_DOCKER = [command for command in STEPS if options_of(command)["-profile"] == "docker"]
(ON_SLURM,) = set(STEPS) - set(IN_DOCKER)
(TEST_PROFILE,) = set(RUNS) - {*CONFIGURED, *STEPS}
BUILD, BUILD_FOR_GPU, DEMO = (command for command in SHOWN if command not in RUNS)


@pytest.fixture(scope="module")
def built(image, run):
    """`image` leaves every layer in the cache, so this build needs no network."""
    run("bash", "-c", BUILD, cwd=ROOT)


def write_input(name, pilot, unseen, stained, model):
    """A simulated input for one of the names that the commands use."""
    if name == "results/design/model.leanplex":
        shutil.copytree(model.parent, "results/design")
    elif name == "taught/model.leanplex":
        # On the stained panel alone, so that it applies to `new`.
        answers = stained / "cell_types.csv"
        leanplex.phenotype.learn(stained, "taught", types=["T cell"], answers=answers)
    elif name in ("cohort", "trial"):
        for project in (pilot, unseen):
            shutil.copytree(project, name, dirs_exist_ok=True)
        labels = pd.DataFrame({"sample": range(1, 13), "diagnosis": ["normal", "tumour"] * 6})
        labels.to_csv(f"{name}/samples.csv", index=False)
        for path in [*Path().glob("cohort/quantification/*"), *Path().glob("cohort/markers.csv")]:
            path.write_text(path.read_text().replace("CK19", "ER").replace("ECAD", "HER2"))
    else:
        shutil.copytree({"pilot": pilot, "new": stained}.get(name, unseen), name)
        if name == "damaged":
            cells = pd.read_csv(table := "damaged/quantification/9--simulated_cell.csv")
            cells.assign(CD5=cells["CD5"].mask(cells.index < 20, np.nan)).to_csv(table, index=False)


def test_each_step_runs_on_staged_copies_and_writes_what_the_command_line_does(
    built, together, apart, pilot, unseen, stained, model, cli, assert_same_files, subtests
):
    runs = {}
    for command in IN_DOCKER:
        given = parameters_of(command)
        if "pilot" in given:
            # A panel that is yet to be chosen is sure to be among all the markers.
            runs["both"] = given | QUICK["design"] | {"input": "stained"}
        else:
            runs[given["step"]] = given | QUICK.get(given["step"], {})
    runs["applied"] = {"step": "signatures", "input": "cohort", "model": "learned/model.leanplex"}
    names = {given.get(name) for given in runs.values() for name in ("input", "pilot", "model")}
    for name in names - {None, runs["applied"]["model"]}:
        write_input(name, pilot, unseen, stained, model)
    learning = {k: v for k, v in runs["signatures"].items() if k not in ("step", "input")}
    assert cli("signatures", "learn", "cohort", *flags(learning), "-o", "learned").code == 0

    done = together(
        {name: given | {"outdir": f"out/{name}"} for name, given in runs.items()},
        *["-profile", "docker"],
    )

    for name, given in runs.items():
        with subtests.test(name):
            step, source, outdir = given.pop("step"), given.pop("input"), Path("out", name)
            reading = {f"LEANPLEX_{step.upper()}" for step in {step} & READ_PIXELS}
            assert done[name].given_images == reading
            if "pilot" in given:
                given = {"model": outdir / "design/model.leanplex"}
            assert_recorded(outdir, step, source, given.get("model"))

            out, expected = (
                outdir / step,
                Path("learned" if name == "signatures" else outdir / "cli"),
            )
            if name != "signatures":
                words = [step, *["apply"] * (step in READ_PIXELS), source, *flags(given)]
                assert cli(*words, "-o", expected).code == 0
            # A model's last digits can differ between the image and this Python.
            if table := SUMMARIES.get(step):
                tables = (pd.read_csv(folder / f"{table}.csv") for folder in (out, expected))
                pd.testing.assert_frame_equal(*tables, atol=1e-4)
            else:
                assert_same_files(out, expected)


def assert_recorded(outdir, step, source, model):
    record = json.loads((outdir / f"pipeline_info/{step}.json").read_text())
    assert (record["status"], record["nextflow"][:2].isdigit()) == ("complete", True)
    assert record["parameters"]["input"] == str(Path(source).resolve())
    assert {used["image"] for used in record["versions"].values()} == {"leanplex:0.2.0"}
    assert "numpy" in (outdir / "pipeline_info/versions.yml").read_text()
    run_record = json.loads((outdir / step / "run.json").read_text())
    assert {"leanplex", "numpy", "tensorflow"} < set(run_record["versions"])
    if step not in ("repair", "order"):
        used = Path(model or outdir / step / "model.leanplex")
        key = "pilot_model_sha256" if step == "adapt" else "model_sha256"
        checksum = hashlib.sha256(used.read_bytes()).hexdigest()
        assert record["model_sha256"] == run_record["settings"][key] == checksum


def test_on_slurm_in_docker(
    built, slurm, checkout, apart, configure, pipeline, stained, model, cli, assert_same_files
):
    configure("executor.pollInterval = '1 sec'")
    for name in ("new", "results/design/model.leanplex"):
        write_input(name, None, None, stained, model)

    done = pipeline(*shlex.split(ON_SLURM)[3:], project=".")

    assert all("#SBATCH -p short" in job for job in done.files(".command.run"))
    assert cli("impute", "new", "--model", "results/design/model.leanplex", "-o", "cli").code == 0
    assert_same_files(Path("results/impute"), Path("cli"))


def test_the_test_profile_needs_no_data_and_runs_in_the_strict_syntax(built, checkout, pipeline):
    done = pipeline(*shlex.split(TEST_PROFILE)[3:], "--imputer", "linear", project=".", strict=True)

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


@pytest.mark.parametrize("command", CONFIGURED, ids=lambda c: options_of(c)["-profile"])
def test_other_profiles_are_configured_by_their_parameters_in_any_order(
    command, nextflow, tmp_path
):
    options, parameters = options_of(command), parameters_of(command)
    # `nextflow config` takes no parameters, so they go in as the defaults of a copy.
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    config = (ROOT / "nextflow.config").read_text()
    for name, value in parameters.items():
        config, count = re.subn(rf"(?m)^    {name} += .*", f"    {name} = '{value}'", config)
        assert count == 1, name
    (tmp_path / "nextflow.config").write_text(config)

    profiles = sorted({*options["-profile"].split(","), "gpu"})
    settings, reverse = (
        nextflow("config", "-flat", "-profile", ",".join(order)).splitlines()
        for order in (profiles, profiles[::-1])
    )

    assert sorted(settings) == sorted(reverse)
    assert any("containerOptions" in line for line in settings)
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


def test_with_mcmicro(built, checkout, run, nextflow, configure, stained, model):
    hand_over, export, slot, build = commands("docs/mcmicro.md")
    stand_in = str(Path(__file__).with_name("mcmicro.nf"))
    Path("nextflow.config").unlink()
    configure("docker.enabled = true")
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
        *(
            f"{name}.{ending}"
            for ending in ("check.json", "report.html", "shares.csv", "gates.csv")
        ),
        *(f"{name}.{kind}.parquet" for kind in ("intervals", "calls", "cell_types")),
        f"{name}.cell_types.csv",
    }
    with pytest.raises(leanplex.InputError, match="Imputed columns do not count"):
        leanplex.evaluate(table, model)

    table.unlink()
    settings = Path("conf/mcmicro/params.yml")
    named = settings.read_text().replace("container: leanplex", "container: leanplex-with-model")
    settings.write_text(named)
    mcmicro(build, slot.partition(" -c ")[0])
    assert table.read_bytes() == expected
