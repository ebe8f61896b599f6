"""The fitted residual regression: weights that depend on the horizon bucket and, linearly, on the meta-features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.models.automatic.baseline import EPSILON
from lagwise.models.automatic.features import FeatureMatrices
from lagwise.numerics.arrays import Array, clip_between

MAX_GATE = 2.5  # In standard deviations of a meta-feature.


def compute_horizon_bucket(step: Array) -> Array:
    """Return the bucket of each step: steps 1, 2, 3-4, 5-8, ... are buckets 0, 1, 2, 3, ..."""
    return np.frexp(step - 1)[1]


def count_horizon_buckets(horizon: int) -> int:
    """Return the number of buckets that the steps up to `horizon` fall in."""
    return (horizon - 1).bit_length() + 1


def _group_rows_by_bucket(buckets: Array) -> Iterator[tuple[int, slice | Array]]:
    """Yield each bucket that occurs, with its rows."""
    is_sorted = (buckets[1:] >= buckets[:-1]).all()
    for bucket in np.bincount(buckets).nonzero()[0].tolist():
        rows = (
            slice(*np.searchsorted(buckets, [bucket, bucket + 1])) if is_sorted else np.flatnonzero(buckets == bucket)
        )
        yield bucket, rows


@dataclass(frozen=True, kw_only=True)
class GatedWeights:
    """Regression weights that are linear in the gates: a constant, and the standardized meta-features."""

    coefficients: Array  # [buckets, 1 + meta-features, features]
    feature_limits: Array  # [features]: the largest permitted magnitude, from the range in training.
    meta_mean: Array
    meta_inverse_std: Array

    @classmethod
    def make_zero(cls, x: Array, meta: Array, bucket_count: int) -> Self:
        """Return zero coefficients, with the ranges of the training features `x` and `meta` [features, rows]."""
        coefficients = np.zeros((bucket_count, 1 + len(meta), len(x)), np.float32)
        if not x.size:
            zeros = np.zeros(len(meta), np.float32)
            limits = np.ones(len(x), np.float32)
            return cls(coefficients=coefficients, feature_limits=limits, meta_mean=zeros, meta_inverse_std=zeros)
        magnitudes = np.abs(x[:, :: max(x.shape[1] // 2000, 1)])
        rank = magnitudes.shape[1] - 1 - magnitudes.shape[1] // 1000
        return cls(
            coefficients=coefficients,
            feature_limits=1.5 * np.partition(magnitudes, rank, axis=1)[:, rank] + EPSILON,
            meta_mean=meta.mean(1),
            meta_inverse_std=1 / (meta.std(1) + np.float32(0.05)),
        )

    def clip_features(self, x: Array) -> Array:
        """Return `x` [features, rows] within `feature_limits`."""
        limits = self.feature_limits[: len(x), None]
        return clip_between(x, -limits, limits)

    def compute_gates(self, meta: Array) -> Array:
        """Return [1 + meta-features, rows]: ones, then each standardized meta-feature."""
        gates = np.ones((1 + len(meta), meta.shape[1]), np.float32)
        np.subtract(meta, self.meta_mean[:, None], out=gates[1:])
        gates[1:] *= self.meta_inverse_std[:, None]
        return gates.clip(-MAX_GATE, MAX_GATE, out=gates)

    def predict(self, features: FeatureMatrices, subsets: Array) -> Array:
        """Return [subsets, rows]: the weighted sum of each subset of features, given as masks [subsets, features].

        If the weights have one more feature than `features`, a further row holds that feature's weight.
        """
        x = self.clip_features(features.regression)
        gates = self.compute_gates(features.meta)
        feature_count = len(x)
        result = np.empty((len(subsets) + len(self.feature_limits) - feature_count, x.shape[1]), np.float32)
        buckets = np.minimum(compute_horizon_bucket(features.step), len(self.coefficients) - 1)
        for bucket, rows in _group_rows_by_bucket(buckets):
            coefficients = self.coefficients[bucket]
            weights = (subsets[:, None] * coefficients[:, :feature_count]).reshape(-1, feature_count)
            by_gate = (weights @ x[:, rows]).reshape(len(subsets), len(gates), -1)
            result[: len(subsets), rows] = np.einsum("sgr,gr->sr", by_gate, gates[:, rows])
            result[len(subsets) :, rows] = coefficients[:, feature_count:].T @ gates[:, rows]
        return result


@dataclass(frozen=True, kw_only=True)
class ResidualRegression:
    """The weights of the prior, and the fitted weights that correct them."""

    prior: GatedWeights
    fitted: GatedWeights  # Its last feature is the prediction of the prior.

    def predict(self, features: FeatureMatrices, subsets: Array) -> Array:
        """Return [subsets, rows]: the correction from each subset of features, given as masks [subsets, features]."""
        fitted = self.fitted.predict(features, subsets)
        return fitted[:-1] + self.prior.predict(features, subsets) * (1 + fitted[-1])
