"""Matching the rows of a future table to the steps of a forecast."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from lagwise.data import frames
from lagwise.data.categories import read_covariate
from lagwise.data.forecast_index import ForecastIndex
from lagwise.data.frames import FUTURE_TABLE, Frame, Table
from lagwise.data.keys import KeySchema, find_keys, read_ids
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import HOUR, compute_utc_offsets, is_plausible_dst_transition, to_utc_instants
from lagwise.exceptions import Argument, DataError, emit_warning, format_remainder, format_values
from lagwise.numerics.arrays import Array

UNKNOWN_SERIES = -1
MAX_LISTED_REASONS = 3


@dataclass(frozen=True)
class FutureTable:
    """A future table with parsed keys, and the fitted history's keys that it is matched against.

    Attributes:
        table: The caller's table.
        series: [rows] indices into `labels`; `UNKNOWN_SERIES` for an id that is not in the history.
        timestamps: [rows] timestamps.
        unknown_labels: The table's series that are not in the history.
        key_schema: The history's keys.
        time_grid: The history's grid.
        labels: The history's series.
        skip: Whether a series with missing rows or values is skipped, instead of being an error.
    """

    table: Table
    series: Array
    timestamps: Array
    unknown_labels: list[str]
    key_schema: KeySchema
    time_grid: TimeGrid
    labels: list[str]
    skip: bool

    @classmethod
    def from_frame(
        cls, frame: Frame, key_schema: KeySchema, time_grid: TimeGrid, labels: list[str], skip: bool
    ) -> FutureTable:
        """Parse the keys of `frame`. The id columns are optional if the history has one series."""
        table = frames.to_table(frame, FUTURE_TABLE)
        has_ids = len(labels) > 1 or set(key_schema.id_cols) <= set(table.columns)
        id_cols = key_schema.id_cols if has_ids else ()
        codes, table_labels = read_ids(table, id_cols, FUTURE_TABLE)
        index_by_label = {label: index for index, label in enumerate(labels)} if id_cols else {"": 0}
        unknown_labels = [label for label in table_labels if label not in index_by_label]
        if unknown_labels and not skip:
            raise DataError(
                t"The future table has {key_schema.id_name} {format_values(unknown_labels)}, which the history does "
                t"not. Correct the ids, add a new series to the history as a row with a null target and a group in "
                t"{Argument('static')}, or omit such series with {Argument('skip', True)}.",
                parameter="future",
                value=unknown_labels[0],
            )
        return cls(
            table=table,
            series=np.array([index_by_label.get(label, UNKNOWN_SERIES) for label in table_labels])[codes],
            timestamps=key_schema.read_timestamps(table, codes, FUTURE_TABLE),
            unknown_labels=unknown_labels,
            key_schema=key_schema,
            time_grid=time_grid,
            labels=labels,
            skip=skip,
        )

    def find_first_timestamps(self, origins: Array) -> Array:
        """Return each series' earliest timestamp after its item of the [series] `origins`; that origin if none."""
        mask = (self.series != UNKNOWN_SERIES) & (self.timestamps > origins[self.series])
        first_timestamps = origins.copy()
        first_timestamps[self.series[mask]] = np.iinfo(np.int64).max
        np.minimum.at(first_timestamps, self.series[mask], self.timestamps[mask])
        return first_timestamps

    def find_covered_series(self, index: ForecastIndex) -> Array:
        """Return whether the table has a row for every step of each series of `index`."""
        if self._is_in_index_order(index):
            return np.ones(len(self.labels), bool)
        series = np.arange(len(self.labels))[:, None]
        is_present = _contains_keys(self.series, self._resolve_ambiguous_timestamps(index), series, index.timestamps)
        return np.asarray((is_present | ~index.row_mask).all(1))

    def match_naive_dst_rows(self, origins: Array, min_period_count: int, max_period_count: int) -> Array | None:
        """Return the table's rows as [series, steps], if they are naive local times that cross a DST transition.

        The grid has no time zone, so only the table shows the repeated or skipped hour. Every series must have the
        same origin and the same times. The result is None for any other table.

        Args:
            origins: [series] timestamps.
            min_period_count: The minimum length of the table, which may be one hour shorter.
            max_period_count: The length of the fitted horizon. A table that is over an hour longer is cut to it.
        """
        series_count = len(self.labels)
        if self.time_grid.timezone or not self.time_grid.is_hourly_or_finer:
            return None
        periods_per_hour = HOUR // self.time_grid.period_length
        max_step_count = max_period_count + periods_per_hour
        expected = self.time_grid.compute_next_timestamps(origins[:1], max_step_count, False)[0][0]
        last_timestamp = expected[max_period_count - 1] if self.timestamps.max() > expected[-1] else expected[-1]
        rows: Array = np.flatnonzero((self.timestamps > origins[0]) & (self.timestamps <= last_timestamp))
        if not len(rows) or len(rows) % series_count or self.series.min() == UNKNOWN_SERIES:
            return None
        rows = rows[np.lexsort((self.timestamps[rows], self.series[rows]))].reshape(series_count, -1)
        timestamps = self.timestamps[rows[0]]
        is_rectangular = (self.series[rows] == np.arange(series_count)[:, None]).all()
        if not is_rectangular or (self.timestamps[rows] != timestamps).any() or np.ptp(origins):
            return None
        if not min_period_count - periods_per_hour <= len(timestamps) <= max_step_count:
            return None
        expected = expected[expected <= timestamps[-1]]
        repeated = timestamps[1:][np.diff(timestamps) == 0]
        irregular = np.union1d(np.setdiff1d(expected, timestamps), repeated)
        is_one_hour = len(irregular) == periods_per_hour and np.isin(timestamps, expected).all()
        return rows if is_one_hour and is_plausible_dst_transition(irregular) else None

    def match_rows(self, index: ForecastIndex) -> Array:
        """Return the table's row for each step of `index`, as [series, steps].

        Rows before or after a series' horizon, or in closed periods, are ignored. With `skip`, a series that lacks a
        row is removed from `index`.
        """
        if self._is_in_index_order(index):
            return np.arange(len(self.timestamps)).reshape(index.timestamps.shape)
        timestamps = self._resolve_ambiguous_timestamps(index)
        series = np.arange(len(self.labels))[:, None]
        row_keys, required_keys = _encode_keys(self.series, timestamps, series, index.timestamps)
        rows, is_present = find_keys(row_keys, required_keys)
        fix = f"Each series requires the {index.row_mask.sum(1).max()} periods that follow its history."
        self._handle_missing(~is_present & index.row_mask, index, "The future table has no row for", fix)
        extra_mask = np.r_[index.row_mask.any(1), False][self.series]  # Skipped and unknown series are ignored.
        extra_mask[rows[index.row_mask]] = False
        duplicate_mask = extra_mask & np.isin(row_keys, required_keys[index.row_mask])
        self._reject_rows(duplicate_mask, "has duplicate rows for", "Keep one row per key.")
        # A table of a higher frequency has every required row, but each holds the values of only part of a period.
        full_grid = replace(self.time_grid, open_slots=())
        periods = full_grid.to_periods(timestamps)
        horizon_periods = full_grid.to_periods(index.timestamps)
        extra_mask &= (periods >= horizon_periods.min(1)[self.series]) & (
            periods <= horizon_periods.max(1)[self.series]
        )
        extra_mask &= full_grid.to_local_labels(periods) != full_grid.to_local_time(timestamps)
        fix = f"The model's frequency is {self.time_grid}. Aggregate the table to one row per period."
        self._reject_rows(extra_mask, "has a row between two periods for", fix)
        return rows

    def read_covariates(
        self,
        index: ForecastIndex,
        rows: Array,
        known: tuple[str, ...],
        categories: dict[str, list[str]],
        complete_categories: tuple[str, ...],
    ) -> None:
        """Store the `known` columns in `index.covariates`, given the [series, steps] `rows` of the table.

        The steps outside `index.row_mask` are computed too, so they get valid values, and valid `rows`, in place.
        A null is a missing value in a numeric column and in `complete_categories`, and a level in any other category.
        """
        is_used = np.zeros(len(self.table), bool)
        is_used[rows[index.row_mask]] = True
        for name in known:
            fix = t"Add its future values, or remove it from {Argument('known')}."
            column = frames.get_column(self.table, name, FUTURE_TABLE, fix)
            if frames.is_category(column) and not is_used.all():  # Text in an ignored row is not validated.
                column = frames.mask_rows(column, ~is_used)
            values = read_covariate(column, categories.get(name), FUTURE_TABLE)[rows]
            if name in complete_categories:
                values[column.is_null().to_numpy()[rows]] = np.nan
            index.covariates[name] = values
            missing_mask = np.isnan(values) & index.row_mask
            self._handle_missing(missing_mask, index, f"{name!r} is missing for", "Fill in its future values.")
        if not index.row_mask.any():
            reasons = format_values(index.skipped.items(), MAX_LISTED_REASONS)
            raise DataError(f"No series has a complete horizon in the future table: {reasons}.", parameter="future")
        if not index.row_mask.all():
            for values in (*index.covariates.values(), rows):
                _fill_masked_steps(values, index.row_mask)

    def validate_unused_columns(self, rows: Array, role_columns: Collection[str]) -> None:
        """Raise `DataError` if a numeric column without a role varies within a series, in the [series, steps] `rows`.

        The caller expects such a column to have an effect, but the model would ignore it. Text may be remarks, so it
        causes a warning.
        """
        key_schema = self.key_schema
        used_columns = {*key_schema.id_cols, key_schema.time_col, key_schema.target_col, *role_columns}
        for name in self.table.columns:
            if name in used_columns:
                continue
            column = self.table.get_column(name)
            codes = frames.encode_column(column)[0][rows]
            if (codes == codes[:, :1]).all():
                continue
            message = (
                t"{name!r} varies in the future table, but the model does not use it. "
                t"Add it to {Argument('known')} and fit again, or remove it from the future table."
            )
            if not frames.is_category(column) and not column.dtype.is_temporal():
                raise DataError(message, parameter="future", value=name)
            emit_warning(message, parameter="future", value=name)

    def _is_in_index_order(self, index: ForecastIndex) -> bool:
        """Return whether the table has exactly the keys of `index`, in the same order and without padding."""
        if len(self.timestamps) != index.row_mask.size or not index.row_mask.all():
            return False
        if (self.timestamps != index.timestamps.ravel()).any():
            return False
        return bool((self.series.reshape(index.row_mask.shape) == np.arange(len(self.labels))[:, None]).all())

    def _resolve_ambiguous_timestamps(self, index: ForecastIndex) -> Array:
        """Return the [rows] timestamps, corrected for a horizon that starts inside a repeated DST hour.

        A naive local time that occurs once in the table was parsed as its earlier instant. It gets the later instant
        if only that one is in `index`.
        """
        timezone = self.key_schema.local_timezone
        if timezone is None:
            return self.timestamps
        rows = np.flatnonzero(self.timestamps < index.timestamps[self.series, 0])
        if not len(rows):
            return self.timestamps
        local_times = self.timestamps[rows] + compute_utc_offsets(self.timestamps[rows], timezone)
        last_instants = to_utc_instants(local_times, timezone)[1]
        is_expected = _contains_keys(*index.row_keys, self.series[rows], last_instants)
        is_present = _contains_keys(self.series, self.timestamps, self.series[rows], last_instants)
        timestamps = self.timestamps.copy()
        timestamps[rows] = np.where(is_expected & ~is_present, last_instants, timestamps[rows])
        return timestamps

    def _handle_missing(self, missing_mask: Array, index: ForecastIndex, problem: str, fix: str) -> None:
        """Skip the series in the [series, steps] `missing_mask`, or raise `DataError` for its first step."""
        if self.skip:
            index.skip_series(np.asarray(missing_mask.any(1)), self.labels, "missing from the future table")
        elif missing_mask.any():
            series, step = np.argwhere(missing_mask)[0]
            key, value = self._describe_key(int(series), index.timestamps[series, step])
            alternative = t" To omit such series, pass {Argument('skip', True)}." if len(self.labels) > 1 else t""
            raise DataError(
                t"{problem} {key}{format_remainder(int(missing_mask.sum()))}. {fix}{alternative}",
                parameter="future",
                value=value,
            )

    def _reject_rows(self, row_mask: Array, problem: str, fix: str) -> None:
        """Raise `DataError` for the first row in the [rows] `row_mask`, if any."""
        if row_mask.any():
            row = int(row_mask.argmax())
            key, value = self._describe_key(self.series[row], self.timestamps[row])
            message = f"The future table {problem} {key}{format_remainder(int(row_mask.sum()))}. {fix}"
            raise DataError(message, parameter="future", value=value)

    def _describe_key(self, series: int, timestamp: int) -> tuple[str, str]:
        """Return a key as text for a message, and the error's `value`: the label, or the time if there are no ids."""
        label = self.labels[series]
        key = self.key_schema.format_key(self.time_grid, label, timestamp)
        return key, label if self.key_schema.ids else self.time_grid.format_timestamp(timestamp)


def _encode_keys(series: Array, timestamps: Array, other_series: Array, other_timestamps: Array) -> tuple[Array, Array]:
    """Return two sets of keys as comparable integers, each with the shape of its timestamps."""
    distinct_timestamps = np.unique(np.r_[timestamps.ravel(), other_timestamps.ravel()])
    stride = len(distinct_timestamps)
    keys = series * stride + np.searchsorted(distinct_timestamps, timestamps)
    return keys, other_series * stride + np.searchsorted(distinct_timestamps, other_timestamps)


def _contains_keys(series: Array, timestamps: Array, requested_series: Array, requested_timestamps: Array) -> Array:
    """Return whether each of the [m] requested keys is among the [n] keys `series` and `timestamps`."""
    keys, requested_keys = _encode_keys(series, timestamps, requested_series, requested_timestamps)
    return np.isin(requested_keys, keys)


def _fill_masked_steps(values: Array, row_mask: Array) -> None:
    """Overwrite the [series, steps] `values` outside `row_mask` with the first valid value of the series or table."""
    first_values = np.take_along_axis(values, row_mask.argmax(1)[:, None], 1)
    fill_values = np.where(row_mask.any(1, keepdims=True), first_values, values[row_mask][0])
    np.copyto(values, fill_values, where=~row_mask)
