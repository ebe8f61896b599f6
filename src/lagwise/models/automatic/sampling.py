"""The training rows of the pooled stages: a sample of fixed size, drawn by hashing each series' id."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.models.automatic.adjusted_history import AdjustedHistory
from lagwise.models.automatic.baseline import EPSILON
from lagwise.models.automatic.features import FeatureMatrices, compute_features
from lagwise.models.automatic.residual_regression import FOLD_COUNT, RegressionProblem
from lagwise.models.automatic.residual_weights import compute_horizon_bucket, count_horizon_buckets
from lagwise.numerics.arrays import Array, concatenate_ranges
from lagwise.numerics.hashing import hash_to_uniform

SAMPLE_ROW_COUNT = 8_000  # For each distribution.
STEPS_PER_ORIGIN = 14
INDEPENDENT_VALUES_PER_HORIZON = 4  # Forecasts from nearby origins have correlated errors.
MAX_ROWS_PER_VALUE = 8  # More rows for each independent value add no information, so a short history gets fewer.
RECENCY_EXPONENT = 1.5  # The age of an origin is a uniform fraction of the usable history, raised to this power.


@dataclass(frozen=True, kw_only=True)
class TrainingSample:
    """Training rows. They are on the last axis of every array."""

    features: FeatureMatrices
    y: Array  # The target minus the baseline, in volatility units.
    fold: Array
    sample_weight: Array  # An error matters more where it is large in the target's units.
    baseline: Array  # With all effects.
    magnitude: Array  # Of the row's series.
    effective_size: Array  # The number of independent values that the row is equivalent to.
    is_count: Array

    @classmethod
    def concatenate_rows(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all `parts`."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            features=FeatureMatrices.concatenate_rows([part.features for part in parts]),
            y=np.concatenate([part.y for part in parts]),
            fold=np.concatenate([part.fold for part in parts]),
            sample_weight=np.concatenate([part.sample_weight for part in parts]),
            baseline=np.concatenate([part.baseline for part in parts]),
            magnitude=np.concatenate([part.magnitude for part in parts]),
            effective_size=np.concatenate([part.effective_size for part in parts]),
            is_count=np.concatenate([part.is_count for part in parts]),
        )

    def select_training_rows(self, is_count: bool) -> TrainingSample:
        """Return the rows of one distribution that have a target, sorted by horizon bucket and then by fold."""
        rows = np.flatnonzero((self.is_count == is_count) & (self.y == self.y))
        cells = compute_horizon_bucket(self.features.step) * FOLD_COUNT + self.fold
        rows = rows[cells[rows].astype(np.int16).argsort(kind="stable")]
        return TrainingSample(
            features=self.features.select_rows(rows),
            y=self.y[rows],
            fold=self.fold[rows],
            sample_weight=self.sample_weight[rows],
            baseline=self.baseline[rows],
            magnitude=self.magnitude[rows],
            effective_size=self.effective_size[rows],
            is_count=self.is_count[rows],
        )

    @property
    def effective_sample_size(self) -> float:
        return float(self.effective_size.sum()) + EPSILON

    def make_problem(self, is_robust: bool) -> RegressionProblem:
        """Return the residual regression's problem, with absolute loss if `is_robust`."""
        return RegressionProblem(
            features=self.features,
            y=self.y,
            fold=self.fold,
            sample_weight=self.sample_weight,
            effective_sample_size=self.effective_sample_size,
            is_robust=is_robust,
        )


def _make_step_strata(horizon: int, stratum_count: float) -> tuple[Array, Array]:
    """Return the first step and the width of about `stratum_count` strata of the horizon, each in one bucket."""
    powers = 2 ** np.arange(count_horizon_buckets(horizon))
    bucket_ends = np.unique(powers.clip(None, horizon))
    bucket_widths = np.diff(bucket_ends, prepend=0)
    allocation = stratum_count * bucket_widths**0.5 / (bucket_widths**0.5).sum()
    counts = allocation.round().clip(1, bucket_widths).astype(int)
    buckets = zip(bucket_ends, bucket_widths, counts, strict=True)
    ends = np.concatenate([end - width + np.arange(1, count + 1) * width // count for end, width, count in buckets])
    widths = np.diff(ends, prepend=0)
    return ends - widths + 1, widths


def _sample_origins(last_origin: Array, usable_counts: Array, counts: Array, id_hashes: Array) -> tuple[Array, Array]:
    """Return the batch row and the column of `counts` distinct origins of each series, denser toward its end."""
    series = np.repeat(np.arange(len(counts)), counts)
    rank = concatenate_ranges(counts * 0, counts)
    fraction = (rank + hash_to_uniform(id_hashes[series], rank)) / counts[series]
    age = rank + ((usable_counts - counts + 1)[series] * fraction**RECENCY_EXPONENT).astype(np.int64)
    return series, np.maximum(last_origin[series] - 1 - age, 0)


def sample_training_rows(history: AdjustedHistory, id_hashes: Array, max_row_counts: Array) -> TrainingSample:
    """Return up to about `max_row_counts` rows for each series of a batch. Each origin gets one step per stratum."""
    batch = history.batch
    horizon = history.structure.horizon
    usable_counts = batch.origin - history.find_first_origins()
    stratum_count = max(STEPS_PER_ORIGIN, max_row_counts.mean() / max(usable_counts.mean(), 1))
    first_steps, widths = _make_step_strata(horizon, stratum_count)
    effective_sizes = usable_counts / (1 + horizon / INDEPENDENT_VALUES_PER_HORIZON)
    row_counts = np.clip(MAX_ROWS_PER_VALUE * effective_sizes, max_row_counts / 2, max_row_counts)
    origin_counts = np.ceil(row_counts / len(first_steps)).astype(np.int64).clip(None, usable_counts)
    origin_counts[0] = max(origin_counts[0], 1)  # At worst a row without a target, which still names the features.
    series, origin = _sample_origins(batch.origin, usable_counts, origin_counts, id_hashes)
    position = hash_to_uniform(id_hashes[series], batch.start + origin, np.arange(len(first_steps))[:, None])
    step = first_steps[:, None] + (position * widths[:, None]).astype(np.int64)

    baseline, volatility, features = compute_features(history.structure, history.make_context(series, origin, step))
    target = np.minimum(origin + step, batch.z.shape[1] - 1)
    residual = history.get_targets(series, origin, target) - baseline.total
    residual[(origin + step > batch.origin[series]) | (usable_counts[series] == 0)] = np.nan
    if len(events := batch.adjustments.events):
        is_lookahead = events.make_lookahead_mask(batch.start, batch.z.shape, history.structure.time_scales)
        residual[:, is_lookahead[series, origin]] = np.nan
    transform = batch.transform.select_series(series)
    full_baseline = batch.z[series, target] - residual
    derivative = np.maximum(1 + transform.power * full_baseline, 0.05) ** (1 / transform.power - 1)  # Of y by z.
    relative_unit = derivative * volatility.unit / (history.difference_scale[series] + EPSILON)
    importance = np.sqrt(relative_unit.clip(0.1, 10))
    row_weights = 1 if batch.weights is None else batch.weights[series, target]
    target_counts = np.bincount(series, (residual == residual).sum(0), len(origin_counts))

    def flatten_rows(values: Array) -> Array:
        return np.broadcast_to(values, step.shape).ravel()

    return TrainingSample(
        features=features,
        y=flatten_rows(residual / volatility.unit),
        fold=flatten_rows((batch.origin[series] - target) // max(horizon, 2) % FOLD_COUNT),
        sample_weight=flatten_rows(np.where(transform.is_count, 1, importance) * row_weights),
        baseline=flatten_rows(full_baseline),
        magnitude=flatten_rows(transform.magnitude),
        effective_size=flatten_rows((effective_sizes / np.maximum(target_counts, 1))[series]),
        is_count=flatten_rows(transform.is_count),
    )
