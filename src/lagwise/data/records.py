"""A table's rows as arrays, and the operations that reduce them to one row per series and period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagwise.data.time_grid import TimeGrid
from lagwise.exceptions import emit_warning
from lagwise.numerics.arrays import Array, argsort_integers, concatenate_ranges, divide_quietly, fill_nan

KEY_CODE_BITS = 38  # Enough for the seconds since 1970 of any date, which leaves room for 33 million series.
MIN_COMPLETE_FRACTION = 0.9  # A period's sum is valid if this fraction of its expected rows has values.
# If a larger fraction of a series' periods has its maximum row count, that count is expected of every period.
MIN_REGULAR_FRACTION = 0.7
# A first or last period is incomplete if the time that its rows do not cover exceeds this quantile of the other
# periods' by this fraction of its length.
COVERAGE_QUANTILE = 0.95
COVERAGE_TOLERANCE = 0.05
MIN_COVERAGE_PERIODS = 4  # With fewer periods, coverage is not tested.


def argsort_keys(series: Array, times: Array) -> Array | slice:
    """Return the index that stably sorts rows by the [rows] `series`, then `times`; a slice if they are sorted."""
    if (series[1:] >= series[:-1]).all() and _is_sorted_within_series(series, times):
        return slice(None)
    order = argsort_integers(series)
    # In most tables each series' rows are in time order, even if the series are interleaved.
    if _is_sorted_within_series(series[order], times[order]):
        return order
    order = np.argsort(times, kind="stable")
    return order[argsort_integers(series[order])]


def _is_sorted_within_series(series: Array, times: Array) -> bool:
    """Return whether the [rows] `times` decrease only where `series` changes."""
    decreases = np.flatnonzero(times[1:] < times[:-1])
    return bool((series[decreases + 1] != series[decreases]).all())


@dataclass(frozen=True)
class Records:
    """Rows of a history. A row's key is its series and its time."""

    series: Array  # [rows]
    times: Array  # [rows]: timestamps or periods.
    y: Array  # [rows]
    covariates: dict[str, Array]  # [rows] for each covariate.
    categories: tuple[str, ...] = ()  # The covariates that are category codes, which cannot be averaged.

    def __getitem__(self, rows: Array | slice) -> Records:
        return Records(
            series=self.series[rows],
            times=self.times[rows],
            y=self.y[rows],
            covariates={name: values[rows] for name, values in self.covariates.items()},
            categories=self.categories,
        )

    @classmethod
    def concatenate_rows(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all `parts`, in order, with the covariates of the first."""
        return replace(
            parts[0],
            series=np.concatenate([part.series for part in parts]),
            times=np.concatenate([part.times for part in parts]),
            y=np.concatenate([part.y for part in parts]),
            covariates={
                name: np.concatenate([part.covariates[name] for part in parts]) for name in parts[0].covariates
            },
        )

    def renumber_series(self, indices: Array) -> Records:
        """Return the rows with each series replaced by its item of `indices`, without those for which that is -1."""
        renumbered = replace(self, series=indices[self.series])
        return renumbered[renumbered.series >= 0] if indices.min(initial=0) < 0 else renumbered

    def make_keys(self, codes: Array) -> Array:
        """Return [rows] integers that sort as the pairs of a series and its item of `codes`, such as a period, do."""
        return (self.series.astype(np.int64) << KEY_CODE_BITS) + codes

    def select_last_rows(self) -> Records:
        """Return the last of the sorted rows of each key."""
        return self[~np.roll(self.find_duplicates(), -1)] if len(self.y) else self

    def sort_by_key(self) -> Records:
        """Return the rows stably sorted by series, then time."""
        return self[argsort_keys(self.series, self.times)]

    def drop_missing_targets(self) -> Records:
        """Return the rows whose target is not NaN, without a copy if that is all of them."""
        missing_mask = np.isnan(self.y)
        return self[~missing_mask] if missing_mask.any() else self

    def find_duplicates(self) -> Array:
        """Return a [rows] mask of the sorted rows that have the key of the preceding row."""
        return np.r_[False, (self.times[1:] == self.times[:-1]) & (self.series[1:] == self.series[:-1])]

    def aggregate_duplicates(self, method: str = "mean", missing_is_gap: bool = False) -> Records:
        """Return one row per key of the sorted rows.

        Args:
            method: "sum" or "mean", for the target. Covariates are averaged, and a category takes its highest code.
            missing_is_gap: Whether a missing row is unknown. If so, a sum of fewer rows than its series nearly
                always has is NaN.
        """
        duplicate_mask = self.find_duplicates()
        if not duplicate_mask.any():
            return self
        starts = np.flatnonzero(~duplicate_mask)
        series = self.series[starts]
        if method == "mean":
            y = _average_groups(self.y, starts)
        else:
            row_counts = np.diff(starts, append=len(duplicate_mask))
            expected_counts = _infer_expected_counts(series, row_counts) if missing_is_gap else row_counts
            totals, value_counts = _sum_groups(self.y, starts)
            # A sum with missing values would be biased low.
            y = np.where(value_counts >= MIN_COMPLETE_FRACTION * expected_counts, totals, np.nan)
        covariates = {
            name: np.fmax.reduceat(values, starts) if name in self.categories else _average_groups(values, starts)
            for name, values in self.covariates.items()
        }
        return replace(self, series=series, times=self.times[starts], y=y, covariates=covariates)

    def add_placeholder_rows(self, source: Records) -> Records:
        """Return the sorted rows, plus a row for each series that only the sorted `source` has.

        That row is in the last period, and has a NaN target and the covariates of the series' last row in `source`.
        `times` must be periods.
        """
        is_last_row = np.r_[np.diff(source.series) != 0, True]
        last_rows = np.flatnonzero(is_last_row)
        placeholders = source[last_rows[~np.isin(source.series[last_rows], self.series)]]
        placeholder_periods = np.full(len(placeholders.y), self.times.max())
        return replace(
            self,
            series=np.r_[self.series, placeholders.series],
            times=np.r_[self.times, placeholder_periods],
            y=np.r_[self.y, placeholders.y * np.nan],
            covariates={name: np.r_[values, placeholders.covariates[name]] for name, values in self.covariates.items()},
        ).sort_by_key()

    def fill_zeros(self, time_grid: TimeGrid, first_periods: Array, last_period: int) -> Records:
        """Return sorted rows for every existing period from the [series] `first_periods` to `last_period`.

        An added row has a target of zero and NaN covariates. `times` must be periods.
        """
        lengths = np.maximum(last_period - first_periods + 1, 0)
        in_range = self[(self.times >= first_periods[self.series]) & (self.times <= last_period)]
        indices = (np.cumsum(lengths) - lengths - first_periods)[in_range.series] + in_range.times

        def scatter_values(values: Array, fill_value: float) -> Array:
            dense_values = np.full(lengths.sum(), fill_value, values.dtype)
            dense_values[indices] = values
            return dense_values

        dense = replace(
            self,
            series=np.repeat(np.arange(len(lengths), dtype=np.int32), lengths),
            times=concatenate_ranges(first_periods, lengths),
            y=scatter_values(in_range.y, 0),
            covariates={name: scatter_values(values, np.nan) for name, values in in_range.covariates.items()},
        )
        return dense[time_grid.is_existing(dense.times)] if time_grid.open_slots or time_grid.timezone else dense

    def mask_incomplete_periods(self, time_grid: TimeGrid, timestamps: Array, is_continuation: bool) -> Records:
        """Return the sums by period, with NaN in a first or last period that the source rows cover only in part.

        `timestamps` are the [n] sorted, distinct timestamps of the source rows. If `is_continuation`, earlier rows
        have been dropped, so the first period is not tested.
        """
        incomplete_periods = _find_incomplete_periods(time_grid, timestamps)
        if is_continuation:
            incomplete_periods = incomplete_periods[incomplete_periods > time_grid.to_periods(timestamps[:1])]
        if not len(incomplete_periods):
            return self
        for timestamp in time_grid.to_timestamps(incomplete_periods):
            time = time_grid.format_timestamp(timestamp)
            emit_warning(
                f"The rows cover only part of the period {time}, so its sum would be too low. It is omitted.",
                parameter="df",
                value=time,
            )
        return replace(self, y=np.where(np.isin(self.times, incomplete_periods), np.nan, self.y))


def _sum_groups(values: Array, starts: Array) -> tuple[Array, Array]:
    """Return the [groups] sums and counts of the non-NaN [rows] `values`, for groups that begin at `starts`."""
    totals = np.add.reduceat(fill_nan(values), starts, dtype=np.float64)
    return totals, np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)


def _average_groups(values: Array, starts: Array) -> Array:
    """Return the [groups] means of the non-NaN [rows] `values`, for groups that begin at `starts`."""
    totals, counts = _sum_groups(values, starts)
    minimums = np.fmin.reduceat(values, starts)
    maximums = np.fmax.reduceat(values, starts)
    # The mean of equal values must be exactly that value, for flags and prices.
    return np.where(minimums == maximums, minimums, divide_quietly(totals, counts))


def _infer_expected_counts(series: Array, row_counts: Array) -> Array:
    """Return the [keys] `row_counts`, replaced by their maximum in each series that nearly always has that count."""
    max_counts = np.zeros(series[-1] + 1)
    np.maximum.at(max_counts, series, row_counts)
    complete_key_counts = np.bincount(series, row_counts == max_counts[series])
    is_regular = divide_quietly(complete_key_counts, np.bincount(series)) > MIN_REGULAR_FRACTION
    return np.where(is_regular[series], max_counts[series], row_counts)


def _find_incomplete_periods(time_grid: TimeGrid, timestamps: Array) -> Array:
    """Return those of the first and the last period that the sorted, distinct [n] `timestamps` cover only in part."""
    timestamp_periods = time_grid.to_periods(timestamps)
    is_first_in_period = np.r_[True, np.diff(timestamp_periods) > 0]
    first_indices = np.flatnonzero(is_first_in_period)
    periods = timestamp_periods[first_indices]
    if len(periods) < MIN_COVERAGE_PERIODS or len(periods) == len(timestamps):
        return periods[:0]
    last_indices = np.r_[first_indices[1:], len(timestamps)] - 1
    local_times = time_grid.to_local_time(timestamps)
    period_starts = time_grid.to_local_starts(periods)
    period_ends = time_grid.to_local_starts(periods + 1)
    tolerances = COVERAGE_TOLERANCE * (period_ends - period_starts)
    uncovered_times = {0: local_times[first_indices] - period_starts, -1: period_ends - local_times[last_indices]}
    incomplete_indices = [
        index
        for index, uncovered in uncovered_times.items()
        if uncovered[index] > np.quantile(uncovered[1:-1], COVERAGE_QUANTILE) + tolerances[index]
    ]
    return periods[incomplete_indices]
