"""Filters over windows of history. The last axis is time, oldest first, and NaN is skipped.

Every filter has a fixed lookback, so the only state that it needs is the tail of each series.
"""

from functools import lru_cache

import numpy as np

from lagwise.numerics.arrays import (
    Array,
    count_true,
    divide_quietly,
    fill_nan,
    forward_fill,
    nan_mean,
    nan_mean_square,
    recompute_nan_rows,
    sum_rows,
)

MIN_DECAY = 1e-3
MIN_EXPONENTIAL_WEIGHT = 1e-20  # Smaller weights are set to zero, because subnormal arithmetic is very slow.
LINEARITY_SCREEN_LENGTH = 48  # This many of the latest values suffice to show that a long row is not linear.
MIN_SLOPE_DIFFERENCE_COUNT = 3
LINEARITY_EXPONENT = 8  # A higher exponent shrinks the slope of a noisy row toward zero more strongly.


def compute_weighted_means(window: Array, weights: Array) -> Array:
    """Return the means [..., filters] of `window` [..., time] under `weights` [time, filters]."""
    rows = window.reshape(-1, window.shape[-1])
    weights = weights.astype(window.dtype)

    def recompute_means(filled: Array, indicator: Array) -> Array:
        return divide_quietly(_compute_weighted_sums(filled, weights), _compute_weighted_sums(indicator, weights))

    means = _compute_weighted_sums(rows, weights / weights.sum(0))
    return recompute_nan_rows(means, rows, recompute_means).reshape(*window.shape[:-1], -1)


def _compute_weighted_sums(rows: Array, weights: Array) -> Array:
    """Return `rows @ weights` in column-major order, so that each filter's results are contiguous."""
    return (weights.T @ rows.T).T


@lru_cache(maxsize=256)
def make_exponential_weights(length: int, spans: tuple[float, ...]) -> Array:
    """Return exponential weights [length, spans], each with the mean age of an unweighted mean of `span` values.

    A span of 1 selects the latest observed value.
    """
    decay = np.maximum(1 - 2 / (np.array(spans) + 1), MIN_DECAY)
    weights = decay ** np.arange(length - 1, -1, -1)[:, None]
    return np.where(weights > MIN_EXPONENTIAL_WEIGHT, weights, 0)


def compute_exponential_means(window: Array, spans: tuple[float, ...]) -> Array:
    """Return the exponentially weighted means [..., spans] at the end of `window` [..., time]."""
    return compute_weighted_means(window, make_exponential_weights(window.shape[-1], spans))


def compute_mean_positions(window: Array, spans: tuple[float, ...]) -> Array:
    """Return the weighted mean time index [rows, spans] of each exponential mean of `window` [rows, time]."""
    time_indices = np.arange(window.shape[1], dtype=window.dtype)
    positions = np.tile(compute_exponential_means(time_indices, spans), (len(window), 1))
    has_missing = np.isnan(sum_rows(window))
    if has_missing.any():
        positions[has_missing] = compute_exponential_means(window[has_missing] * 0 + time_indices, spans)
    return positions


def compute_trailing_mean(values: Array, width: int) -> Array:
    """Return the mean of the last `width` values at each time of `values` [rows, time], which must have no NaN.

    Each row is padded on the left with its first value.
    """
    padded = np.concatenate([np.repeat(values[:, :1], width, 1), values], 1)
    cumulative_sums = padded.cumsum(1, dtype=np.float64)
    return np.asarray((cumulative_sums[:, width:] - cumulative_sums[:, :-width]) / width, dtype=values.dtype)


def compute_centered_mean(values: Array, width: int) -> Array:
    """Return the float32 mean of the values within `width // 2` of each time of `values` [rows, time]."""
    is_missing = np.isnan(values)
    sums = _compute_centered_sum(np.where(is_missing, 0, values), width // 2)
    return divide_quietly(sums, _compute_centered_sum(~is_missing, width // 2))


def _compute_centered_sum(values: Array, radius: int) -> Array:
    """Return the float32 sum of the values within `radius` of each time of `values` [rows, time]."""
    cumulative_sums = np.pad(values, ((0, 0), (radius + 1, radius))).cumsum(1, dtype=np.float32)
    width = 2 * radius + 1
    return cumulative_sums[:, width:] - cumulative_sums[:, :-width]


def compute_spike_excess(values: Array, threshold: Array, period: int) -> Array:
    """Return the signed excess [rows, time] of each value over the range of its lags 1, 2 and `period`.

    The range is widened by `threshold` [rows] on each side. Only the first value after a jump is a spike: a second
    value that agrees with it is a new level.
    """
    # In a flat buffer where NaN padding precedes each row, every operation is one contiguous pass.
    padding = max(period, 2)
    padded = np.full((len(values) + 1, padding + values.shape[1]), np.nan, values.dtype)
    padded[1:, padding:] = values
    flat = padded.ravel()
    start = padded.shape[1]
    current, lag_1, lag_2, seasonal_lag = (
        flat[start - lag : len(flat) - lag].reshape(len(values), -1) for lag in (0, 1, 2, period)
    )
    upper = np.fmax(lag_1, lag_2)
    lower = np.fmin(lag_1, lag_2)
    np.fmax(upper, seasonal_lag, out=upper)
    np.fmin(lower, seasonal_lag, out=lower)
    upper += threshold[:, None]
    lower -= threshold[:, None]
    clipped = np.maximum(current, lower, out=lower)
    np.minimum(clipped, upper, out=clipped)
    return fill_nan(np.subtract(current, clipped, out=clipped)[:, padding:])


def estimate_linear_slope(values: Array) -> Array:
    """Return the mean difference [rows] of each nearly linear row of `values` [rows, time], and about 0 for others."""
    slopes = np.zeros(len(values), values.dtype)
    rows = np.arange(len(values))
    if values.shape[1] > 2 * LINEARITY_SCREEN_LENGTH:
        differences = np.diff(values[:, -LINEARITY_SCREEN_LENGTH:])
        is_nonlinear = nan_mean(differences) ** 2 < nan_mean_square(differences) / 3
        rows = np.flatnonzero(~is_nonlinear)
    if len(rows):
        differences = np.diff(values if len(rows) == len(values) else values[rows])
        has_enough_values = count_true(differences == differences) >= MIN_SLOPE_DIFFERENCE_COUNT
        mean_differences = np.where(has_enough_values, nan_mean(differences), 0)
        linearity = divide_quietly(mean_differences**2, nan_mean_square(differences))
        slopes[rows] = mean_differences * fill_nan(linearity) ** LINEARITY_EXPONENT
    return slopes


def detrend_cycles(window: Array, period: int) -> Array:
    """Return `window` [rows, time] as [rows, cycles, period], minus a line through the mean of each cycle."""
    cycles = window.reshape(len(window), -1, period)
    means = nan_mean(cycles)
    slopes = np.gradient(forward_fill(means), axis=1) if means.shape[1] > 1 else np.zeros_like(means)
    centered_phases = (np.arange(period) - (period - 1) / 2) / period
    basis = np.stack([np.ones(period), centered_phases]).astype(window.dtype)
    trend = (np.stack([means, slopes], -1).reshape(-1, 2) @ basis).reshape(cycles.shape)
    return np.subtract(cycles, trend, out=trend)


def compute_seasonal_profiles(cycles: Array, spans: tuple[float, ...]) -> Array:
    """Return the exponentially weighted means [rows, spans, period] over axis 1 of `cycles` [rows, cycles, period]."""
    weights = make_exponential_weights(cycles.shape[1], spans).T.astype(cycles.dtype)
    means = (weights / weights.sum(1, keepdims=True)) @ cycles
    return recompute_nan_rows(
        means, cycles, lambda filled, indicator: fill_nan(divide_quietly(weights @ filled, weights @ indicator))
    )
