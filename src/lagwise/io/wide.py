"""Convert a wide table, which has a column per series, to long format."""

import polars as pl

from lagwise.exceptions import Argument, DataError, emit_warning, format_values
from lagwise.io.inputs import WIDE_ID_COL, WIDE_TARGET_COL
from lagwise.io.roles import TABLE_FORMATS_HINT, get_unassigned_columns
from lagwise.io.table import MAX_LISTED_COLUMNS, Table


def unpivot_table(table: Table, key_columns: list[pl.Series], candidates: list[str]) -> pl.DataFrame:
    """Return `table` in long format, with the series name in `WIDE_ID_COL` and its values in `WIDE_TARGET_COL`.

    Args:
        table: The wide table.
        key_columns: Its parsed id and time columns.
        candidates: The names of the columns that are series if they are numeric, and are dropped if they are empty.
            Every other column is repeated for each series.
    """
    if empty_names := [name for name in candidates if table.is_empty(name)]:
        emit_warning(
            f"These columns of {table.source} are empty and are ignored: "
            f"{format_values(empty_names, MAX_LISTED_COLUMNS)}.",
            parameter=table.parameter,
            value=empty_names[0],
        )
    series = {name: table.parse_numbers(name).cast(pl.Float64) for name in candidates if table.is_numeric(name)}
    if not series:
        raise DataError(
            t"{table.source} has no numeric column to forecast. {TABLE_FORMATS_HINT}",
            parameter=table.parameter,
            value=table.source,
        )
    other_names = get_unassigned_columns(table, {*series, *empty_names, *(column.name for column in key_columns)})
    shared_columns = pl.DataFrame([*key_columns, *map(table.parse_inferring_dtype, other_names)])
    if conflicts := [name for name in (WIDE_ID_COL, WIDE_TARGET_COL) if name in shared_columns.columns]:
        raise DataError(
            t"{Argument('wide', True)} creates a column {conflicts[0]!r}, which {table.source} already has. Rename it.",
            parameter="wide",
            value=conflicts[0],
        )
    return pl.concat(
        shared_columns.with_columns(pl.lit(name).alias(WIDE_ID_COL), column.alias(WIDE_TARGET_COL))
        for name, column in series.items()
    )
