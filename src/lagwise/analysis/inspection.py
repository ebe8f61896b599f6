"""Tables that describe a fit: its history, one-step forecasts, design matrix and coefficients."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lagwise.data.arguments import compute_upper_quantile, name_quantile_columns, validate_step, validate_target_name
from lagwise.data.frames import Frame
from lagwise.exceptions import Argument, ParameterError
from lagwise.models.common.error_quantiles import compute_normal_scores
from lagwise.models.state import FittedState, LocalState
from lagwise.numerics.arrays import Array
from lagwise.numerics.threads import limit_blas_threads


class DesignMatrix(NamedTuple):
    """The regression of one step."""

    X: Frame
    y: Any


class CoefficientTable(NamedTuple):
    """The result of `Forecaster.coefficients`, and whether each series has its own rows."""

    frame: Frame
    is_per_series: bool


def make_history_frame(state: LocalState, series: Array, period: Array, columns: dict[str, Any]) -> Frame:
    """Return the caller's kind of frame for rows of the history."""
    return state.panel.key_schema.make_keyed_frame(series, state.panel.time_grid.to_timestamps(period), columns)


def get_history(state: FittedState) -> Frame:
    """See `Forecaster.history`."""
    local = state.get_local_state()
    panel = local.panel
    columns: dict[str, Any] = {panel.key_schema.target_col: panel.y, **panel.covariates}
    for name, categories in panel.categories.items():
        codes = np.nan_to_num(columns[name], nan=-1).astype(int)
        columns[name] = np.array([*categories, None])[codes].tolist()
    return make_history_frame(local, np.arange(len(panel.labels)).repeat(panel.row_counts), panel.period, columns)


def compute_one_step_frame(state: FittedState, level: Iterable[float], ids: Iterable[Any] | None, since: Any) -> Frame:
    """See `Forecaster.fitted`."""
    local = state.get_local_state()
    return make_history_frame(local, *compute_one_step_columns(local, level, ids, since))


def compute_one_step_columns(
    state: LocalState, level: Iterable[float], ids: Iterable[Any] | None, since: Any
) -> tuple[Array, Array, dict[str, Array]]:
    """Return each row's series and period, and the target, its one-step forecast and the interval bounds by name."""
    panel = state.panel
    time_grid = panel.time_grid
    quantile_columns = name_quantile_columns(level, ())
    validate_target_name(panel.key_schema.target_col, ["yhat", *quantile_columns])
    first_period = int(panel.first_periods.min())
    if since is not None:
        first_period = int(time_grid.to_periods(np.array([time_grid.parse_timestamp(since, "since")]))[0])
    if first_period > panel.last_periods.max():
        end = time_grid.format_timestamp(panel.end_timestamp)
        raise ParameterError(t"{Argument('since', since)} is after the history, which ends at {end}.")
    probabilities = np.array(list(quantile_columns.values()))
    series_mask = state.horizon_spec.make_series_mask(ids)
    series, period, values = state.predict_one_step(series_mask, probabilities, first_period)
    return series, period, dict(zip([panel.key_schema.target_col, "yhat", *quantile_columns], values, strict=True))


def build_design_matrix(state: FittedState, step: int) -> DesignMatrix:
    """See `Forecaster.design`."""
    local = state.get_local_state()
    keys = local.horizon_spec.key_schema
    columns, y = local.model.build_design_matrix(local.panel, validate_step(step, local.horizon_spec.max_step))
    return DesignMatrix(X=keys.make_frame(columns), y=keys.make_frame({keys.target_col: y})[keys.target_col])


def compute_coefficients(
    state: FittedState, step: int = 1, level: float = 95, ids: Iterable[Any] | None = None
) -> CoefficientTable:
    """See `Forecaster.coefficients`."""
    local = state.get_local_state()
    spec = local.horizon_spec
    step = validate_step(step, spec.max_step)
    (normal_score,) = compute_normal_scores(np.array([compute_upper_quantile(level)]))
    with limit_blas_threads():
        series, columns = local.model.compute_coefficients(local.panel, step, normal_score, spec.make_series_mask(ids))
    return CoefficientTable(frame=spec.key_schema.make_frame(columns, series), is_per_series=series is not None)
