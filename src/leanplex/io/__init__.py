"""Reading and writing projects, marker sheets, tables and the model file."""
