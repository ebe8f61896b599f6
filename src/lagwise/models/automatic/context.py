"""What is known at a forecast origin. Arrays are [origins] or [steps, origins]."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.numerics.arrays import Array
from lagwise.terms.rows import History


@dataclass(frozen=True, kw_only=True)
class HistoryStatistics:
    """Statistics of each series' whole history, including the part before the feature window."""

    residual_mean: Array
    value_count: Array
    difference_scale: Array  # The mean absolute difference, at the lag at which it is smallest.

    @classmethod
    def concatenate_series(cls, parts: Sequence[Self]) -> Self:
        """Return the statistics of all the series of `parts`."""
        return cls(
            residual_mean=np.concatenate([part.residual_mean for part in parts]),
            value_count=np.concatenate([part.value_count for part in parts]),
            difference_scale=np.concatenate([part.difference_scale for part in parts]),
        )

    def select_series(self, rows: Array) -> HistoryStatistics:
        """Return the statistics of the series at `rows`."""
        return HistoryStatistics(
            residual_mean=self.residual_mean[rows],
            value_count=self.value_count[rows],
            difference_scale=self.difference_scale[rows],
        )


@dataclass(frozen=True, kw_only=True)
class OriginContext:
    """The inputs of the features at some origins. Holiday and covariate effects have been removed from all of them."""

    adjusted: History  # With the seasonal effects.
    residual: History  # Without them.
    spike_excess: Array  # What was clipped from the last value.
    target_seasons: dict[str, Array]  # The seasonal effects at each target,
    recent_seasons: dict[str, Array]  # and their means over the last cycle.
    step: Array
    period: Array  # Of each target.
    statistics: HistoryStatistics
    is_count: Array
    past_covariates: dict[str, History]
