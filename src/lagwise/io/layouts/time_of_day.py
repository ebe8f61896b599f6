"""The layout rule for a date with its time of day in another column."""

from dataclasses import replace

import polars as pl

from lagwise.exceptions import DataError, format_values
from lagwise.io import dates
from lagwise.io.layouts.state import LayoutState


def merge_time_of_day(state: LayoutState) -> LayoutState | None:
    """Merge a time-of-day column into the dates, if the dates alone do not distinguish the rows of a series."""
    table = state.table
    if (date_col := state.date_col) is None:
        return None
    saved = state.get_saved("time_of_day")
    named_col = table.match_column(state.time_parts[1] if state.time_parts else saved.get("column", ""))
    candidates = [named_col] if named_col else _find_candidates(state)
    if not candidates or (date_text := _format_dates(table.cells[date_col])) is None:
        return None
    if not named_col and not state.has_repeated_dates(date_col, candidates):
        return None
    if len(candidates) > 1:
        raise DataError(
            f"The time of day in {table.source} could be any of {format_values(candidates)}. Keep only one of them.",
            parameter=table.parameter,
            value=candidates,
        )
    times = date_text.str.strip_chars() + " " + table.cells[candidates[0]].cast(pl.String).str.strip_chars()
    state = replace(state.replace_columns([date_col, *candidates], times), time_col=date_col)
    note = f"{candidates[0]!r} is the time of day of {date_col!r}."
    return state.record_rule("time_of_day", note, column=candidates[0])


def _find_candidates(state: LayoutState) -> list[str]:
    """Return the names of the unassigned columns that have several times of day."""
    samples = state.table.samples
    return [name for name in state.unassigned if dates.is_time_of_day(samples[name]) and samples[name].n_unique() > 1]


def _format_dates(cells: pl.Series) -> pl.Series | None:
    """Return `cells` as text, or None if they are nested or already include a time of day."""
    dtype = cells.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone is None and (cells.dt.truncate("1d") == cells).all():
        cells = cells.dt.date()
    if dtype.is_nested():
        return None
    text = cells.cast(pl.String)
    return None if text.str.contains(":").any() else text
