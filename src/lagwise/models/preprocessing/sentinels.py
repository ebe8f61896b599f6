"""Sentinels: codes such as 9999 or -999 that stand for a missing value, in the target or in a covariate."""

import numpy as np

from lagwise.numerics.arrays import Array

SCREENING_SAMPLE_SIZE = 16
MIN_GAP_RATIO = 10  # The gap between a sentinel and the other values, over their range.
MIN_CODE_GAP_RATIO = 1.5  # The same, for a number that is written with nines only.
MIN_DISTINCT_COUNT = 10  # With fewer distinct values, the gap must also be large against their magnitude.
MAX_SENTINEL_FRACTION = 0.2
MIN_FLAG_EXCESS = 50  # A nearly constant series is examined if it has a value this far away.
CODE_MAGNITUDES = 10.0 ** np.arange(2, 10) - 1
CODE_FRACTIONS = np.array([0, 0.9, 0.99, 0.999])


def find_codes(values: Array | float) -> Array:
    """Return whether each of `values` is written with nines only, like 999, -99 or 9999.9, but not like 99."""
    magnitude = np.abs(np.asarray(values, np.float64))
    whole = np.floor(magnitude)
    is_code = (whole == CODE_MAGNITUDES.take(CODE_MAGNITUDES.searchsorted(whole), mode="clip")) & (
        (whole > 99) | (np.asarray(values) < 0)
    )
    if not is_code.any():
        return np.asarray(is_code)
    return is_code & (np.abs((magnitude - whole)[..., None] - CODE_FRACTIONS) < 4e-3).any(-1)


def find_sentinels(values: Array, row_offsets: Array, requires_code: bool = False) -> Array:
    """Return the indices of the sentinels in `values`, in which series i has the rows from `row_offsets[i]` on.

    Args:
        values: The values of some series, one after another.
        row_offsets: [series + 1]
        requires_code: Whether to accept only codes, and negative values of an otherwise positive series.
    """
    starts = row_offsets[:-1]
    lowest = np.fmin.reduceat(values, starts)
    highest = np.fmax.reduceat(values, starts)
    positions = (np.arange(SCREENING_SAMPLE_SIZE) + 0.5) / SCREENING_SAMPLE_SIZE
    sample = np.sort(values[starts[:, None] + (np.diff(row_offsets)[:, None] * positions).astype(np.int64)], axis=1)
    present_count = (sample == sample).sum(1)
    margin = (MAX_SENTINEL_FRACTION * present_count).astype(np.int64)
    low = sample[np.arange(len(sample)), margin]
    high = sample[np.arange(len(sample)), present_count - 1 - margin]
    excess = np.fmax(highest - high, low - lowest)
    is_suspect = (high > low) & (excess > 2 * MIN_GAP_RATIO * (high - low))
    is_suspect |= (high == low) & (excess > MIN_FLAG_EXCESS)
    is_suspect |= (highest > lowest) & (find_codes(lowest) | find_codes(highest))
    indices = [np.empty(0, np.int64)]
    for series in np.flatnonzero(is_suspect).tolist():
        own = values[row_offsets[series] : row_offsets[series + 1]]
        if sentinels := _find_series_sentinels(own, requires_code):
            indices.append(row_offsets[series] + np.isin(own, sentinels).nonzero()[0])
    return np.concatenate(indices)


def mask_sentinels(values: Array, requires_code: bool = False) -> Array:
    """Return a copy of `values` [series, time] with NaN in place of what `find_sentinels` finds."""
    masked = values.flatten()
    masked[find_sentinels(masked, np.arange(len(values) + 1) * values.shape[1], requires_code)] = np.nan
    return masked.reshape(values.shape)


def _find_series_sentinels(values: Array, requires_code: bool) -> list[float]:
    """Return the lowest and the highest of `values`, each if it is a sentinel."""
    distinct, counts = np.unique(values[values == values], return_counts=True)
    for first, end in ((1, -1), (1, None), (0, -1)):
        others = distinct[first:end]
        extremes = [*distinct[:first].tolist(), *distinct[end or len(distinct) :].tolist()]
        other_fraction = counts[first:end].sum() / counts.sum()
        if len(others) and all(_is_separated(value, others, other_fraction, requires_code) for value in extremes):
            return extremes
    return []


def _is_separated(value: float, others: Array, other_fraction: float, requires_code: bool) -> bool:
    """Return whether `value` is a sentinel among the sorted `others`, which `other_fraction` of the rows have."""
    gap = max(value - others[-1], others[0] - value)
    width = others[-1] - others[0]
    is_impossible = value < 0 <= others[0]
    is_minority = other_fraction >= 1 - MAX_SENTINEL_FRACTION
    if find_codes(value):  # A frequent 999 among a few other values may be a price.
        is_plausible = (is_minority and len(others) > 1) or len(others) >= MIN_DISTINCT_COUNT
        return bool(is_impossible or (is_plausible and gap > MIN_CODE_GAP_RATIO * width))
    if not is_minority or (requires_code and not is_impossible):
        return False
    width = width if len(others) >= MIN_DISTINCT_COUNT else max(width, abs(others[0]), abs(others[-1]))
    return bool(len(others) > 1 and gap > MIN_GAP_RATIO * width)
