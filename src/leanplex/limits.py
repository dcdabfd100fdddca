"""Input past these limits is refused before any long work."""

MOST_MARKERS = 300
MOST_CELL_TYPES = 100
MOST_COLUMNS = 5000
MOST_CELLS = 50_000_000
MOST_MODEL_BYTES = 2**30
MOST_SHEET_BYTES = 2**31
