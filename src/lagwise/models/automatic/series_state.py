"""The per-series state of an automatic model, one object for each batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.models.automatic.adjusted_history import AdjustedHistory
from lagwise.models.automatic.context import HistoryStatistics
from lagwise.models.common.batches import SeriesBatch
from lagwise.numerics.arrays import Array, count_true, fill_nan, nan_mean


@dataclass(frozen=True, kw_only=True)
class SeriesState:
    """All that forecasting needs of a batch: the tail of its history, and its local coefficients."""

    tail: SeriesBatch  # Its `z` is without holiday and covariate effects.
    coefficients: Array  # [series, columns]
    statistics: HistoryStatistics
    spike_limit: Array
    learned_end_period: Array  # [series]: the first period that `coefficients` have not learned from.
    covariate_error_scale: Array | None = None  # [series, horizon buckets]: the error in z from forecast covariates.

    @classmethod
    def from_history(cls, history: AdjustedHistory, coefficients: Array) -> Self:
        """Return the state at the last checkpoint of `history` and of `coefficients` [series, checkpoints, columns]."""
        structure = history.structure
        checkpoint_count = len(history.checkpoint_lengths)
        final_rows = slice(checkpoint_count - 1, None, checkpoint_count)
        adjusted = history.adjusted[final_rows] + history.spike_excess[final_rows]
        residual = history.residual[final_rows]
        # Forecasts revert toward the mean since the last level shift. Rescaled values only repeat its first level.
        shift_factors = history.batch.adjustments.events.compute_shift_factors(history.batch.start, residual.shape)
        residual_mean = nan_mean(
            residual if (shift_factors == 1).all() else np.where(shift_factors == 1, residual, np.nan)
        )
        return cls(
            tail=history.batch.copy_tail(structure.lookback, structure.time_grid.periods_per_day, adjusted),
            coefficients=coefficients[:, -1].copy(),
            statistics=HistoryStatistics(
                residual_mean=fill_nan(residual_mean),
                value_count=count_true(residual == residual).astype(np.int64),
                difference_scale=history.difference_scale,
            ),
            spike_limit=history.spike_limit,
            learned_end_period=np.full(len(coefficients), history.batch.start + int(history.batch.origin.max()) + 1),
        )

    @classmethod
    def concatenate_parameters(cls, states: Sequence[Self]) -> Self:
        """Return the series of all `states` as one state whose tail has no time columns."""
        scales = [state.covariate_error_scale for state in states if state.covariate_error_scale is not None]
        return cls(
            tail=SeriesBatch.concatenate_metadata([state.tail for state in states]),
            coefficients=np.concatenate([state.coefficients for state in states]),
            statistics=HistoryStatistics.concatenate_series([state.statistics for state in states]),
            spike_limit=np.concatenate([state.spike_limit for state in states]),
            learned_end_period=np.concatenate([state.learned_end_period for state in states]),
            covariate_error_scale=np.concatenate(scales) if scales else None,
        )

    def select_series(self, rows: Array) -> SeriesState:
        """Return the state of the series at `rows` of the batch."""
        return SeriesState(
            tail=self.tail.select_series(rows),
            coefficients=self.coefficients[rows],
            statistics=self.statistics.select_series(rows),
            spike_limit=self.spike_limit[rows],
            learned_end_period=self.learned_end_period[rows],
            covariate_error_scale=None if self.covariate_error_scale is None else self.covariate_error_scale[rows],
        )
