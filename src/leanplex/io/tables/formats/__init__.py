"""The layouts in which other tools export cells. Another is one file, and one entry here."""

from leanplex.io.tables.formats.ark import ARK
from leanplex.io.tables.formats.cellprofiler import CELLPROFILER
from leanplex.io.tables.formats.halo import HALO
from leanplex.io.tables.formats.inform import INFORM
from leanplex.io.tables.formats.plain import MCQUANT, PLAIN
from leanplex.io.tables.formats.qupath import QUPATH
from leanplex.io.tables.formats.steinbock import STEINBOCK

# A table has the first format that fits it.
FORMATS = (QUPATH, HALO, INFORM, CELLPROFILER, ARK, STEINBOCK, MCQUANT, PLAIN)
