"""Moving a fitted model's origin. The cost depends on the recent rows, and not on the length of the history."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.data.panel import Panel
from lagwise.data.source_rows import get_revision_length
from lagwise.models.automatic.adjusted_history import remove_local_effects
from lagwise.models.automatic.loading import load_batch
from lagwise.models.automatic.parameters import GlobalParameters
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.training import fit_series_state, make_regression, split_cohort
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.changes import SeriesChanges
from lagwise.models.common.cohorts import BatchRange, group_cohorts
from lagwise.models.common.local_regression import HALF_LIFE_COUNT, subtract_effects
from lagwise.models.preprocessing.returns import detect_signed_series
from lagwise.models.preprocessing.sentinels import find_codes, mask_sentinels
from lagwise.models.preprocessing.spikes import MAX_SPIKE_LENGTH
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan
from lagwise.numerics.gram import NormalEquations, multiply_vectors
from lagwise.numerics.threads import map_in_threads

CONTEXT_WINDOW_COUNT = 4  # The revision windows before new rows from which their level is estimated.


def compute_retained_length(structure: ModelStructure) -> int:
    """Return the number of periods of each series that an update needs."""
    window_count = CONTEXT_WINDOW_COUNT + 3  # One to learn from, one that can be revised, and an incomplete one.
    revision_lookback = window_count * get_revision_length(structure.time_grid)
    return max(structure.lookback, revision_lookback) + structure.design.lookback + structure.time_grid.periods_per_day


@dataclass(frozen=True, kw_only=True)
class UpdateWindow:
    """The periods, in whole days, from which one update changes the coefficients."""

    start: int
    end: int


def update_model(
    parameters: GlobalParameters, states: list[SeriesState], panel: Panel, changes: SeriesChanges
) -> tuple[GlobalParameters, list[SeriesState]]:
    """Return the model at the end of `panel`. See `ForecastModel.update_series`."""
    structure = parameters.structure
    previous = SeriesState.concatenate_parameters(states)
    previous_rows = np.full(len(panel.labels), -1)  # For each series of `panel`; -1 if it is new.
    previous_rows[changes.new_indices[previous.tail.series]] = np.arange(len(changes.new_indices))
    previous_ends = np.zeros(len(previous_rows), np.int64)
    previous_ends[changes.new_indices] = changes.previous_ends
    needs_refit = _find_series_to_refit(structure, panel, previous, previous_rows, previous_ends)
    window_starts = previous.learned_end_period[previous_rows]
    window_ends = np.maximum(_compute_window_ends(structure, window_starts, panel.last_periods), window_starts)

    def update_batch(batch_range: BatchRange) -> tuple[SeriesState, Array | None]:
        series = batch_range.series
        rows = previous_rows[series]
        if not needs_refit[series[0]]:
            window = UpdateWindow(start=int(window_starts[series[0]]), end=int(window_ends[series[0]]))
            state = previous.select_series(rows)
            return _advance_state(parameters, panel, batch_range, state, previous_ends[series], window)
        error_scale = previous.covariate_error_scale
        if error_scale is not None:
            error_scale = np.where(rows[:, None] < 0, error_scale.mean(0), error_scale[rows])
        state = fit_series_state(panel, structure, parameters.pooling, batch_range)
        return replace(state, covariate_error_scale=error_scale), None

    # The series of a batch are all refitted, or all learn from the same window.
    keys = np.where(needs_refit, 0, [window_ends - window_starts + 1, window_starts * (window_ends > window_starts)])
    groups = np.where(changes.is_changed, np.unique(keys, axis=1, return_inverse=True)[1], -1)
    ranges = [
        batch_range
        for cohort in group_cohorts(panel).values()
        for group in set(groups[cohort.series].tolist()) - {-1}
        for batch_range in split_cohort(
            structure, replace(cohort, series=cohort.series[groups[cohort.series] == group]), checkpoint_count=2
        )
    ]
    results = map_in_threads(update_batch, ranges)
    new_states = [*changes.select_unchanged_states(states), *(state for state, _ in results)]
    return _add_information(parameters, results), new_states


def _add_information(parameters: GlobalParameters, results: list[tuple[SeriesState, Array | None]]) -> GlobalParameters:
    """Return `parameters` with the mean Gram matrix of the series that have learned from a later period than any."""
    pairs = [
        (state.learned_end_period, increment)
        for state, increment in results
        if increment is not None and state.learned_end_period[0] > parameters.local_end_period
    ]
    if not pairs:
        return parameters
    window = UpdateWindow(start=parameters.local_end_period, end=max(int(ends[0]) for ends, _ in pairs))
    mean_increment = np.average([increment for _, increment in pairs], 0, [len(ends) for ends, _ in pairs])
    information = _compute_forgetting_factor(parameters.structure, window) * parameters.information_matrix
    return replace(parameters, information_matrix=information + mean_increment, local_end_period=window.end)


def _find_series_to_refit(
    structure: ModelStructure, panel: Panel, previous: SeriesState, previous_rows: Array, previous_end_periods: Array
) -> Array:
    """Return whether each series is new, still has its whole history, or has left the domain of its transform."""
    starts = panel.row_offsets[:-1]
    is_old_row = panel.period <= np.repeat(previous_end_periods, panel.row_counts)
    retained_counts = np.add.reduceat(is_old_row, starts, dtype=np.int64)
    is_complete = previous.statistics.value_count[previous_rows] <= retained_counts
    is_complete &= previous_end_periods - panel.first_periods + 1 < compute_retained_length(structure)
    transform = previous.tail.transform.select_series(previous_rows)
    is_newly_signed = np.zeros(len(starts), bool)
    negative_counts = np.add.reduceat(panel.y < 0, starts, dtype=np.int64)
    for series in np.flatnonzero((negative_counts > MAX_SPIKE_LENGTH) & ~transform.is_signed).tolist():
        y = panel.y[None, starts[series] : panel.row_offsets[series + 1]]
        y = mask_sentinels(np.where(find_codes(y), np.nan, y), requires_code=True)
        is_newly_signed[series] = np.count_nonzero(y < 0) > MAX_SPIKE_LENGTH and detect_signed_series(y)[0]
    is_newly_nonzero = (np.fmax.reduceat(panel.y, starts) > 0) & (transform.magnitude == 0)
    return (previous_rows < 0) | is_complete | is_newly_signed | is_newly_nonzero


def _compute_window_ends(structure: ModelStructure, starts: Array, last_periods: Array) -> Array:
    """Return the end of the whole revision windows from each of `starts` on that can no longer be revised."""
    length = get_revision_length(structure.time_grid)
    starts = starts // structure.time_grid.periods_per_day * structure.time_grid.periods_per_day
    return starts + ((last_periods + 1 - starts) // length - 1) * length


def _compute_forgetting_factor(structure: ModelStructure, window: UpdateWindow) -> float:
    """Return the recursive least squares forgetting factor for `window`, in (0, 1]."""
    return float(0.5 ** (HALF_LIFE_COUNT * (window.end - window.start) / structure.history_length))


def _advance_state(
    parameters: GlobalParameters,
    panel: Panel,
    batch_range: BatchRange,
    state: SeriesState,
    previous_end_periods: Array,
    window: UpdateWindow,
) -> tuple[SeriesState, Array | None]:
    """Return a batch's new state, and the mean Gram matrix that `window` added for each of its series."""
    structure = parameters.structure
    periods_per_day = structure.time_grid.periods_per_day
    batch = load_batch(panel, batch_range, structure, state.tail, previous_end_periods)
    regression = make_regression(structure, batch)

    def compute_residuals(coefficients: Array) -> tuple[Array, Array]:
        adjusted, _, seasonal_effects = remove_local_effects(regression, coefficients[:, None])
        return adjusted[:, 0], subtract_effects(adjusted, seasonal_effects.values())[:, 0]

    coefficients = state.coefficients
    gram_increment = None
    adjusted, residual = compute_residuals(coefficients)
    if window.end > window.start and structure.design.terms and window.start < batch.start + batch_range.length:
        coefficients, gram_increment = _update_coefficients(
            parameters, replace(batch, z=residual), coefficients, window
        )
        adjusted, residual = compute_residuals(coefficients)
    columns = np.arange(batch_range.length)
    is_new = (batch.start + columns > previous_end_periods[:, None]) & ~np.isnan(residual)
    previous = state.statistics
    value_count = previous.value_count + is_new.sum(1)
    # The factor of a signed series' shift multiplies its offset too, which moves its earlier z.
    magnitudes = state.tail.transform.magnitude, batch.transform.magnitude
    z_shift = fill_nan(np.subtract(*(divide_quietly(batch.adjustments.offset, item) for item in magnitudes)))
    residual_sum = (previous.residual_mean + z_shift) * previous.value_count + np.where(is_new, residual, 0).sum(1)
    residual_mean = fill_nan(divide_quietly(residual_sum, value_count)).astype(np.float32)

    new_state = replace(
        state,
        tail=batch.copy_tail(structure.lookback, periods_per_day, adjusted),
        coefficients=coefficients,
        learned_end_period=np.maximum(state.learned_end_period, window.end),
        statistics=replace(previous, residual_mean=residual_mean, value_count=value_count),
    )
    return new_state, gram_increment


def _update_coefficients(
    parameters: GlobalParameters, residuals: SeriesBatch, coefficients: Array, window: UpdateWindow
) -> tuple[Array, Array | None]:
    """Return the coefficients after a recursive least squares step, and the mean Gram matrix of `window`.

    The prior information of every series is the panel's mean Gram matrix.
    """
    structure = parameters.structure
    periods_per_day = structure.time_grid.periods_per_day
    start = window.start // periods_per_day * periods_per_day - residuals.start
    first = max(start - CONTEXT_WINDOW_COUNT * get_revision_length(structure.time_grid), 0)
    end = min(window.end - residuals.start, residuals.z.shape[1])
    if end <= max(start, 0):
        return coefficients, None
    end_days = [max(start - first, 0) // periods_per_day, (end - first) // periods_per_day]
    regression = make_regression(structure, residuals.slice_time(first, end))
    cumulative = regression.accumulate_equations(regression.compute_segment_equations(end_days))
    xx = cumulative.xx[:, 1] - cumulative.xx[:, 0]
    xy = cumulative.xy[:, 1] - cumulative.xy[:, 0]
    information = xx + _compute_forgetting_factor(structure, window) * parameters.information_matrix
    equations = NormalEquations(xx=information, xy=xy + multiply_vectors(information, coefficients))
    return equations.solve_ridge(parameters.pooling.penalty, coefficients, structure.column_signs), xx.mean(0)
