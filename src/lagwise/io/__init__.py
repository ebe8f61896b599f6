"""File input and output: read a table, infer the roles of its columns, and write a result."""

# Lazy imports keep the readers out of programs that only write files.
lazy from lagwise.io.history import read, read_inputs
lazy from lagwise.io.inputs import ForecastInputs
lazy from lagwise.io.table import Table, read_table
lazy from lagwise.io.write import validate_output_path, write_atomically, write_csv, write_table

__all__ = [
    "ForecastInputs",
    "Table",
    "read",
    "read_inputs",
    "read_table",
    "validate_output_path",
    "write_atomically",
    "write_csv",
    "write_table",
]
