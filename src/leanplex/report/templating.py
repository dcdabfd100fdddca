"""Fill in the reports' templates. Whatever goes into one is escaped."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd


def cell_text(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("leanplex.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["cell"] = cell_text
TEMPLATES.filters["headings"] = lambda frame: {name: name.replace("_", " ") for name in frame}


def render(folder: Path, template: str, **content: Any) -> None:
    page = TEMPLATES.get_template(f"{template}.html").render(version=version("leanplex"), **content)
    (folder / "report.html").write_text(page, encoding="utf-8")
