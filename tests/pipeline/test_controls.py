"""A slide's controls adapt the model for that slide alone."""

import json
from pathlib import Path

import pandas as pd
import pytest

import leanplex

pytestmark = pytest.mark.slow


def test_each_batch_is_imputed_with_its_own_model(checkout, apart, pipeline, unseen, model):
    withheld = leanplex.load_model(model).withheld
    batches = {"control": "one/two", "near": "one/two", "far": "three"}
    for name, core in zip(batches, (9, 10, 11), strict=True):
        cells = pd.read_csv(unseen / f"quantification/{core}--simulated_cell.csv")
        cells[withheld] *= 3
        cells.drop(columns=withheld * (name != "control")).to_csv(f"{name}.csv", index=False)
    sheet = pd.DataFrame({"sample": list(batches), "batch": list(batches.values())})
    sheet = sheet.assign(table=sheet["sample"] + ".csv", control=["yes", "no", ""])
    sheet.to_csv("sheet.csv", index=False)
    sheet[:1].to_csv("controls.csv", index=False)

    done = pipeline("--step", "impute", "--input", "sheet.csv", "--model", model, "--all_markers")

    assert done.imputed == {"near", "far"}
    (adapted,) = Path("results/adapt").glob("*/model.leanplex")
    assert adapted.parent.name == "one%2Ftwo"
    models = {"near": leanplex.adapt("controls.csv", model).model, "far": model}
    tables = {name: pd.read_csv(f"results/impute/quantification/{name}.csv") for name in models}
    for name, own in models.items():
        expected = leanplex.impute(f"{name}.csv", own, all_markers=True).table
        pd.testing.assert_frame_equal(tables[name][withheld], expected[withheld])
    # Only the adapted model knows that this batch's stains are three times as bright.
    assert (tables["near"][withheld].median() / tables["far"][withheld].median()).median() > 2
    assert set(pd.read_csv("results/impute/shares.csv")["sample"]) == set(models)
    record = json.loads(Path("results/impute/run.json").read_text())
    assert list(record["settings"]["adapted"]) == ["one/two"]
