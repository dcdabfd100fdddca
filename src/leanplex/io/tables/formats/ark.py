"""ark-analysis's cell table. Its channels lie between `cell_size` and `label`."""

from dataclasses import replace

from leanplex.io.tables.formats.plain import PLAIN

ARK = replace(PLAIN, name="ark-analysis", signs=("cellsize", "label", "fov"), end=("label",))
