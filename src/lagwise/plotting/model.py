"""The figures of a fitted model, which `Forecaster.plot` returns. No other module of the package calls the model."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import narwhals as nw
import numpy as np
import plotly.graph_objects as go

from lagwise.analysis.inspection import compute_coefficients, get_history
from lagwise.data.arguments import name_quantile_columns
from lagwise.data.frames import Frame, Table, to_table
from lagwise.exceptions import Argument, DataError, UnsupportedOperationError
from lagwise.formatting import escape_plotly_text
from lagwise.models.automatic.contrasts import SEASONAL_TERMS
from lagwise.models.preprocessing.sentinels import mask_sentinels
from lagwise.models.state import FittedState, ForecastRequest, LocalState
from lagwise.numerics.arrays import Array
from lagwise.plotting.selection import format_title, select_labels, select_series_rows
from lagwise.plotting.subplots import SubplotGrid
from lagwise.plotting.traces import ACTUAL_COLOR, FORECAST_COLOR, PALETTE, find_interval_columns, make_band, make_line

HISTORY_HORIZON_COUNT = 4  # The length of the history before a forecast, in horizons.
MIN_HISTORY_PERIODS = 60
SEASON_UNITS = {"daily": "hour", "weekly": "weekday", "yearly": "month"}  # By cause.
FILL_PATTERNS = ("", "/", ".", "x")  # These distinguish causes when there are more causes than colors.
MAX_RESPONSE_POINTS = 15


class ModelPlots:
    """The figures of a fitted model. Each method returns a plotly figure with one row of subplots per series.

    Args:
        state: The fit of a forecaster. `model.plot` constructs this class.

    Example:
        >>> rides = pl.read_csv("examples/bikes.csv", try_parse_dates=True)
        >>> model = lagwise.Forecaster(7).fit(rides, id_col="riders", time_col="date", target_col="rides")
        >>> model.plot.forecast().layout.title.text
        'Forecast of rides'
    """

    def __init__(self, state: FittedState) -> None:
        self._state = state.get_local_state()
        panel = self._state.panel
        self._all_labels = panel.labels
        self._key_schema = panel.key_schema

    def forecast(
        self, future: Frame | None = None, ids: Iterable[Any] | None = None, level: Iterable[float] = (80, 95)
    ) -> go.Figure:
        """Plot the recent history, followed by the forecast and its intervals.

        Args:
            future: The rows to forecast, as for `Forecaster.predict`. Required if the model has known columns.
            ids: The series to plot, at most 50. The default is the first four.
            level: The central intervals to draw, in percent.

        Returns:
            A plotly figure with one subplot per series.

        Example:
            >>> rides = pl.read_csv("examples/bikes.csv", try_parse_dates=True)
            >>> model = lagwise.Forecaster(7).fit(rides, id_col="riders", time_col="date", target_col="rides")
            >>> [trace.name for trace in model.plot.forecast(ids=["casual"], level=[90]).data]
            ['90% interval', 'history', 'forecast']
        """
        labels = select_labels(self._all_labels, ids)
        time_col = self._key_schema.time_col
        target_col = self._key_schema.target_col
        grid = self._make_grid(f"Forecast of {target_col}", labels)
        for row, label in enumerate(labels):
            series_state = self._state.select_ids([label])
            request = ForecastRequest(future=self._select_future(future, label))
            forecast = _wrap_frame(series_state.predict_frame(request, name_quantile_columns(level, ())).frame)
            history_length = max(HISTORY_HORIZON_COUNT * len(forecast), MIN_HISTORY_PERIODS)
            history = _wrap_frame(get_history(series_state)).tail(history_length)
            times = forecast[time_col].to_list()
            for name, (lower_column, upper_column) in find_interval_columns(forecast.columns).items():
                band = make_band(times, forecast[lower_column].to_list(), forecast[upper_column].to_list())
                grid.add_trace(band, name, row)
            history_line = make_line(history[time_col].to_list(), history[target_col].to_list(), ACTUAL_COLOR)
            grid.add_trace(history_line, "history", row)
            grid.add_trace(make_line(times, forecast["yhat"].to_list(), FORECAST_COLOR), "forecast", row)
            grid.configure_axes(row, y_title=target_col)
        return grid.figure

    def causes(self, future: Frame | None = None, ids: Iterable[Any] | None = None) -> go.Figure:
        """Plot the causes from `Forecaster.explain` as stacked bars, and their sum, the forecast, as a line.

        Args:
            future: The rows to forecast, as for `Forecaster.predict`. Required if the model has known columns.
            ids: The series to plot, at most 50. The default is the first four.

        Returns:
            A plotly figure with one subplot per series. A cause that is zero in all of them is omitted.

        Example:
            >>> rides = pl.read_csv("examples/bikes.csv", try_parse_dates=True)
            >>> model = lagwise.Forecaster(7).fit(rides, id_col="riders", time_col="date", target_col="rides")
            >>> model.plot.causes(ids=["casual"]).layout.title.text
            'Causes of the forecast of rides (1 of 2 series)'
        """
        labels = select_labels(self._all_labels, ids)
        key_schema = self._key_schema
        grid = self._make_grid(f"Causes of the forecast of {key_schema.target_col}", labels)
        explanations = [
            _explain_forecast(self._state.select_ids([label]), self._select_future(future, label)) for label in labels
        ]
        markers = _assign_cause_markers(explanations, (*key_schema.id_cols, key_schema.time_col, "yhat"))
        for row, explanation in enumerate(explanations):
            times = explanation[key_schema.time_col].to_list()
            for cause, marker in markers.items():
                if cause in explanation.columns:
                    grid.add_trace(go.Bar(x=times, y=explanation[cause].to_list(), marker=marker), cause, row)
            grid.add_trace(make_line(times, explanation["yhat"].to_list(), ACTUAL_COLOR), "forecast", row)
            grid.configure_axes(row, y_title=key_schema.target_col)
        return grid.figure

    def seasons(self, ids: Iterable[Any] | None = None) -> go.Figure:
        """Plot the effect of each hour, weekday and month, with its 95% interval.

        Args:
            ids: The series to plot, at most 50. The default is the first four.

        Returns:
            A plotly figure with one row per series, and one column per season that the model has.

        Raises:
            UnsupportedOperationError: If all series share the coefficients, as with `terms=`, or if the model has no
                effect of the hour, weekday or month.

        Example:
            >>> rides = pl.read_csv("examples/bikes.csv", try_parse_dates=True)
            >>> model = lagwise.Forecaster(7).fit(rides, id_col="riders", time_col="date", target_col="rides")
            >>> model.plot.seasons(ids=["casual"]).data[1].x
            ('Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun')
        """
        labels = select_labels(self._all_labels, ids)
        target_col = self._key_schema.target_col
        frame, is_per_series = compute_coefficients(self._state, ids=labels)
        coefficients = _wrap_frame(frame)
        if not is_per_series:
            raise UnsupportedOperationError(
                t"plot.seasons() requires effects per series, but a model with {Argument('terms')} has coefficients "
                t"that all series share. Call plot.causes() instead.",
                parameter="terms",
            )
        seasonal_terms = [term for terms in SEASONAL_TERMS.values() for term in terms]
        coefficients = coefficients.filter(nw.col("term").is_in(seasonal_terms))
        seasonal_causes = _find_seasonal_causes(coefficients)
        column_titles = [f"by {SEASON_UNITS[cause]}" for cause in seasonal_causes]
        grid = self._make_grid(f"Seasonal effects on {target_col}, with 95% intervals", labels, column_titles)
        for row, label in enumerate(labels):
            series_effects = select_series_rows(coefficients, self._key_schema.id_cols, label)
            for column, cause in enumerate(seasonal_causes):
                effects = series_effects.filter(nw.col("cause") == cause).to_dict(as_series=False)
                terms = effects["term"]
                grid.add_trace(make_band(terms, effects["lower"], effects["upper"]), "95% interval", row, column)
                grid.add_trace(make_line(terms, effects["estimate"], FORECAST_COLOR), "effect", row, column)
                grid.configure_axes(row, column, y_title="" if column else target_col, x_type="category")
        return grid.figure

    def responses(self, future: Frame, ids: Iterable[Any] | None = None) -> go.Figure:
        """Plot the mean forecast over the horizon as a function of each known covariate.

        One covariate at a time is set to constant values across its range in the history. The other covariates keep
        their values in `future`.

        Args:
            future: The rows to forecast, with the known columns, as for `Forecaster.predict`.
            ids: The series to plot, at most 50. The default is the first four.

        Returns:
            A plotly figure with one row per series and one column per covariate: a line for a numeric covariate, and
            bars for a categorical one.

        Raises:
            UnsupportedOperationError: If the model has no known columns.

        Example:
            >>> rides = pl.read_csv("examples/bikes.csv", try_parse_dates=True)
            >>> weather = pl.read_csv("examples/weather.csv", try_parse_dates=True)
            >>> model = lagwise.Forecaster(14, known=["temperature", "wet_hours"])
            >>> model = model.fit(rides, id_col="riders", time_col="date", target_col="rides")
            >>> [trace.name for trace in model.plot.responses(weather, ids=["casual"]).data]
            ['temperature', 'wet_hours']
        """
        covariates = self._state.horizon_spec.known
        if not covariates:
            raise UnsupportedOperationError(
                t"plot.responses() requires a model with covariates. Set {Argument('known')} and fit again.",
                parameter="known",
            )
        labels = select_labels(self._all_labels, ids)
        target_col = self._key_schema.target_col
        title = f"Mean forecast of {target_col} at each value of a covariate"
        grid = self._make_grid(title, labels, [""] * len(covariates))
        for row, label in enumerate(labels):
            series_state = self._state.select_ids([label])
            series_future = self._select_future(future, label)
            _explain_forecast(series_state, series_future)  # Raises if `future` is None or incomplete.
            history = _wrap_frame(get_history(series_state))
            for column, name in enumerate(covariates):
                trace, x_type = _make_response_trace(series_state, history, _wrap_frame(series_future), name)
                grid.add_trace(trace, name, row, column, show_legend=False)
                grid.configure_axes(row, column, x_title=name, y_title="" if column else target_col, x_type=x_type)
        return grid.figure

    def _make_grid(self, title: str, labels: list[str], column_titles: Sequence[str] = ("",)) -> SubplotGrid:
        """Return an empty grid with one row per label and one column per item of `column_titles`."""
        subplot_titles = [[f"{label} {column_title}".strip() for column_title in column_titles] for label in labels]
        return SubplotGrid(format_title(title, len(labels), len(self._all_labels)), subplot_titles)

    def _select_future(self, future: Frame | None, label: str) -> Frame | None:
        """Return the rows of `future` for the series `label`, or None if `future` is None."""
        if future is None:
            return None
        rows = select_series_rows(to_table(future, "future table"), self._key_schema.id_cols, label)
        if not len(rows):
            raise DataError(
                t"The future table has no rows for {label!r}. Add them, or select other series with {Argument('ids')}.",
                parameter="future",
                value=label,
            )
        return rows.to_native()


def _wrap_frame(frame: Any) -> Table:
    return nw.from_native(frame, eager_only=True)


def _explain_forecast(state: LocalState, future: Frame | None) -> Table:
    return _wrap_frame(state.explain_frame(ForecastRequest(future=future)).frame)


def _assign_cause_markers(explanations: list[Table], excluded_columns: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """Return a plotly bar marker for each cause that is non-zero in any of `explanations`."""
    causes = dict.fromkeys(
        name
        for explanation in explanations
        for name in explanation.columns
        if name not in excluded_columns and (explanation[name] != 0).any()
    )
    markers = cycle({"color": color, "pattern_shape": pattern} for pattern in FILL_PATTERNS for color in PALETTE)
    return dict(zip(causes, markers, strict=False))


def _find_seasonal_causes(coefficients: Table) -> list[str]:
    """Return the causes in SEASON_UNITS that `coefficients` has. Raise UnsupportedOperationError if it has none."""
    causes = set(coefficients["cause"].to_list())
    seasonal_causes = [cause for cause in SEASON_UNITS if cause in causes]
    if not seasonal_causes:
        raise UnsupportedOperationError(
            "The model has no fixed effect of the hour, weekday or month. With monthly or coarser data, the season is "
            "estimated from the latest years. Call plot.causes() or lagwise.decompose() instead."
        )
    return seasonal_causes


def _make_response_trace(state: LocalState, history: Table, future: Table, name: str) -> tuple[Any, str]:
    """Return the trace of a single-series `state`'s response to the covariate `name`, and its plotly x axis type."""
    if name in state.panel.categories:
        categories = sorted(history[name].drop_nulls().unique().to_list())
        means = _compute_mean_forecasts(state, future, name, categories)
        return go.Bar(x=list(map(escape_plotly_text, categories)), y=means, marker_color=FORECAST_COLOR), "category"
    values = _select_response_values(mask_sentinels(history[name].to_numpy()[None])[0])
    return make_line(values, _compute_mean_forecasts(state, future, name, values), FORECAST_COLOR), "linear"


def _compute_mean_forecasts(state: LocalState, future: Table, name: str, values: list[Any]) -> list[float]:
    """Return the mean of `yhat` with the column `name` of `future` set to each of `values`."""
    scenarios = (future.with_columns(nw.lit(value).alias(name)).to_native() for value in values)
    return [_explain_forecast(state, scenario)["yhat"].mean() for scenario in scenarios]


def _select_response_values(covariate: Array) -> list[float]:
    """Return the distinct values of `covariate` [rows], or MAX_RESPONSE_POINTS evenly spaced ones if it has more."""
    distinct_values = np.unique(covariate[~np.isnan(covariate)]).astype(np.float64)
    if len(distinct_values) <= MAX_RESPONSE_POINTS:
        return distinct_values.tolist()
    return np.linspace(distinct_values[0], distinct_values[-1], MAX_RESPONSE_POINTS).tolist()
