"""The table of a backtest's scores on a terminal."""

import polars as pl
from rich.console import Console

from lagwise.cli.tables import make_column, make_console, make_number_format, print_tables

MAX_SCORE_ROWS = 60
_MODEL_LABELS = {"yhat": "lagwise", "seasonal_naive": "seasonal naive"}


def print_scores(scores: pl.DataFrame, console: Console | None = None) -> None:
    """Print the first rows of `scores`, to `console` or else standard output. The columns after "model" are metrics."""
    console = console or make_console()
    rows = scores.head(MAX_SCORE_ROWS).with_columns(pl.col("model").replace(_MODEL_LABELS))
    key_count = scores.columns.index("model") + 1
    columns = rows.get_columns()
    key_columns = [make_column(column.name, map(str, column)) for column in columns[:key_count]]
    metric_columns = [make_column(column.name, _format_metric(column)) for column in columns[key_count:]]
    print_tables(key_columns, metric_columns, console)
    if scores.height > rows.height:
        console.print(f"\nShowing {rows.height} of {scores.height:,} rows. Add > scores.csv for all.", style="dim")


def _format_metric(column: pl.Series) -> list[str]:
    """Return the values of the metric `column` as text: a fraction as a percentage, and null or NaN as "-"."""
    values = column.fill_nan(None)
    is_fraction = column.name == "wape" or column.name.startswith("coverage")
    number_format = ".1%" if is_fraction else make_number_format(values.drop_nulls())
    return ["-" if value is None else format(value, number_format) for value in values]
