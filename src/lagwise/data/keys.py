"""The keys (id columns and time) of the caller's tables: reading them, and giving results the same names and types."""

from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np

from lagwise.data import frames
from lagwise.data.frames import Column, Frame, Table
from lagwise.data.time_grid import TimeGrid, format_timestamp
from lagwise.data.timezones import compute_utc_offsets, to_utc_instants
from lagwise.exceptions import Argument, DataError, LimitError, ParameterError, format_values
from lagwise.numerics.arrays import Array

MAX_NANOSECOND_TIMESTAMP = 2**63 // 1000  # The microsecond timestamp at which 64-bit nanoseconds overflow.


def read_ids(table: Table, id_cols: tuple[str, ...], table_name: str) -> tuple[Array, list[str]]:
    """Return the [rows] series indices of `table`, and each series' label. A label joins several ids with " / "."""
    series = np.zeros(len(table), np.int32)
    labels = [""]
    for position, name in enumerate(id_cols):
        codes, column_labels = _encode_id_column(table, name, table_name)
        if len(id_cols) > 1:
            column_labels = [label.replace("/", "//") for label in column_labels]
        if position == 0:
            series = codes
            labels = column_labels
        else:
            label_count = len(column_labels)
            series, pairs = frames.encode_numbers(series.astype(np.int64) * label_count + codes)
            labels = [f"{labels[pair // label_count]} / {column_labels[pair % label_count]}" for pair in pairs.tolist()]
    return series, labels


def read_optional_labels(table: Table, id_cols: tuple[str, ...], table_name: str) -> Array:
    """Return the [rows] series labels of `table`; empty where an id is null, or if it has no id columns."""
    row_labels = np.full(len(table), "")
    if not set(id_cols) & set(table.columns):
        return row_labels
    fix = "Add it, or remove the other id columns so that each row applies to all series."
    has_id = ~np.any([frames.get_column(table, name, table_name, fix).is_null().to_numpy() for name in id_cols], 0)
    if has_id.any():
        series, labels = read_ids(table[np.flatnonzero(has_id)], id_cols, table_name)
        label_array = np.array(labels)
        row_labels = row_labels.astype(label_array.dtype)
        row_labels[has_id] = label_array[series]
    return row_labels


def _encode_id_column(table: Table, name: str, table_name: str) -> tuple[Array, list[str]]:
    """Return the [rows] codes and the labels of the id column `name`, which must have no nulls."""
    if table_name == frames.HISTORY:
        fix = t"Name the column that identifies the series with {Argument('id_col')}."
        column = frames.get_column(table, name, table_name, fix, "id_col")
    else:
        column = frames.get_column(table, name, table_name, "Add the history's id column.")
    codes, labels = frames.encode_column(column)
    parameter = frames.TABLE_PARAMETERS.get(table_name)
    frames.validate_rows(codes < 0, column, "Every row requires the id of its series or group.", parameter)
    return codes, labels


def find_keys(keys: Array, requested_keys: Array) -> tuple[Array, Array]:
    """Return the index of the first match of each requested key in the [n] integer `keys`, and whether there is one.

    Both results have the shape of `requested_keys`. Without a match, the index is valid but arbitrary.
    """
    order = np.argsort(keys, kind="stable")
    positions = np.searchsorted(keys[order], requested_keys)
    indices = order[np.minimum(positions, len(keys) - 1)]
    return indices, keys[indices] == requested_keys


def _select_rows(columns: dict[str, Column], rows: Array) -> dict[str, Column]:
    """Return the [n] `rows` of each column, with a default index."""
    return {name: nw.maybe_reset_index(column[rows]) for name, column in columns.items()}


@dataclass(frozen=True)
class KeySchema:
    """The library, the column names and the key types of the caller's table.

    Attributes:
        backend: The frame library.
        ids: Each id column, with one row per series, in the caller's type.
        time_col: The name of the time column.
        target_col: The name of the target column.
        time_dtype: The type of the time column in results.
        local_timezone: The time zone to which the caller's times are local, if they are naive and it is known.
        static: Each static column, with one row per series.
    """

    backend: nw.Implementation
    ids: dict[str, Column]
    time_col: str
    target_col: str
    time_dtype: nw.dtypes.DType
    local_timezone: str | None = None
    static: dict[str, Column] = field(default_factory=dict)

    @property
    def id_cols(self) -> tuple[str, ...]:
        """The names of the id columns."""
        return tuple(self.ids)

    @property
    def id_name(self) -> str:
        """The names of the id columns as text for a message."""
        return " / ".join(map(str, self.ids))

    def select_series(self, series: Array) -> KeySchema:
        """Return the schema of the [n] series indices `series`."""
        return replace(self, ids=_select_rows(self.ids, series), static=_select_rows(self.static, series))

    def group_series(self, by: list[str] | None, series_count: int) -> tuple[Array, KeySchema]:
        """Group the series by the id or static columns `by`. With None, each series is its own group.

        Returns:
            The [series_count] group indices, and a schema, with one row per series, whose ids are the columns `by`.
        """
        if by is None:
            return np.arange(series_count), self
        columns = self.ids | self.static
        if unknown_names := [name for name in by if name not in columns]:
            raise ParameterError(
                t"{Argument('by')} contains {format_values(unknown_names)}. Series can be grouped by "
                t"{format_values(columns) or 'nothing'}, or by a column in {Argument('static')}.",
                value=unknown_names[0],
            )
        group_schema = replace(self, ids={name: columns[name] for name in by})
        if not by:
            return np.zeros(series_count, np.int64), group_schema
        return group_schema.encode_ids(frames.HISTORY)[0], group_schema

    def encode_ids(self, table_name: str) -> tuple[Array, list[str]]:
        """Return the result of `read_ids` for the rows of `ids`."""
        columns = {name: column.to_native() for name, column in self.ids.items()}
        table = nw.from_dict(columns, backend=self.backend)  # type: ignore[arg-type]
        return read_ids(table, self.id_cols, table_name)

    def format_key(self, time_grid: TimeGrid, label: str, timestamp: int) -> str:
        """Return a key as text for a message, such as `store '12' on 2015-08-03`."""
        time = time_grid.format_timestamp(timestamp) if time_grid.has_dates else f"step {timestamp}"
        return f"{self.id_name} {label!r} on {time}" if self.ids else time

    def read_timestamps(self, table: Table, series: Array, table_name: str) -> Array:
        """Return the [rows] timestamps of `table`, whose [rows] series indices are `series`.

        Its times must be of the same kind as the history's: step numbers, naive, or with a time zone.
        """
        parameter = frames.TABLE_PARAMETERS.get(table_name)
        times, dtype = frames.to_timestamps(frames.get_column(table, self.time_col, table_name, "Add it."), parameter)
        is_naive = frames.get_timezone(dtype) is None
        is_history_naive = frames.get_timezone(self.time_dtype) is None
        if dtype.is_numeric() != self.time_dtype.is_numeric() or is_naive != is_history_naive:
            raise DataError(
                f"{self.time_col!r} is {dtype} in the {table_name} but {self.time_dtype} in the history. "
                "Use the same type, with a time zone in both or in neither.",
                parameter=parameter,
                value=self.time_col,
            )
        return self.localize_times(times, series, parameter)

    def localize_times(self, times: Array, series: Array, parameter: str | None = "timezone") -> Array:
        """Return the [rows] timestamps of the caller's `times`, which are converted if there is a `local_timezone`.

        If a series has two rows for a time that a DST transition repeats, the first row gets the earlier instant.

        Args:
            times: [rows] the time column as integers.
            series: [rows] series indices.
            parameter: The parameter that the error for a nonexistent local time carries.
        """
        if self.local_timezone is None:
            return times
        timestamps, last_instants, exists = to_utc_instants(times, self.local_timezone)
        if not exists.all():
            row = int(exists.argmin())
            time = format_timestamp(times[row], True, None)
            raise DataError(
                t"{self.time_col!r} is {time} in row {row + 1}, a time that a DST transition skips in "
                t"{self.local_timezone}. If the times are in UTC, pass {Argument('utc', True)}. If they ignore DST, "
                t"remove {Argument('timezone')}.",
                parameter=parameter,
                value=time,
            )
        ambiguous_rows = np.flatnonzero(timestamps != last_instants)
        ambiguous_rows = ambiguous_rows[np.lexsort((times[ambiguous_rows], series[ambiguous_rows]))]
        is_repeated = (np.diff(times[ambiguous_rows]) == 0) & (np.diff(series[ambiguous_rows]) == 0)
        repeated_rows = ambiguous_rows[1:][is_repeated]
        timestamps[repeated_rows] = last_instants[repeated_rows]
        return timestamps

    def make_keyed_frame(self, series: Array, timestamps: Array, columns: dict[str, Any]) -> Frame:
        """Return a frame of the caller's library with the keys for [rows] `series` and `timestamps`, then `columns`."""
        if self.time_col in columns:
            raise DataError(
                f"The time column {self.time_col!r} has the name of a result column. Rename the time column.",
                parameter="time_col",
                value=self.time_col,
            )
        return self.make_frame({self.time_col: self.make_time_column(timestamps).to_native(), **columns}, series)

    def make_frame(self, columns: dict[str, Any], series: Array | None = None) -> Frame:
        """Return a frame of the caller's library with the ids of the [rows] `series`, if given, then `columns`."""
        if series is not None:
            if conflicts := [name for name in self.ids if name in columns]:
                raise DataError(
                    f"The id column {conflicts[0]!r} has the name of a result column. Rename the id column.",
                    parameter="id_col",
                    value=conflicts[0],
                )
            id_columns = {name: column.to_native() for name, column in _select_rows(self.ids, series).items()}
            columns = id_columns | columns
        return nw.from_dict(columns, backend=self.backend).to_native()  # type: ignore[arg-type]

    def make_time_column(self, timestamps: Array) -> Column:
        """Return the [rows] `timestamps` as a column with the caller's type, unit and time zone."""
        dtype = self.time_dtype
        times = timestamps + compute_utc_offsets(timestamps, self.local_timezone) if self.local_timezone else timestamps
        has_nanoseconds = isinstance(dtype, nw.Datetime) and dtype.time_unit == "ns"
        if has_nanoseconds and len(times) and times.max() >= MAX_NANOSECOND_TIMESTAMP:
            raise LimitError(
                f"The horizon ends after 2262, the last year that {dtype} can represent. Use microseconds.",
                parameter="df",
                value=self.time_col,
            )
        values = times if dtype.is_numeric() else times.astype("datetime64[us]")
        column = nw.new_series(self.time_col, values, backend=self.backend)  # type: ignore[arg-type]
        if isinstance(dtype, nw.Datetime) and dtype.time_zone:
            utc_column = column.cast(nw.Datetime(dtype.time_unit)).dt.replace_time_zone("UTC")
            return utc_column.dt.convert_time_zone(dtype.time_zone)
        return column.cast(dtype)
