"""The variance of a weighted sum of autocorrelated errors, and the standard errors that follow from it."""

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.linalg import solve_toeplitz

from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, nan_mean_square
from lagwise.numerics.least_squares import solve_least_squares

BASE_AR_ORDER = 2  # The order of the errors' autoregression, before adding the periods by which they overlap.
MAX_AR_ORDER = 48
MIN_ROWS_PER_AR_COEFFICIENT = 10
MAX_PERSISTENCE = 0.98  # The upper bound of the sum of the autoregression's coefficients.
MAX_SMOOTH_COLUMNS = 3  # The number of a regression's columns that are assumed to be smooth in time.
HOMOSCEDASTIC_PRIOR_ROWS = 8  # The weight, in rows, of the prior that the error variance is constant.
MAX_FFT_PADDING = 200
LEAST_SQUARES_TOLERANCE = 1e-6  # The distance from the least squares fit, relative to the norm of its residuals.
IDENTIFIABILITY_TOLERANCE = 1e-5


def estimate_error_spectrum(residuals: Array, overlap: int, smooth_column_count: float, fft_length: int) -> Array:
    """Return the spectrum of an autoregression fitted to `residuals`, scaled to unit variance.

    Args:
        residuals: [series, time], NaN where missing.
        overlap: The number of periods by which consecutive errors overlap. It is added to the order.
        smooth_column_count: The number of smooth columns in the regression. They absorb part of the errors'
            persistence, so the autoregression is corrected for that bias.
        fft_length: The number of points whose frequencies the spectrum is evaluated at.

    Returns:
        The one-sided spectrum [fft_length // 2 + 1].
    """
    is_observed = ~np.isnan(residuals)
    values = fill_nan(residuals).astype(np.float64)
    observed_count = int(is_observed.sum())
    length = values.shape[1]
    order = min(BASE_AR_ORDER + overlap, MAX_AR_ORDER, observed_count // MIN_ROWS_PER_AR_COEFFICIENT, length - 1)
    if order < 1 or not values.any():
        return np.ones(fft_length // 2 + 1)
    values /= np.abs(values).max()  # Their squares must not underflow.
    pair_counts = np.maximum(_sum_lagged_products(is_observed, order), 1)
    autocovariance = _sum_lagged_products(values, order) / pair_counts * (1 - np.arange(order + 1) / length)
    autocovariance[0] *= 1 + 1e-6
    coefficients = solve_toeplitz(autocovariance[:-1], autocovariance[1:])
    persistence = coefficients.sum()
    bias = (1 + persistence) * (smooth_column_count + 1) / observed_count
    coefficients[0] += min(persistence + bias, MAX_PERSISTENCE) - persistence
    frequency_response = rfft(np.r_[1, -coefficients], fft_length)
    spectrum = 1 / (np.abs(frequency_response) ** 2 + 1e-9)
    return spectrum / (_get_frequency_multiplicities(fft_length) @ spectrum / fft_length)


def compute_fft_length(length: int) -> int:
    """Return an FFT length with enough padding that the end of `length` periods does not wrap around to the start."""
    return int(next_fast_len(length + min(length, MAX_FFT_PADDING), real=True))


def compute_sum_variance(weights: Array, spectrum: Array) -> Array:
    """Return the variances [..., sums] of weighted sums over time of errors.

    Args:
        weights: [..., sums, time].
        spectrum: The errors' one-sided spectrum [..., frequencies], for `compute_fft_length(time)` points.
    """
    fft_length = compute_fft_length(weights.shape[-1])
    transform = rfft(weights, fft_length)
    power = transform.real**2 + transform.imag**2
    two_sided_spectrum = spectrum * _get_frequency_multiplicities(fft_length)
    return (power @ two_sided_spectrum[..., None])[..., 0] / fft_length


def estimate_local_variance_ratio(weights: Array, residuals: Array) -> Array:
    """Return the ratio [..., sums] of the residual variance under each sum's squared weights to the overall variance.

    Args:
        weights: [..., sums, time].
        residuals: [..., time], NaN where missing.
    """
    squared_weights = weights.astype(np.float64) ** 2
    weight_totals = squared_weights.sum(-1)
    variance = nan_mean_square(residuals)[..., None]
    relative_squares = fill_nan(divide_quietly(residuals**2, variance), 1)
    weighted_squares = (squared_weights @ relative_squares[..., None])[..., 0]
    ratio = fill_nan(divide_quietly(weighted_squares, weight_totals), 1)
    effective_sample_size = fill_nan(divide_quietly(weight_totals**2, (squared_weights**2).sum(-1)))
    total_row_count = effective_sample_size + HOMOSCEDASTIC_PRIOR_ROWS
    shrunk_ratio = (effective_sample_size * ratio + HOMOSCEDASTIC_PRIOR_ROWS) / total_row_count
    return np.maximum(shrunk_ratio, np.minimum(2 * ratio, 1))


def compute_standard_errors(
    x: Array, y: Array, coefficients: Array, series_indices: Array, periods: Array, overlap: int
) -> Array:
    """Return the standard errors [columns] of least squares coefficients fitted to independent series.

    Args:
        x: The design matrix [rows, columns].
        y: The target [rows].
        coefficients: The fitted coefficients [columns].
        series_indices: Each row's series.
        periods: Each row's period.
        overlap: The number of periods by which consecutive errors overlap.

    Returns:
        NaN for a coefficient that is not identifiable, and for all coefficients if a penalty or a bound has moved
        them from the least squares solution.
    """
    solution = solve_least_squares(x, y)
    residuals = y - x @ solution.coefficients
    distance = np.linalg.norm(x @ (coefficients - solution.coefficients))
    if distance > LEAST_SQUARES_TOLERANCE * np.linalg.norm(residuals) + 1e-12 * np.linalg.norm(y):
        return np.full(len(coefficients), np.nan)
    residuals *= np.sqrt(len(y) / (len(y) - solution.rank))
    influence = x @ solution.covariance
    series_rows = _group_rows(series_indices)
    smooth_column_count = min(solution.rank, MAX_SMOOTH_COLUMNS) / len(series_rows)
    variance = np.zeros(x.shape[1])
    for rows in series_rows:
        variance += _estimate_series_variance(
            residuals[rows], influence[rows], periods[rows], overlap, smooth_column_count
        )
    is_identifiable = np.abs(np.einsum("ij,ij->j", influence, x) - 1) < IDENTIFIABILITY_TOLERANCE
    return np.where(is_identifiable, np.sqrt(variance), np.nan)


def _group_rows(series_indices: Array) -> list[Array]:
    """Return the row indices of each series."""
    order = np.argsort(series_indices, kind="stable")
    boundaries = np.flatnonzero(np.diff(series_indices[order])) + 1
    return np.split(order, boundaries)


def _estimate_series_variance(
    residuals: Array, influence: Array, periods: Array, overlap: int, smooth_column_count: float
) -> Array:
    """Return one series' contribution [columns] to the coefficients' variance, from `influence` [rows, columns]."""
    time_indices = periods - periods.min()
    length = int(time_indices.max()) + 1
    errors = np.full((1, length), np.nan)
    errors[0, time_indices] = residuals
    weights = np.zeros((influence.shape[1], length))
    weights[:, time_indices] = influence.T
    spectrum = estimate_error_spectrum(errors, overlap, smooth_column_count, compute_fft_length(length))
    local_variance = nan_mean_square(errors) * estimate_local_variance_ratio(weights, errors[0])
    return local_variance * compute_sum_variance(weights, spectrum)


def _sum_lagged_products(values: Array, max_lag: int) -> Array:
    """Return the sum of `values` [series, time] times their lagged copy, for each lag from 0 to `max_lag`."""
    length = values.shape[1]
    lags = range(max_lag + 1)
    sums = [np.einsum("st,st->", values[:, lag:], values[:, : length - lag], dtype=np.float64) for lag in lags]
    return np.array(sums)


def _get_frequency_multiplicities(fft_length: int) -> Array:
    """Return how many frequencies of the two-sided spectrum each frequency of the one-sided spectrum represents."""
    frequencies = np.arange(fft_length // 2 + 1)
    return np.where((frequencies == 0) | (2 * frequencies == fft_length), 1.0, 2.0)
