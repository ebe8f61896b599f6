"""The layout rule for a date with a numbered hour or settlement period."""

from collections.abc import Set
from dataclasses import replace

import polars as pl

from lagwise.exceptions import Argument, DataError, emit_warning
from lagwise.io import dates, values
from lagwise.io.layouts.names import INTERVAL_END_WORDS, get_time_part, has_word, split_words
from lagwise.io.layouts.state import LayoutState

PERIOD_COUNTS = (24, 48, 96, 144, 288)  # Per day.
MINUTES_PER_DAY = 1440
ASSUMED_TRANSITION_MINUTE = 60  # Without a time zone, daylight saving time skips or repeats the hour from 01:00.
SPRING_MONTHS = [3, 4, 9, 10]  # In either hemisphere.
SUNDAY = 7
MIN_FREQUENCY_RATIO = 0.6  # The row count of a typical period, relative to that of the most frequent one.

_HOUR_QUALIFIERS = {"of", "day", "local", "utc", "start", "starting", "beginning", *INTERVAL_END_WORDS}


def find_periods_per_day(numbers: Set[int]) -> int | None:
    """Return the number of periods that `numbers` count from 0 or 1, with or without the extra hour of a long day."""
    for count in PERIOD_COUNTS:
        for length in (count, count + count // 24):
            if numbers in (set(range(length)), set(range(1, length + 1))) and (length == count or 0 not in numbers):
                return count
    return None


def has_every_day_period(cells: pl.Series) -> bool:
    """Return whether `cells` number all periods of a day about equally often, with an extra hour only on few days."""
    counts = cells.value_counts(name="count of rows")
    numbers = _parse_period_numbers(counts.to_series())
    frequencies = counts["count of rows"].sort()
    median_count = frequencies[len(frequencies) // 2]
    if numbers.has_nulls() or median_count < MIN_FREQUENCY_RATIO * frequencies[-1]:
        return False
    usual_numbers = set(numbers.filter(2 * counts["count of rows"] > median_count))
    period_count = find_periods_per_day(set(numbers))
    return period_count is not None and len(usual_numbers) <= period_count


def merge_day_periods(state: LayoutState) -> LayoutState | None:
    """Merge a column of hours or settlement periods into the dates. Each row is labeled by the start of its period."""
    date_col = state.date_col
    if date_col is None or (period_col := _find_period_column(state, date_col)) is None:
        return None
    days, field_order = state.table.parse_times(date_col, state.time_format)
    if not days.dtype.is_temporal() or (days.dtype == pl.Datetime and (days.dt.truncate("1d") != days).any()):
        return None
    numbers = _parse_period_numbers(state.table.cells[period_col])
    parameters = state.get_saved("day_periods") or _infer_numbering(state, period_col, numbers)
    count = parameters["count"]
    first = parameters["first"]
    is_valid = numbers.is_between(first, first + count + count // 24 - 1).fill_null(False)
    state.table.validate_cells(period_col, ~is_valid, f"It must be an integer from {first} to {first + count - 1}.")

    rows = pl.DataFrame({"day": days.cast(pl.Date), "minute": (numbers - first) * (MINUTES_PER_DAY // count)})
    # A table with a column per hour has blank cells for the hours that a day lacks.
    is_absent = pl.repeat(False, len(days), eager=True)
    if "hours" in state.layouts and state.target_col:
        is_absent = values.normalize_missing(state.table.cells[state.target_col]).is_null()
        is_absent &= rows["minute"] >= MINUTES_PER_DAY - 60
    times = _compute_clock_times(state, rows.with_columns(is_absent=is_absent), MINUTES_PER_DAY // count)
    minute_cols = [name for name in state.unassigned if count == 24 and get_time_part(name) == "minute"][:1]
    minute_cols = [state.table.resolve_argument("time_col", name) for name in state.time_parts[2:3]] or minute_cols
    for name in minute_cols:
        minutes = _parse_period_numbers(state.table.cells[name])
        state.table.validate_cells(name, ~minutes.is_between(0, 59).fill_null(False), "Minutes must be from 0 to 59.")
        times += (minutes * 60_000_000).cast(pl.Duration("us"))

    state = state.replace_columns([date_col, period_col, *minute_cols], times.alias(date_col))
    table = state.table
    table = replace(
        table,
        cells=table.cells.filter(~is_absent),
        row_numbers=table.row_numbers.filter(~is_absent),
        field_order=field_order,
    )
    note = f"{period_col!r} numbers the {count} periods of each {date_col!r}, and period {first} starts at 00:00."
    state = replace(state, table=table, time_col=date_col)
    return state.record_rule("day_periods", note, column=period_col, count=count, first=first)


def _find_period_column(state: LayoutState, date_col: str) -> str | None:
    """Return the column that the user joined to the date, or whose header and values are those of a day's periods."""
    table = state.table
    if state.time_parts:
        name = table.resolve_argument("time_col", state.time_parts[1])
        return None if dates.is_time_of_day(table.samples[name]) else name
    if (saved := state.get_saved("day_periods")) and (saved_name := table.match_column(saved["column"])):
        return saved_name
    for name in state.unassigned:
        if name == date_col or (part := get_time_part(name)) not in ("hour", "period"):
            continue
        numbers = _parse_period_numbers(table.cells[name].unique())
        if numbers.has_nulls() or len(numbers) < 2:
            continue
        # Opening hours may be a subset of the day. A header such as "peak hour" is more likely a covariate.
        is_plain_hour = part == "hour" and len(set(split_words(name)) - _HOUR_QUALIFIERS) <= 1
        is_period = (is_plain_hour and numbers.is_between(0, 25).all()) or has_every_day_period(table.cells[name])
        if is_period and state.has_repeated_dates(date_col, [name]) and _distinguishes_rows(state, date_col, name):
            return name
    return None


def _distinguishes_rows(state: LayoutState, date_col: str, name: str) -> bool:
    """Return whether column `name` varies within the dates of a series, and no time of day is written beside it."""
    cells = state.table.cells
    has_clock = any(
        column.dtype == pl.Time or (column.dtype == pl.String and column.head(1).str.contains(r"\d:\d\d").any())
        for column in cells
        if column.name != date_col
    )
    return not has_clock and cells.n_unique([date_col, name]) > cells.n_unique([date_col])


def _parse_period_numbers(cells: pl.Series) -> pl.Series:
    """Parse `cells` such as "7", "07" or "HE07" as integers."""
    if cells.dtype.is_nested():
        return pl.Series(cells.name, [None] * len(cells), pl.Int64)
    text = cells.cast(pl.String).str.extract(r"(?i)^\s*(?:he|h|sp)? ?(\d{1,3})(?:\.0+)?\s*$")
    return text.cast(pl.Int64, strict=False)


def _infer_numbering(state: LayoutState, name: str, numbers: pl.Series) -> dict[str, int]:
    """Return the `count` of periods per day, and the number of the `first` one."""
    distinct = set(numbers.drop_nulls())
    max_number = max(distinct, default=0)
    count = find_periods_per_day(distinct) or (24 if max_number <= 25 else None)
    count = count or next((count for count in PERIOD_COUNTS if count - 1 <= max_number <= count + count // 24), None)
    if count is None:
        raise DataError(
            t"{name!r} in {state.table.source} runs to {max_number}, so it does not number the hours, half hours or "
            t"quarter hours of a day. Correct {Argument('time_col')}.",
            parameter="time_col",
            value=name,
        )
    counts_from_one = max_number >= count or has_word(name, INTERVAL_END_WORDS)
    return {"count": count, "first": int(counts_from_one and 0 not in distinct)}


def _compute_clock_times(state: LayoutState, rows: pl.DataFrame, period_minutes: int) -> pl.Series:
    """Return the naive local time of each of `rows`, which have a `day`, a `minute` and the flag `is_absent`.

    On a day whose numbers end an hour early or late, `minute` is the time elapsed across a daylight saving time
    transition. On other days it is the clock time.
    """
    minute = pl.col("minute")
    midnight = pl.col("day").cast(pl.Datetime("us"))
    excess = minute.filter(~pl.col("is_absent")).max().over("day") + period_minutes - MINUTES_PER_DAY
    clock_time = midnight + pl.duration(minutes=minute)
    timezone = None if state.schema.utc else state.schema.timezone
    if timezone:
        start = midnight.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        local_time = (start + pl.duration(minutes=minute)).dt.replace_time_zone(None)
        return rows.select(pl.when(excess != 0).then(local_time).fill_null(clock_time)).to_series()
    is_spring_sunday = (pl.col("day").dt.weekday() == SUNDAY) & pl.col("day").dt.month().is_in(SPRING_MONTHS)
    is_short = (excess == -60) & is_spring_sunday & (excess.median() >= 0).or_(pl.col("day").n_unique() == 1)
    shift = (
        pl.when((excess > 0) & (minute >= ASSUMED_TRANSITION_MINUTE + 60))
        .then(-60)
        .when(is_short & (minute >= ASSUMED_TRANSITION_MINUTE))
        .then(60)
        .otherwise(0)
    )
    rows = rows.with_columns(shift=shift)
    if len(days := rows.filter(pl.col("shift") != 0)["day"]):
        emit_warning(
            t"{days[0]} in {state.table.source} is an hour short or long, and is read with a daylight saving time "
            t"transition at 01:00. For the exact time, pass {Argument('timezone')}.",
            parameter="timezone",
            value=days[0],
        )
    return rows.select(clock_time + pl.duration(minutes="shift")).to_series()
