"""Seasonal-trend decomposition by backfitting. Each smoother's width is selected by leave-one-out cross-validation."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, forward_fill, nan_mean, nan_mean_square

BACKFITTING_ITERATIONS = 3
SEASONAL_WIDTHS = (7, 17, 45)  # In cycles. A season either changes over about one of these widths, or is constant.
MIN_TREND_WIDTH = 3
TREND_WIDTH_RATIO = 2  # Between consecutive candidate widths.
MIN_GAP_COVERAGE = 0.25  # A missing value gets a local fit only if this fraction of the kernel's weight is observed.
SPECTRAL_PEAK_RATIO = 8  # A harmonic with this many times the noise power is not averaged with its neighbors.
SPECTRUM_SMOOTHING_WIDTH = 9  # In harmonics.


class _SmootherFit(NamedTuple):
    """A linear smoother's fitted values, and the weight of each observation in its own fitted value."""

    fitted: Array
    leverage: Array


def decompose_series(y: Array, periods: Sequence[float]) -> tuple[Array, list[Array]]:
    """Return the trend and one season for each of the ascending `periods`, all shaped like `y` [series, time].

    `y` is NaN where missing.
    """
    min_width = int(max([MIN_TREND_WIDTH, *periods])) | 1
    seasons = [np.zeros_like(y) for _ in periods]
    trend = _interpolate_gaps(_fit_local_linear(y, min_width).fitted)
    for iteration in range(BACKFITTING_ITERATIONS if periods else 1):
        for i, period in enumerate(periods):
            partial_residual = y - trend - sum(seasons) + seasons[i]
            seasons[i] = _fit_season(partial_residual, period, periods[:i], SEASONAL_WIDTHS if iteration else ())
        if iteration or not periods:
            adjusted = y - sum(seasons)
            trend = _interpolate_gaps(_select_best_fit(adjusted, _generate_trend_fits(adjusted, min_width)))
    return trend, seasons


def _generate_trend_fits(y: Array, min_width: int) -> Iterator[_SmootherFit]:
    """Yield two candidates per width: a local linear fit, and that fit after twicing, which follows curves better."""
    width = min_width
    while width <= max(min_width, y.shape[1]):
        odd_width = width | 1
        fit = _fit_local_linear(y, odd_width)
        yield fit
        correction = fill_nan(_fit_local_linear(y - fit.fitted, odd_width).fitted)
        yield _SmootherFit(fitted=fit.fitted + correction, leverage=fit.leverage * 4 / 3)
        width *= TREND_WIDTH_RATIO


def _interpolate_gaps(values: Array) -> Array:
    """Replace NaN in `values` [series, time] by linear interpolation, in place, and return `values`."""
    time = np.arange(values.shape[1])
    is_missing = np.isnan(values)
    for row in np.flatnonzero(is_missing.any(1) & ~is_missing.all(1)):
        is_observed = ~is_missing[row]
        values[row] = np.interp(time, time[is_observed], values[row, is_observed])
    return values


def _apply_triangular_filter(values: Array, width: int) -> Array:
    """Return `values` convolved along axis 1 with a triangular kernel whose peak is `1 / width`."""
    radius = width // 2
    padding = [(0, 0), (radius, radius), *[(0, 0)] * (values.ndim - 2)]
    first_pass = uniform_filter1d(np.pad(values, padding), width, 1, mode="constant")
    return uniform_filter1d(first_pass, width, 1, mode="constant")[:, radius : radius + values.shape[1]]


def _fit_local_linear(y: Array, width: int) -> _SmootherFit:
    """Return the local linear regression of `y` [series, time] on time. It is NaN far inside a gap."""
    is_observed = ~np.isnan(y)
    indicator = (is_observed[:1] if is_observed.all() else is_observed).astype(np.float64)
    time = (np.arange(y.shape[1]) - y.shape[1] / 2) / width
    coverage = _apply_triangular_filter(indicator, width)
    coverage[coverage < 1e-9] = np.nan

    def compute_local_mean(values: Array) -> Array:
        return _apply_triangular_filter(values, width) / coverage

    filled = fill_nan(y)
    time_mean = compute_local_mean(indicator * time)
    time_variance = compute_local_mean(indicator * time**2) - time_mean**2 + 1e-7
    y_mean = compute_local_mean(filled)
    slope = (compute_local_mean(filled * time) - time_mean * y_mean) / time_variance
    time_offset = np.where((indicator > 0) | (coverage > MIN_GAP_COVERAGE), time - time_mean, np.nan)
    return _SmootherFit(
        fitted=y_mean + slope * time_offset, leverage=(1 + time_offset**2 / time_variance) / (width * coverage)
    )


def _select_best_fit(y: Array, fits: Iterable[_SmootherFit]) -> Array:
    """Return, for each series of `y` [series, ...], the fitted values with the lowest leave-one-out error."""
    best_fitted = np.full_like(y, np.nan)
    min_error = np.full(len(y), np.inf)
    for fitted, leverage in fits:
        residuals = (y - fitted) / np.maximum(1 - leverage, 1e-3)
        error = fill_nan(nan_mean_square(residuals.reshape(len(y), -1)), 1e300)
        is_better = error < min_error
        best_fitted[is_better] = fitted[is_better]
        min_error[is_better] = error[is_better]
    return best_fitted


def _fit_season(y: Array, period: float, shorter_periods: Sequence[float], widths: Sequence[int]) -> Array:
    """Return the season [series, time] of `y`: a mean profile, plus a drift smoothed over one of `widths` cycles."""
    time = np.arange(y.shape[1])
    cycle_indices, phases = (indices.astype(np.int64) for indices in np.divmod(time, period))
    cycle_length = int(np.ceil(period))
    cycles = np.full((len(y), cycle_indices[-1] + 1, cycle_length), np.nan)
    cycles[:, cycle_indices, phases] = y
    indicator = (~np.isnan(cycles)).astype(np.float64)
    counts = indicator.sum(1)
    profile = divide_quietly(fill_nan(cycles).sum(1), counts)
    deviations = cycles - profile[:, None]
    drift = _select_best_fit(deviations, _generate_drift_fits(deviations, indicator, widths))
    residual_variance = nan_mean_square((deviations - drift).reshape(len(y), -1))
    degrees_of_freedom = np.maximum(nan_mean(counts) - 1, 0.5)
    noise_variance = fill_nan(residual_variance / degrees_of_freedom)
    profile = _denoise_profile(fill_nan(forward_fill(profile)), noise_variance)
    season = profile[:, None] + fill_nan(drift)
    # Remove the components that the trend (period 1) or a shorter season can represent.
    divisors = [int(shorter) for shorter in shorter_periods if shorter % 1 == 0 and period % shorter == 0]
    for divisor in (1, *divisors):
        subcycles = season.reshape(*season.shape[:2], -1, divisor)
        subcycles -= subcycles.mean(2, keepdims=True)
    return season[:, cycle_indices, phases]


def _generate_drift_fits(deviations: Array, indicator: Array, widths: Sequence[int]) -> Iterator[_SmootherFit]:
    """Yield zero drift, then `deviations` [series, cycles, period] smoothed across cycles with each of `widths`."""
    mean_leverage = divide_quietly(np.ones(1), indicator.sum(1))
    yield _SmootherFit(fitted=np.zeros_like(deviations), leverage=mean_leverage[:, None])
    for width in widths:
        if 2 * width < deviations.shape[1]:
            coverage = np.maximum(_apply_triangular_filter(indicator, width), 0.1 / width)
            fitted = _apply_triangular_filter(fill_nan(deviations), width) / coverage
            yield _SmootherFit(fitted=fitted, leverage=1 / (width * coverage))


def _denoise_profile(profile: Array, noise_variance: Array) -> Array:
    """Return `profile` [series, period] after Wiener filtering, given each value's `noise_variance` [series]."""
    transform = np.fft.rfft(profile)
    power = np.abs(transform) ** 2
    noise_power = noise_variance[:, None] * profile.shape[1]
    peak_threshold = SPECTRAL_PEAK_RATIO * noise_power
    smoothed_power = uniform_filter1d(np.minimum(power, peak_threshold), SPECTRUM_SMOOTHING_WIDTH, 1)
    power = np.maximum(smoothed_power, power * (power > peak_threshold))
    noise_fraction = fill_nan(divide_quietly(noise_power, power))
    return np.fft.irfft(transform * np.maximum(1 - noise_fraction, 0), profile.shape[1])
