"""Each series' effects, with standard errors that allow for autocorrelated errors."""

from dataclasses import replace
from itertools import chain

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.automatic.calendar_table import tabulate_calendar_effects
from lagwise.models.automatic.contrasts import Contrast, make_contrasts
from lagwise.models.automatic.loading import load_batch, read_closed_mask
from lagwise.models.automatic.parameters import GlobalParameters
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.cohorts import BatchRange
from lagwise.models.common.local_regression import LocalRegression, subtract_effects
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, nan_mean_square
from lagwise.numerics.autocorrelation import (
    compute_fft_length,
    compute_sum_variance,
    estimate_error_spectrum,
    estimate_local_variance_ratio,
)
from lagwise.numerics.gram import NormalEquations
from lagwise.numerics.threads import map_in_threads

NUMERIC_COLUMNS = ("estimate", "stderr", "lower", "upper", "percent", "elasticity")
SMOOTH_COLUMN_COUNT = 6  # About this many columns besides the trend's are smooth enough to absorb persistent errors.
CHUNK_CELL_COUNT = 20_000_000  # Series times contrasts times periods.

type Table = tuple[Array, dict[str, Array]]  # The series of each row, and the columns.


def compute_series_effects(
    parameters: GlobalParameters, states: list[SeriesState], panel: Panel, normal_score: float, series_mask: Array
) -> Table:
    """Return the series index and the table columns of each effect of each series in `series_mask`."""
    codes = {state.tail.calendar_code for state in states}
    structures = {code: parameters.structure.select_calendar(code) for code in codes}
    last_period = int(panel.last_periods.max())
    contrasts = {
        code: make_contrasts(item, last_period) if item.design.terms else [] for code, item in structures.items()
    }

    def tabulate_batch(state: SeriesState) -> list[Table]:
        code = state.tail.calendar_code
        full_range = BatchRange.from_series(panel, state.tail.series)
        grid = structures[code].make_calendar_grid(full_range.start, full_range.length)
        row_range = replace(full_range, series=np.flatnonzero(series_mask[state.tail.series]))
        tables = []
        for chunk in row_range.split_series(CHUNK_CELL_COUNT // (full_range.length * max(len(contrasts[code]), 1))):
            selected = state.select_series(chunk.series)
            batch_range = replace(chunk, series=selected.tail.series)
            sharp_table = tabulate_calendar_effects(selected, grid, normal_score)
            if contrasts[code]:
                arguments = structures[code], parameters.pooling.penalty, selected, contrasts[code], normal_score
                tables.append(_drop_replaced_rows(_tabulate_contrasts(panel, batch_range, *arguments), sharp_table))
            tables.append(sharp_table)
        return tables

    empty = (
        np.empty(0, np.int64),
        {name: np.empty(0, str) for name in ("cause", "term")} | dict.fromkeys(NUMERIC_COLUMNS, np.empty(0)),
    )
    tables = [empty, *chain.from_iterable(map_in_threads(tabulate_batch, states))]
    series = np.concatenate([item for item, _ in tables])
    order = series.argsort(kind="stable")
    return series[order], {name: np.concatenate([item[name] for _, item in tables])[order] for name in empty[1]}


def _tabulate_contrasts(
    panel: Panel,
    batch_range: BatchRange,
    structure: ModelStructure,
    penalty: Array,
    state: SeriesState,
    contrasts: list[Contrast],
    normal_score: float,
) -> Table:
    """Return the rows of `contrasts` for the series of `state`, which `batch_range` has."""
    weights = np.array([item.weights for item in contrasts])
    batch = load_batch(panel, batch_range, structure, state.tail)
    regression = LocalRegression(structure=structure, batch=batch)
    estimate = state.coefficients @ weights.T
    stderr = _compute_standard_errors(regression, penalty, state.coefficients, weights)
    level = state.statistics.residual_mean
    values = _convert_to_target_units(structure, batch, contrasts, level, estimate, stderr, normal_score)
    is_closed = read_closed_mask(panel, batch_range, structure, batch)
    rows, indices = np.nonzero(~_find_always_closed(contrasts, is_closed, batch))
    return batch.series[rows], {
        "cause": np.array([item.cause for item in contrasts], str)[indices],
        "term": np.array([item.term for item in contrasts], str)[indices],
        **dict(zip(NUMERIC_COLUMNS, values[:, rows, indices], strict=True)),
    }


def _drop_replaced_rows(table: Table, sharp_table: Table) -> Table:
    """Return `table` without the holidays that a calendar effect of the same series and name replaces."""
    if not len(sharp_table[0]):
        return table
    keys, sharp_keys = (series.astype(str) + " " + columns["term"] for series, columns in (table, sharp_table))
    row_mask = ~np.isin(keys, sharp_keys)
    return table[0][row_mask], {name: column[row_mask] for name, column in table[1].items()}


def _find_always_closed(contrasts: list[Contrast], is_closed: Array, batch: SeriesBatch) -> Array:
    """Return [series, contrasts]: whether a series was closed in all periods of a contrast, and so has no effect."""
    is_always_closed = np.zeros((len(is_closed), len(contrasts)), bool)
    for index, contrast in enumerate(contrasts if is_closed.any() else ()):
        if contrast.periods is not None:
            columns = contrast.periods - batch.start
            columns = columns[(columns >= 0) & (columns < is_closed.shape[1])]
            is_always_closed[:, index] = is_closed[:, columns].any(1) & np.isnan(batch.z[:, columns]).all(1)
    return is_always_closed


def _compute_standard_errors(
    regression: LocalRegression, penalty: Array, coefficients: Array, contrast_weights: Array
) -> Array:
    """Return the standard errors [series, contrasts] on the scale of z."""
    grid = regression.design_grid
    trend_basis, trend_penalty = regression.trend
    target = regression.target
    knot_count = len(trend_basis)
    causes = regression.structure.design.causes
    xx = grid.compute_gram(regression.sample_weights, regression.day_weights, trend_basis, [0, grid.day_count])
    xx = xx[:, 0].astype(float)
    xx[:, :knot_count, :knot_count] += trend_penalty
    padded_contrasts = np.pad(contrast_weights, ((0, 0), (knot_count, 0))).T
    right_sides = np.broadcast_to(padded_contrasts, (len(xx), *padded_contrasts.shape))
    penalty_matrix = np.diag(np.r_[[0.0] * knot_count, penalty])
    solved = np.linalg.solve(xx + penalty_matrix, right_sides).swapaxes(1, 2)
    solved = np.broadcast_to(solved, (len(target), *solved.shape[1:]))

    def evaluate_trend(trend_coefficients: Array) -> Array:
        return np.repeat(trend_coefficients @ trend_basis, grid.periods_per_day, -1)

    # An estimate is a weighted sum of the series' values, and these are the weights.
    influence = evaluate_trend(solved[..., :knot_count]) + grid.compute_total_effect(solved[..., knot_count:], causes)
    influence = (influence * regression.cell_weights[:, None]).astype(np.float32)
    effects = grid.compute_total_effect(coefficients[:, None], causes)[:, 0]
    residual = subtract_effects(target.astype(np.float64), [effects])
    daily_sums = (fill_nan(residual) * regression.cell_weights).reshape(len(residual), -1, grid.periods_per_day).sum(2)
    trend_equations = NormalEquations(xx=xx[:, :knot_count, :knot_count], xy=daily_sums @ trend_basis.T)
    residual = residual - evaluate_trend(trend_equations.solve_ridge(np.zeros(knot_count)))

    fft_length = compute_fft_length(target.shape[1])
    smooth_count = knot_count + SMOOTH_COLUMN_COUNT
    spectra = np.array(
        [estimate_error_spectrum(row[None], grid.periods_per_day - 1, smooth_count, fft_length) for row in residual]
    )
    value_count = (target == target).sum(1)
    freedom = np.maximum(value_count - knot_count * spectra[:, 0] - len(penalty) / 2, value_count / 4 + 1e-9)
    noise_variance = fill_nan(nan_mean_square(residual)) * value_count / freedom
    variance = compute_sum_variance(influence, spectra)
    independent_variance = nan_mean_square(influence) * target.shape[1]
    # The prior mean may be wrong too, by as much as the penalty implies.
    prior_variance = (solved[..., knot_count:] ** 2 @ penalty) * fill_nan(
        divide_quietly(variance, independent_variance), 1
    )
    variance_ratio = estimate_local_variance_ratio(influence, residual)
    return np.sqrt(noise_variance[:, None] * variance_ratio * (variance + prior_variance))


def _convert_to_target_units(
    structure: ModelStructure,
    batch: SeriesBatch,
    contrasts: list[Contrast],
    level: Array,
    estimate: Array,
    stderr: Array,
    normal_score: float,
) -> Array:
    """Return [NUMERIC_COLUMNS, series, contrasts], in the units of y at each series' mean `level` of z."""
    encodings = {encoding.name: encoding for encoding in structure.encodings}
    units = np.ones(estimate.shape)
    covariate_means = np.full(estimate.shape, np.nan)  # Where an elasticity is defined.
    for index, contrast in enumerate(contrasts):
        if contrast.is_per_unit:
            encoding = encodings[contrast.cause]
            units[:, index] = encoding.scale
            if encoding.is_relative:
                covariate_means[:, index] = batch.covariate_means[contrast.cause]
                units[:, index] *= covariate_means[:, index]
    z = (estimate + np.array([0, -normal_score, normal_score])[:, None, None] * stderr).swapaxes(1, 2)
    lower_fraction = np.array([0.5 * item.is_per_unit for item in contrasts])[:, None]  # A central difference.
    invert = batch.transform.inverse_transform
    changes = invert(level + (1 - lower_fraction) * z) - invert(level - lower_fraction * z)
    effect, lower, upper = changes.swapaxes(1, 2) / units
    relative_effect = divide_quietly(effect, np.abs(invert(level.astype(np.float64)))[:, None])
    effect_stderr = (upper - lower) / (2 * normal_score)
    return np.array([effect, effect_stderr, lower, upper, 100 * relative_effect, relative_effect * covariate_means])
