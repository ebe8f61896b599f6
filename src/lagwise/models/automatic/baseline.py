"""The baseline forecast: the local regression's seasons, a seasonal index and a recent level.

Arrays are [origins], [origins, time] or [steps, origins].
"""

from dataclasses import dataclass

import numpy as np

from lagwise.models.automatic.context import OriginContext
from lagwise.models.automatic.structure import UNIFORM_SPAN, ModelStructure
from lagwise.numerics.arrays import Array, fill_nan, nan_mean_square
from lagwise.numerics.filters import (
    compute_exponential_means,
    compute_seasonal_profiles,
    detrend_cycles,
    estimate_linear_slope,
)

EPSILON = 1e-9
LINE_TEST_LENGTH = 40  # The number of recent values that are tested for being a straight line.
MIN_SMOOTHED_PERIOD = 12  # A season this long also gets a profile that is smoothed over adjacent phases.


@dataclass(frozen=True, kw_only=True)
class BaselineForecast:
    """The baseline, and the intermediate results that the features reuse."""

    components: dict[str, Array]  # By cause.
    total: Array
    window: Array  # Recent residuals, without the seasonal index and the level.
    slope: Array  # Zero, unless the series is a straight line.
    profiles: dict[str, Array]  # Several estimates of the shortest season at each target, by feature name.
    shrinkage_weight: Array  # The fraction of the seasonal index that is not noise.


def compute_baseline(structure: ModelStructure, context: OriginContext) -> BaselineForecast:
    """Return the baseline at each target of `context`."""
    config = structure.features
    window = context.residual.window(config.window_length)
    slope = estimate_linear_slope(window[:, -LINE_TEST_LENGTH:]).astype(np.float32)
    if (is_line := np.abs(slope) > EPSILON).any():
        window[is_line] -= slope[is_line, None] * np.arange(1 - config.window_length, 1, dtype=np.float32)
    components = {**context.target_seasons, "trend": slope * context.step.astype(np.float32)}
    profiles = {}
    shrinkage_weight = np.zeros(len(window), np.float32)
    if structure.seasons:
        season = structure.seasons[0]
        estimates, shrinkage_weight = _estimate_profiles(
            window, season.period, config.profile_spans, context.statistics.value_count
        )
        profiles = _evaluate_profiles(estimates, config.profile_spans, context.step)
        profiles["seasonal_index"] = profiles[f"profile_{config.profile_spans[0]}"] * shrinkage_weight
        components[season.cause] = components.get(season.cause, 0) + profiles["seasonal_index"]
        window.reshape(len(window), -1, season.period)[...] -= (estimates[:, 0] * shrinkage_weight[:, None])[:, None]
    if structure.time_grid.periods_per_day > 1:
        level_span = config.recent_length
    else:
        level_span = 4 if config.recent_length < 7 else 8
    recent_mean, window_mean = compute_exponential_means(window, (level_span, UNIFORM_SPAN)).T
    components["level"] = fill_nan(recent_mean, fill_nan(window_mean, context.statistics.residual_mean))
    window -= components["level"][:, None]
    return BaselineForecast(
        components=components,
        total=np.asarray(sum(components.values())),
        window=window,
        slope=slope,
        profiles=profiles,
        shrinkage_weight=shrinkage_weight,
    )


def _estimate_profiles(window: Array, period: int, spans: tuple[int, ...], value_count: Array) -> tuple[Array, Array]:
    """Return the seasonal profiles [origins, spans, period], and the James-Stein weight of the first."""
    cycles = detrend_cycles(window, period)
    estimates = compute_seasonal_profiles(cycles, spans)
    cycle_count = np.minimum(value_count, window.shape[1]) / period
    signal_variance = nan_mean_square(estimates[:, 0])
    total_variance = fill_nan(nan_mean_square(cycles.reshape(window.shape)))
    residual_variance = np.maximum(total_variance - nan_mean_square(estimates[:, -1]), 0)
    noise_variance = residual_variance * cycle_count / np.maximum(cycle_count - 1, 0.01) / np.clip(cycle_count, 1, 10)
    weight = np.maximum(1 - noise_variance / (signal_variance + EPSILON**2), 0)
    return estimates, np.where(cycle_count > 1.2, weight, 0).astype(np.float32)


def _evaluate_profiles(estimates: Array, spans: tuple[int, ...], step: Array) -> dict[str, Array]:
    origins = np.arange(len(estimates))
    period = estimates.shape[-1]
    phase = (step - 1) % period
    profiles = {f"profile_{span}": estimates[origins, index, phase] for index, span in enumerate(spans)}
    if period >= MIN_SMOOTHED_PERIOD:
        previous, current, following = (estimates[origins, 0, (phase + k) % period] for k in (-1, 0, 1))
        profiles["profile_smoothed"] = (previous + current + following) / 3
    return profiles
