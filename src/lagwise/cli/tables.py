"""Table layout for a terminal."""

import math
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from lagwise.cli.messages import escape_control_characters

type Column = list[Text]  # The header, then a cell per row.

SIGNIFICANT_DIGITS = 4
_COLUMN_PADDING = 2


def make_console() -> Console:
    """Return a console for standard output that interprets no markup or emoji codes, and highlights nothing."""
    return Console(markup=False, emoji=False, highlight=False)


def make_column(header: str, cells: Iterable[str]) -> Column:
    """Return a column of `header` and `cells`, with control characters escaped."""
    return [Text(escape_control_characters(text)) for text in (header, *cells)]


def make_number_format(values: Iterable[float]) -> str:
    """Return the fixed-point format that shows the largest magnitude in `values` to at least `SIGNIFICANT_DIGITS`."""
    max_magnitude = max(map(abs, values), default=0) or 1
    decimal_count = max(0, SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(max_magnitude)))
    return f"z,.{decimal_count}f"


def print_tables(key_columns: list[Column], value_columns: list[Column], console: Console) -> None:
    """Print `value_columns` in as many tables as are needed to truncate none. Each table starts with `key_columns`."""
    column_groups = [[*key_columns]]
    for column in value_columns:
        if _compute_table_width([*column_groups[-1], column]) > console.width:
            column_groups.append([*key_columns])
        column_groups[-1].append(column)
    for columns in column_groups:
        console.print()
        console.print(_make_table(columns))


def _compute_table_width(columns: list[Column]) -> int:
    """Return the width of a table of `columns`, in terminal cells."""
    return sum(_COLUMN_PADDING + max(cell.cell_len for cell in column) for column in columns)


def _make_table(columns: list[Column]) -> Table:
    """Return a borderless table of right-aligned `columns`."""
    headers, *rows = zip(*columns, strict=True)
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, justify="right")
    for row in rows:
        table.add_row(*row)
    return table
