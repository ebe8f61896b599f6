"""The choice of each series' transform."""

import numpy as np

from lagwise.models.common.transforms import LOG_POWER, TargetTransform, divide_by_magnitude
from lagwise.models.preprocessing.sparse_counts import SMALL_COUNT_ZERO_FRACTION
from lagwise.numerics.arrays import Array, count_true, fill_nan, nan_mean
from lagwise.numerics.filters import estimate_linear_slope

# The powers used when a square root, a logarithm or no transform has the highest likelihood. Forecasts gain from a
# stronger transform than the most likely one.
SELECTED_POWERS = (1 / 3, LOG_POWER, 0.5)
LOG_LIKELIHOOD_PENALTY = 2.0  # Against the logarithm and no transform.
ESTIMATION_CYCLE_COUNT = 40
ESTIMATION_LENGTH_RANGE = (250, 4000)


def compute_estimation_length(periods: tuple[int, ...]) -> int:
    """Return the number of recent periods from which a series' transform and difference scale are estimated."""
    return int(np.clip(ESTIMATION_CYCLE_COUNT * (periods[0] if periods else 1), *ESTIMATION_LENGTH_RANGE))


def select_transform(y: Array, periods: tuple[int, ...], is_count: Array) -> TargetTransform:
    """Return the transform of each row of `y` [series, time], given the seasonal `periods`.

    A series of `is_count` stays sparse counts unless preprocessing has masked nearly all its zeros.
    """
    magnitude = fill_nan(nan_mean(np.abs(y)).astype(np.float64))
    is_signed = np.asarray((y < 0).any(1))
    is_count = is_count & (count_true(y == 0) > SMALL_COUNT_ZERO_FRACTION * count_true(y == y))
    power = np.ones(len(y))
    is_transformed = ~is_signed & ~is_count & (magnitude > 0)
    if is_transformed.any():
        recent = y[is_transformed, -compute_estimation_length(periods) :]
        power[is_transformed] = _select_power(divide_by_magnitude(recent, magnitude[is_transformed]), periods)
        power[is_transformed & (power != 1) & (y == 0).any(1)] = 0.5
    return TargetTransform(
        magnitude=magnitude,
        power=power,
        is_signed=is_signed,
        is_count=is_count,
        max_value=fill_nan(np.fmax.reduce(y, 1)).astype(np.float64),
    )


def _select_power(y: Array, periods: tuple[int, ...]) -> Array:
    """Return each row's power, from the transform under which its differences have the highest likelihood."""
    if y.shape[1] < 3:
        return np.full(len(y), SELECTED_POWERS[0])
    log_y = np.log(y + np.float32(1e-30))  # A series with zeros gets the square root in any case.
    lag = periods[0] if periods and y.shape[1] > 3 * periods[0] else 1
    penalty = LOG_LIKELIHOOD_PENALTY / np.maximum(count_true(y == y), 1)
    mean_log = nan_mean(log_y[:, lag:])
    losses = []
    for power, z in ((0.5, 2 * np.sqrt(y)), (0, log_y), (1, y)):
        changes = z[:, lag:] - z[:, :-lag]
        changes = np.diff(changes) if lag > 1 else changes - nan_mean(changes)[:, None]
        change_scale = nan_mean(np.abs(changes))
        losses.append(np.log(change_scale + 1e-9) + (1 - power) * mean_log + (power != 0.5) * penalty)
    powers: Array = np.array(SELECTED_POWERS)[fill_nan(np.array(losses), np.inf).argmin(0)]
    slope = np.abs(estimate_linear_slope(y))
    rows = np.flatnonzero(slope)
    differences = np.diff(y[rows])
    powers[rows[slope[rows] > 0.9 * nan_mean(np.abs(differences))]] = 1  # A straight line is not transformed.
    return powers
