"""report.html for `impute`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.report.pages import by_grade, promises
from leanplex.report.templating import render
from leanplex.trust.model import Description


def impute_page(
    folder: Path,
    description: Description,
    grades: Mapping[str, Mapping[str, str]],
    checks: Sequence[Mapping[str, Any]],
    failures: Mapping[str, str],
) -> None:
    samples = pd.DataFrame(checks)
    for column in ("recovery", "pilot_recovery"):
        samples[column] = [pd.Series(scores, dtype=float).mean() for scores in samples[column]]
    samples["missing_values"] = [sum(counts.values()) for counts in samples["missing_values"]]
    done = [check for check in checks if check["status"] != "refused"]
    graded = by_grade({marker: both["grade"] for marker, both in grades.items()})
    render(
        folder,
        "impute",
        **promises(description) | {"graded": graded},
        checks=checks,
        samples=samples,
        done=done,
        failures=failures,
    )
