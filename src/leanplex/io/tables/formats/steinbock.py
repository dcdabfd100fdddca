"""steinbock's object data. Positions and shapes are in a second table, under regionprops/."""

from dataclasses import replace

from leanplex.io.tables.formats.plain import PLAIN

STEINBOCK = replace(PLAIN, name="steinbock", signs=("object",), id=("object",))
