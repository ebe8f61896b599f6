"""Faults of the recording, which need no estimate of a level: sentinels and stuck runs. Times are columns."""

from collections.abc import Iterator

import numpy as np

from lagwise.models.preprocessing.events import Event, EventKind
from lagwise.models.preprocessing.sentinels import find_codes, find_sentinels
from lagwise.models.preprocessing.stuck_runs import find_stuck_runs, screen_for_runs
from lagwise.numerics.arrays import Array, find_run_starts


def find_sentinel_events(values: Array, column: str = "") -> Iterator[Event]:
    """Yield each run of sentinels in `values` [series, time]. `column` names a covariate."""
    length = values.shape[1]
    cells = find_sentinels(values.ravel(), np.arange(len(values) + 1) * length, requires_code=not column)
    if len(cells):
        # Cells of one run have the same difference from their position, which a change of row must also end.
        starts = find_run_starts(cells + cells // length - np.arange(len(cells)))
        for cell, count in zip(cells[starts].tolist(), np.diff(starts, append=len(cells)).tolist(), strict=True):
            row, start = divmod(cell, length)
            yield Event(row, EventKind.SENTINEL, start, start + count, np.nan, column)


def find_stuck_events(y: Array, is_count: Array) -> Iterator[Event]:
    """Yield the repeats of each stuck run in `y` [series, time]."""
    rows = screen_for_runs(y)
    for row in rows[~is_count[rows]].tolist():
        columns = np.flatnonzero(y[row] == y[row])
        values = y[row, columns]
        for start, length in zip(*(array.tolist() for array in find_stuck_runs(values)), strict=True):
            value = values[start]
            # A sensor sticks at an ordinary reading or at a code. A run of another value, or one that is most of the
            # history, is a level that has become constant.
            is_reading = (
                values[:start].min(initial=np.inf) <= value <= values[:start].max(initial=-np.inf) and length <= start
            )
            if value and (start + length < len(values) or is_reading or find_codes(value)):
                yield Event(row, EventKind.STUCK, int(columns[start]), int(columns[start + length - 1]) + 1, np.nan)
