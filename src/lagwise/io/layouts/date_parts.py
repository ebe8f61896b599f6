"""The layout rule for a date whose year, month and day are separate columns."""

from dataclasses import replace

import polars as pl

from lagwise.exceptions import Argument, DataError, ParameterError
from lagwise.io.header import YEAR_PATTERN
from lagwise.io.layouts.day_periods import has_every_day_period
from lagwise.io.layouts.names import get_time_part, has_word, split_words
from lagwise.io.layouts.state import LayoutState
from lagwise.io.months import find_months
from lagwise.io.table import Table

PART_RANGES = {"year": (1000, 2999), "quarter": (1, 4), "month": (1, 12), "week": (1, 53), "day": (1, 31)}
PART_COMBINATIONS = [("month", "day"), ("week", "day"), ("week",), ("month",), ("quarter",)]  # In order of preference.
MAX_WEEK_OF_MONTH = 6
MAX_MONTH_SPELLINGS = 36

_FISCAL_WORDS = {"fiscal", "financial", "fy"}  # Their first month need not be January.


def merge_date_parts(state: LayoutState) -> LayoutState | None:
    """Merge a year and its quarter, month, ISO week or day into one column of dates."""
    parts = _resolve_named_parts(state) if state.time_parts else _find_parts(state)
    if not parts:
        return None
    table = state.table
    numbers = {part: _parse_part(table.cells[name], part) for part, name in parts.items()}
    for part, name in parts.items():
        table.validate_cells(name, numbers[part].is_null(), f"It must be a {part}.")
    times = _make_dates(numbers)
    table.validate_cells(list(parts.values())[-1], times.is_null(), "There is no such date in that year.")
    time_col = state.make_unique_name("date")
    remaining_parts = state.time_parts[len(parts) :]
    state = state.replace_columns(list(parts.values()), times.alias(time_col))
    description = ", ".join(f"{name!r} ({'ISO week' if part == 'week' else part})" for part, name in parts.items())
    state = replace(state, time_col="+".join([time_col, *remaining_parts]))
    return state.record_rule("date_parts", f"{time_col!r} is made of {description}.", **parts)


def validate_ids_are_not_times(table: Table, times: pl.Series, id_cols: list[str]) -> None:
    """Raise `DataError` if one of the inferred `id_cols` could instead be a subdivision of `times`."""
    is_year = times.dtype.is_integer() and times.is_between(*PART_RANGES["year"]).all()
    if not is_year and times.dtype != pl.Date:
        return
    for name in id_cols:
        cells = table.cells[name].unique()
        if is_year:
            is_part = _parse_part(cells, "month").drop_nulls().n_unique() == len(cells) == 12
        else:
            is_part = len(cells) >= 24 and table.is_numeric(name) and has_every_day_period(table.cells[name])
        if is_part or (get_time_part(name) and _parse_part(cells, "week").count() == len(cells)):
            raise DataError(
                t"{name!r} in {table.source} could be a part of the time or a series id. For the time, pass "
                t"{Argument('time_col', f'{times.name}+{name}')}. For series, pass {Argument('id_col', name)}.",
                parameter="time_col",
                value=name,
            )


def _resolve_named_parts(state: LayoutState) -> dict[str, str]:
    """Return the column of each date part in `state.time_parts`, unless the first of those is a whole date."""
    first_name = state.table.resolve_argument("time_col", state.time_parts[0])
    if not _is_part(state.table, first_name, "year"):
        return {}
    parts = {"year": first_name}
    for name, default_part in zip(state.time_parts[1:], ["month", "day"], strict=False):
        column_name = state.table.resolve_argument("time_col", name)
        part = get_time_part(column_name)
        parts[part if part in PART_RANGES else default_part] = column_name
    if tuple(parts)[1:] not in PART_COMBINATIONS:
        raise ParameterError(
            t"{Argument('time_col', state.time_col)} is not a date. Join a year with a quarter, a month or a week, "
            t"and optionally a day."
        )
    return parts


def _find_parts(state: LayoutState) -> dict[str, str]:
    """Return the column of each date part, if the table has no dates and those columns determine one."""
    table = state.table
    saved = {part: table.match_column(name) for part, name in state.get_saved("date_parts").items()}
    if saved and all(saved.values()):
        return {part: str(name) for part, name in saved.items()}
    if state.time_col or any(table.samples[name].n_unique() > 1 for name in state.date_cols):
        return {}
    columns = {part: name for part in PART_RANGES if (name := _find_part_column(state, part))}
    if "year" not in columns:
        return {}
    if {"month", "week"} <= columns.keys() and _has_at_most(table, columns["week"], MAX_WEEK_OF_MONTH):
        del columns["week"]
    if "day" in columns and "month" not in columns and not _has_at_most(table, columns["day"], 7):
        del columns["day"]
    combination = next((parts for parts in PART_COMBINATIONS if columns.keys() >= set(parts)), None)
    return {part: columns[part] for part in ("year", *combination)} if combination else {}


def _has_at_most(table: Table, name: str, max_value: int) -> bool:
    return (_parse_part(table.samples[name], "week") <= max_value).all()


def _find_part_column(state: LayoutState, part: str) -> str | None:
    """Return the one column whose header and values are those of `part`. Month names need no such header."""
    table = state.table
    names = [name for name in state.unassigned if not has_word(name, _FISCAL_WORDS)]
    matches = [name for name in names if get_time_part(name) == part and _is_part(table, name, part)]
    matches = [name for name in matches if len(split_words(name)) == 1][:1] or matches
    if not matches and part == "month":
        matches = [name for name in names if _has_month_names(table, name)]
    return matches[0] if len(matches) == 1 else None


def _has_month_names(table: Table, name: str) -> bool:
    sample = table.samples[name]
    if sample.dtype != pl.String or sample.n_unique() < 6 or sample.str.contains(r"\d").any():
        return False
    return _is_part(table, name, "month")


def _is_part(table: Table, name: str, part: str) -> bool:
    """Return whether nearly all cells of column `name` are values of `part`. The others are reported as invalid."""
    sample = table.samples[name]
    if sample.dtype.is_nested() or sample.dtype.is_temporal() or sample.is_empty():
        return False
    if part == "year" and not sample.cast(pl.String).str.contains(rf"^\s*{YEAR_PATTERN}(\.0+)?\s*$").any():
        return False
    return _parse_part(sample, part).count() >= 0.9 * len(sample)


def _parse_part(cells: pl.Series, part: str) -> pl.Series:
    """Parse `cells` such as "3", "Q3", "W03" or "March" as integers in the range of `part`."""
    text = cells.cast(pl.String).str.strip_chars()
    numbers = text.str.extract(r"(?i)^(?:[qmw]|kw|week|qtr|quarter)? ?(\d{1,4})(?:\.0+)?$").cast(pl.Int32, strict=False)
    if (
        part == "month"
        and 0 < len(words := text.filter(numbers.is_null()).drop_nulls().unique()) <= MAX_MONTH_SPELLINGS
    ):
        numbers = numbers.fill_null(text.replace_strict(find_months(words), default=None, return_dtype=pl.Int32))
    return numbers.set(~numbers.is_between(*PART_RANGES[part]).fill_null(False), None)


def _make_dates(numbers: dict[str, pl.Series]) -> pl.Series:
    """Return the first day that the `numbers` of each part denote, or null if there is none."""
    frame = pl.DataFrame(numbers)
    day = pl.col("day") if "day" in numbers else pl.lit(1)
    if "week" in numbers:
        dates = pl.format("{}-{}-{}", "year", "week", day).str.to_date("%G-%V-%u", strict=False)
    else:
        month = pl.col("month") if "month" in numbers else 3 * pl.col("quarter") - 2
        dates = pl.format("{}-{}-{}", "year", month, day).str.to_date("%Y-%m-%d", strict=False)
    return frame.select(dates).to_series()
