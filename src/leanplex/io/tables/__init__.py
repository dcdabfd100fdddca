"""Cell tables, in each format that is read and written."""
