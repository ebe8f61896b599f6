"""Runs of zeros that are too long for chance. In sparse counts, only their length reveals them."""

from collections.abc import Iterator

import numpy as np

from lagwise.models.preprocessing.changes import Change
from lagwise.models.preprocessing.signal import ScreeningSignal
from lagwise.models.preprocessing.spikes import MAX_SPIKE_LENGTH
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, count_true, nan_mean

ZERO_RUN_P_VALUE = 1e-3  # For the whole series.
MAX_ORDINARY_COUNT = 2  # With more improbable runs than this, they are part of a series' demand.
MIN_LENGTH_RATIO = 2  # To the longest of the other runs.


def find_zero_runs(signal: ScreeningSignal, rows: Array, scales: TimeScales) -> Iterator[Change]:
    """Yield the runs of zeros in `rows` of the signal that follow a sale and are far too long for the series."""
    y = signal.y[rows]
    is_nonzero = y > 0
    zero_counts = (y == 0).cumsum(1, dtype=np.int32)
    nonzero_rows, nonzero_columns = np.nonzero(is_nonzero)
    is_last = np.diff(nonzero_rows, append=-1) != 0
    next_columns = np.where(is_last, y.shape[1] - 1, np.roll(nonzero_columns, -1))
    lengths = zero_counts[nonzero_rows, next_columns] - zero_counts[nonzero_rows, nonzero_columns]
    nonzero_counts = count_true(is_nonzero)[nonzero_rows]
    other_zero_counts = zero_counts[nonzero_rows, -1] - lengths + 1
    log_probabilities = lengths * np.log(other_zero_counts / (other_zero_counts + nonzero_counts)) + np.log(
        nonzero_counts
    )
    min_lengths = np.where(signal.is_count[rows], scales.window, MAX_SPIKE_LENGTH + 1)[nonzero_rows]
    is_improbable = (log_probabilities < np.log(ZERO_RUN_P_VALUE)) & (lengths >= min_lengths)
    is_frequent = np.bincount(nonzero_rows[is_improbable], minlength=len(rows))[nonzero_rows] > MAX_ORDINARY_COUNT
    is_improbable &= ~is_frequent | (is_last & ~signal.is_count[rows][nonzero_rows])
    for index in np.flatnonzero(is_improbable).tolist():
        own = slice(*nonzero_rows.searchsorted([nonzero_rows[index], nonzero_rows[index] + 1]))
        if lengths[index] < MIN_LENGTH_RATIO * lengths[own].max(initial=0, where=~is_improbable[own]):
            continue
        row = int(rows[nonzero_rows[index]])
        columns = nonzero_columns[index] + np.flatnonzero(
            signal.y[row, nonzero_columns[index] : next_columns[index] + 1] == 0
        )
        start = int(columns[0])
        before = signal.values[None, row, max(start - len(columns), 0) : start]
        yield Change(
            row=row,
            start=start,
            transition_end=start,
            end=int(columns[-1]) + 1,
            steady_count=len(columns),
            has_ended=not is_last[index],
            size=min(float(signal.values[row, columns].mean() - nan_mean(before)[0]), -1e-3),
            factor=0.0,
            is_zero=True,
        )
