"""A history as validated arrays: one contiguous run of rows per series, in time order."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.data.categories import UNSEEN_CATEGORY, recode_categories
from lagwise.data.frames import encode_column
from lagwise.data.keys import KeySchema
from lagwise.data.records import Records
from lagwise.data.time_grid import TimeGrid
from lagwise.numerics.arrays import Array, concatenate_ranges, divide_quietly, fill_nan
from lagwise.numerics.hashing import hash_labels

__all__ = ["UNSEEN_CATEGORY", "Panel", "PanelStatistics", "recode_categories"]


@dataclass(frozen=True)
class PanelStatistics:
    """The statistics of an entire history that a partition requires to be processed as it would be in that history."""

    max_length: int
    typical_length: int
    last_period: int
    cohort_extents: dict[int, tuple[int, int]] = field(default_factory=dict)  # Each cohort's [start, end) periods.


@dataclass(frozen=True)
class Panel:
    """The rows of a history that have a target value. The storage is sparse: a gap has no row.

    Attributes:
        key_schema: The names and types of the caller's keys.
        time_grid: The grid that defines `period`.
        labels: Each series' id as text.
        row_offsets: [series + 1] series `i` has the rows from `row_offsets[i]` up to `row_offsets[i + 1]`.
        period: [rows] periods.
        y: [rows] targets. NaN in an excluded row, and in the placeholder row of a new series.
        covariates: [rows] values by column. A categorical value is an index into `categories`.
        categories: The levels of each categorical covariate.
        origin_timestamps: [series] the timestamp of each series' last value.
        end_timestamp: The latest timestamp in the table, with or without a target value.
        unused_columns: The columns that have no role.
        skipped: The reason for each skipped series, by label.
        weights: [rows] sample weights, or None if all are equal.
        group_columns: The static columns that group the series.
        holiday_col: The static column of each series' holiday code, if there is one.
        weight_scale: What the caller's weights were divided by, if that is known.
        source_rows: The caller's latest rows, sorted, if an update may have to compute their periods again.
        global_statistics: The statistics of the entire history, if this panel is a partition of it.
    """

    key_schema: KeySchema
    time_grid: TimeGrid
    labels: list[str]
    row_offsets: Array
    period: Array
    y: Array
    covariates: dict[str, Array]
    categories: dict[str, list[str]]
    origin_timestamps: Array
    end_timestamp: int
    unused_columns: tuple[str, ...]
    skipped: dict[str, str] = field(default_factory=dict)
    weights: Array | None = None
    group_columns: tuple[str, ...] = ()
    holiday_col: str | None = None
    weight_scale: float | None = None
    source_rows: Records | None = None
    global_statistics: PanelStatistics | None = None

    @property
    def global_last_period(self) -> int:
        """The last period in which any series of the entire history has a row."""
        return self.global_statistics.last_period if self.global_statistics else int(self.last_periods.max())

    @cached_property
    def first_periods(self) -> Array:
        """[series]: each series' first period."""
        return self.period[self.row_offsets[:-1]].astype(np.int64)

    @cached_property
    def last_periods(self) -> Array:
        """[series]: each series' last period, which is its origin."""
        return self.period[self.row_offsets[1:] - 1].astype(np.int64)

    @cached_property
    def row_counts(self) -> Array:
        """[series]: each series' number of rows."""
        return np.diff(self.row_offsets)

    @cached_property
    def label_array(self) -> Array:
        """[series]: `labels` as an object array, for indexing."""
        return np.array(self.labels, object)

    @cached_property
    def group_labels(self) -> Array:
        """[series, depth]: the label of each series' group by the first group column, by the first two, and so on."""
        labels = np.full((len(self.labels), len(self.group_columns) + 1), "", object)
        for depth, name in enumerate(self.group_columns):
            codes, levels = encode_column(self.key_schema.static[name])
            suffixes = np.array([f"/{level!r}" for level in (*levels, None)], object)
            labels[:, depth + 1] = labels[:, depth] + suffixes[codes]
        return labels[:, 1:]

    @cached_property
    def calendar_codes(self) -> Array:
        """[series]: each series' code in `holiday_col`; empty if it is blank or there is no such column."""
        if self.holiday_col is None:
            return np.full(len(self.labels), "")
        codes, levels = encode_column(self.key_schema.static[self.holiday_col])
        return np.array([*(level.strip() for level in levels), ""])[codes]

    def select_complete_covariates(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return those of the covariates `names` that have a value in every row."""
        return tuple(name for name in names if not np.isnan(self.covariates[name]).any())

    def find_recurring_gap_length(self) -> int:
        """Return the longest run of periods without a nonzero value in any series that occurs at least twice."""
        is_nonzero = self.y != 0
        if self.row_counts.max() > self.last_periods.max() - self.first_periods.min() and is_nonzero.all():
            return 0
        first_period = self.first_periods.min()
        if (span := self.last_periods.max() - first_period + 1) < 4 * len(self.y):  # A mask is faster than sorting.
            has_value = np.zeros(span, bool)
            has_value[self.period[is_nonzero] - first_period] = True
            periods = np.flatnonzero(has_value)
        else:
            periods = np.unique(self.period[is_nonzero])
        gap_lengths = np.sort(np.diff(periods) - 1)
        return int(gap_lengths[-2]) if len(gap_lengths) > 1 else 0

    def get_calendar_code(self, series: Array) -> str | None:
        """Return the code that `series`, of one cohort, share; None if there is no `holiday_col`."""
        return None if self.holiday_col is None else str(self.calendar_codes[series[0]])

    @cached_property
    def group_magnitudes(self) -> Array:
        """[series]: the geometric mean of the mean absolute targets in each series' narrowest group with any values."""
        absolute_values = np.abs(fill_nan(self.y))
        totals = np.add.reduceat(absolute_values, self.row_offsets[:-1], dtype=np.float64)
        counts = np.add.reduceat(~np.isnan(self.y), self.row_offsets[:-1], dtype=np.float64)
        has_values = totals > 0
        series_magnitudes = np.where(has_values, totals / np.maximum(counts, 1), 1)
        log_magnitudes = np.log(series_magnitudes)
        magnitudes = np.zeros(len(totals))
        for labels in (np.zeros(len(totals)), *self.group_labels.T):
            groups = np.unique(labels, return_inverse=True)[1]
            log_means = divide_quietly(np.bincount(groups, log_magnitudes), np.bincount(groups, has_values))
            magnitudes = fill_nan(np.exp(log_means)[groups], magnitudes)
        return magnitudes

    @cached_property
    def fingerprint(self) -> int:
        """A checksum of the ids and the targets."""
        return zlib.crc32(np.ascontiguousarray(self.y, np.float32).data, zlib.crc32(self.id_hashes.data))

    @cached_property
    def id_hashes(self) -> Array:
        """[series]: a hash of each label, by which training rows are sampled."""
        return hash_labels(self.labels)

    def to_grids(self, series: Array, start: int, length: int, columns: Sequence[Array]) -> list[Array]:
        """Return each column as a dense [series, length] array, with NaN in the gaps.

        Args:
            series: [series] indices of the series to include.
            start: The first period.
            length: The number of periods.
            columns: [rows] arrays, such as `y` and the covariates.
        """
        if not len(columns):
            return []
        is_dense = (
            (self.row_counts[series] == length).all()
            and (self.first_periods[series] == start).all()
            and (self.last_periods[series] == start + length - 1).all()
        )
        if is_dense:
            first_rows = self.row_offsets[series]
            return [sliding_window_view(values, length)[first_rows] for values in columns]
        rows, cells = self._map_rows_to_cells(series, start, length)
        grids = []
        for values in columns:
            grid = np.full(len(series) * length, np.nan, values.dtype)
            grid[cells] = values[rows]
            grids.append(grid.reshape(-1, length))
        return grids

    def _map_rows_to_cells(self, series: Array, start: int, length: int) -> tuple[Array | slice, Array]:
        """Return the rows that `to_grids` reads, and the flat index of each in the [series, length] array."""
        first_rows = self.row_offsets[series]
        row_counts = self.row_counts[series]
        rows: Array | slice
        if (np.diff(series) == 1).all():
            rows = slice(first_rows[0], first_rows[-1] + row_counts[-1])
        else:
            rows = concatenate_ranges(first_rows, row_counts)
        positions = self.period[rows] - np.int64(start)
        cells = np.repeat(np.arange(len(series)) * length, row_counts) + positions
        if self.first_periods[series].min() < start or self.last_periods[series].max() >= start + length:
            in_range = np.flatnonzero((positions >= 0) & (positions < length))
            rows = in_range + rows.start if isinstance(rows, slice) else rows[in_range]
            cells = cells[in_range]
        return rows, cells

    def to_rows(self, series: Array, start: int, grids: Array) -> tuple[Array, Array, Array]:
        """Convert [columns, series, time] `grids`, whose first period is `start`, to rows.

        Returns:
            [rows] series indices, [rows] periods and [columns, rows] values, for every existing period from each
            series' first to its last.
        """
        periods = start + np.arange(grids.shape[-1])
        mask = (
            (periods >= self.first_periods[series, None])
            & (periods <= self.last_periods[series, None])
            & self.time_grid.is_existing(periods)
        )
        series_indices, period_indices = np.nonzero(mask)
        return series[series_indices], periods[period_indices], grids[:, mask]

    @staticmethod
    def concatenate_rows(batches: Sequence[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
        """Return several results of `to_rows` as one, sorted by series."""
        series, periods, values = (np.concatenate(arrays, -1) for arrays in zip(*batches, strict=True))
        order = np.argsort(series, kind="stable")
        return series[order], periods[order], values[:, order]

    def truncate_at(self, period: int) -> tuple[Array, Panel]:
        """Return the indices of the series that have started by `period`, and their history up to and including it.

        Category levels that first occur after `period` are removed.
        """
        row_counts = np.add.reduceat(self.period <= period, self.row_offsets[:-1], dtype=np.int64)
        series = np.flatnonzero(row_counts)
        truncated = replace(self, source_rows=None).select_series(series, row_counts[series])
        truncated = replace(
            truncated,
            origin_timestamps=self.time_grid.to_timestamps(truncated.last_periods),
            end_timestamp=int(self.time_grid.to_timestamps(np.array([period]))[0]),
        )
        observed_levels = {name: truncated._find_observed_levels(name) for name in self.categories}
        return series, truncated.recode_categories(observed_levels)

    def _find_observed_levels(self, name: str) -> list[str]:
        """Return the levels of the categorical covariate `name` that occur in at least one row."""
        codes = np.unique(fill_nan(self.covariates[name], -1)).astype(int)
        return [self.categories[name][code] for code in codes if code >= 0]

    def select_recent(self, length: int) -> Panel:
        """Return the rows in each series' last `length` periods."""
        is_recent = self.period > np.repeat(self.last_periods - length, self.row_counts)
        row_counts = np.add.reduceat(is_recent, self.row_offsets[:-1], dtype=np.int64)
        if row_counts.sum() == len(self.y):
            return self
        return self.select_series(np.arange(len(row_counts)), row_counts, self.row_counts - row_counts)

    def select_series(self, series: Array, row_counts: Array | None = None, start_offsets: Array | int = 0) -> Panel:
        """Return a subset of the series.

        Args:
            series: [n] series indices.
            row_counts: [n] the number of rows to keep of each. By default, all.
            start_offsets: [n] or a scalar: the number of leading rows to drop from each.
        """
        row_counts = self.row_counts[series] if row_counts is None else row_counts
        rows = concatenate_ranges(self.row_offsets[series] + start_offsets, row_counts)
        new_indices = np.full(len(self.labels), -1)
        new_indices[series] = np.arange(len(series))
        return replace(
            self,
            key_schema=self.key_schema.select_series(series),
            labels=self.label_array[series].tolist(),
            row_offsets=np.r_[0, np.cumsum(row_counts)],
            period=self.period[rows],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            covariates={name: values[rows] for name, values in self.covariates.items()},
            origin_timestamps=self.origin_timestamps[series],
            source_rows=self.source_rows and self.source_rows.renumber_series(new_indices),
        )

    def recode_categories(self, levels: dict[str, list[str]]) -> Panel:
        """Return the panel with its category codes translated to `levels`."""
        if source_rows := self.source_rows:
            covariates = recode_categories(source_rows.covariates, self.categories, levels)
            source_rows = replace(source_rows, covariates=covariates, categories=tuple(levels))
        covariates = recode_categories(self.covariates, self.categories, levels)
        return replace(self, covariates=covariates, categories=levels, source_rows=source_rows)
