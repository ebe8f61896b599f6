"""Which stored events an update keeps. It sees only the latest rows, so it examines only the latest periods again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagwise.models.preprocessing.events import EventKind, EventSet
from lagwise.models.preprocessing.sentinels import find_codes
from lagwise.models.preprocessing.stuck_runs import MIN_STUCK_LENGTH
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array

OPEN_WINDOW_COUNT = 6  # New rows may confirm, end or reveal a change that started this many windows earlier.
CONTEXT_WINDOW_COUNT = 4  # An event can be found again only if this many windows of rows precede it.


def split_settled_events(
    events: EventSet, get_values: Callable[[str], Array], start: int, previous_ends: Array, scales: TimeScales
) -> tuple[EventSet, Array]:
    """Return the `events` that new rows cannot change, and the first column of each series that may have another.

    Args:
        events: The stored events.
        get_values: Returns the retained and the new values [series, time] of a covariate, or of the target for "".
        start: The period of the first column.
        previous_ends: The last period of each series before the update.
        scales: The durations.
    """
    y = get_values("")
    first_open = previous_ends + 1 - OPEN_WINDOW_COUNT * scales.window
    first_values = start + (y == y).argmax(1)
    has_context = events.start >= first_values[events.row] + CONTEXT_WINDOW_COUNT * scales.window
    is_discontinued = events.kind == EventKind.DISCONTINUED.value
    is_open = (events.end > first_open[events.row]) & has_context & ~is_discontinued & ~events.is_fault
    np.minimum.at(first_open, events.row[is_open], events.start[is_open] - scales.window)
    settled = _extend_ongoing_events(events.select_events(~is_open), y, start)
    settled = _revise_faults(settled, get_values, start, previous_ends - scales.confirmation_length)
    np.maximum.at(first_open, settled.row[settled.is_shift], settled.end[settled.is_shift] + 1)
    return settled, first_open - start


def _extend_ongoing_events(events: EventSet, y: Array, start: int) -> EventSet:
    """Return `events` with each discontinued series' zeros extended, or made an outage if it has resumed."""
    kinds = events.kind.tolist()
    ends = events.end.copy()
    for index in np.flatnonzero(events.is_ongoing).tolist():
        first = max(int(ends[index]) - start, 0)
        later = y[events.row[index], first:]
        if kinds[index] != EventKind.DISCONTINUED.value:
            kinds[index] = EventKind.TEMPORARY_REGIME.value  # A gap has removed the level before it from the rows.
        elif (is_nonzero := np.abs(later) > 0).any():
            kinds[index] = EventKind.OUTAGE.value
            ends[index] = start + first + is_nonzero.argmax()
        else:
            ends[index] = start + first + np.flatnonzero(later == 0).max(initial=-1) + 1
    return replace(events, kind=np.array(kinds, str), end=ends)


def _revise_faults(events: EventSet, get_values: Callable[[str], Array], start: int, min_ends: Array) -> EventSet:
    """Return `events` with each fault that ends after its series' item of `min_ends` lasting as long as its value.

    A long fault may have displaced the rows that show it to be one. A fault whose rows were revised is dropped.
    """
    ends = events.end.copy()
    for index in np.flatnonzero(events.is_fault & (events.end > min_ends[events.row])).tolist():
        first = max(int(events.start[index]) - start, 0)
        values = get_values(str(events.column[index]))[events.row[index], first:]
        columns = np.flatnonzero(values == values)
        run_length = int(np.r_[values[columns] != values[columns[:1]], True].argmax())
        is_fault = run_length >= MIN_STUCK_LENGTH or (run_length and find_codes(values[columns[0]]))
        ends[index] = start + first + columns[run_length - 1] + 1 if is_fault else events.start[index]
    return replace(events, end=ends).select_events(~events.is_fault | (ends > events.start))
