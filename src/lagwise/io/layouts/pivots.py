"""Layout rules for tables that have a column per period."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import polars as pl

from lagwise.exceptions import Argument, DataError, LimitError
from lagwise.io import dates
from lagwise.io.header import COMPACT_DATE_PATTERN, TOTAL_LABEL_PATTERN, YEAR_PATTERN
from lagwise.io.inputs import WIDE_TARGET_COL
from lagwise.io.layouts.day_periods import find_periods_per_day
from lagwise.io.layouts.names import END_WORDS, START_WORDS, get_time_part, has_word, split_words
from lagwise.io.layouts.state import LayoutState
from lagwise.io.months import find_months
from lagwise.io.roles import is_step_column
from lagwise.io.table import Table
from lagwise.io.totals import drop_total_rows
from lagwise.io.values import normalize_missing

MIN_DATE_COLUMNS = 3
MIN_NUMBERED_COLUMNS = 8  # Fewer columns such as x1, x2 and x3 are more likely variables.
MAX_UNPIVOTED_ROWS = 200_000_000

_HOUR_RANGE_PATTERN = r"^(\d\d?) ?[-\u2013] ?\d\d?$"
_NUMBERED_PATTERN = re.compile(r"(\D*)(\d{1,9})(\D*)")


def unpivot_periods(state: LayoutState) -> LayoutState | None:
    """Unpivot the columns that are named after dates, years or consecutive numbers, such as d_1, d_2, ..."""
    saved = state.get_saved("periods")
    if state.wide or state.time_parts or _has_target(state) or (state.time_col and state.date_cols):
        return None
    labels = _match_date_headers(state)
    if len(labels) < (1 if saved else MIN_DATE_COLUMNS):
        if state.date_cols or any(get_time_part(name) == "year" for name in state.unassigned):
            return None
        labels = _match_numbered_headers(state, saved.get("pattern"))
        if len(labels) < (1 if saved else MIN_NUMBERED_COLUMNS):
            return None
        if not saved:
            _validate_no_step_column(state, list(labels))
    names = list(labels)
    if not saved and not _has_numbers(state, names):
        return None
    time_col = state.time_col or state.make_unique_name("period")
    table = _fill_group_labels(drop_total_rows(state.table, names), names[0])
    state = _unpivot_columns(replace(state, table=table), labels, time_col)
    note = f"The columns {names[0]!r} to {names[-1]!r} are periods, and each row is a series."
    return replace(state, time_col=time_col).record_rule("periods", note, pattern=_get_header_pattern(names[0]))


def unpivot_months(state: LayoutState) -> LayoutState | None:
    """Unpivot the columns that are named after months or quarters, in a table that has a row per year."""
    if state.wide or _has_target(state) or not any(get_time_part(name) == "year" for name in state.unassigned):
        return None
    if any(get_time_part(name) != "year" for name in state.date_cols) and not state.time_parts:
        return None
    part = "quarter"
    labels = {name: name[1] for name in state.unassigned if re.fullmatch("[Qq][1-4]", name)}
    if len(labels) < 4:
        part = "month"
        labels = {name: str(month) for name, month in find_months(state.unassigned).items()} or labels
    if len(set(labels.values())) < (1 if state.get_saved("months") else 4 if part == "quarter" else 12):
        return None
    names = list(labels)
    label_col = state.make_unique_name(part)
    numbers = list(map(int, labels.values()))
    first = state.get_saved("months").get("first") or (numbers[0] if _is_rotated(numbers) else 1)
    note = f"The columns {names[0]!r} to {names[-1]!r} are {part}s."
    state = _unpivot_columns(state, labels, label_col)
    if first > 1:
        state = _convert_fiscal_years(state, state.table.cells[label_col].cast(pl.Int32) < first, names[0])
    return state.record_rule("months", note, part=part, first=first)


def _is_rotated(numbers: list[Any]) -> bool:
    """Return whether `numbers` ascend from one that is not their lowest, and continue with the lowest."""
    index = numbers.index(min(numbers))
    return index > 0 and numbers[index:] + numbers[:index] == sorted(numbers)


def _convert_fiscal_years(state: LayoutState, is_second_year: pl.Series, first_name: str) -> LayoutState:
    """Return `state` with calendar years in place of years that start with the column `first_name`."""
    name = next(name for name in state.unassigned if get_time_part(name) == "year")
    text = state.table.cells[name].cast(pl.String)
    is_start = has_word(name, START_WORDS) or text.str.contains(r"\d{4} ?[-/\u2013] ?\d\d").all()
    if not is_start and not has_word(name, END_WORDS):
        raise DataError(
            f"The years in {state.table.source} start with {first_name!r}, so {name!r} could be the year in which "
            "each starts or the one in which it ends. Rename that column to 'start year' or 'end year'.",
            parameter="time_col",
            value=name,
        )
    years = text.str.extract(r"(\d{4})").cast(pl.Int32) + is_second_year.cast(pl.Int32) - int(not is_start)
    state.table.validate_cells(name, years.is_null(), "It must be a year of four digits.")
    return state.replace_columns([name], years.alias("year"))


def unpivot_hours(state: LayoutState) -> LayoutState | None:
    """Unpivot the columns that are named after the hours or periods of a day, in a table that has a row per date."""
    if state.wide or _has_target(state) or state.date_col is None:
        return None
    saved = state.get_saved("hours")
    labels = _match_time_headers(state, is_saved=bool(saved))
    part = "time"
    if len(labels) < (1 if saved else MIN_DATE_COLUMNS):
        labels = _match_numbered_headers(state, saved.get("pattern"))
        periods_per_day = find_periods_per_day(set(map(int, labels.values())))
        if not labels or not (periods_per_day or saved):
            return None
        part = saved.get("part") or ("hour" if periods_per_day == 24 else "period")
        if not saved and not state.time_parts:
            _validate_hour_headers(state, list(labels), part)
    names = list(labels)
    label_col = (state.time_parts or [state.make_unique_name(part)])[-1]
    state = replace(_unpivot_columns(state, labels, label_col), time_col=f"{state.date_col}+{label_col}")
    note = f"The columns {names[0]!r} to {names[-1]!r} are the {part}s of each day."
    return state.record_rule("hours", note, pattern=_get_header_pattern(names[0]), part=part)


def _fill_group_labels(table: Table, first_period_col: str) -> Table:
    """Repeat the outer row labels, which a pivot table writes only in the first row of each group."""
    cells = table.cells
    columns = [normalize_missing(cells[name]) for name in cells.columns[: cells.get_column_index(first_period_col)]]
    if len(columns) < 2 or columns[-1].has_nulls() or not columns[0].drop_nulls().is_unique().all():
        return table
    if any(column[0] is None for column in columns) or not columns[0].has_nulls():
        return table
    return replace(table, cells=cells.with_columns(column.forward_fill() for column in columns))


def _has_target(state: LayoutState) -> bool:
    """Return whether the table has its target in one column, so that it is not a pivot table."""
    return state.table.match_column(state.target_col or "y") is not None


def _has_numbers(state: LayoutState, names: list[str]) -> bool:
    return any(map(state.table.is_numeric, names))


def _match_date_headers(state: LayoutState) -> dict[str, str]:
    """Return the label of each column that is named after a date or, if there is none, after a year."""
    names = [name for name in state.unassigned if re.search(r"\d", name)]
    if not names:
        return {}
    headers = pl.Series(names)
    is_date = dates.match_dates(headers) | headers.str.contains(f"^{COMPACT_DATE_PATTERN}$")
    if time_format := state.time_format or state.table.defaults.time_format:
        is_date |= time_format != "steps" and dates.parse_with_format(headers, time_format).is_not_null()
    years = headers.filter(headers.str.contains(f"^{YEAR_PATTERN}$"))
    if is_date.any() or (len(years) and state.date_cols):  # Beside a column of dates, 2001 and 2002 are series.
        return {name: name for name in headers.filter(is_date)}
    return {name: name for name in years}


def _match_time_headers(state: LayoutState, is_saved: bool) -> dict[str, str]:
    """Return the time of day of each column that is named after one, or after a range of them."""
    headers = pl.Series(state.unassigned, dtype=pl.String).str.replace(r"\s*[-\u2013]\s*\d\d?:\d\d$", "")
    headers = headers.str.replace(r"(?i)^(\d\d?) ?([ap]m)$", "${1}:00 ${2}")
    if is_saved or headers.str.contains(_HOUR_RANGE_PATTERN).sum() == 24:  # Fewer may be age groups.
        headers = headers.str.replace(_HOUR_RANGE_PATTERN, "${1}:00")
    times = dict(zip(state.unassigned, dates.parse_time_of_day(headers), strict=True))
    labels = {name: header for name, header in zip(state.unassigned, headers, strict=True) if times[name] is not None}
    names = list(labels)
    offsets = [times[name] for name in names]
    if len(names) < MIN_DATE_COLUMNS or not _is_rotated(offsets):
        return labels
    if offsets[-1]:
        name = names[offsets.index(min(offsets))]
        raise DataError(
            f"The columns of {state.table.source} from {name!r} on follow {names[0]!r}, so they could belong to the "
            "date of their row or to the next. Put the times of one calendar day in each row, in ascending order.",
            parameter="time_col",
            value=name,
        )
    return labels | {names[-1]: "24:00"}


def _get_header_pattern(name: str) -> str:
    """Return `name` in lowercase, with "#" in place of its numbers."""
    return re.sub(r"\d+", "#", name.casefold())


def _match_numbered_headers(state: LayoutState, pattern: str | None) -> dict[str, str]:
    """Return the number in each header that has `pattern` or, if that is None, in the largest consecutive group."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in state.unassigned:
        if match := _NUMBERED_PATTERN.fullmatch(name):
            groups[_get_header_pattern(name)][name] = str(int(match[2]))
    if pattern:
        return groups[pattern]
    labels = max(groups.values(), key=len, default={})
    if labels and not state.table.is_numeric(first := next(iter(labels))) and not state.table.is_empty(first):
        del labels[first]  # An export without names numbers the id column too.
    numbers = sorted(map(int, labels.values()))
    return labels if numbers and numbers == list(range(numbers[0], numbers[-1] + 1)) else {}


def _validate_no_step_column(state: LayoutState, names: list[str]) -> None:
    """Raise `DataError` if the numbered columns `names` could be series, because another column counts steps."""
    steps = [name for name in state.unassigned if name not in names and is_step_column(state.table, name)]
    if steps and not state.id_cols and get_time_part(names[0]) is None:
        raise DataError(
            t"The columns {names[0]!r} to {names[-1]!r} of {state.table.source} could be periods or series. "
            t"For periods, pass {Argument('id_col', steps[0])}. For series, pass {Argument('wide', True)}.",
            parameter="wide",
            value=names[0],
        )


def _validate_hour_headers(state: LayoutState, names: list[str], part: str) -> None:
    """Raise `DataError` unless the numbered headers `names` state that they are hours or periods."""
    if get_time_part(names[0]) not in ("hour", "period") and split_words(names[0]) != ["h"]:
        raise DataError(
            t"The columns {names[0]!r} to {names[-1]!r} of {state.table.source} could be the {part}s of a day or "
            t"series. For {part}s, pass {Argument('time_col', f'{state.date_col}+{part}')}. "
            t"For series, pass {Argument('wide', True)}.",
            parameter="wide",
            value=names[0],
        )


def _unpivot_columns(state: LayoutState, labels: dict[str, str], label_col: str) -> LayoutState:
    """Return `state` with a row per row and key of `labels`, whose value is in `label_col`. Totals are dropped."""
    table = state.table
    row_count = table.cells.height * len(labels)
    if row_count > MAX_UNPIVOTED_ROWS:
        raise LimitError(
            f"{table.source} has {row_count:,} values, which exceeds the limit of {MAX_UNPIVOTED_ROWS:,} for a table "
            "with a column per period. Convert it to Parquet with a row per series and time.",
            parameter=table.parameter,
            value=row_count,
        )
    target_col = state.target_col or state.make_unique_name(WIDE_TARGET_COL)
    totals = [name for name in state.unassigned if re.fullmatch(TOTAL_LABEL_PATTERN, name, re.IGNORECASE)]
    positions = pl.int_range(row_count, eager=True, dtype=pl.UInt32)
    row_indices = positions % table.cells.height
    columns = [
        *(column.gather(row_indices) for column in table.cells if column.name not in {*labels, *totals, label_col}),
        pl.Series(label_col, list(labels.values())).gather(positions // table.cells.height),
        pl.concat([table.cells[name].to_frame(target_col) for name in labels], how="vertical_relaxed").to_series(),
    ]
    table = replace(table, cells=pl.DataFrame(columns), row_numbers=table.row_numbers.gather(row_indices))
    return replace(state, table=table, target_col=target_col, assigned=[*state.assigned, target_col])
