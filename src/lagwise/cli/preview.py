"""The preview of a forecast on a terminal."""

import polars as pl
from rich.console import Console
from rich.text import Text

from lagwise.cli.chart import render_chart
from lagwise.cli.messages import escape_control_characters
from lagwise.cli.tables import make_column, make_console, make_number_format, print_tables
from lagwise.io import ForecastInputs

MAX_PREVIEW_ROWS = 14


def print_preview(forecast: pl.DataFrame, inputs: ForecastInputs, console: Console | None = None) -> None:
    """Print a chart and the first rows of the first series in `forecast`, to `console` or else standard output."""
    console = console or make_console()
    title, series_history, series_forecast = _select_first_series(forecast, inputs)
    console.print(Text(escape_control_characters(title), style="bold"))

    target = series_history.sort(inputs.time_col)[inputs.target_col].cast(pl.Float64)
    console.print(render_chart(target.to_list(), series_forecast["yhat"].to_list(), console.width), no_wrap=True)

    rows = series_forecast.head(MAX_PREVIEW_ROWS)
    _print_rows(rows, inputs.time_col, console)
    if forecast.height > rows.height:
        console.print(
            f"\nShowing {rows.height} of {forecast.height:,} rows. Add -o forecast.csv to get them all.", style="dim"
        )


def _select_first_series(forecast: pl.DataFrame, inputs: ForecastInputs) -> tuple[str, pl.DataFrame, pl.DataFrame]:
    """Return the title, the history and the forecast (without id columns) of the first series in `forecast`."""
    id_columns = inputs.id_cols
    if not id_columns:
        return inputs.target_col, inputs.history, forecast
    first_id = forecast.select(id_columns).head(1)
    id_label = ", ".join(f"{column.name} {column[0]}" for column in first_id)
    title = f"{inputs.target_col}, {id_label} (1 of {forecast.n_unique(id_columns):,} series)"
    series_history = inputs.history.join(first_id, id_columns, how="semi")
    series_forecast = forecast.join(first_id, id_columns, how="semi").drop(id_columns)
    return title, series_history, series_forecast


def _print_rows(rows: pl.DataFrame, time_col: str, console: Console) -> None:
    """Print the forecast `rows` of one series. Every numeric column has the precision that suits `yhat`."""
    number_format = make_number_format(rows["yhat"])
    time_column = make_column(time_col, map(str, rows[time_col]))
    value_columns = [
        make_column(column.name, (format(value, number_format) for value in column)) for column in rows.drop(time_col)
    ]
    print_tables([time_column], value_columns, console)
