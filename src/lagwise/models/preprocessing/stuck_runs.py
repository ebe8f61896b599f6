"""Stuck runs: a sensor that repeats one value for longer than chance explains."""

import numpy as np

from lagwise.numerics.arrays import Array, count_true

MIN_STUCK_LENGTH = 4
STUCK_P_VALUE = 1e-3
MIN_RECURRING_RUN_COUNT = 10  # With this many runs of equal values, runs are normal and only a far longer one is stuck.
MAX_REPEAT_RATE = 0.5  # A series that repeats its value more often than this has no stuck runs.


def screen_for_runs(y: Array) -> Array:
    """Return the rows of `y` [series, time] that have `MIN_STUCK_LENGTH` equal, nonzero values in a row."""
    is_repeat = y[:, 1:] == y[:, :-1]
    rows = np.flatnonzero((is_repeat[:, 2:] & is_repeat[:, 1:-1] & is_repeat[:, :-2]).any(1))
    is_repeat = is_repeat[rows] & (y[rows, 1:] != 0)
    has_run = (is_repeat[:, 2:] & is_repeat[:, 1:-1] & is_repeat[:, :-2]).any(1)
    return rows[has_run & (count_true(is_repeat) < MAX_REPEAT_RATE * count_true(y[rows] == y[rows]))]


def find_stuck_runs(y: Array, p_value: float = STUCK_P_VALUE) -> tuple[Array, Array]:
    """Return the start and the length of each improbable run of equal values in `y`, which has no gaps."""
    starts = np.flatnonzero(np.r_[True, y[1:] != y[:-1]][: len(y)])
    lengths = np.diff(starts, append=len(y))
    if len(starts) <= 1:
        return starts[:0], lengths[:0]
    repeats = lengths[lengths > 1]
    min_length = max(MIN_STUCK_LENGTH, 2 * np.quantile(repeats, 0.9) if len(repeats) >= MIN_RECURRING_RUN_COUNT else 0)
    is_long = (lengths >= min_length) & (lengths < 0.9 * len(y))
    repeat_count = len(y) - len(starts)
    starts = starts[is_long]
    lengths = lengths[is_long]
    repeat_rate = (repeat_count - lengths + 2) / (len(y) - lengths + 2)  # Outside each run.
    # A frequent value repeats more often.
    frequencies = (y[starts, None] == y).sum(1)
    repeat_rate = np.maximum(repeat_rate, (frequencies - lengths) / (len(y) - lengths))
    is_improbable = repeat_rate ** (lengths - 1) * len(y) < p_value
    return starts[is_improbable], lengths[is_improbable]
