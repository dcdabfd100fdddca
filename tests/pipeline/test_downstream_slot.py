"""Leanplex in MCMICRO's downstream slot, called as MCMICRO calls it."""

import re

import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("model_is", ["mounted", "built in"])
def test_the_slots_command_in_the_container(model_is, image, run, root, designed, unseen, tmp_path):
    model, name = designed / "model.leanplex", "9--simulated_cell"
    table, task = tmp_path / f"{name}.csv", tmp_path / "task"
    full = pd.read_csv(unseen / "quantification" / table.name, dtype=str)
    full.drop(columns=leanplex.load_model(model).withheld).to_csv(table, index=False)
    before = table.read_bytes()
    task.mkdir()
    (task / table.name).symlink_to(table)

    block = dict(re.findall(r"(\w+): (.+)", (root / "conf/mcmicro/params.yml").read_text()))
    command = f"{block['cmd']} {block['input']} {table.name}  {block['leanplex']}"
    options = ["--cpus", "0.000", "-u", "root", "--entrypoint", "", "-v", f"{tmp_path}:{tmp_path}"]
    if model_is == "mounted":
        options += ["--volume", f"{model}:/model.leanplex:ro"]
    else:
        recipe = root / "conf/mcmicro/Dockerfile"
        run(
            "docker",
            "build",
            "-f",
            recipe,
            "--build-arg",
            f"LEANPLEX={image}",
            "-t",
            "built-in",
            designed,
        )
        image = "built-in"
    run("docker", "run", "--rm", *options, "-w", task, image, "/bin/bash", "-uec", command)

    written = {str(path.relative_to(task)) for path in task.rglob("*") if path.is_file()}
    assert written - {table.name} == {
        f"{name}_imputed.csv",
        f"{name}_imputed.markers.csv",
        *(f"qc/{name}.{ending}" for ending in ("check.json", "intervals.parquet", "report.html")),
    }
    assert table.read_bytes() == before
    leanplex.impute(table, model, tmp_path / "out")
    expected = tmp_path / "out/quantification" / table.name
    assert (task / f"{name}_imputed.csv").read_bytes() == expected.read_bytes()
    with pytest.raises(leanplex.InputError, match="Imputed columns do not count"):
        leanplex.evaluate(task / f"{name}_imputed.csv", model)
