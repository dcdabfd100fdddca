"""Cells as arrays: scaling, neighbourhoods and the views that imputers learn from."""
