"""Spikes: runs of up to three values that are far from the median of their neighbors."""

import numpy as np

from lagwise.models.preprocessing.signal import ScreeningSignal, estimate_quantiles
from lagwise.numerics.arrays import Array, compute_ranked_values, count_true, nan_median

SPIKE_THRESHOLD = 5  # In standard deviations of a difference.
SMALL_SAMPLE_INFLATION = 8  # A threshold is multiplied by 1 + this / the number of values.
MIN_SPIKE_SIZE = np.log(1.4)
MIN_COUNT_SPIKE_SIZE = np.log(4)  # Above the highest ordinary count.
MAX_SPIKE_LENGTH = 3
NEIGHBOR_OFFSETS = np.arange(-MAX_SPIKE_LENGTH, MAX_SPIKE_LENGTH + 1)
MIN_FREQUENT_SPIKE_COUNT = 5  # A series with this many spikes,
FREQUENT_SPIKE_RATE = 0.002  # plus this fraction of its values, is spiky by nature,
FREQUENT_SPIKE_MARGIN = 1.5  # and only a spike this many times as large as those is an outlier.


def compute_jump_thresholds(signal: ScreeningSignal, value_counts: Array) -> Array:
    """Return the size from which a difference of each series of `signal` is exceptional."""
    inflation = 1 + SMALL_SAMPLE_INFLATION / value_counts.clip(1)
    thresholds: Array = np.maximum(SPIKE_THRESHOLD * inflation * signal.difference_std, MIN_SPIKE_SIZE)
    if signal.is_count.any():  # Their differences are bounded by their range, far more tightly than by a normal law.
        low, high = estimate_quantiles(signal.values[signal.is_count], (0.5, 0.98))
        thresholds[signal.is_count] = np.fmin(thresholds[signal.is_count], high - low + MIN_COUNT_SPIKE_SIZE)
    return thresholds


def find_spikes(values: Array, differences: Array, thresholds: Array) -> tuple[Array, Array, Array]:
    """Return the row, the column and the deviation of each spike, sorted by row and column."""
    length = values.shape[1]
    rows, columns = np.nonzero(np.abs(differences) > thresholds[:, None])
    # A jump may enter a run of up to three values, or leave a first value.
    cells = np.unique(rows[:, None] * length + (columns[:, None] + np.arange(-1, 3)).clip(0, length - 1))
    rows, columns = np.divmod(cells, length)
    if not len(cells):
        return rows, columns, np.empty(0)
    # At either end of the grid the window moves inward.
    centers = columns.clip(min(3, length // 2), max(length - 4, length // 2))
    window = values[rows[:, None], (centers[:, None] + NEIGHBOR_OFFSETS).clip(0, length - 1)]
    deviations = values[rows, columns] - nan_median(window)
    is_spike = (np.abs(deviations) > thresholds[rows]) & (count_true(window == window) >= 3)
    return rows[is_spike], columns[is_spike], deviations[is_spike]


def compute_frequent_spike_sizes(rows: Array, deviations: Array, value_counts: Array) -> Array:
    """Return, for each series, the size up to which its spikes are too frequent to be events; zero if they are not."""
    ranks = (MIN_FREQUENT_SPIKE_COUNT + FREQUENT_SPIKE_RATE * value_counts).astype(np.int64)
    return FREQUENT_SPIKE_MARGIN * compute_ranked_values(rows, np.abs(deviations), ranks)


def find_periodic_spikes(rows: Array, columns: Array, deviations: Array, period: int) -> Array:
    """Return which spikes have the same sign in at least three consecutive cycles, and so are a changed season."""
    if period == 1:
        return np.zeros(len(rows), bool)
    keys = ((2 * rows + (deviations > 0)) << 32) + columns
    earliest, earlier, later, latest = (np.isin(keys + cycles * period, keys) for cycles in (-2, -1, 1, 2))
    return (earliest & earlier) | (earlier & later) | (later & latest)
