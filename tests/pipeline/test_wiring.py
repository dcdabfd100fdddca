"""Parameters, profiles and modules: what can be checked without running a step."""

import json
import re
import sys

import pytest
import typer
from manual import blocks

import leanplex
from leanplex.cli.main import app
from leanplex.io.project.layout import FOLDERS, STEINBOCK_FOLDERS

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
        assert own == flags - files - {"--dry-run", "--overwrite"}
    config = (root / "nextflow.config").read_text().partition("\nparams {")[2].partition("}")[0]
    assert set(re.findall(r"(\w+) *=", config)) == set(rules)


def test_nextflow_lists_the_folders_that_python_looks_in(root):
    (tops,) = re.findall(r"tops = \[(.*)]", (root / "workflows/open.nf").read_text())
    assert set(re.findall(r"\w+", tops)) == {*FOLDERS, *STEINBOCK_FOLDERS}


def test_finding_a_projects_files_needs_no_heavy_import(run, tmp_path):
    job = {"task": "find", "input": "/project", "names": ["quantification/a.csv"]}
    (sheets := tmp_path / "staged/sheet1").mkdir(parents=True)
    (sheets / "leanplex-job.json").write_text(json.dumps(job | {"files": {}, "sheets": {}}))

    log = run(sys.executable, "-X", "importtime", "-m", "leanplex.pipeline", cwd=tmp_path)

    (row,) = json.loads((tmp_path / "answer/result.json").read_text())["rows"]
    assert row["table"] == "/project/quantification/a.csv"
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
        "--step must be one of design, adapt, impute",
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
def test_stubs_run_and_publish_nothing(pipeline, tmp_path):
    done = pipeline("-profile", "test", "-stub")

    assert done.fresh("SUMMARISE")
    assert not (tmp_path / "results/impute").exists()


@slow
def test_another_pipeline_can_include_the_workflows_and_the_modules(
    nextflow, root, pilot, stained, model, tmp_path
):
    (tmp_path / "leanplex").symlink_to(root)
    (tmp_path / "pilot").symlink_to(pilot)
    (tmp_path / "new").symlink_to(stained)
    workflows, modules = blocks("docs/nextflow.md", "groovy")
    (tmp_path / "main.nf").write_text(f"""
        {workflows.replace("workflow {", "workflow WORKFLOWS {")}
        {modules.replace("workflow {", "workflow MODULES {")}
        include {{ LEANPLEX_DESIGN }} from '{root}/modules/leanplex/design/main'
        workflow {{
            WORKFLOWS()
            MODULES()
            def tables = files('pilot/quantification/*.csv')
            def sheets = files('pilot/{{markers,samples}}.csv') + [file('weights.csv')]
            LEANPLEX_DESIGN([[id: 'many'], tables, [], []], sheets)
        }}
    """)
    (tmp_path / "model.leanplex").symlink_to(model)
    (tmp_path / "weights.csv").write_text("marker_name,weight\nCD5,2\n")
    (tmp_path / "nextflow.config").write_text("""
        process.cpus = 2
        process.'withName:LEANPLEX_DESIGN'.ext = [
            args: { "--imputer linear ${meta.id == 'many' ? '--weights weights.csv' : ''}" },
            prefix: { "my-${meta.id}" },
        ]
        process.'withName:LEANPLEX_IMPUTE'.ext.args = '--images'
    """)

    (designed,) = re.findall(r"\[\[id:pilot], (.*)]", nextflow("run", "main.nf"))

    assert len(leanplex.load_model(designed).panel) == 9
    (design,) = tmp_path.glob("work/*/*/my-many.design")
    assert "OMP_NUM_THREADS=2 " in (design.parent / ".command.sh").read_text()
    assert "LEANPLEX_DESIGN" in (design.parent / "versions.yml").read_text()
    (out,) = tmp_path.glob("work/*/*/core9.imputed")
    leanplex.impute(stained, model, tmp_path / "api")
    table = "quantification/9--simulated_cell.csv"
    assert (out / table).read_bytes() == (tmp_path / "api" / table).read_bytes()
    assert (out / "qc/core9.check.json").exists()
    assert (out / "registration/core9.ome.tif").is_file(follow_symlinks=False)
