"""Checkpoints: earlier times at which the local regression is solved, so that a past origin sees no later data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.models.common.local_regression import LocalRegression, LocalStructure
from lagwise.numerics.arrays import Array, fill_nan, nan_mean_square
from lagwise.numerics.gram import NormalEquations

CHECKPOINT_COUNT = 2  # Besides the end of the history.
HOLDOUT_FRACTION = 0.45  # The fraction of the history after the first checkpoint.
VALIDATION_SERIES_COUNT = 16  # The series of each batch on which penalties are tuned.
NOISE_ESTIMATION_LENGTH = 500
VARIANCE_THRESHOLD = 0.25  # A series whose z has a higher variance has a lower weight in pooled estimates.


def select_checkpoint_days(structure: LocalStructure, day_count: int, holdout_fraction: float) -> list[int]:
    """Return the number of days that each checkpoint has seen, ending with `day_count`. Some may be equal."""
    position = np.arange(CHECKPOINT_COUNT, 0, -1) / CHECKPOINT_COUNT
    min_holdout = CHECKPOINT_COUNT * position * structure.horizon / structure.time_grid.periods_per_day / 2
    holdout = np.maximum(holdout_fraction * day_count * position**2, min_holdout)
    return [*(min(int(day), day_count) for day in np.maximum(day_count - holdout, day_count / 4 + 1)), day_count]


def find_checkpoint_rows(checkpoint_lengths: Sequence[int], series: Array, origin: Array) -> Array:
    """Return the rows of a [series × checkpoints, time] grid that hold the last checkpoint known at each origin.

    `checkpoint_lengths` is the number of columns that each checkpoint has seen. An earlier origin gets the first.
    """
    known_count = np.searchsorted(checkpoint_lengths, origin + 1, "right")
    return series * len(checkpoint_lengths) + np.maximum(known_count - 1, 0)


@dataclass(frozen=True, kw_only=True)
class CheckpointStatistics:
    """The normal equations of a batch of the training sample at each checkpoint."""

    regression: LocalRegression
    checkpoint_days: list[int]
    cumulative: NormalEquations  # Up to each checkpoint, without the trend.
    validation: NormalEquations  # Of the validation series between checkpoints, with the trend's columns.
    series_weights: Array  # In pooled estimates, so that one volatile series does not dominate.
    noise_variances: Array  # [series], from the differences of the target, times `series_weights`.

    @classmethod
    def from_regression(cls, regression: LocalRegression, holdout_fraction: float = HOLDOUT_FRACTION) -> Self:
        """Return the statistics with the first checkpoint `holdout_fraction` of the history before its end."""
        checkpoint_days = select_checkpoint_days(regression.structure, regression.day_count, holdout_fraction)
        variance = fill_nan(nan_mean_square(regression.target))
        series_weights = VARIANCE_THRESHOLD / np.maximum(variance, VARIANCE_THRESHOLD).astype(np.float64)
        differences = np.diff(regression.target[:, -NOISE_ESTIMATION_LENGTH:])
        segments = regression.compute_segment_equations(checkpoint_days)
        validation = NormalEquations(
            xx=segments.xx[:VALIDATION_SERIES_COUNT, 1:].copy(), xy=segments.xy[:VALIDATION_SERIES_COUNT, 1:]
        )
        return cls(
            regression=regression,
            checkpoint_days=checkpoint_days,
            cumulative=regression.accumulate_equations(segments),
            validation=validation,
            series_weights=series_weights,
            noise_variances=series_weights * fill_nan(nan_mean_square(differences)) / 2,
        )

    def compute_penalty_gradients(self, penalty: Array, prior: Array) -> Array:
        """Return [fits, columns]: the derivative of the error after a checkpoint by the logarithm of each penalty."""
        rows = slice(VALIDATION_SERIES_COUNT)
        training = NormalEquations(xx=self.cumulative.xx[rows, :-1], xy=self.cumulative.xy[rows, :-1])
        trend_penalty = self.regression.trend[1]
        gradients = training.compute_penalty_gradients(penalty, prior[rows, :-1], self.validation, trend_penalty)
        weights = self.series_weights[rows] * len(self.series_weights) / len(gradients)
        return (gradients * weights[:, None, None]).reshape(-1, len(penalty))
