"""The screening signal: the target on a logarithmic scale, without its short season and linear covariate effects.

It needs no fitted model, so events cannot have distorted it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from lagwise.data.time_grid import TimeGrid
from lagwise.numerics.arrays import (
    Array,
    count_true,
    divide_quietly,
    fill_nan,
    forward_fill,
    nan_mean,
    nan_mean_square,
    nan_median,
)

QUANTILE_SAMPLE_SIZE = 400
MAX_PROFILE_CYCLES = 30
MIN_PROFILE_CYCLES = 3  # A median of fewer cycles would contain the outliers.
SIGNED_QUANTILE = 0.05  # A series is signed if this quantile is negative.
MIN_LOG_OFFSET = 0.01  # The constant added before the logarithm, as a fraction of the level,
MAX_LOG_OFFSET = 0.3  # and its value for a series that is often near zero.
MIN_COVARIATE_T = 5
POISSON_LIMIT = 3.25  # The square root of a Poisson count has a standard deviation of one half.
MIN_EXPECTED_FRACTION = 0.1  # Of the log_offset. The signal cannot tell lower levels apart.


def estimate_quantiles(values: Array, probabilities: Iterable[float]) -> Array:
    """Return [probabilities, series]: quantiles of a regular sample of `values` [series, time], skipping NaN."""
    stride = values.shape[1] // QUANTILE_SAMPLE_SIZE
    # An odd stride that is not a multiple of 3, 5 or 7 visits every phase of the usual seasons.
    while stride > 1 and np.gcd(stride, 210) > 1:
        stride -= 1
    ordered = np.sort(values[:, :: max(stride, 1)], axis=1)
    last_index = count_true(ordered == ordered).clip(1) - 1
    indices = (np.array(list(probabilities))[:, None] * last_index).round().astype(np.int64)
    return ordered[np.arange(len(values)), indices]


def select_profile_period(time_grid: TimeGrid, periods: tuple[int, ...], length: int) -> int:
    """Return the longest short season that a history of `length` periods has repeated enough; 1 if there is none."""
    candidates = [period for period in periods if length >= MIN_PROFILE_CYCLES * period]
    if time_grid.periods_per_day == 1 and time_grid.has_dates:
        candidates = [period for period in candidates if period <= 12]  # A year has no whole number of weeks or days.
    return max(candidates, default=1)


@dataclass(frozen=True, kw_only=True)
class ScreeningSignal:
    """`values` is log(y + log_offset) minus the expected deviations from the level. Grids are [series, time]."""

    y: Array  # Plus `offset`, so that it is not negative.
    values: Array
    differences: Array  # From the previous value that is present.
    offset: Array  # [series]: zero, unless the series is signed.
    log_offset: Array  # [series]
    profile: Array  # [series, period]: the short season, by period number modulo its length.
    difference_std: Array  # [series]: a robust estimate.
    is_count: Array

    @classmethod
    def from_target(
        cls, y: Array, start: int, period: int, covariates: Iterable[Array], is_count: Array, offset: Array | None
    ) -> Self:
        """Return the signal of `y`, whose first column is the period `start`. `offset` is estimated if it is None."""
        lowest, low, high = fill_nan(estimate_quantiles(y, (SIGNED_QUANTILE, 0.1, 0.9)))
        if offset is None:
            offset = np.where(lowest < 0, high - 2 * lowest, 0)
        y = (y + offset[:, None] if offset.any() else y).astype(np.float32, copy=False)
        level = high + offset
        if (is_mostly_zero := level <= 0).any():
            level[is_mostly_zero] = fill_nan(np.fmax.reduce(y[is_mostly_zero], 1)).clip(1e-20)
        fraction = (MAX_LOG_OFFSET - (low + offset) / level).clip(MIN_LOG_OFFSET, MAX_LOG_OFFSET)
        log_offset = (fraction * level).astype(np.float32)
        values: Array = np.maximum(y, 0)
        values /= log_offset[:, None]
        values += 1
        np.log(values, out=values)
        profile = _estimate_profile(values, start, period)
        if period > 1:
            values -= profile.take((start + np.arange(y.shape[1])) % period, 1)
        differences = compute_differences(values)
        for covariate in covariates:
            _remove_covariate(values, differences, covariate)
        return cls(
            y=y,
            values=values,
            differences=differences,
            offset=offset,
            log_offset=log_offset,
            profile=profile,
            difference_std=estimate_std(differences, is_count, 0.75),
            is_count=is_count,
        )

    def _compute_expected_sum(self, row: int, columns: Array, level: Array | float) -> float:
        """Return the sum of y in `columns` that would give the signal the value `level` there."""
        log_offset = self.log_offset[row]
        expected = (self.y[row, columns].clip(0) + log_offset) * np.exp(level - self.values[row, columns]) - log_offset
        return float(max(expected.sum(), MIN_EXPECTED_FRACTION * log_offset * len(columns)))

    def is_poisson_noise(self, row: int, columns: Array, level: Array) -> bool:
        """Return whether a series of integers could have its sum in `columns` by chance, if the signal is `level`."""
        total = self.y[row, columns].sum()
        if total < 0 or abs(np.sqrt(total) - np.sqrt(self._compute_expected_sum(row, columns, level))) > POISSON_LIMIT:
            return False
        return not (self.y[row] % 1 > 0).any()

    def compute_ratio(self, row: int, columns: Array, level: Array | float) -> float:
        """Return the sum of y in `columns` over the sum that would give the signal the value `level` there."""
        return float(self.y[row, columns].clip(0).sum()) / self._compute_expected_sum(row, columns, level)


def compute_differences(values: Array) -> Array:
    """Return each value minus the previous one that is present; NaN where there is no value."""
    differences = np.empty_like(values)
    differences[:, 0] = np.nan
    np.subtract(values[:, 1:], forward_fill(values)[:, :-1], out=differences[:, 1:])
    return differences


def estimate_std(values: Array, is_count: Array, probability: float) -> Array:
    """Return the standard deviation of zero-mean `values` [series, time], from a quantile of their magnitudes."""
    (quantile,) = estimate_quantiles(np.abs(values), (probability,))
    std: Array = fill_nan(quantile) / NormalDist().inv_cdf((1 + probability) / 2)
    if is_count.any():  # Most changes of sparse counts are zero, so their quantile says nothing.
        std[is_count] = np.fmax(std[is_count], np.sqrt(nan_mean_square(values[is_count])))
    return std


def _estimate_profile(values: Array, start: int, period: int) -> Array:
    """Return [series, period]: the median over cycles of each phase's deviation from the trend of its cycle."""
    first = -start % period
    cycle_count = (values.shape[1] - first) // period
    if period == 1 or cycle_count < 1:
        return np.zeros((len(values), period), np.float32)
    if cycle_count < 2 * MIN_PROFILE_CYCLES:  # Partial cycles at the ends matter in a short history.
        values = np.pad(values, ((0, 0), (start % period, -(start + values.shape[1]) % period)), constant_values=np.nan)
        first = 0
        cycle_count = values.shape[1] // period
    cycles = values[:, first : first + cycle_count * period].reshape(len(values), -1, period)
    stride = max(cycle_count // MAX_PROFILE_CYCLES, 1)
    cycles = cycles[:, (cycle_count - 1) % stride :: stride]
    means = nan_mean(cycles)
    profile = fill_nan(nan_median(np.ascontiguousarray((cycles - means[..., None]).swapaxes(1, 2))))
    slope = fill_nan(nan_median(np.diff(means))) / (stride * period) if means.shape[1] > 1 else np.zeros(len(means))
    return profile - np.outer(slope, np.arange(period) - (period - 1) / 2).astype(np.float32)


def _remove_covariate(values: Array, differences: Array, covariate: Array) -> None:
    """Subtract the linear effect of `covariate` [series or 1, time], which has no gaps, in place."""
    covariate = covariate.astype(np.float32, copy=False)
    changes = np.diff(covariate, prepend=covariate[:, :1])
    filled = fill_nan(differences)
    products = np.vecdot(filled, changes)
    slope = fill_nan(divide_quietly(products, np.vecdot(changes, changes)))
    slope *= slope * products > MIN_COVARIATE_T**2 * np.vecdot(filled, filled) / values.shape[1]
    if slope.any():
        values -= slope[:, None] * (covariate - covariate[:, -1:])
        differences[...] = compute_differences(values)
