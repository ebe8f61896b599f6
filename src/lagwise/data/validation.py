"""Checks for histories that are readable, but would almost certainly give a wrong forecast or exhaust resources."""

import numpy as np

from lagwise.data.closed_slots import MAX_STRAY_TIMESTAMP_FRACTION, find_closed_timestamps
from lagwise.data.panel import Panel
from lagwise.data.time_grid import TimeGrid, format_timestamp
from lagwise.data.timezones import DAY, SECOND
from lagwise.exceptions import Argument, DataError, LimitError, format_remainder
from lagwise.numerics.arrays import Array

# The periods that all series span together are limited to a base, plus an allowance that depends on the row count.
BASE_PERIOD_LIMIT = 2_000_000
MAX_PERIODS_PER_ROW = 500
MAX_EMPTY_PERIODS = 100_000_000

# This many consecutive intervals that are equal within the relative tolerance are a frequency, not random gaps.
REGULAR_INTERVAL_COUNT = 12
REGULAR_INTERVAL_TOLERANCE = 0.1

# Times are outliers if they are few, in number and relative to the others, and beyond this many median intervals.
MAX_OUTLIER_COUNT = 3
MAX_OUTLIER_FRACTION = 0.25
MIN_OUTLIER_DISTANCE = 50
MIN_OUTLIER_TEST_INTERVALS = 4

MIN_TIMESTAMP = -719_000 * DAY  # In the year 1.
MAX_TIMESTAMP = 2_900_000 * DAY  # About the year 9900.
MAX_STEP_NUMBER = 2**53

# For integers that encode dates: the digits after the year, their meaning, and the maximum of the last two.
DATE_ENCODINGS = ((2, "a year and a month or week", 53), (4, "a year, month and day", 31))
ENCODED_YEARS = range(1900, 2100)
EPOCH_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
MIN_EPOCH_SECONDS = 1e8  # In 1973.
MAX_EPOCH_SECONDS = 4.2e9  # In 2103.


def validate_time_range(
    distinct_timestamps: Array,
    timestamps: Array,
    time_col: str,
    has_dates: bool,
    timezone: str | None,
    must_be_contiguous: bool = True,
) -> None:
    """Raise `DataError` for times that are far from all others, and for step numbers that encode dates.

    Args:
        distinct_timestamps: [n] the sorted, distinct values of `timestamps`.
        timestamps: [rows] timestamps in table order, to find the row number.
        time_col: The name of the time column.
        has_dates: Whether the timestamps are times, as opposed to step numbers.
        timezone: The name of their time zone, if they have one.
        must_be_contiguous: Whether to reject isolated times, and not only those out of range.
    """
    if not has_dates:
        _validate_step_numbers(distinct_timestamps, time_col)
    outliers = _find_time_outliers(distinct_timestamps, has_dates, must_be_contiguous)
    if len(outliers):
        rows = np.flatnonzero(np.isin(timestamps, outliers))
        timestamp = timestamps[rows[0]]
        time = format_timestamp(timestamp, has_dates, timezone if MIN_TIMESTAMP < timestamp < MAX_TIMESTAMP else None)
        raise DataError(
            f"{time_col!r} is {time} in row {rows[0] + 1}{format_remainder(len(rows))}, far from all the other times. "
            "Correct or remove it.",
            parameter="df",
            value=time,
        )


def _find_time_outliers(timestamps: Array, has_dates: bool, must_be_contiguous: bool) -> Array:
    """Return those of the sorted, distinct [n] `timestamps` that are out of range, or else isolated by a long gap."""
    if has_dates:
        outliers = timestamps[(timestamps < MIN_TIMESTAMP) | (timestamps > MAX_TIMESTAMP)]
    else:
        outliers = timestamps[np.abs(timestamps) > MAX_STEP_NUMBER]
    intervals = np.diff(timestamps)
    if len(outliers) or not must_be_contiguous or len(intervals) < MIN_OUTLIER_TEST_INTERVALS:
        return outliers
    split_index = int(intervals.argmax()) + 1
    minority, majority = sorted((timestamps[:split_index], timestamps[split_index:]), key=len)
    is_distant = intervals.max() > max(majority[-1] - majority[0], MIN_OUTLIER_DISTANCE * float(np.median(intervals)))
    is_small = len(minority) <= min(MAX_OUTLIER_COUNT, len(majority) * MAX_OUTLIER_FRACTION)
    return minority if is_distant and is_small else outliers


def _validate_step_numbers(steps: Array, time_col: str) -> None:
    """Raise `DataError` if the sorted [n] `steps` encode dates or epoch times: 202312 is not followed by 202313."""
    first_step = int(steps[0])
    last_step = int(steps[-1])
    suffixes = steps % 100
    for digit_count, description, max_suffix in DATE_ENCODINGS:
        has_years = first_step // 10**digit_count in ENCODED_YEARS and last_step // 10**digit_count in ENCODED_YEARS
        if has_years and suffixes.min() >= 1 and suffixes.max() <= max_suffix:
            raise DataError(
                f"{time_col!r} holds numbers such as {last_step}, which looks like {description}. "
                "Convert them to dates.",
                parameter="df",
                value=last_step,
            )
    for unit, units_per_second in EPOCH_UNITS.items():
        if first_step / units_per_second >= MIN_EPOCH_SECONDS and last_step / units_per_second <= MAX_EPOCH_SECONDS:
            time = format_timestamp(last_step * SECOND // units_per_second, True, None)
            raise DataError(
                f"{time_col!r} holds numbers such as {last_step}, which looks like epoch time of an unspecified unit. "
                f"As {unit} since 1970 it is {time}. Convert the column to times, or number the steps from 0.",
                parameter="df",
                value=last_step,
            )


def validate_grid_alignment(
    time_grid: TimeGrid, timestamps: Array, has_dates: bool, timezone: str | None, allow_misaligned: bool
) -> None:
    """Raise `DataError` unless the distinct [n] `timestamps` of new rows are on a fitted model's `time_grid`.

    `has_dates` and `timezone` describe the timestamps. If `allow_misaligned`, a time may be anywhere in an open period.
    A few times in closed periods are accepted, and the caller omits them.
    """
    if has_dates != time_grid.has_dates or (timezone is None) != (time_grid.timezone is None):
        raise DataError(
            f"The model's frequency is {time_grid}. Pass times of the same type, and with the same time zone.",
            parameter="df",
        )
    is_closed = find_closed_timestamps(time_grid, timestamps)
    is_label = time_grid.to_local_labels(time_grid.to_periods(timestamps)) == time_grid.to_local_time(timestamps)
    has_too_many_strays = is_closed.mean() > MAX_STRAY_TIMESTAMP_FRACTION
    misaligned = timestamps[np.where(is_closed, has_too_many_strays, ~(is_label | allow_misaligned))]
    if len(misaligned):
        time = time_grid.format_timestamp(misaligned[0])
        raise DataError(
            f"{time}{format_remainder(len(misaligned), 'times')} is not on the model's calendar, whose frequency is "
            f"{time_grid}. Correct it, or fit a model to this table.",
            parameter="df",
            value=time,
        )


def validate_grid_size(series_lengths: Array, row_count: int, time_grid: TimeGrid) -> None:
    """Raise `LimitError` if the sum of the [series] `series_lengths`, in periods, far exceeds `row_count`."""
    period_count = float(series_lengths.sum(dtype=np.float64))
    max_period_count = BASE_PERIOD_LIMIT + min(MAX_PERIODS_PER_ROW * row_count, row_count + MAX_EMPTY_PERIODS)
    if period_count > max_period_count:
        raise LimitError(
            t"At a frequency of {time_grid}, the series span {period_count:,.0f} periods, and {row_count:,} rows may "
            t"span at most {max_period_count:,}. Check the first and last times, or use longer periods with "
            t"{Argument('freq')} and {Argument('aggregate')}.",
            parameter="freq",
        )


def validate_common_frequency(panel: Panel) -> None:
    """Raise `DataError` if a series is regular at a lower frequency than `panel`, as opposed to having random gaps."""
    row_counts = panel.row_counts
    is_sparse = panel.last_periods - panel.first_periods >= 2 * (row_counts - 1)
    candidates = np.flatnonzero((row_counts > REGULAR_INTERVAL_COUNT) & is_sparse)
    last_rows = panel.row_offsets[candidates + 1, None] - np.arange(REGULAR_INTERVAL_COUNT + 1, 0, -1)
    intervals = np.diff(panel.period[last_rows])  # [candidates, REGULAR_INTERVAL_COUNT]
    median_intervals = np.median(intervals, axis=1)
    deviations = np.abs(intervals - median_intervals[:, None])
    is_regular = (deviations <= REGULAR_INTERVAL_TOLERANCE * median_intervals[:, None]).all(1)
    mismatches = np.flatnonzero((median_intervals > 1) & is_regular)
    if len(mismatches) and len(row_counts) > 1:
        label = panel.labels[candidates[mismatches[0]]]
        raise DataError(
            t"The series are not on one calendar. Their combined frequency is {panel.time_grid}, but "
            t"{panel.key_schema.id_name} {label!r}{format_remainder(len(mismatches), 'series')} has a value only "
            t"every {median_intervals[mismatches[0]]:g} of those periods. Fit each frequency separately, or resample "
            t"with {Argument('freq')} and {Argument('aggregate')}.",
            parameter="freq",
            value=label,
        )
