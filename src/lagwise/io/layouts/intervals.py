"""Layout rules for rows that are labeled with an interval, or with its end."""

from dataclasses import replace
from datetime import timedelta

import polars as pl

from lagwise.io import dates
from lagwise.io.layouts.names import END_WORDS, INTERVAL_END_WORDS, START_WORDS, has_word
from lagwise.io.layouts.state import LayoutState

SHIFTED_TIME_COL = "period_start"
CONTIGUITY_THRESHOLD = 0.9  # A column has the ends of intervals if this fraction of its values are also starts.
MIN_CONTIGUOUS_COUNT = 10

# Without spaces around it, a hyphen is a separator only between two times of day: "10:00-05:00" may be an offset.
_LABEL_PATTERN = (
    r"^\s*(?:(.*?\d.*?)(?: \([A-Z]+\))?(?: +(?:-|to) +| *[\u2013\u2014] *).*\d.*"
    r"|(\d\d?:\d\d)-\d\d?:\d\d|(\d{4}-\d\d-\d\d[^/]*)/\d{4}-\d\d-\d\d[^/]*)\s*$"
)


def split_interval_labels(state: LayoutState) -> LayoutState | None:
    """Replace labels such as "2024-03-31 10:00 - 11:00" with their start."""
    for name in state.unassigned:
        sample = state.table.samples[name]
        if sample.dtype != pl.String or sample.is_empty() or not sample.head(1).str.contains(_LABEL_PATTERN).item():
            continue
        starts = _extract_starts(sample)
        if sample.str.contains(_LABEL_PATTERN).all() and (
            dates.match_dates(starts).all() or dates.is_time_of_day(starts)
        ):
            state = state.replace_columns([name], _extract_starts(state.table.cells[name]))
            return state.record_rule("interval_labels", f"Each interval in {name!r} is labeled by its start.")
    return None


def _extract_starts(labels: pl.Series) -> pl.Series:
    return labels.str.replace(_LABEL_PATTERN, "${1}${2}${3}")


def select_start_column(state: LayoutState) -> LayoutState | None:
    """Of two columns with the start and the end of each interval, drop the end."""
    if len(state.date_cols) == 2 and (pair := _order_endpoints(state, state.date_cols)):
        return _drop_end_column(state, *pair)
    names = [name for name in state.unassigned if dates.is_time_of_day(state.table.samples[name])]
    if len(names) == 2 and (pair := _order_endpoints(state, names)):
        return _drop_end_column(state, *pair)
    return None


def _order_endpoints(state: LayoutState, names: list[str]) -> tuple[str, str] | None:
    """Return the two `names` as the start and the end, if their headers or their values show that they are."""
    for start, end in (names, names[::-1]):
        is_saved = state.get_saved("start_column") == {"start": start, "end": end}
        if is_saved or (has_word(start, START_WORDS) and has_word(end, END_WORDS)):
            return start, end
    starts, ends = (state.table.cells[name].cast(pl.String) for name in names)
    is_contiguous = (ends == starts.shift(-1)) & (ends != starts)
    if len(starts) >= MIN_CONTIGUOUS_COUNT and is_contiguous.sum() >= CONTIGUITY_THRESHOLD * (len(starts) - 1):
        return names[0], names[1]
    return None


def _drop_end_column(state: LayoutState, start: str, end: str) -> LayoutState:
    state = state.replace_columns([start, end], state.table.cells[start])
    note = f"Each row is labeled by {start!r}, and {end!r} is ignored."
    return state.record_rule("start_column", note, start=start, end=end)


def shift_interval_ends(state: LayoutState) -> LayoutState | None:
    """Before aggregation, move times that label the end of an interval to its start, so that 24:00 stays in its day.

    Without aggregation the labels are kept, so that the forecast continues them.
    """
    name = state.date_col
    if not state.schema.aggregate or name is None or "day_periods" in state.layouts:
        return None
    saved = state.get_saved("interval_ends")
    clock_col = state.layouts.get("time_of_day", {}).get("column", "")
    has_end_header = has_word(name, INTERVAL_END_WORDS)
    if not (has_end_header or has_word(clock_col, INTERVAL_END_WORDS) or _has_end_labels(state, name, bool(saved))):
        return None
    times, field_order = state.table.parse_times(name, state.time_format)
    seconds = times.dtype == pl.Datetime and (saved.get("seconds") or _infer_interval_seconds(times))
    if not seconds:
        return None
    new_name = state.make_unique_name(SHIFTED_TIME_COL) if has_end_header else name
    state = state.replace_columns([name], (times - timedelta(seconds=seconds)).alias(new_name))
    state = replace(state, table=replace(state.table, field_order=field_order), time_col=new_name)
    note = f"{name!r} is the end of each interval of {seconds / 60:g} minutes, which is aggregated by its start."
    return state.record_rule("interval_ends", note, seconds=seconds)


def _has_end_labels(state: LayoutState, name: str, is_saved: bool) -> bool:
    """Return whether column `name` has the time 24:00 or, if the history did, lacks the time 00:00."""
    cells = state.table.cells[name]
    if cells.dtype != pl.String or cells.str.contains(r"[ T_]0?0:00(:00)?\b").any():
        return False
    return cells.str.contains(r"[ T_]24:00").any() or (is_saved and state.table.parameter == "path")


def _infer_interval_seconds(times: pl.Series) -> int | None:
    """Return the spacing of most `times`, or None if they are irregular or at least a day apart."""
    intervals = times.unique().sort().diff().drop_nulls().dt.total_seconds()
    if intervals.is_empty():
        return None
    seconds = int(intervals.mode().sort()[0])
    return seconds if 2 * (intervals == seconds).sum() > len(intervals) and seconds < 86_400 else None
