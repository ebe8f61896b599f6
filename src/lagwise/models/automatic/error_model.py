"""The error model: a log-linear regression of the error scale, and the quantiles of the standardized errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.models.common.error_quantiles import DEFAULT_QUANTILES, TABLE_PROBABILITIES
from lagwise.numerics.arrays import Array

SLOPE_PRIOR_SAMPLE_SIZE = 150  # The prior's slopes count as this many independent values,
INTERCEPT_PRIOR_SAMPLE_SIZE = 20  # and its intercept as this many.
MIN_PENALTY = 2e-3
NEWTON_ITERATION_COUNT = 2


@dataclass(frozen=True, kw_only=True)
class ErrorModel:
    """The fitted error model."""

    coefficients: Array  # [2, 1 + features]: for errors below the forecast, and above it.
    quantiles: Array  # [buckets, scores]: of the standardized errors.

    @classmethod
    def from_coefficients(cls, coefficients: Array, bucket_count: int) -> Self:
        """Return a model with the default quantiles."""
        return cls(coefficients=coefficients, quantiles=np.tile(DEFAULT_QUANTILES, (bucket_count, 1)))

    def predict_scale(self, features: Array) -> Array:
        """Return [2, rows]: the mean absolute error on either side; for sparse counts, the variance over the mean."""
        return np.exp(self.coefficients[:, :1] + self.coefficients[:, 1:].astype(np.float32) @ features)

    def compute_tail_ratio(self) -> Array:
        """Return [2, buckets]: the 10% and 90% quantiles over those of the default distribution, at least one."""
        columns = [int(TABLE_PROBABILITIES.searchsorted(0.1)) - 1, int(TABLE_PROBABILITIES.searchsorted(0.9))]
        return np.maximum(self.quantiles[:, columns] / DEFAULT_QUANTILES[columns], 1).T


def fit_gamma_regression(features: Array, target: Array, weight: Array, prior: Array, sample_size: float) -> Array:
    """Return the intercept and slopes of a gamma regression with a log link, shrunk toward `prior`.

    Args:
        features: [features, rows]
        target: The non-negative value of each row.
        weight: The weight of each row.
        prior: The prior intercept and slopes.
        sample_size: The number of independent values that the rows are equivalent to.
    """
    if not weight.any():
        return prior
    target = target.astype(np.float32) + np.float32(1e-9)
    rank = round(0.995 * (len(target) - 1))
    target = target.clip(None, np.partition(target, rank)[rank])
    center = np.r_[0, features @ weight.astype(np.float32) / weight.sum()]
    design = np.ones((len(center), len(target)), np.float32)
    np.subtract(features, center[1:, None].astype(np.float32), out=design[1:])
    centered_prior = np.r_[prior[0] + prior @ center, prior[1:]]
    slope_penalties = np.full(len(features), MIN_PENALTY + SLOPE_PRIOR_SAMPLE_SIZE / sample_size)
    penalty = weight.sum() * np.r_[INTERCEPT_PRIOR_SAMPLE_SIZE / sample_size, slope_penalties]
    weighted = design if (weight == 1).all() else design * np.sqrt(weight, dtype=np.float32)
    inverse_hessian = np.linalg.inv(weighted @ weighted.T + np.diag(penalty))

    def compute_ratio(coefficients: Array) -> Array:
        return target / np.exp(coefficients.astype(np.float32) @ design)

    coefficients: Array = centered_prior.copy()
    mean_ratio = np.average(compute_ratio(centered_prior), weights=weight)
    coefficients[0] += np.log(mean_ratio) * sample_size / (sample_size + INTERCEPT_PRIOR_SAMPLE_SIZE)
    for _ in range(NEWTON_ITERATION_COUNT):
        score = design @ (weight * (compute_ratio(coefficients).clip(None, 8) - 1)).astype(np.float32)
        coefficients += inverse_hessian @ (score - penalty * (coefficients - centered_prior))
    coefficients[0] -= coefficients @ center
    return coefficients
