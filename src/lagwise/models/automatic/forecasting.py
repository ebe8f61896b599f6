"""Forecasts from the end of the history: one batch's state and the future covariates give its forecast."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lagwise.data.horizon import ForecastIndex
from lagwise.models.automatic.adjusted_history import AdjustedHistory
from lagwise.models.automatic.batch_forecast import BatchForecast, forecast_from_context
from lagwise.models.automatic.change_mixture import ChangeMixture
from lagwise.models.automatic.external_effects import compute_external_effects
from lagwise.models.automatic.parameters import GlobalParameters
from lagwise.models.automatic.residual_weights import compute_horizon_bucket
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.common.batches import SeriesBatch
from lagwise.numerics.arrays import Array
from lagwise.terms.holidays import validate_calendar_range

type Forecast = BatchForecast | ChangeMixture


def forecast_batch(
    parameters: GlobalParameters, state: SeriesState, index: ForecastIndex, by_cause: bool
) -> BatchForecast:
    """Return the forecast of the series of `state`. Unless `by_cause`, the residual correction is one component."""
    tail = state.tail
    structure = parameters.structure.select_calendar(tail.calendar_code)
    periods = index.periods[tail.series]
    columns = periods.T - tail.start
    length = tail.compute_extended_length(columns, structure.time_grid.periods_per_day)
    design_grid = structure.make_design_grid(tail.start, length, {}, tail.labels)
    history = AdjustedHistory.from_adjusted(
        structure,
        tail,
        tail.z[:, None],
        design_grid.compute_effects(state.coefficients[:, None], structure.seasonal_causes),
        difference_scale=state.statistics.difference_scale,
        spike_limit=state.spike_limit,
    )
    step = np.maximum(columns - tail.origin, 1)
    context = history.make_context(np.arange(len(tail.series)), tail.origin, step, state.statistics)
    forecast = forecast_from_context(parameters, structure, context, tail.transform, by_cause)
    if state.covariate_error_scale is not None:
        buckets = np.minimum(compute_horizon_bucket(step), state.covariate_error_scale.shape[1] - 1)
        forecast = forecast.add_error(state.covariate_error_scale[np.arange(len(tail.series)), buckets])
    future = {name: values[tail.series] for name, values in index.covariates.items()}
    for encoding in structure.encodings if structure.preprocessing.detect_events else ():
        name = encoding.name
        future[name] = encoding.resolve_sentinels(future[name], tail.covariate_means[name], index.is_historical)
    external = compute_external_effects(structure, tail, state.coefficients, future, columns)
    if external.outside:
        forecast = forecast.add_error(external.compute_extrapolation_error(dict(structure.signs)))
    forecast = replace(
        forecast,
        components=forecast.components | external.compute_components(forecast.center, tail.transform.power),
        is_closed=structure.compute_closed_mask(tail.closures, periods, future).T,
    )
    return forecast.apply_log_factors(_compute_calendar_factors(structure, tail, periods.T), tail.adjustments.offset)


def _compute_calendar_factors(structure: ModelStructure, tail: SeriesBatch, periods: Array) -> dict[str, Array]:
    """Return the logarithm of the calendar effects' factor at `periods` [steps, series], by cause."""
    effects = tail.adjustments.calendar_effects
    if not len(effects):
        return {}
    day_length = structure.time_grid.periods_per_day
    start = int(periods.min()) // day_length * day_length
    grid = structure.make_calendar_grid(start, ((int(periods.max()) - start) // day_length + 1) * day_length)
    cells = np.arange(len(tail.series)), periods - start
    return {cause: values[cells].astype(np.float64) for cause, values in effects.compute_log_factors(grid).items()}


def forecast_series(
    parameters: GlobalParameters, state: SeriesState, index: ForecastIndex, by_cause: bool
) -> Iterator[tuple[Array, Forecast]]:
    """Yield the panel indices and the forecast of the series of `state`, and then again of those that end in a change.

    The second forecast replaces the first. Few series have one, so this is faster than splitting the batch.
    """
    structure = parameters.structure.select_calendar(state.tail.calendar_code)
    if calendar := structure.preprocessing.calendar:
        periods = index.periods[state.tail.series][index.row_mask[state.tail.series]]
        validate_calendar_range(calendar, structure.time_grid, periods, "holidays")
    if np.count_nonzero(state.tail.adjustments.events.is_ongoing) < len(state.tail.series):
        yield state.tail.series, forecast_batch(parameters, state, index, by_cause)
    yield from forecast_changes(parameters, state, index, by_cause)


def forecast_changes(
    parameters: GlobalParameters, state: SeriesState, index: ForecastIndex, by_cause: bool
) -> Iterator[tuple[Array, ChangeMixture]]:
    """Yield the panel indices and the forecast of the series of `state` that end in a change, if there are any."""
    events = state.tail.adjustments.events
    if len(rows := events.row[events.is_ongoing]):
        state = state.select_series(rows)
        tail = state.tail
        forecast = forecast_batch(parameters, state, index, by_cause)
        scales = parameters.structure.time_scales
        yield tail.series, ChangeMixture.from_forecast(forecast, tail.adjustments, scales, index.periods[tail.series].T)
