"""Returns and cancellations: the few negative values of a series whose lower bound is zero."""

from collections.abc import Iterator

import numpy as np

from lagwise.models.preprocessing.events import Event, EventKind
from lagwise.numerics.arrays import Array

MAX_RETURN_FRACTION = 0.1  # Of the values, in a series whose zeros show that zero is its lower bound:
MIN_ZERO_FRACTION = 0.05  # they are this fraction of the values,
MIN_ZEROS_PER_RETURN = 3  # and outnumber the negative values by this factor.
# Without such zeros, the limit is the larger of this count and this fraction of the values.
MAX_RARE_RETURN_COUNT = 2
MAX_RARE_RETURN_FRACTION = 0.01
MAX_CONSECUTIVE_FRACTION = 0.25  # Returns are independent, so few follow another one.
LOW_LEVEL_QUANTILE = 0.1  # A negative value that follows two values below this quantile continues a decline.
MIN_LOW_LEVEL_COUNT = 3  # In a short series, this many of the lowest values are below it.


def detect_signed_series(y: Array) -> Array:
    """Return whether each row of `y` [series, time] has negative values that are not returns."""
    is_signed = np.asarray((y < 0).any(1))
    for row in np.flatnonzero(is_signed).tolist():
        is_signed[row] = not _has_only_returns(y[row][y[row] == y[row]])
    return is_signed


def find_returns(y: Array) -> Array:
    """Return a mask of the returns in `y` [series, time]."""
    return (y < 0) & ~detect_signed_series(y)[:, None]


def find_return_events(y: Array, is_signed: Array) -> Iterator[Event]:
    """Yield each negative value of `y` [series, time] as an outlier, except in the [series] mask `is_signed`."""
    for row in np.flatnonzero((y < 0).any(1) & ~is_signed).tolist():
        values = y[row]
        level = float(np.nanmean(values.clip(0)))
        for column in np.flatnonzero(values < 0).tolist():
            yield Event(row, EventKind.OUTLIER, column, column + 1, float(values[column]) / level if level else np.nan)


def _has_only_returns(values: Array) -> bool:
    """Return whether the negative ones of the [n] `values`, which have no NaN, are few and isolated."""
    indices = np.flatnonzero(values < 0)
    negative_count = len(indices)
    if negative_count > MAX_RETURN_FRACTION * len(values) or negative_count >= np.count_nonzero(values > 0):
        return False
    if np.count_nonzero(np.diff(indices) == 1) > max(MAX_CONSECUTIVE_FRACTION * negative_count, 1):
        return False
    if np.count_nonzero(values == 0) >= max(MIN_ZERO_FRACTION * len(values), MIN_ZEROS_PER_RETURN * negative_count):
        return True
    if negative_count > max(MAX_RARE_RETURN_COUNT, MAX_RARE_RETURN_FRACTION * len(values)):
        return False
    low_level = np.sort(values[values >= 0])[max(int(LOW_LEVEL_QUANTILE * len(values)), MIN_LOW_LEVEL_COUNT)]
    distances = np.array([[1], [2]])
    # The first values have no predecessors, so their successors are used.
    neighbors = np.where(indices >= 2, indices - distances, indices + distances)
    is_gradual = (values[neighbors] < low_level).all(0)
    return bool(2 * is_gradual.sum() <= negative_count)
