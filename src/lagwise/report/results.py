"""The results that a report shows. No other module of the package calls the model or reads a backtest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.analysis.anomalies import find_anomalies
from lagwise.analysis.inspection import compute_coefficients
from lagwise.analysis.summary import ModelSummary, summarize_fit
from lagwise.data.arguments import name_quantile_columns
from lagwise.data.frames import Frame
from lagwise.data.panel import Panel
from lagwise.evaluation.backtest import BacktestOptions, BacktestResult, run_backtest
from lagwise.evaluation.baselines import SEASONAL_NAIVE
from lagwise.exceptions import Argument, LagwiseError, ParameterError, format_values
from lagwise.models.config import ModelConfig
from lagwise.models.state import FittedState, ForecastRequest, LocalState
from lagwise.numerics.arrays import Array, fill_nan
from lagwise.planning.totals import compute_totals
from lagwise.report.result_table import ResultTable

INTERVAL_LEVEL = 80  # The level, in percent, of every forecast interval that is drawn.
LOWER_COLUMN = f"yhat-lo-{INTERVAL_LEVEL}"
UPPER_COLUMN = f"yhat-hi-{INTERVAL_LEVEL}"
ANOMALY_LEVEL = 95
BACKTEST_LEVELS = (50, INTERVAL_LEVEL, 95)
MAX_DETAILED_SERIES = 300  # The number of series whose coefficients and anomalies are computed.
MAX_ANOMALY_PERIODS = 30_000  # The number of latest periods that are searched for anomalies.
PATH_VALUE_BUDGET = 50_000_000  # Forecast rows × paths for the total's interval. MIN_PATH_COUNT takes precedence.
MIN_PATH_COUNT = 200
MAX_PATH_COUNT = 1000


@dataclass(frozen=True)
class Unavailable:
    """The placeholder for a result that was not computed."""

    reason: str  # Shown to the report's reader.


@dataclass(frozen=True)
class ScoreTables:
    """One table of backtest scores, split into the model's rows and seasonal naive's."""

    model: ResultTable
    naive: ResultTable

    @classmethod
    def from_frame(cls, frame: Frame, panel: Panel, *, has_ids: bool = False) -> ScoreTables:
        """Split `frame` by its `model` column."""
        scores = ResultTable.from_frame(frame, panel, has_ids=has_ids, has_times=False)
        naive_mask = scores["model"] == SEASONAL_NAIVE
        return cls(model=scores.select_rows(~naive_mask), naive=scores.select_rows(naive_mask))


@dataclass(frozen=True)
class BacktestTables:
    """The forecasts and scores of a backtest."""

    description: str
    observed_columns: tuple[str, ...]  # Known columns for which the backtest used observed values.
    forecasts: ResultTable
    overall: ScoreTables
    by_series: ScoreTables
    by_horizon: ScoreTables

    @classmethod
    def from_backtest(cls, backtest: BacktestResult, panel: Panel) -> BacktestTables:
        """Convert a `backtest` that was run on `panel`."""
        return cls(
            description=backtest.description,
            observed_columns=backtest.observed,
            forecasts=ResultTable.from_frame(backtest.forecasts, panel),
            overall=ScoreTables.from_frame(backtest.scores, panel),
            by_series=ScoreTables.from_frame(backtest.by_series, panel, has_ids=True),
            by_horizon=ScoreTables.from_frame(backtest.by_horizon, panel),
        )


@dataclass(frozen=True)
class TotalForecast:
    """The forecast of the sum of all series, with its interval."""

    overall: ResultTable  # One row: the sum over the horizon.
    by_period: ResultTable


@dataclass(frozen=True)
class ReportResults:
    """Everything that the page shows, computed once."""

    panel: Panel
    summary: ModelSummary
    skipped: dict[str, str]  # The reason for each series that has no forecast, by label.
    forecast: ResultTable
    causes: ResultTable
    series_totals: Array  # [series]: the sum of `yhat` over the horizon.
    total: TotalForecast | Unavailable
    backtest: BacktestTables | Unavailable
    ranked_series: Array  # The indices of the series that have a forecast, the largest and the least accurate first.
    has_shared_coefficients: bool  # If False, `coefficients` has separate rows for each series.
    coefficients: ResultTable  # Unless shared, only for the first MAX_DETAILED_SERIES of `ranked_series`.
    anomalies: ResultTable  # Only for the first MAX_DETAILED_SERIES of `ranked_series`.
    anomaly_start: str | None  # The first time that was searched for anomalies, or None for the whole history.

    @property
    def step_count(self) -> int:
        """The largest number of forecast rows in one series."""
        return int(np.bincount(self.forecast.series_indices).max())


def compute_results(
    config: ModelConfig, state: FittedState, future: Frame | None, backtest: BacktestResult | Literal[False] | None
) -> ReportResults:
    """Return the results of a fit. `Forecaster.report` documents `future` and `backtest`."""
    local = state.get_local_state()
    panel = local.panel
    request = ForecastRequest(future=future)
    prediction = state.predict_frame(request, name_quantile_columns([INTERVAL_LEVEL], ()))
    forecast = ResultTable.from_frame(prediction.frame, panel)
    backtest_tables = _resolve_backtest(config, local, backtest)
    series_totals = np.bincount(forecast.series_indices, forecast["yhat"], len(panel.labels))
    ranked_series = _rank_series(np.unique(forecast.series_indices), series_totals, backtest_tables)
    detailed_ids = panel.label_array[ranked_series[:MAX_DETAILED_SERIES]].tolist()
    anomaly_start = _compute_anomaly_start(panel)
    coefficients, is_per_series = compute_coefficients(state, ids=detailed_ids)
    return ReportResults(
        panel=panel,
        summary=summarize_fit(config, state),
        skipped=prediction.skipped,
        forecast=forecast,
        causes=ResultTable.from_frame(state.explain_frame(request).frame, panel),
        series_totals=series_totals,
        total=_forecast_total(local, request, len(forecast)),
        backtest=backtest_tables,
        ranked_series=ranked_series,
        has_shared_coefficients=not is_per_series,
        coefficients=ResultTable.from_frame(coefficients, panel, has_ids=is_per_series, has_times=False),
        anomalies=ResultTable.from_frame(find_anomalies(state, ANOMALY_LEVEL, detailed_ids, anomaly_start), panel),
        anomaly_start=anomaly_start,
    )


def _resolve_backtest(
    config: ModelConfig, state: LocalState, backtest: BacktestResult | Literal[False] | None
) -> BacktestTables | Unavailable:
    """Return the tables of `backtest`, or of a new backtest if it is None."""
    if backtest is False:
        return Unavailable(reason="No backtest was run, so the forecast's accuracy is unchecked.")
    if backtest is None:
        try:
            backtest = run_backtest(
                config, state.schema, state.panel, state.archive, BacktestOptions(level=BACKTEST_LEVELS)
            )
        except LagwiseError as error:
            reason = f"The history allows no backtest, so the forecast's accuracy is unchecked. {error}"
            return Unavailable(reason=reason)
    _validate_backtest(backtest, state.panel, state.horizon_spec.horizon)
    return BacktestTables.from_backtest(backtest, state.panel)


def _validate_backtest(backtest: object, panel: Panel, horizon: int) -> None:
    """Raise ParameterError unless `backtest` is the result of a backtest on `panel` with `horizon`."""
    argument = Argument("backtest")
    if not isinstance(backtest, BacktestResult):
        raise ParameterError(
            t"{argument} must be the result of lagwise.backtest() or False, not {type(backtest).__name__}. "
            t"Omit it to run a backtest.",
            value=backtest,
        )
    key_schema = panel.key_schema
    columns = (*backtest.id_cols, backtest.time_col, backtest.target_col)
    if columns != (*key_schema.id_cols, key_schema.time_col, key_schema.target_col):
        raise ParameterError(
            t"{argument} has the columns {format_values(columns)}, which differ from the "
            t"model's. Pass a backtest of this model.",
            value=backtest,
        )
    if (backtest.history_fingerprint, backtest.horizon) != (panel.fingerprint, horizon):
        raise ParameterError(
            t"{argument} was run with a different history or horizon. Pass a backtest of this model.", value=backtest
        )


def _forecast_total(state: LocalState, request: ForecastRequest, row_count: int) -> TotalForecast | Unavailable:
    """Return the sum over all series of a forecast with `row_count` rows. Both tables use the same sample paths."""
    path_count = int(np.clip(PATH_VALUE_BUDGET // row_count, MIN_PATH_COUNT, MAX_PATH_COUNT))
    quantiles = name_quantile_columns([INTERVAL_LEVEL], ())
    try:
        overall, by_period = compute_totals(
            state,
            request,
            by=[],
            durations=[None, 1],
            peak=False,
            quantile_columns=quantiles,
            n_paths=path_count,
            seed=0,
        )
        return TotalForecast(
            overall=ResultTable.from_frame(overall.frame, state.panel, has_ids=False),
            by_period=ResultTable.from_frame(by_period.frame, state.panel, has_ids=False),
        )
    except LagwiseError as error:
        return Unavailable(reason=f"The total has no range. {error}")


def _rank_series(series_indices: Array, series_totals: Array, backtest: BacktestTables | Unavailable) -> Array:
    """Return `series_indices` sorted by the minimum of two descending ranks: absolute total, and backtest WAPE."""
    criteria = [np.abs(series_totals)]
    if isinstance(backtest, BacktestTables):
        criteria.append(backtest.by_series.model.scatter_by_series("wape", len(series_totals)))
    orders = [np.argsort(-fill_nan(criterion[series_indices]), kind="stable") for criterion in criteria]
    min_ranks = np.min([np.argsort(order) for order in orders], 0)
    return series_indices[np.argsort(min_ranks, kind="stable")]


def _compute_anomaly_start(panel: Panel) -> str | None:
    """Return the time of the first of the latest MAX_ANOMALY_PERIODS periods, or None if they span the history."""
    start_period = panel.last_periods.max(keepdims=True) + 1 - MAX_ANOMALY_PERIODS
    if start_period <= panel.first_periods.min():
        return None
    return panel.time_grid.format_timestamp(int(panel.time_grid.to_timestamps(start_period)[0]))
