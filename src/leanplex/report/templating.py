"""Fill in the reports' templates. Whatever goes into one is escaped."""

import re
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from leanplex.evaluation.grades import GRADES, SHARE_GRADES
from leanplex.report.methods import counted, methods

# Users' text is escaped, so only terms.html can make a match.
DEFINITION = re.compile(r'<p class="term">.*?</p>')


def is_blank(value: object) -> bool:
    return value is None or value is pd.NA or value != value


def cell_text(value: object) -> str:
    if is_blank(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        style = ",.0f" if abs(value) >= 100 else ".2g" if 0 < abs(value) < 0.01 else "z.2f"
        return format(value, style)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None or is_blank(share):
        return ""
    margin = min(abs(share), abs(1 - share))
    if 0 < margin < 1e-4:
        return ">99.99%" if share > 0.5 else "<0.01%" if share > 0 else ">-0.01%"
    digits = 2 if 0 < margin < 0.0095 else 1 if 0 < abs(share) < 0.095 else 0
    return f"{share:z.{digits}%}"


def prose(text: str) -> Markup:
    """A sentence that the command line prints too, with its `commands` set as code."""
    return Markup(re.sub(r"`([a-z -]+)`", r"<code>\1</code>", escape(text)))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("leanplex.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {"bars": GRADES, "share_bars": SHARE_GRADES}
TEMPLATES.filters |= {"cell": cell_text, "percent": percent, "counted": counted, "prose": prose}
TEMPLATES.filters["headings"] = lambda frame: {name: name.replace("_", " ") for name in frame}


def defining_once(page: str) -> str:
    """Each section defines the terms that it uses, and only the first definition stays."""
    return DEFINITION.sub(lambda term: term[0] * (page.index(term[0]) == term.start()), page)


def render(folder: Path, template: str, *, data: str = "", **content: Any) -> None:
    """`data` is the input's path, or its description."""
    page = TEMPLATES.get_template(f"{template}.html").render(
        data=data and Path(data).absolute().name,
        today=date.today().isoformat(),
        version=version("leanplex"),
        methods=methods(template, content, version("leanplex")),
        **content,
    )
    (folder / "report.html").write_text(defining_once(page), encoding="utf-8")
