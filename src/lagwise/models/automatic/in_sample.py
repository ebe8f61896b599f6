"""Forecasts from origins inside the history: one-step values, and paths of errors."""

from dataclasses import replace

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.automatic.adjusted_history import AdjustedHistory
from lagwise.models.automatic.batch_forecast import BatchForecast, forecast_from_context
from lagwise.models.automatic.loading import load_batch, read_closed_mask
from lagwise.models.automatic.parameters import GlobalParameters
from lagwise.models.automatic.training import fit_batch, make_regression
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.checkpoints import CheckpointStatistics
from lagwise.models.common.cohorts import BatchRange
from lagwise.models.common.dependence import collect_error_paths
from lagwise.numerics.arrays import Array
from lagwise.numerics.threads import map_in_threads

CHUNK_CELL_COUNT = 2_000_000  # Origins times the window length.


def _forecast_past_origins(
    parameters: GlobalParameters, history: AdjustedHistory, series: Array, origin: Array, step: Array
) -> BatchForecast:
    """Return the forecasts from past origins, with the observed holidays and covariates."""
    transform = history.batch.transform.select_series(series)
    forecast = forecast_from_context(
        parameters, history.structure, history.make_context(series, origin, step), transform, False
    )
    external = history.get_external_effects(series, origin, origin + step)
    return replace(forecast, components=forecast.components | {"external": external})


def predict_one_step(
    parameters: GlobalParameters,
    panel: Panel,
    batch_range: BatchRange,
    stored: SeriesBatch,
    probabilities: Array,
    first_period: int,
) -> Array:
    """See `ForecastModel.predict_one_step`. `stored` has the scales and the adjustments of the series."""
    structure = parameters.structure
    history, _ = fit_batch(structure, parameters.pooling, load_batch(panel, batch_range, structure, stored))
    batch = history.batch
    columns = np.arange(batch_range.length)
    first_columns = np.maximum(panel.first_periods[batch.series, None] + 1, first_period) - batch.start
    series, target = np.nonzero((columns >= first_columns) & (columns <= batch.origin[:, None]))
    is_closed = read_closed_mask(panel, batch_range, structure, batch)
    factors = batch.adjustments.compute_history_factors(
        history.structure.make_calendar_grid(batch.start, batch_range.length)
    )
    result = np.full((1 + len(probabilities), *batch.z.shape), np.nan)

    def predict_chunk(rows: Array) -> None:
        step = np.ones((1, len(rows)), np.int64)
        forecast = _forecast_past_origins(parameters, history, series[rows], target[rows] - 1, step)
        forecast = replace(forecast, is_closed=is_closed[series[rows], target[rows]][None])
        if factors is not None:
            forecast = forecast.scale_outcomes(
                factors[series[rows], target[rows]], batch.adjustments.offset[series[rows]]
            )
        result[:, series[rows], target[rows]] = np.array(forecast.compute_mean_and_quantiles(probabilities))[:, 0]

    chunk_count = len(series) * structure.features.window_length // CHUNK_CELL_COUNT + 1
    rows = np.arange(len(series))
    map_in_threads(predict_chunk, np.array_split(rows, chunk_count)[: len(series)])
    return result


def compute_error_paths(
    parameters: GlobalParameters, panel: Panel, batch_range: BatchRange, stored: SeriesBatch, origin_periods: Array
) -> Array:
    """Return one batch's standardized errors [origins, steps, series].

    Each origin sees the local regression of its checkpoint, so the errors are as persistent as out-of-sample ones.
    """
    structure = parameters.structure
    batch = load_batch(panel, batch_range, structure, stored)
    statistics = CheckpointStatistics.from_regression(make_regression(structure, batch))
    coefficients = parameters.pooling.solve_checkpoints(statistics)
    history = AdjustedHistory.from_regression(
        structure, statistics.regression, coefficients, statistics.checkpoint_days
    )

    def compute_errors(series: Array, origin: Array, step: Array) -> Array:
        forecast = _forecast_past_origins(parameters, history, series, origin, step)
        return forecast.standardize_outcomes(batch.z[series, origin + step])

    return collect_error_paths(batch, origin_periods, history.find_first_origins(), structure.horizon, compute_errors)
