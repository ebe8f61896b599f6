"""A batch's history without the effects of the local regression, as they were known at each checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lagwise.models.automatic.context import HistoryStatistics, OriginContext
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.transform_selection import compute_estimation_length
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.checkpoints import find_checkpoint_rows
from lagwise.models.common.local_regression import LocalRegression, subtract_effects
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, nan_mean
from lagwise.numerics.filters import compute_spike_excess, estimate_linear_slope
from lagwise.terms.rows import History

SPIKE_THRESHOLD = 2.5  # In units of the series' difference scale.


def remove_local_effects(regression: LocalRegression, coefficients: Array) -> tuple[Array, Array, dict[str, Array]]:
    """Return z without its external effects, those effects, and the seasonal effects by cause.

    `coefficients` is [series, checkpoints, columns], and every result is [series, checkpoints, time].
    """
    structure = regression.structure
    external = regression.compute_external_effect(coefficients)
    adjusted = subtract_effects(regression.batch.z[:, None], [external])
    return adjusted, external, regression.design_grid.compute_effects(coefficients, structure.seasonal_causes)


@dataclass(frozen=True, kw_only=True)
class AdjustedHistory:
    """The history under the coefficients of each checkpoint. Grids are [series × checkpoints, time]."""

    structure: ModelStructure
    batch: SeriesBatch
    adjusted: Array  # Without holiday and covariate effects.
    residual: Array  # Without the seasonal effects too.
    seasonal_effects: dict[str, Array]  # These may extend past the history.
    spike_excess: Array  # What has been clipped from `adjusted` and `residual`.
    checkpoint_lengths: tuple[int, ...]  # The number of columns that each checkpoint has seen.
    difference_scale: Array  # [series]
    spike_limit: Array  # [series]
    external_effects: Array | None

    @classmethod
    def from_adjusted(
        cls,
        structure: ModelStructure,
        batch: SeriesBatch,
        adjusted: Array,
        seasonal_effects: dict[str, Array],
        *,
        difference_scale: Array,
        spike_limit: Array,
        checkpoint_lengths: tuple[int, ...] = (0,),
        external_effects: Array | None = None,
    ) -> Self:
        """Return the history from `adjusted` and effects, which are all [series, checkpoints, time]."""
        adjusted = adjusted.reshape(-1, adjusted.shape[-1])
        seasonal_effects = {cause: effect.reshape(len(adjusted), -1) for cause, effect in seasonal_effects.items()}
        residual = subtract_effects(adjusted, seasonal_effects.values())
        period = structure.seasonal_periods[0] if structure.seasons else 1
        excess = compute_spike_excess(residual, np.repeat(spike_limit, len(checkpoint_lengths)), period)
        return cls(
            structure=structure,
            batch=batch,
            adjusted=adjusted - excess,
            residual=residual - excess,
            seasonal_effects=seasonal_effects,
            spike_excess=excess,
            checkpoint_lengths=checkpoint_lengths,
            difference_scale=difference_scale,
            spike_limit=spike_limit,
            external_effects=None if external_effects is None else external_effects.reshape(adjusted.shape),
        )

    @classmethod
    def from_regression(
        cls, structure: ModelStructure, regression: LocalRegression, coefficients: Array, checkpoint_days: Sequence[int]
    ) -> Self:
        """Return the history under `coefficients` [series, checkpoints, columns], known after `checkpoint_days`."""
        adjusted, external, seasonal_effects = remove_local_effects(regression, coefficients)
        difference_scale, slope = _estimate_difference_scale(adjusted[:, -1], structure.seasonal_periods)
        spike_limit = SPIKE_THRESHOLD * difference_scale + 1.01 * np.abs(slope)
        return cls.from_adjusted(
            structure.select_calendar(regression.batch.calendar_code),
            regression.batch,
            adjusted,
            seasonal_effects,
            difference_scale=difference_scale,
            spike_limit=np.where(regression.batch.transform.is_count, np.inf, spike_limit).astype(np.float32),
            checkpoint_lengths=tuple(day * structure.time_grid.periods_per_day for day in checkpoint_days),
            external_effects=external,
        )

    def get_targets(self, series: Array, origin: Array, target: Array) -> Array:
        """Return the values at the `target` columns, without the external effects that were known at `origin`."""
        rows = find_checkpoint_rows(self.checkpoint_lengths, series, origin)
        return self.adjusted[rows, target] + self.spike_excess[rows, target]

    def get_external_effects(self, series: Array, origin: Array, target: Array) -> Array:
        """Return the holiday and covariate effects at the `target` columns, as they were known at `origin`."""
        assert self.external_effects is not None
        return self.external_effects[find_checkpoint_rows(self.checkpoint_lengths, series, origin), target]

    def find_first_origins(self) -> Array:
        """Return the first column of each series that can be a training origin, at most its last column."""
        structure = self.structure
        first = np.isnan(self.batch.z).argmin(1)
        has_daily_season = structure.time_grid.periods_per_day > 1 and structure.seasons
        cycle = structure.seasonal_periods[-1] if has_daily_season else structure.features.recent_length
        earliest = first + np.clip((self.batch.origin - first) // 3, 2, 2 * cycle)
        if structure.design.terms:
            earliest = np.maximum(earliest, self.checkpoint_lengths[0] - 1)
        return np.minimum(earliest, self.batch.origin)

    @cached_property
    def _cumulative_residuals(self) -> tuple[Array, Array]:
        """The number of residuals up to each column, and their sum."""
        is_present = ~np.isnan(self.residual)
        return is_present.cumsum(1, dtype=np.int32), fill_nan(self.residual).cumsum(1)

    def make_context(
        self, series: Array, origin: Array, step: Array, statistics: HistoryStatistics | None = None
    ) -> OriginContext:
        """Return the context at the `origin` columns of the batch rows `series`, for `step` [steps, origins].

        By default the `statistics` are computed from the batch, which must then hold the whole history.
        """
        rows = find_checkpoint_rows(self.checkpoint_lengths, series, origin)
        if statistics is None:
            count, total = (values[rows, origin] for values in self._cumulative_residuals)
            statistics = HistoryStatistics(
                residual_mean=fill_nan(divide_quietly(total, count)).astype(np.float32),
                value_count=count,
                difference_scale=self.difference_scale[series],
            )

        def make_history(grid: Array, grid_rows: Array = rows) -> History:
            return History(grid=grid, series=grid_rows, end=origin)

        recent_length = self.structure.features.recent_length
        seasons = self.seasonal_effects.items()
        past_grids = {item.name: self.batch.covariates[item.name] for item in self.structure.past_covariates}
        return OriginContext(
            adjusted=make_history(self.adjusted),
            residual=make_history(self.residual),
            spike_excess=self.spike_excess[rows, origin],
            target_seasons={cause: grid[rows, np.minimum(origin + step, grid.shape[1] - 1)] for cause, grid in seasons},
            recent_seasons={cause: nan_mean(make_history(grid).window(recent_length)) for cause, grid in seasons},
            step=step,
            period=self.batch.start + origin + step,
            statistics=statistics,
            is_count=self.batch.transform.is_count[series],
            past_covariates={name: make_history(grid, series % len(grid)) for name, grid in past_grids.items()},
        )


def _estimate_difference_scale(z: Array, periods: tuple[int, ...]) -> tuple[Array, Array]:
    """Return each series' mean absolute difference, at lag one or a seasonal lag, and its slope if it is a line."""
    slope = estimate_linear_slope(z)
    lags = [lag for lag in (1, *periods) if lag == 1 or 2 * lag < z.shape[1]]

    def estimate_at_lag(rows: Array | slice, length: int, lag: int) -> Array:
        recent = z[rows, -length - lag :]
        sizes = np.abs(recent[:, lag:] - recent[:, :-lag] - slope[rows, None] * lag)
        return nan_mean(sizes)

    def estimate_minimum(rows: Array | slice, length: int) -> Array:
        return np.fmin.reduce([estimate_at_lag(rows, length, lag) for lag in lags])

    scale = estimate_minimum(slice(None), compute_estimation_length(periods))
    if (is_constant := ~(scale > 0)).any():  # The recent values are constant, so use the whole history.
        scale[is_constant] = estimate_minimum(is_constant, z.shape[1])
    if np.isnan(scale).any():
        scale = fill_nan(scale, fill_nan(nan_mean(np.abs(z - nan_mean(z)[:, None]))))
    return scale, slope
