"""What the manual shows, for the tests that run it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [text for named, text in found if named == language]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line.partition(" #")[0].strip() for line in lines]
