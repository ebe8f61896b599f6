"""Construction of a `TimeGrid` from a table's timestamps, with an inferred or an explicit frequency."""

from dataclasses import replace

import numpy as np

from lagwise.data.closed_slots import infer_open_slots
from lagwise.data.durations import format_duration, format_short_duration
from lagwise.data.frequency_aliases import has_anchor, make_resampling_grid, parse_freq
from lagwise.data.time_grid import (
    MONDAY,
    MONTH_END,
    TimeGrid,
    compute_month_starts,
    format_timestamp,
    to_month_index,
)
from lagwise.data.timezones import DAY, FRIDAY, HOUR, MINUTE, SECOND, WEEK, compute_utc_offsets
from lagwise.data.uneven_grids import infer_uneven_grid
from lagwise.exceptions import Argument, DataError, Message, ParameterError, emit_warning, format_remainder
from lagwise.numerics.arrays import Array

# If a smaller fraction of the timestamps is off the modal grid, they are errors and do not imply a finer grid.
MAX_MISALIGNED_FRACTION = 0.1
MIN_GRID_DENSITY = 0.3  # A grid finer than the modal interval is accepted if this fraction of it has timestamps.
MIN_MONTH_INTERVAL = 25 * DAY  # Between two monthly labels, which may roll off a weekend.
MAX_STEP_LENGTH = 2**53
SUGGESTED_PERIOD_LENGTHS = (SECOND, 10 * SECOND, *(count * MINUTE for count in (1, 5, 10, 15, 30)), HOUR, DAY, WEEK)
MAX_WEEKLY_INTERVAL = 12 * DAY  # For a longer interval, the suggested frequency is a month.


def infer_time_grid(
    timestamps: Array, has_dates: bool, timezone: str | None, infer_closed_slots: bool = True
) -> TimeGrid:
    """Infer the grid of a time column.

    Args:
        timestamps: [n] sorted, distinct timestamps.
        has_dates: Whether they are times, as opposed to step numbers.
        timezone: The name of their time zone, if they have one.
        infer_closed_slots: Whether slots of the week that never occur are removed from the grid.
    """
    if not has_dates:
        period_length = _compute_interval_gcd(timestamps) or 1
        return TimeGrid(kind="steps", period_length=period_length, offset=int(timestamps[0] % period_length))
    local_times, utc_offset = _to_distinct_local_times(timestamps, timezone)
    if len(local_times) == 1:
        return _make_default_grid(int(local_times[0]), timezone)
    time_grid = _infer_month_grid(local_times) or infer_uneven_grid(local_times) or _infer_fixed_grid(local_times)
    open_slots = time_grid.open_slots if infer_closed_slots else ()
    return replace(time_grid, timezone=timezone, utc_offset=utc_offset, open_slots=open_slots)


def make_time_grid(
    timestamps: Array,
    has_dates: bool,
    timezone: str | None,
    freq: str | int,
    allow_misaligned: bool,
    infer_closed_slots: bool,
) -> TimeGrid:
    """Return the grid of a time column that has the frequency `freq`.

    If `allow_misaligned`, the timestamps need not be labels of the grid, because they will be rounded to it. The
    other parameters are those of `infer_time_grid`.
    """
    if has_dates:
        default_grid, time_grid = _make_date_grids(timestamps, timezone, str(freq), allow_misaligned)
    else:
        default_grid = _make_step_grid(freq, int(timestamps[0]))
        time_grid = default_grid
    labels = time_grid.to_timestamps(time_grid.to_periods(timestamps))
    misaligned = timestamps[time_grid.to_local_time(labels) != time_grid.to_local_time(timestamps)]
    if len(misaligned):
        time_grid = replace(default_grid, timezone=timezone)
        _validate_misaligned_timestamps(time_grid, timestamps, misaligned, freq, allow_misaligned)
    if infer_closed_slots and time_grid.has_weekdays and not time_grid.open_slots:
        periods = np.unique(time_grid.to_periods(timestamps))
        time_grid = replace(time_grid, open_slots=infer_open_slots(periods, DAY // time_grid.period_length))
    return time_grid


def find_mode(values: Array) -> int:
    """Return the most frequent of the [n] `values`; the smallest one in a tie."""
    distinct_values, counts = np.unique(values, return_counts=True)
    return int(distinct_values[counts.argmax()])


def _compute_interval_gcd(values: Array) -> int:
    """Return the greatest common divisor of the intervals between the sorted [n] `values`; 0 for a single value."""
    return int(np.gcd.reduce(np.diff(values)))


def _make_default_grid(local_time: int, timezone: str | None) -> TimeGrid:
    """Return a daily or an hourly grid through a table's only `local_time`, with a warning."""
    period_length = DAY if local_time % DAY == 0 else HOUR
    emit_warning(
        t"The frequency cannot be inferred from one time, so {format_duration('fixed', period_length)} is assumed. "
        t"Pass {Argument('freq')} to override it.",
        parameter="freq",
    )
    offset = (local_time - MONDAY) % period_length
    return TimeGrid(kind="fixed", period_length=period_length, offset=offset, timezone=timezone)


def _make_step_grid(freq: str | int, first_step: int) -> TimeGrid:
    """Return the grid of every `freq`-th step number from `first_step`."""
    if not str(freq).isdecimal() or not 0 < int(freq) < MAX_STEP_LENGTH:
        raise ParameterError(t"{Argument('freq', freq)} is invalid for step numbers. Pass a positive integer.")
    return TimeGrid(kind="steps", period_length=int(freq), offset=first_step % int(freq))


def _make_date_grids(
    timestamps: Array, timezone: str | None, freq: str, is_resampled: bool
) -> tuple[TimeGrid, TimeGrid]:
    """Return the grid that `freq` names, and the one that is preferred if all `timestamps` are its labels."""
    local_times = timestamps + compute_utc_offsets(timestamps, timezone) if timezone else timestamps
    resampling_grid = make_resampling_grid(freq, local_times)
    if resampling_grid and is_resampled:
        return resampling_grid, replace(resampling_grid, timezone=timezone)
    default_grid = resampling_grid or parse_freq(freq)
    # Without resampling an alias names only the labels, so the convention decides which days a label covers.
    default_grid = replace(default_grid, is_end_labeled=None)
    aligned_grid = _align_grid(default_grid, timestamps, timezone)
    if has_anchor(freq):
        label_times = aligned_grid.to_local_labels(aligned_grid.to_periods(timestamps[:1]))
        named_times = default_grid.to_local_labels(default_grid.to_periods(label_times))
        if label_times[0] // DAY != named_times[0] // DAY:
            return default_grid, replace(default_grid, timezone=timezone)
    return default_grid, aligned_grid


def _align_grid(default_grid: TimeGrid, timestamps: Array, timezone: str | None) -> TimeGrid:
    """Return `default_grid` with the labels of the [n] `timestamps`, if they form a grid of its period length."""
    local_times, utc_offset = _to_distinct_local_times(timestamps, timezone)
    if default_grid.kind != "fixed":
        candidates = (_infer_month_grid(local_times, default_grid.period_length), infer_uneven_grid(local_times))
        matches = (grid for grid in candidates if grid and grid.periods_per_year == default_grid.periods_per_year)
        time_grid = next(matches, default_grid)
    else:
        time_grid = replace(default_grid, offset=find_mode((local_times - MONDAY) % default_grid.period_length))
    return replace(time_grid, timezone=timezone, utc_offset=utc_offset)


def _validate_misaligned_timestamps(
    time_grid: TimeGrid, timestamps: Array, misaligned: Array, freq: str | int, allow_misaligned: bool
) -> None:
    """Raise `DataError` unless the `misaligned` subset of `timestamps` may be rounded to `time_grid`."""
    week_times = (time_grid.to_local_time(timestamps) - MONDAY) % WEEK
    if time_grid.open_slots and (week_times >= (FRIDAY + 1) * DAY).any():  # A business-day grid has no weekend.
        parameter = "freq"
        fix = t"Use {Argument('freq', '1d')}."
    elif not allow_misaligned:
        parameter = "aggregate"
        fix = t"To combine each period's rows, pass {Argument('aggregate', 'sum')} or {Argument('aggregate', 'mean')}."
    else:
        return
    time = time_grid.format_timestamp(misaligned[0])
    raise DataError(
        t"{time}{format_remainder(len(misaligned), 'times')} is not on the grid of {Argument('freq', freq)}. {fix}",
        parameter=parameter,
        value=time,
    )


def _to_distinct_local_times(timestamps: Array, timezone: str | None) -> tuple[Array, int | None]:
    """Return the sorted, distinct local times of the [n] `timestamps`, and None.

    If the timestamps are regular only in UTC, return them at a constant UTC offset, and that offset.
    """
    if not timezone:
        return timestamps, None
    utc_offsets = compute_utc_offsets(timestamps, timezone)
    local_times = np.unique(timestamps + utc_offsets)
    local_interval = _compute_interval_gcd(local_times)
    if local_interval % DAY and _compute_interval_gcd(timestamps) > local_interval:
        utc_offset = int(utc_offsets.min())
        return timestamps + utc_offset, utc_offset
    return local_times, None


def _infer_month_grid(local_times: Array, period_length: int = 0) -> TimeGrid | None:
    """Return the grid of months whose labels are the [n] `local_times`, or None. A `period_length` of 0 is inferred."""
    if (np.diff(local_times) < MIN_MONTH_INTERVAL).any():
        return None
    months = to_month_index(local_times)
    period_length = period_length or _compute_interval_gcd(months) or 1
    days = (local_times - compute_month_starts(months)) // DAY + 1
    candidates = ((MONTH_END, 0), (days.max(), 0), (MONTH_END, -1), (days.min(), 1), (days.max(), -1))
    for label_day, weekend_roll in candidates:
        time_grid = TimeGrid(
            kind="months",
            period_length=period_length,
            offset=int(months[0] % period_length),
            label_day=int(label_day),
            weekend_roll=weekend_roll,
            label_time=int(local_times[0] % DAY),
        )
        if (time_grid.to_local_labels(time_grid.to_periods(local_times)) == local_times).all():
            return time_grid
    return None


def _infer_fixed_grid(local_times: Array) -> TimeGrid:
    """Return the coarsest grid of fixed-length periods that contains the sorted, distinct [n] `local_times`."""
    intervals = np.diff(local_times)
    modal_interval = find_mode(intervals)
    period_length = int(np.gcd.reduce(intervals))
    if period_length != modal_interval:
        _validate_modal_alignment(local_times, modal_interval)
    offset = int((local_times[0] - MONDAY) % period_length)
    time_grid = TimeGrid(kind="fixed", period_length=period_length, offset=offset)
    if time_grid.has_weekdays and period_length >= MINUTE:
        open_slots = infer_open_slots(time_grid.to_periods(local_times), DAY // period_length)
        time_grid = replace(time_grid, open_slots=open_slots)
    if period_length != modal_interval:
        period_intervals = np.diff(time_grid.to_periods(local_times))
        if np.median(period_intervals) * MIN_GRID_DENSITY > 1:
            suggestion = _suggest_resampling(np.median(intervals))
            raise DataError(t"The times are irregular. To resample them, pass {suggestion}.", parameter="freq")
    return time_grid


def _validate_modal_alignment(local_times: Array, modal_interval: int) -> None:
    """Raise `DataError` if only a small fraction of the [n] `local_times` is off the grid of `modal_interval`."""
    phases = local_times % modal_interval
    misaligned = local_times[phases != find_mode(phases)]
    if len(misaligned) < MAX_MISALIGNED_FRACTION * len(local_times):
        time = format_timestamp(misaligned[0], True, None)
        raise DataError(
            t"The times are {format_duration('fixed', modal_interval)} apart, but {time} is not on that grid"
            t"{format_remainder(len(misaligned), 'times')}. Correct or remove it; or, to round the times down, pass "
            t"{_suggest_resampling(modal_interval)}.",
            parameter="df",
            value=time,
        )


def _suggest_resampling(interval: float) -> Message:
    """Return the message fragment with the arguments that resample to the common frequency nearest to `interval`."""
    period_length = min(SUGGESTED_PERIOD_LENGTHS, key=lambda length: abs(np.log(length / interval)))
    freq = "1mo" if interval > MAX_WEEKLY_INTERVAL else format_short_duration(period_length)
    return (
        t"{Argument('freq', freq)} {Argument('aggregate', 'mean')} for measurements, "
        t"or a longer {Argument('freq')} with {Argument('aggregate', 'sum')} for sales and events"
    )
