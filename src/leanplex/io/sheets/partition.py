"""TMAinspiration's partition file: references and tests by column number."""

import re
from collections.abc import Sequence
from pathlib import Path

from leanplex.errors import InputError, listed
from leanplex.io.tables.delimited import reading


def read_partition(
    path: Path, columns: Sequence[str], reference_count: int | None
) -> tuple[list[str], list[str]]:
    """One line: two characters, then the numbers of the references and of the tests.

    The line does not say where the references end, unless each block is one field.
    """
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
    fields = [field.strip(' "') for line in lines for field in line.split("\t")]
    line = re.fullmatch(r"(?:\D\t\D|\D\w|\w\D)((?:\t\d[\d, ]*)+)", "\t".join(fields), re.ASCII)
    if len(lines) != 1 or not line:
        raise InputError(
            f"{path} is not a partition. It needs one tab-separated line: two letters, the "
            "references' column numbers, then the tests'."
        )
    blocks = [re.findall(r"\d+", block) for block in line[1].split("\t") if block]
    numbers = [int(number) for block in blocks for number in block]
    if outside := [number for number in numbers if not 1 <= number <= len(columns)]:
        raise InputError(
            f"{path} points to column {listed(outside)}. Count from 1 ({columns[0]}) to "
            f"{len(columns)} ({columns[-1]})."
        )
    if reference_count is None and len(blocks) != 2:
        raise InputError(f"{path} does not say where its references end. Add --reference-count N.")
    count = len(blocks[0]) if reference_count is None else reference_count
    markers = [columns[number - 1] for number in numbers]
    return markers[:count], markers[count:]
