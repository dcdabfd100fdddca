"""Parameters, profiles and modules: what can be checked without running a step."""

import json
import re
import shutil
import sys

import pytest
import typer

from leanplex.cli.main import app
from leanplex.imputation import IMPUTERS
from leanplex.io.project.layout import FOLDERS
from leanplex.selection import METHODS

slow = pytest.mark.slow


def test_the_schema_has_the_command_lines_options_and_the_configs_parameters(root):
    groups = json.loads((root / "nextflow_schema.json").read_text())["$defs"].values()
    rules = {name: rule for group in groups for name, rule in group["properties"].items()}
    commands = typer.main.get_command(app).commands
    inner = {"phenotype": "apply", "signatures": "learn"}

    for step in rules["step"]["enum"]:
        command = commands[step].commands[inner[step]] if step in inner else commands[step]
        flags = {flag for option in command.params for flag in option.opts if "--" in flag}
        own = {f"--{n.replace('_', '-')}" for n in rules if step in rules[n].get("steps", [])}
        files = {"--out", "--model", "--samples", "--markers", "--checkpoints"}
        assert own == flags - files - {"--dry-run"}
    assert set(rules["method"]["enum"]) == set(METHODS)
    assert set(rules["imputer"]["enum"]) == set(IMPUTERS)
    config = (root / "nextflow.config").read_text().partition("\nparams {")[2].partition("}")[0]
    assert set(re.findall(r"(\w+) *=", config)) == set(rules)


def test_nextflow_lists_the_folders_that_python_looks_in(root):
    (tops,) = re.findall(r"tops = \[(.*)]", (root / "workflows/open.nf").read_text())
    assert set(re.findall(r"\w+", tops)) == set(FOLDERS)


def test_every_process_limits_its_threads_and_records_its_versions(root):
    scripts = [path.read_text().partition("stub:")[0] for path in root.glob("modules/*/*/main.nf")]
    assert scripts
    assert all("${begin(task, " in script for script in scripts)


def test_a_task_begins_without_heavy_imports(run, tmp_path):
    task = [sys.executable, "-X", "importtime", "-m", "leanplex.pipeline"]
    layout = '{"files": [], "targets": {}, "names": ["quantification/a.csv"]}'

    log = run(*task, "begin", "FIND", "", input=layout, cwd=tmp_path)
    log += run(*task, "find", "/project", cwd=tmp_path)

    assert '"table": "/project/quantification/a.csv"' in log
    assert not re.search(r"\| +(numpy|pandas|pyarrow)$", log, re.MULTILINE)


@slow
def test_lint_is_clean(nextflow, root):
    paths = [root / name for name in ("main.nf", "nextflow.config", "conf", "modules", "workflows")]
    log = nextflow("lint", *paths, strict=True)
    assert "had no errors" in log
    assert "warning" not in log.lower()


@slow
@pytest.mark.parametrize("strict", [False, True])
def test_every_bad_parameter_is_named_before_any_task(pipeline, strict):
    done = pipeline(
        *["--step", "desing", "--input", "nowhere", "--sise", 3, "--size", 2.5, "--target", 7],
        *["--all-markers", "--force", "maybe", "--keep", "--gates", ".", "--outdir", "01"],
        strict=strict,
        code=1,
    )

    assert not done.tasks
    for message in (
        "--step must be one of design, impute",
        "nowhere does not exist",
        "--sise is not a parameter. Did you mean --size?",
        "--size takes a whole number",
        "--target must be at most 1",
        "Did you mean --all_markers?",
        "--force takes true or false",
        "--keep needs a value",
        "is a folder, not a file",
        "--outdir was read as the number 1",
    ):
        assert message in done.log


@slow
def test_parameters_that_do_not_go_together(pipeline, unseen):
    done = pipeline("--step", "impute", "--input", unseen, "--size", 3, "--rounds", 2, code=1)

    assert not done.tasks
    assert "would ignore --size and --rounds" in done.log
    assert "needs --model or --pilot" in done.log
    assert "--size and --rounds exclude each other" in done.log


@slow
@pytest.mark.parametrize("given", ["link", "sheet.csv"])
def test_an_outdir_that_holds_an_input_is_refused(pipeline, unseen, given, tmp_path):
    project = shutil.copytree(unseen, tmp_path / "results/repair")
    table = "quantification/9--simulated_cell.csv"
    # An earlier result, which a rerun would otherwise be free to replace.
    (project / "run.json").write_text(json.dumps({"command": "repair", "files": [table]}))
    (tmp_path / "link").symlink_to(project)
    (tmp_path / "sheet.csv").write_text(f"sample,table\n9,link/{table}\n")

    done = pipeline("--step", "repair", "--input", given, code=1)

    assert "would overwrite or mix with the input" in done.log
    assert not done.fresh("REPAIR")
    assert (project / table).read_bytes() == (unseen / table).read_bytes()


@slow
def test_an_outdir_with_other_files_is_refused(pipeline, tmp_path):
    (tmp_path / "results/design").mkdir(parents=True)
    (tmp_path / "results/design/panel.csv").write_text("mine")

    done = pipeline("-profile", "test", code=1)

    assert "holds files that are not from --step design" in done.log
    assert not done.tasks


@slow
def test_stubs_run_and_publish_nothing(pipeline, tmp_path):
    done = pipeline("-profile", "test", "-stub")

    assert done.fresh("SUMMARISE")
    assert not (tmp_path / "results/impute").exists()


@slow
def test_another_pipeline_can_include_a_module(nextflow, root, pilot, tmp_path):
    (tmp_path / "main.nf").write_text(f"""
        include {{ LEANPLEX_DESIGN }} from '{root}/modules/leanplex/design/main'
        workflow {{
            def layout = '{{"rows": [{{"sample": "a", "table": "a.csv"}}], "files": ["a.csv"]}}'
            def table = file('{pilot}/quantification/1--simulated_cell.csv')
            LEANPLEX_DESIGN([[id: 'a'], layout, table, [], []], [[], [], []], ['--size=4'])
        }}
    """)
    (tmp_path / "nextflow.config").write_text(
        "process.ext.args = '--imputer substitution'\nprocess.ext.prefix = 'mine'\nprocess.cpus = 2"
    )

    nextflow("run", "main.nf")

    (folder,) = tmp_path.glob("work/*/*/mine.design")
    assert "OMP_NUM_THREADS=2;" in (folder.parent / ".command.sh").read_text()
    settings = json.loads((folder / "run.json").read_text())["settings"]
    assert (settings["size"], settings["imputer"]) == (4, "substitution")
