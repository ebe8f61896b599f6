"""Batches: the values of some series on their shared time grid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from lagwise.models.common.closures import Closures
from lagwise.models.common.transforms import TargetTransform
from lagwise.models.preprocessing.adjustments import Adjustments
from lagwise.numerics.arrays import Array, collapse_equal_rows, fill_nan, forward_fill

STEP_COVARIATE_MISSING_FRACTION = 0.75  # A covariate that is missing this often is recorded only when it changes.


@dataclass(frozen=True, kw_only=True)
class SeriesBatch:
    """The preprocessed data of a `BatchRange`. The first axis of every array is the series."""

    series: Array  # Indices in the panel.
    labels: Array
    start: int  # The period of the grids' first column.
    origin: Array  # The column of each series' last value.
    z: Array  # [series, time]: the transformed target; NaN where missing or closed.
    covariates: dict[str, Array]  # [series or 1, time], encoded and without gaps
    covariate_means: dict[str, Array]  # Where a mean is NaN, the covariate has no effect.
    covariate_ranges: dict[str, Array]  # [series, 2]: the lowest and highest encoded value of each known number.
    transform: TargetTransform
    closures: Closures
    adjustments: Adjustments
    group_labels: Array  # [series, depth]
    calendar_code: str | None = None  # That of all its series in the history's `holiday_col`, if there is one.
    weights: Array | None = None  # [series, time]
    imputed_mask: Array | None = None  # [series, time]: a covariate was missing, and has been forward filled.
    holiday_free_mask: Array | None = None  # [series, time]: a calendar effect replaces the holiday terms.

    @classmethod
    def concatenate_metadata(cls, batches: Sequence[Self]) -> Self:
        """Return the per-series attributes of all `batches` as one batch with no time columns."""
        series = np.concatenate([batch.series for batch in batches])
        return cls(
            series=series,
            labels=np.concatenate([batch.labels for batch in batches]),
            start=0,
            origin=np.concatenate([batch.start + batch.origin for batch in batches]),
            z=np.empty((len(series), 0), np.float32),
            covariates={},
            covariate_means={
                name: np.concatenate([batch.covariate_means[name] for batch in batches])
                for name in batches[0].covariate_means
            },
            covariate_ranges={
                name: np.concatenate([batch.covariate_ranges[name] for batch in batches])
                for name in batches[0].covariate_ranges
            },
            transform=TargetTransform.concatenate_series([batch.transform for batch in batches]),
            closures=Closures.concatenate_series([batch.closures for batch in batches]),
            adjustments=Adjustments.concatenate_series([batch.adjustments for batch in batches]),
            group_labels=np.concatenate([batch.group_labels for batch in batches]),
        )

    def select_series(self, rows: Array) -> SeriesBatch:
        """Return the series at `rows` of the batch."""
        return SeriesBatch(
            series=self.series[rows],
            labels=self.labels[rows],
            start=self.start,
            origin=self.origin[rows],
            z=self.z[rows],
            covariates={name: grid[rows] if len(grid) > 1 else grid for name, grid in self.covariates.items()},
            covariate_means={name: means[rows] for name, means in self.covariate_means.items()},
            covariate_ranges={name: limits[rows] for name, limits in self.covariate_ranges.items()},
            transform=self.transform.select_series(rows),
            closures=self.closures.select_series(rows),
            adjustments=self.adjustments.select_series(rows),
            group_labels=self.group_labels[rows],
            calendar_code=self.calendar_code,
            weights=None if self.weights is None else self.weights[rows],
            imputed_mask=None if self.imputed_mask is None else self.imputed_mask[rows],
            holiday_free_mask=None if self.holiday_free_mask is None else self.holiday_free_mask[rows],
        )

    def find_rows(self, series: Array) -> Array:
        """Return the rows of the batch whose panel indices are among `series`."""
        is_selected = np.isin(self.series, series)
        return np.flatnonzero(is_selected)

    def renumber_series(self, series: Array) -> Self:
        """Return the batch with its indices into a panel that has only the sorted `series`."""
        return replace(self, series=np.searchsorted(series, self.series))

    def slice_time(self, first: int, end: int) -> Self:
        """Return the columns from `first` up to `end`."""
        return replace(
            self,
            start=self.start + first,
            origin=self.origin - first,
            z=self.z[:, first:end],
            covariates={name: grid[:, first:end] for name, grid in self.covariates.items()},
            weights=None if self.weights is None else self.weights[:, first:end],
            imputed_mask=None if self.imputed_mask is None else self.imputed_mask[:, first:end],
            holiday_free_mask=None if self.holiday_free_mask is None else self.holiday_free_mask[:, first:end],
        )

    def truncate_at(self, column: int) -> Self:
        """Return the batch as it was when `column` was the origin of every series."""
        return replace(self.slice_time(0, column + 1), origin=np.full(len(self.z), column))

    def copy_tail(self, length: int, periods_per_day: int, z: Array) -> Self:
        """Return a copy of the whole days that contain each series' last `length` periods, with `z` as the target."""
        first = max(int(self.origin.min()) + 1 - length, 0) // periods_per_day * periods_per_day
        tail = replace(self, z=z, weights=None, imputed_mask=None, holiday_free_mask=None).slice_time(first, z.shape[1])
        return replace(tail, z=tail.z.copy(), covariates={name: grid.copy() for name, grid in tail.covariates.items()})

    def compute_extended_length(self, columns: Array, periods_per_day: int) -> int:
        """Return the length of the grid of whole days that contains the batch and the later `columns`."""
        return (max(int(columns.max()), self.z.shape[1] - 1) // periods_per_day + 1) * periods_per_day

    def extend_covariates(self, future: Mapping[str, Array], columns: Array, first: int, end: int) -> dict[str, Array]:
        """Return the grids from `first` to `end`, with `future` [series, steps] at `columns` [steps, series]."""
        is_observed = np.arange(first, self.z.shape[1]) <= self.origin[:, None]
        grids = {}
        for name, values in future.items():
            grid = np.full((len(self.z), end - first), np.nan, self.covariates[name].dtype)
            grid[:, : is_observed.shape[1]] = np.where(is_observed, self.covariates[name][:, first:], np.nan)
            grid[np.arange(len(grid)), columns - first] = values.T
            grids[name] = collapse_equal_rows(fill_nan(forward_fill(grid)))
        return grids


def compute_imputed_mask(y: Array, numeric_covariates: list[Array]) -> Array | None:
    """Return the cells of `y` that cannot be used to estimate effects, because a covariate is missing; None if none.

    A covariate that is recorded only when it changes, such as a price, is meant to be forward filled. So is one that
    is missing only where the target is zero.
    """
    if not numeric_covariates:
        return None
    imputed_mask = np.zeros(y.shape, bool)
    is_nonzero = np.abs(y) > 0
    for values in numeric_covariates:
        is_missing = np.isnan(values) & is_nonzero
        if is_missing.any():
            is_regular = is_missing.sum(1) < STEP_COVARIATE_MISSING_FRACTION * is_nonzero.sum(1)
            imputed_mask |= is_missing & is_regular[:, None]
    return imputed_mask if imputed_mask.any() else None


class BatchState(Protocol):
    """What a model keeps of one batch."""

    @property
    def tail(self) -> SeriesBatch:
        """The latest periods of the batch."""

    def select_series(self, rows: Array) -> Self:
        """Return the state of the batch rows `rows`."""


def select_batch_states[State: BatchState](states: Iterable[State], series: Array) -> list[State]:
    """Return the states of the sorted panel indices `series`, renumbered for the panel of those series alone."""
    batch_rows = ((state, state.tail.find_rows(series)) for state in states)
    selected = (state.select_series(rows) for state, rows in batch_rows if len(rows))
    return [replace(state, tail=state.tail.renumber_series(series)) for state in selected]  # type: ignore[type-var]
