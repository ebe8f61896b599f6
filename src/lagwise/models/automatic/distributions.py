"""The predictive distributions of continuous series and of sparse counts: how each is trained and evaluated.

An instance describes the errors of some origins. Its arrays, and every z, are [steps, origins].
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from lagwise.models.automatic.baseline import BaselineForecast
from lagwise.models.automatic.error_model import ErrorModel, fit_gamma_regression
from lagwise.models.automatic.features import FeatureMatrices
from lagwise.models.automatic.prior import load_prior_scale_coefficients, load_prior_weights
from lagwise.models.automatic.residual_weights import GatedWeights, compute_horizon_bucket, count_horizon_buckets
from lagwise.models.automatic.sampling import TrainingSample
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.volatility import Volatility
from lagwise.models.common.error_quantiles import (
    DEFAULT_QUANTILES,
    DEFAULT_QUANTILES_WEIGHT,
    TABLE_SCORES,
    compute_normal_scores,
    compute_normal_weights,
    interpolate_quantiles,
    tabulate_quantiles,
)
from lagwise.models.common.transforms import LOG_POWER, TargetTransform
from lagwise.numerics.arrays import Array, collapse_equal_rows, divide_quietly
from lagwise.numerics.counts import compute_negative_binomial_quantiles

# The future has rarer events than the sample: beyond the 80% interval, quantiles grow by this much per normal score.
TAIL_INFLATION = 0.15
MIN_BUCKET_ERROR_COUNT = 50  # A horizon bucket with more errors has quantiles of its own.
MEAN_SCORES = np.linspace(-2.8, 2.8, 15)  # The normal scores over which the mean is integrated.
MAX_TAIL_RATIO = (
    6  # In the mean, no outcome exceeds the median by more than this multiple of the 79% quantile's excess,
)
MAX_PEAK_RATIO = 2  # nor this multiple of the recent peak.
MAX_LOG_ERROR_SCALE = 1  # Above the forecast, under a logarithm.
MIN_DISPERSION = 1.02
PRIOR_DISPERSION = 1.5
MIN_RELATIVE_COUNT_MEAN = 0.02


@dataclass(frozen=True, kw_only=True)
class ScaleEstimate:
    """The error model's prediction for the origins of one distribution, and the context that limits it."""

    error_model: ErrorModel
    scale: Array  # [2, steps, origins]: below and above the forecast.
    bucket: Array
    transform: TargetTransform
    origins: Array | slice  # Their indices in `baseline`, `volatility` and `step`, which cover the whole batch.
    baseline: BaselineForecast
    volatility: Volatility
    step: Array


@dataclass(frozen=True, kw_only=True)
class ContinuousDistribution:
    """Errors of z with a scale on each side of the center, and empirical quantiles."""

    name: ClassVar[str] = "continuous"
    is_count: ClassVar[bool] = False
    is_robust: ClassVar[bool] = True  # The center of z is its median.

    scale: Array  # [2, steps, origins]: the mean absolute error below and above the center.
    peak: Array  # [origins]: the highest recent z, relative to the current level.
    bucket: Array
    quantiles: Array  # [buckets, scores]
    transform: TargetTransform

    @staticmethod
    def make_prior_weights(structure: ModelStructure, features: FeatureMatrices) -> GatedWeights:
        """Return the prior of the residual regression."""
        return load_prior_weights(structure, features.names)

    @staticmethod
    def make_error_features(scale_features: Array, correction: Array, magnitude: Array) -> Array:
        """Return the error model's features: `scale_features`, and the size of the residual `correction`."""
        correction_size = np.log1p(np.abs(correction))
        return np.vstack([scale_features, correction_size], dtype=np.float32)

    @classmethod
    def fit_error_model(cls, structure: ModelStructure, sample: TrainingSample, correction: Array) -> ErrorModel:
        """Return the error model, given the out-of-fold `correction` of each row of `sample`."""
        features = cls.make_error_features(sample.features.scale, correction, sample.magnitude)
        error = sample.y - correction
        absolute_error = np.abs(error)
        sample_size = sample.effective_sample_size
        prior = load_prior_scale_coefficients(structure, sample.features.names)
        symmetric = fit_gamma_regression(features, absolute_error, np.ones(len(error)), prior, sample_size)
        coefficients = [
            fit_gamma_regression(
                features.take(rows, 1), absolute_error[rows], np.ones(len(rows)), symmetric, sample_size / 2
            )
            for rows in (np.flatnonzero(error < 0), np.flatnonzero(error >= 0))
        ]
        bucket_count = count_horizon_buckets(structure.horizon)
        model = ErrorModel.from_coefficients(np.array(coefficients), bucket_count)
        quantiles = model.quantiles
        if len(error):
            standardized = error / np.where(error < 0, *model.predict_scale(features))
            empirical = _tabulate_bucket_quantiles(standardized, sample.features.step, bucket_count)
            quantiles = quantiles + (empirical - DEFAULT_QUANTILES) * sample_size / (
                sample_size + DEFAULT_QUANTILES_WEIGHT
            )
        distance = np.abs(TABLE_SCORES)
        inflated = quantiles * (1 + TAIL_INFLATION * (distance - 1.2).clip(0))
        return replace(model, quantiles=np.maximum.accumulate(inflated, axis=1))

    @classmethod
    def from_estimate(cls, estimate: ScaleEstimate) -> Self:
        """Return the distribution, with its scale limited by the recent variation."""
        window = estimate.baseline.window
        max_scale = estimate.volatility.compute_max_error_scale(window, estimate.step)[..., estimate.origins]
        is_log = estimate.transform.power == LOG_POWER
        np.minimum(max_scale[1], MAX_LOG_ERROR_SCALE, out=max_scale[1], where=is_log)
        max_scale /= estimate.error_model.compute_tail_ratio()[:, estimate.bucket]
        return cls(
            scale=np.minimum(estimate.scale, max_scale),
            peak=np.fmax.reduce(window[estimate.origins], 1, initial=0),
            bucket=estimate.bucket,
            quantiles=estimate.error_model.quantiles,
            transform=estimate.transform,
        )

    def add_error(self, error_scale: Array) -> Self:
        """Return the distribution with an independent error of `error_scale` added."""
        return replace(self, scale=np.hypot(self.scale, error_scale))

    def _evaluate_scores(self, z: Array, scores: Array) -> Array:
        """Return [scores, steps, origins]: y at the normal `scores`."""
        table = interpolate_quantiles(self.quantiles, scores[:, None], np.arange(len(self.quantiles)))
        standardized = table[:, collapse_equal_rows(self.bucket.T).T]
        values: Array = np.where(standardized < 0, self.scale[0], self.scale[1])
        values *= standardized
        values += z
        return self.transform.inverse_transform(values)

    def compute_mean(self, z: Array) -> Array:
        """Return the mean of y if the center is `z`."""
        values = self._evaluate_scores(z, MEAN_SCORES)
        # After the inverse of a logarithm, the upper tail, which is the least certain part, would dominate the mean.
        median = values[len(values) // 2]
        upper_quantile = values[len(values) // 2 + 2]
        peak = self.transform.inverse_transform(z + self.peak)
        peak_limit = np.where(self.transform.is_signed, np.inf, MAX_PEAK_RATIO * peak)
        limit = np.maximum(peak_limit, median).clip(None, median + MAX_TAIL_RATIO * (upper_quantile - median))
        np.minimum(values, limit, out=values)
        return np.tensordot(compute_normal_weights(MEAN_SCORES), values, 1)

    def compute_quantiles(self, probabilities: Array, z: Array, factor: Array | None = None) -> Array:
        """Return [probabilities, steps, origins]: the quantiles of `factor` × y if the center is `z`."""
        quantiles = self._evaluate_scores(z, compute_normal_scores(probabilities))
        return quantiles if factor is None else quantiles * factor

    def standardize_errors(self, z: Array, error: Array) -> Array:
        """Return `error`, an outcome minus the center `z`, in approximate standard deviations."""
        return error / (np.where(error < 0, self.scale[0], self.scale[1]) * np.sqrt(np.pi / 2))


def _tabulate_bucket_quantiles(errors: Array, step: Array, bucket_count: int) -> Array:
    """Return [buckets, scores]: the mean of each horizon bucket's quantiles and those of all `errors`."""
    overall = tabulate_quantiles(errors)
    buckets = compute_horizon_bucket(step)
    by_bucket = (errors[buckets == bucket] for bucket in range(bucket_count))
    tables = [tabulate_quantiles(values) if len(values) > MIN_BUCKET_ERROR_COUNT else overall for values in by_bucket]
    return (np.array(tables) + overall) / 2


@dataclass(frozen=True, kw_only=True)
class CountDistribution:
    """A negative binomial distribution of y."""

    name: ClassVar[str] = "count"
    is_count: ClassVar[bool] = True
    is_robust: ClassVar[bool] = False  # The center of z is its mean.

    dispersion: Array  # The variance over the mean.
    magnitude: Array  # [origins]

    @staticmethod
    def make_prior_weights(structure: ModelStructure, features: FeatureMatrices) -> GatedWeights:
        """Return a zero prior, since the simulated series have no sparse counts."""
        return GatedWeights.make_zero(features.regression[:, :0], features.meta, 1)

    @staticmethod
    def make_error_features(scale_features: Array, correction: Array, magnitude: Array) -> Array:
        """Return the features of a continuous series, and two of the series' `magnitude`."""
        features = ContinuousDistribution.make_error_features(scale_features, correction, magnitude)
        magnitude_features = [np.log(magnitude), np.log1p(magnitude)]
        return np.vstack([features, *magnitude_features], dtype=np.float32)

    @classmethod
    def fit_error_model(cls, structure: ModelStructure, sample: TrainingSample, correction: Array) -> ErrorModel:
        """Return the model of the dispersion, given the out-of-fold `correction` of each row of `sample`."""
        features = cls.make_error_features(sample.features.scale, correction, sample.magnitude)
        mean = _compute_count_mean(1 + sample.baseline + correction, sample.magnitude)
        error = (sample.y - correction) * sample.magnitude
        prior = np.r_[np.log(PRIOR_DISPERSION), np.zeros(len(features))]
        sample_size = sample.effective_sample_size
        coefficients = fit_gamma_regression(features, error**2 / mean, mean / (mean + 0.2), prior, sample_size)
        return ErrorModel.from_coefficients(np.array([coefficients] * 2), 1)

    @classmethod
    def from_estimate(cls, estimate: ScaleEstimate) -> Self:
        """Return the distribution, which is always overdispersed."""
        return cls(dispersion=np.maximum(estimate.scale[0], MIN_DISPERSION), magnitude=estimate.transform.magnitude)

    def add_error(self, error_scale: Array) -> Self:
        """Return the distribution unchanged: the sampling noise of sparse counts dominates covariate errors."""
        return self

    def compute_mean(self, z: Array) -> Array:
        """Return the mean of y if the center is `z`."""
        return _compute_count_mean(1 + z, self.magnitude)

    def compute_quantiles(self, probabilities: Array, z: Array, factor: Array | None = None) -> Array:
        """Return [probabilities, steps, origins]: the quantiles of `factor` × y if the center is `z`."""
        mean = self.compute_mean(z) * (1 if factor is None else factor)
        quantiles = compute_negative_binomial_quantiles(mean.ravel(), self.dispersion.ravel(), probabilities)
        return quantiles.T.reshape(len(probabilities), *z.shape)

    def standardize_errors(self, z: Array, error: Array) -> Array:
        """Return `error`, an outcome minus the center `z`, in standard deviations."""
        return error / divide_quietly(np.sqrt(self.dispersion * self.compute_mean(z)), self.magnitude)


def _compute_count_mean(relative_mean: Array, magnitude: Array) -> Array:
    """Return the mean count, which is positive, from its ratio to the series' `magnitude`."""
    return np.maximum(relative_mean * magnitude, MIN_RELATIVE_COUNT_MEAN * magnitude.clip(None, 5))


type Distribution = ContinuousDistribution | CountDistribution

DISTRIBUTIONS: tuple[type[Distribution], ...] = (ContinuousDistribution, CountDistribution)
