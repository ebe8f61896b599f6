"""The seasonal naive forecast, against which every backtest is scored."""

import numpy as np

from lagwise.data.horizon import ForecastIndex
from lagwise.data.panel import Panel
from lagwise.models.common.cohorts import make_batch_ranges
from lagwise.models.common.seasons import get_calendar_seasons
from lagwise.models.common.transforms import compute_lower_bound
from lagwise.numerics.arrays import Array, fill_nan, forward_fill, nan_mean, nan_mean_square
from lagwise.terms.rows import History

SEASONAL_NAIVE = "seasonal_naive"
MAX_CYCLE_COUNT = 8  # How far back a missing value is replaced from.


def select_naive_period(panel: Panel, step_count: int) -> int:
    """Return the shortest season that the history has completed; the week, if `step_count` is over two days."""
    length = int(panel.last_periods.max() - panel.first_periods.min()) + 1
    periods = [season.period for season in get_calendar_seasons(panel.time_grid, length)] or [1]
    return periods[-1] if step_count > 2 * panel.time_grid.periods_per_day > 2 else periods[0]


def forecast_seasonal_naive(panel: Panel, index: ForecastIndex, period: int, scores: Array) -> tuple[Array, Array]:
    """Return the forecast and its normal quantiles [1 + scores, series, steps], and each series' in-sample MAE."""
    forecasts = np.empty((1 + len(scores), *index.periods.shape))
    error_scale = np.empty(len(panel.labels))
    for batch_range in make_batch_ranges(panel):
        (y,) = batch_range.read_grids(panel, [panel.y])
        rows = np.arange(len(y))
        origin = panel.last_periods[batch_range.series] - batch_range.start
        step = index.periods[batch_range.series].T - batch_range.start - origin
        same_phase = History(grid=y, series=rows, end=origin).get_same_phase(step, period, MAX_CYCLE_COUNT)
        last_values = forward_fill(same_phase.reshape(-1, MAX_CYCLE_COUNT))[:, -1].reshape(step.shape)
        center = fill_nan(last_values, fill_nan(forward_fill(y)[rows, origin]))
        errors = (y[:, period:] - y[:, :-period]).astype(np.float64)
        std = np.sqrt(fill_nan(nan_mean_square(errors)) * -(-step.clip(1) // period))
        values = center + np.r_[0, scores][:, None, None] * std
        forecasts[:, batch_range.series] = np.maximum(values, compute_lower_bound((y < 0).any(1))).swapaxes(1, 2)
        error_scale[batch_range.series] = nan_mean(np.abs(errors))
    return forecasts, error_scale
