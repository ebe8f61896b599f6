"""Remove the rows of totals from a table that has no time column to identify them by."""

from dataclasses import replace

import polars as pl

from lagwise.exceptions import emit_warning, format_remainder
from lagwise.io.header import TOTAL_LABEL_PATTERN
from lagwise.io.table import Table

MIN_SUMMED_ROWS = 4  # With fewer, a row equals the sum of the others by chance too often.
SUM_TOLERANCE = 1e-3  # Relative. An exported total is the sum of unrounded values.
MAX_CHECKED_COLUMNS = 20


def drop_total_rows(table: Table, value_names: list[str]) -> Table:
    """Return `table` without its totals, and warn about them.

    A total has a label such as "Total" or "Subtotal", or is a first or last row that equals the sum of the other rows
    in each of the columns `value_names`.
    """
    is_total = pl.repeat(False, table.cells.height, eager=True)
    for column in table.cells:
        if column.dtype == pl.String and column.name not in value_names:
            is_total |= _match_total_labels(column)
    if not is_total.any() and (index := _find_sum_row(table, value_names[:MAX_CHECKED_COLUMNS])) is not None:
        is_total = is_total.scatter(index, True)
    if not is_total.any() or is_total.all():
        return table
    row_numbers = table.row_numbers.filter(is_total)
    emit_warning(
        f"Row {row_numbers[0]} of {table.source}{format_remainder(len(row_numbers))} is a total, and is ignored.",
        parameter=table.parameter,
        value=table.source,
    )
    return replace(table, cells=table.cells.filter(~is_total), row_numbers=table.row_numbers.filter(~is_total))


def _match_total_labels(cells: pl.Series) -> pl.Series:
    """Return the mask of the `cells` that label a total. A repeated label is a category, unless it is a subtotal."""
    is_label = cells.str.contains(rf"(?i)^\s*(?:{TOTAL_LABEL_PATTERN})\s*$").fill_null(False)
    if not is_label.any():
        return is_label
    return is_label & (cells.is_unique() | cells.str.contains("(?i)sub").fill_null(False))


def _find_sum_row(table: Table, names: list[str]) -> int | None:
    """Return the index of the last or first row if it is the sum of the others in each numeric column of `names`."""
    columns = [table.parse_numbers_or_null(name).cast(pl.Float64) for name in names if table.is_numeric(name)]
    if len(columns) < 2 or any((column != 0).sum() <= MIN_SUMMED_ROWS for column in columns):
        return None
    for index in (table.cells.height - 1, 0):
        pairs = [(column[index], column.sum()) for column in columns]
        if all(cell and abs(total - 2 * cell) <= SUM_TOLERANCE * abs(cell) for cell, total in pairs):
            return index
    return None
