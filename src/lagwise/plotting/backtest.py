"""The figure of a backtest."""

from collections.abc import Iterable
from typing import Any

import narwhals as nw
import numpy as np
import plotly.graph_objects as go

from lagwise.data.frames import Table
from lagwise.data.keys import read_ids
from lagwise.evaluation.backtest import BacktestResult
from lagwise.evaluation.baselines import SEASONAL_NAIVE
from lagwise.plotting.selection import format_title, select_labels, select_series_rows
from lagwise.plotting.subplots import SubplotGrid
from lagwise.plotting.traces import (
    ACTUAL_COLOR,
    FORECAST_COLOR,
    NAIVE_COLOR,
    find_interval_columns,
    make_band,
    make_line,
)

# (legend name, color, dash style), by forecast column.
LINE_STYLES = {"yhat": ("forecast", FORECAST_COLOR, "solid"), SEASONAL_NAIVE: ("seasonal naive", NAIVE_COLOR, "dot")}


def plot_backtest(result: BacktestResult, ids: Iterable[Any] | None = None) -> go.Figure:
    """Return a subplot of each series' windows, and one of the error by horizon. See `Backtest.plot`."""
    forecasts = nw.from_native(result.forecasts, eager_only=True)
    _, all_labels = read_ids(forecasts, result.id_cols, "backtest")
    labels = select_labels(all_labels, ids)
    error_title = "Error by horizon, over all series" if len(all_labels) > 1 else "Error by horizon"
    title = format_title(f"Backtest of {result.target_col}", len(labels), len(all_labels))
    grid = SubplotGrid(title, [[subplot_title] for subplot_title in (*labels, error_title)])
    for row, label in enumerate(labels):
        _draw_windows(
            grid, row, select_series_rows(forecasts, result.id_cols, label), result.time_col, result.target_col
        )
    _draw_horizon_errors(grid, len(labels), nw.from_native(result.by_horizon, eager_only=True))
    return grid.figure


def _draw_windows(grid: SubplotGrid, row: int, forecasts: Table, time_col: str, target_col: str) -> None:
    """Add one series' intervals, actual values and forecasts to the subplot in `row`."""
    columns = _separate_windows(forecasts)
    times = columns[time_col]
    for name, (lower_column, upper_column) in find_interval_columns(forecasts.columns).items():
        grid.add_trace(make_band(times, columns[lower_column], columns[upper_column]), name, row)
    grid.add_trace(make_line(times, columns[target_col], ACTUAL_COLOR), "actual", row)
    for forecast_column, (name, color, dash) in LINE_STYLES.items():
        grid.add_trace(make_line(times, columns[forecast_column], color, dash), name, row)
    grid.configure_axes(row, y_title=target_col)


def _draw_horizon_errors(grid: SubplotGrid, row: int, scores: Table) -> None:
    """Add each model's mean absolute error by step to the subplot in `row`."""
    for forecast_column, (name, color, dash) in LINE_STYLES.items():
        model_scores = scores.filter(nw.col("model") == forecast_column)
        grid.add_trace(make_line(model_scores["step"].to_list(), model_scores["mae"].to_list(), color, dash), name, row)
    grid.configure_axes(row, x_title="periods ahead", y_title="mean absolute error")
    grid.figure.update_yaxes(rangemode="tozero", row=row + 1)


def _separate_windows(forecasts: Table) -> dict[str, list[Any]]:
    """Return one series' columns as lists, with None between windows so that plotly does not connect them."""
    columns = {name: np.array(forecasts[name].to_list(), object) for name in forecasts.columns}
    cutoffs = columns["cutoff"]
    window_starts = np.flatnonzero(cutoffs[1:] != cutoffs[:-1]) + 1
    separator = np.array(None)
    return {name: np.insert(values, window_starts, separator).tolist() for name, values in columns.items()}
