"""Ranges of time that the user names, for all series or for some."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np

from lagwise.data import frames
from lagwise.data.frames import KEEP_TABLE, Frame
from lagwise.data.keys import KeySchema, read_optional_labels
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import DAY
from lagwise.exceptions import Argument, ParameterError
from lagwise.numerics.arrays import Array

ISO_DATE_LENGTH = len("2024-03-31")


def parse_time_range(time_grid: TimeGrid, time_range: Any, parameter: str) -> tuple[int, int]:
    """Return the first and the last timestamp of a pair of times, or of one time. A date includes its entire day."""
    times = list(time_range) if isinstance(time_range, list | tuple) else [time_range, time_range]
    endpoints = [time_grid.parse_timestamp(time, parameter) for time in times]
    if len(endpoints) != 2 or endpoints[0] > endpoints[1]:
        raise ParameterError(
            t"{Argument(parameter)} contains {time_range!r}. A range is a first and a last time, in that order.",
            value=time_range,
        )
    is_whole_day = time_grid.has_dates and len(str(times[1])) == ISO_DATE_LENGTH
    return endpoints[0], endpoints[1] + (DAY - 1) * is_whole_day


def to_period_ranges(time_grid: TimeGrid, first_timestamps: Array, last_timestamps: Array) -> tuple[Array, Array]:
    """Return the first and the last period of each range."""
    last_periods = time_grid.to_periods(last_timestamps)
    # A time in a closed slot maps to the next open period, which is outside the range.
    ends_in_closed_slot = time_grid.to_local_starts(last_periods) > time_grid.to_local_time(last_timestamps)
    return time_grid.to_periods(first_timestamps), last_periods - ends_in_closed_slot


@dataclass(frozen=True, eq=False, kw_only=True)
class KeptRanges:
    """The ranges of `keep=`, whose values preprocessing leaves as they are."""

    series_label: Array  # Empty for all series.
    first_timestamp: Array
    last_timestamp: Array

    @classmethod
    def from_argument(cls, keep: Any, key_schema: KeySchema, time_grid: TimeGrid) -> Self:
        """Return the ranges of `keep`: a time, a pair of times, a table, or a list of those."""
        if isinstance(keep, cls):
            return keep
        items = [] if keep is None else keep if isinstance(keep, list) else [keep]
        ranges = [
            pair
            for item in items
            for pair in (_read_ranges(item, key_schema, time_grid) if hasattr(item, "columns") else [("", item)])
        ]
        endpoints = np.array([parse_time_range(time_grid, item, "keep") for _, item in ranges], np.int64).reshape(-1, 2)
        labels = np.array([label for label, _ in ranges], str)
        return cls(series_label=labels, first_timestamp=endpoints[:, 0], last_timestamp=endpoints[:, 1])

    def make_mask(self, time_grid: TimeGrid, labels: Array, start: int, length: int) -> Array | None:
        """Return [series, time]: the kept periods of `length` from `start`; None if there are no ranges."""
        if not len(self.series_label):
            return None
        mask = np.zeros((len(labels), length), bool)
        row_by_label: dict[str, int | slice] = {label: row for row, label in enumerate(labels.tolist())}
        row_by_label[""] = slice(None)
        first_periods, last_periods = to_period_ranges(time_grid, self.first_timestamp, self.last_timestamp)
        for label, first, last in zip(self.series_label.tolist(), first_periods, last_periods, strict=True):
            if label in row_by_label:
                mask[row_by_label[label], max(first - start, 0) : max(last + 1 - start, 0)] = True
        return mask


def _read_ranges(frame: Frame, key_schema: KeySchema, time_grid: TimeGrid) -> list[tuple[str, Any]]:
    """Return the series label, which is empty for all series, and the pair of times of each row of `frame`."""
    table = frames.to_table(frame, KEEP_TABLE, allow_empty=True)
    fix = "It requires 'start' and 'end', as the result of get_events() has them."
    columns = [frames.get_column(table, name, KEEP_TABLE, fix, "keep") for name in ("start", "end")]
    if time_grid.timezone and not key_schema.local_timezone:  # Times without a zone are in UTC, as the history's are.
        is_naive = [column.dtype == nw.Datetime and not frames.get_timezone(column.dtype) for column in columns]
        if all(is_naive) and not frames.get_timezone(key_schema.time_dtype):
            columns = [column.dt.replace_time_zone("UTC") for column in columns]
    labels = read_optional_labels(table, key_schema.id_cols, KEEP_TABLE).tolist()
    return list(zip(labels, zip(*(column.to_list() for column in columns), strict=True), strict=True))
