"""The JSON data that page.js renders: one view per series, and one view of their total.

A view's keys `pastAxis`, `futureAxis` and `axis` are indices into the page's `timeAxes`.
"""

from typing import Any

import numpy as np

from lagwise.data.panel import Panel
from lagwise.evaluation.baselines import SEASONAL_NAIVE
from lagwise.numerics.arrays import Array, fill_nan
from lagwise.report.effects import sum_effects
from lagwise.report.encoding import encode_json, round_values
from lagwise.report.result_table import ResultTable
from lagwise.report.results import (
    INTERVAL_LEVEL,
    LOWER_COLUMN,
    MAX_DETAILED_SERIES,
    UPPER_COLUMN,
    BacktestTables,
    ReportResults,
    TotalForecast,
)

type JsonObject = dict[str, Any]

MAX_VIEW_BYTES = 12_500_000  # For all series views. With a table of 10,000 series, the file stays under 15 MB.
MAX_DETAILED_VIEW_BYTES = 4_000_000  # The part of MAX_VIEW_BYTES that detailed views may use.
MAX_LISTED_ANOMALIES = 12  # Per view.
MIN_OBSERVED_FRACTION = 0.95  # A past total is drawn if the series observed then have this fraction of the peak weight.
TABLE_DIGITS = 9  # Significant digits in the series table, whose columns span many orders of magnitude.
WAPE_DECIMALS = 4

# The history before a forecast: (length in horizons, minimum periods, maximum periods).
DETAILED_HISTORY_LENGTH = (4, 60, 1500)
BASIC_HISTORY_LENGTH = (2, 24, 200)
BACKTEST_HORIZON_COUNT = 5  # The length of a backtest chart, in horizons.
MIN_BACKTEST_PERIODS = 60

# Every view repeats these keys, so they are short.
FORECAST_COLUMNS = {"yhat": "yhat", "lo": LOWER_COLUMN, "hi": UPPER_COLUMN}


class ViewBuilder:
    """Builds the views of one report, in the order of `results.ranked_series`, until MAX_VIEW_BYTES is exceeded.

    Attributes:
        view_count: The number of series that `build_page_data` gave a view.
        detailed_view_count: The number of those views that also have causes, effects, anomalies and a backtest.
    """

    def __init__(self, results: ReportResults) -> None:
        self.view_count = 0
        self.detailed_view_count = 0
        self._results = results
        self._panel = results.panel
        self._step_count = results.step_count
        self._byte_count = 0
        self._time_axes: list[list[int]] = []  # Most series have the same timestamps, which are stored once.
        self._axis_indices: dict[bytes, int] = {}
        self._period_cache: dict[tuple[int, int], Array] = {}

    def build_page_data(self) -> JsonObject:
        """Return all the data of page.js. `seriesViews` is aligned with `table`, and has None for an omitted view."""
        results = self._results
        series_views = self._build_series_views()
        series_indices = np.sort(results.ranked_series)
        return {
            "target": str(self._panel.key_schema.target_col),
            "idName": self._panel.key_schema.id_name,
            "level": INTERVAL_LEVEL,
            "hasDates": self._panel.time_grid.has_dates,
            "table": _encode_series_table(results, series_indices),
            "horizonErrors": _encode_horizon_errors(results),
            "sharedCoefficients": _encode_effects(results.coefficients) if results.has_shared_coefficients else None,
            "seriesViews": [series_views.get(index) for index in series_indices.tolist()],
            "totalView": self._build_total_view() if len(series_indices) > 1 else None,
            "timeAxes": self._time_axes,
        }

    def _build_series_views(self) -> dict[int, JsonObject]:
        """Return the views that fit in MAX_VIEW_BYTES, by series index."""
        views = {}
        for rank, series_index in enumerate(self._results.ranked_series.tolist()):
            if self._byte_count > MAX_VIEW_BYTES:
                break
            is_detailed = rank < MAX_DETAILED_SERIES and self._byte_count < MAX_DETAILED_VIEW_BYTES
            views[series_index] = self._build_series_view(series_index, is_detailed)
            self._byte_count += len(encode_json(views[series_index]))
            self.view_count += 1
            self.detailed_view_count += is_detailed
        return views

    def _build_series_view(self, series_index: int, is_detailed: bool) -> JsonObject:
        results = self._results
        first_period = int(self._panel.first_periods[series_index])
        last_period = int(self._panel.last_periods[series_index])
        periods = self._get_history_periods(first_period, last_period, is_detailed)
        history = _get_series_history(self._panel, series_index, periods)
        view = self._encode_forecast(periods, history, results.forecast.select_series(series_index))
        if not is_detailed:
            return view
        view["causes"] = _encode_causes(results.causes.select_series(series_index))
        view |= self._encode_anomalies(results.anomalies.select_series(series_index))
        if not results.has_shared_coefficients:
            view["effects"] = _encode_effects(results.coefficients.select_series(series_index))
        if isinstance(results.backtest, BacktestTables):
            scores = results.backtest.by_series.model.select_series(series_index)
            view |= self._encode_backtest(results.backtest.forecasts.select_series(series_index), scores)
        return view

    def _build_total_view(self) -> JsonObject:
        results = self._results
        first_period = int(self._panel.first_periods.min())
        last_period = int(self._panel.last_periods[results.ranked_series].max())
        periods = self._get_history_periods(first_period, last_period, is_detailed=True)
        if isinstance(results.total, TotalForecast):
            forecast = results.total.by_period
        else:
            forecast = results.forecast.sum_by_timestamp(["yhat"])
        view = self._encode_forecast(periods, _sum_history(self._panel, results.ranked_series, periods), forecast)
        view["causes"] = _encode_causes(results.causes.sum_by_timestamp(list(results.causes.columns)))
        view |= self._encode_anomalies(results.anomalies)
        view["analyzedSeriesCount"] = min(len(results.ranked_series), MAX_DETAILED_SERIES)
        if not results.has_shared_coefficients:
            view["effects"] = _encode_effects(sum_effects(results.coefficients))
        if isinstance(results.backtest, BacktestTables):
            view |= self._encode_backtest(results.backtest.forecasts, results.backtest.overall.model)
        return view

    def _get_history_periods(self, first_period: int, last_period: int, is_detailed: bool) -> Array:
        """Return the periods to draw before a forecast: the latest ones from `first_period` to `last_period`."""
        horizon_count, min_length, max_length = DETAILED_HISTORY_LENGTH if is_detailed else BASIC_HISTORY_LENGTH
        length = min(max(horizon_count * self._step_count, min_length), max_length)
        period_range = (max(first_period, last_period - length + 1), last_period + 1)
        if period_range not in self._period_cache:
            periods = np.arange(*period_range)
            existing_mask = np.broadcast_to(self._panel.time_grid.is_existing(periods), periods.shape)
            self._period_cache[period_range] = periods[existing_mask]
        return self._period_cache[period_range]

    def _register_axis(self, timestamps: Array) -> int:
        """Return the index of `timestamps` in the page's time axes, appending them if they are new."""
        key = timestamps.tobytes()
        if key not in self._axis_indices:
            self._axis_indices[key] = len(self._time_axes)
            self._time_axes.append(self._encode_timestamps(timestamps))
            self._byte_count += len(encode_json(self._time_axes[-1]))
        return self._axis_indices[key]

    def _encode_timestamps(self, timestamps: Array) -> list[int]:
        """Return local times in milliseconds, which page.js formats as UTC, or step numbers if there are no dates."""
        time_grid = self._panel.time_grid
        if time_grid.has_dates and len(timestamps):
            return (time_grid.to_local_time(timestamps) // 1000).tolist()
        return timestamps.tolist()

    def _encode_forecast(self, periods: Array, history: Array, forecast: ResultTable) -> JsonObject:
        """Return the forecast chart's data. `history` [periods] holds the target's values at `periods`."""
        return {
            "pastAxis": self._register_axis(self._panel.time_grid.to_timestamps(periods)),
            "y": round_values(history),
            "futureAxis": self._register_axis(forecast.timestamps),
            **{key: round_values(forecast[name]) for key, name in FORECAST_COLUMNS.items() if name in forecast.columns},
        }

    def _encode_anomalies(self, anomalies: ResultTable) -> JsonObject:
        """Return the anomaly count, and rows of (id, time, actual, expected, kind) for the largest absolute errors."""
        target_col = self._panel.key_schema.target_col
        absolute_errors = fill_nan(np.abs(anomalies[target_col] - anomalies["yhat"]))
        largest = anomalies.select_rows(np.argsort(-absolute_errors, kind="stable")[:MAX_LISTED_ANOMALIES])
        rows = zip(
            self._panel.label_array[largest.series_indices],
            self._encode_timestamps(largest.timestamps),
            round_values(largest[target_col]),
            round_values(largest["yhat"]),
            map(str, largest["kind"]),
            strict=True,
        )
        return {"anomalyCount": len(anomalies), "anomalies": list(rows)}

    def _encode_backtest(self, forecasts: ResultTable, scores: ResultTable) -> JsonObject:
        """Return the latest backtest `forecasts` summed over the series, and rows of (level, coverage in percent)."""
        if not len(forecasts):
            return {}
        columns = {"y": self._panel.key_schema.target_col, "yhat": "yhat", "naive": SEASONAL_NAIVE}
        length = max(BACKTEST_HORIZON_COUNT * self._step_count, MIN_BACKTEST_PERIODS)
        sums = _select_latest_cutoffs(forecasts).sum_by_timestamp(list(columns.values()))
        sums = sums.select_rows(slice(-length, None))
        lines = {key: round_values(sums[name]) for key, name in columns.items()}
        coverage = [
            (float(name.removeprefix("coverage-")), *round_values(100 * scores[name]))
            for name in scores.columns
            if name.startswith("coverage-")
        ]
        return {"backtest": {"axis": self._register_axis(sums.timestamps), **lines}, "coverage": coverage}


def _get_series_history(panel: Panel, series_index: int, periods: Array) -> Array:
    """Return the target of one series at `periods`, as [periods] with NaN where the series has no row."""
    rows = slice(*panel.row_offsets[series_index : series_index + 2].tolist())
    row_indices = panel.period[rows].searchsorted(periods)
    return np.where(panel.period[rows][row_indices] == periods, panel.y[rows][row_indices], np.nan)


def _sum_history(panel: Panel, series_indices: Array, periods: Array) -> Array:
    """Return the target summed over `series_indices`, as [periods].

    A series' weight is its mean absolute value. A period is NaN if the weight of the series that have a row in it is
    below MIN_OBSERVED_FRACTION of the maximum over `periods`.
    """
    series_weights = np.add.reduceat(np.abs(panel.y), panel.row_offsets[:-1], dtype=np.float64) / panel.row_counts
    rows = np.flatnonzero((panel.period >= periods[0]) & (panel.period <= periods[-1]))
    row_series = np.searchsorted(panel.row_offsets, rows, "right") - 1
    period_indices = np.searchsorted(periods, panel.period[rows])
    row_mask = np.isin(row_series, series_indices)
    sums = np.bincount(period_indices, panel.y[rows] * row_mask, len(periods))
    observed_weights = np.bincount(period_indices, series_weights[row_series] * row_mask, len(periods))
    return np.where(observed_weights >= MIN_OBSERVED_FRACTION * observed_weights.max(), sums, np.nan)


def _select_latest_cutoffs(forecasts: ResultTable) -> ResultTable:
    """Return, for each series and timestamp in a backtest's `forecasts`, the row with the latest cutoff."""
    order = np.lexsort((forecasts.timestamps, forecasts.series_indices))  # A stable sort keeps cutoffs ascending.
    key_changes = (np.diff(forecasts.timestamps[order]) != 0) | (np.diff(forecasts.series_indices[order]) != 0)
    return forecasts.select_rows(order[np.r_[key_changes, True]])


def _encode_series_table(results: ReportResults, series_indices: Array) -> JsonObject:
    """Return the columns of the table of series. `error` and `naiveError` are WAPEs, and require a backtest."""
    table = {
        "id": results.panel.label_array[series_indices].tolist(),
        "total": round_values(results.series_totals[series_indices], TABLE_DIGITS),
    }
    if isinstance(results.backtest, BacktestTables):
        by_series = results.backtest.by_series
        for key, scores in {"error": by_series.model, "naiveError": by_series.naive}.items():
            wape = scores.scatter_by_series("wape", len(results.series_totals))[series_indices]
            table[key] = round_values(wape.round(WAPE_DECIMALS), TABLE_DIGITS)
    return table


def _encode_horizon_errors(results: ReportResults) -> JsonObject | None:
    """Return the backtest's mean absolute errors by step, or None if there is no backtest."""
    if not isinstance(results.backtest, BacktestTables):
        return None
    by_horizon = results.backtest.by_horizon
    return {
        "step": round_values(by_horizon.model["step"]),
        "error": round_values(by_horizon.model["mae"]),
        "naiveError": round_values(by_horizon.naive["mae"]),
    }


def _encode_causes(causes: ResultTable) -> list[tuple[str, list[float | None]]]:
    """Return (name, values) for each cause that has a non-zero value."""
    columns = causes.columns.items()
    return [(str(name), round_values(values)) for name, values in columns if name != "yhat" and values.any()]


def _encode_effects(effects: ResultTable) -> list[list[Any]]:
    """Return rows of [cause, term, estimate], followed by the lower and upper bounds if `effects` has them."""
    numeric_columns = [effects[name] for name in ("estimate", "lower", "upper") if name in effects.columns]
    rows = zip(effects["cause"], effects["term"], np.stack(numeric_columns, 1), strict=True)
    return [[str(cause), str(term), *round_values(values)] for cause, term, values in rows]
