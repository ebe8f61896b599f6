"""The volatility at an origin: how far recent values deviate from their local level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.models.automatic.baseline import EPSILON, BaselineForecast
from lagwise.models.automatic.context import OriginContext
from lagwise.models.automatic.structure import UNIFORM_SPAN, ModelStructure
from lagwise.numerics.arrays import Array, fill_nan, forward_fill, nan_mean, nan_mean_square
from lagwise.numerics.filters import compute_exponential_means

MIN_VALUE_COUNT = 8  # With fewer values, a series' own volatility is unreliable,
DEFAULT_VOLATILITY = 0.3  # and part of this is added.
FLOOR_FRACTION = 0.1  # Of the series' difference scale, so that a constant window does not imply certainty.
MAX_ERROR_SCALE_FACTOR = 1.2


@dataclass(frozen=True, kw_only=True)
class Volatility:
    """Mean absolute deviations from the local level. Arrays are [origins] unless noted."""

    deviations: Array  # [origins, time]
    floor: Array
    overall: Array  # Over the whole window,
    recent: list[Array]  # and over three spans, shortest first.
    unit: Array  # Of the residual regression's features and target. Sparse counts are not scaled.
    level_uncertainty: Array  # The part of the floor that comes from having too few values to estimate the level.

    @classmethod
    def from_baseline(cls, structure: ModelStructure, context: OriginContext, baseline: BaselineForecast) -> Self:
        """Return the volatility of the window of `baseline`."""
        length = structure.features.recent_length
        statistics = context.statistics
        blocks = baseline.window[:, baseline.window.shape[1] % length :].reshape(len(baseline.window), -1, length)
        level = forward_fill(nan_mean(blocks))
        level[:, 1:] = (level[:, 1:] + level[:, :-1]) / 2
        deviations: Array = blocks - level[..., None]
        np.abs(deviations, out=deviations)
        deviations = deviations.reshape(len(blocks), -1)
        spans = (max(3, length // 4), 2 * length, 10 * length, UNIFORM_SPAN)
        *recent_means, overall_mean = compute_exponential_means(deviations, spans).T
        level_uncertainty = np.maximum(1 - (statistics.value_count - 1) / MIN_VALUE_COUNT, 0) ** 2 * DEFAULT_VOLATILITY
        # After a long gap the window has too few values to estimate the noise, so the older history's scale is used.
        present_count = np.count_nonzero(deviations == deviations, 1)
        required_count = min(deviations.shape[1] / 4, 4 * MIN_VALUE_COUNT)
        gap_fraction = np.maximum(1 - present_count / required_count, FLOOR_FRACTION)
        fraction = np.where(statistics.value_count > present_count + required_count, gap_fraction, FLOOR_FRACTION)
        floor = (fraction * statistics.difference_scale + level_uncertainty + EPSILON).astype(np.float32)
        overall = fill_nan(overall_mean, statistics.difference_scale) + floor
        recent = [fill_nan(mean + floor, overall) for mean in recent_means]
        return cls(
            deviations=deviations,
            floor=floor,
            overall=overall,
            recent=recent,
            unit=np.where(context.is_count, 1, (recent[1] + 2 * recent[2] + overall) / 4).astype(np.float32),
            level_uncertainty=level_uncertainty,
        )

    def compute_max_error_scale(self, window: Array, step: Array) -> Array:
        """Return [2, steps, origins]: the largest error scale below and above, from the semivariances of `window`.

        Without this limit, the error model would extrapolate far beyond its training range after a shock.
        """
        mean_square = nan_mean_square(window)
        upper_square = nan_mean_square(window.clip(0))
        semivariance = 2 * np.array([mean_square - upper_square, upper_square])
        variance = fill_nan(np.minimum(semivariance, mean_square - nan_mean(window) ** 2))
        std = np.sqrt(variance.clip(0))[:, None]
        diffusion = (self.overall - self.level_uncertainty) * np.sqrt(step, dtype=np.float32)
        return MAX_ERROR_SCALE_FACTOR * (std + self.level_uncertainty + diffusion)

    def compute_log_ratio(self, scale: Array) -> Array:
        """Return the logarithm of `scale` relative to the overall volatility, or zero where it is missing."""
        return fill_nan(np.log((scale + self.floor) / self.overall))
