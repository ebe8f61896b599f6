"""The detection of sparse counts, whose zeros are ordinary values."""

import numpy as np

from lagwise.numerics.arrays import Array, count_true, divide_quietly, fill_nan, nan_mean

COUNT_ZERO_FRACTION = 0.3  # Integers with this fraction of zeros are sparse counts.
SMALL_COUNT_MEAN = 20  # So are those with a lower mean than this and `SMALL_COUNT_ZERO_FRACTION` of zeros.
SMALL_COUNT_ZERO_FRACTION = 0.05
MAX_COUNT = 1e14  # Larger floats are whole numbers by rounding.


def detect_sparse_counts(y: Array, periods: tuple[int, ...]) -> Array:
    """Return whether each row of `y` [series, time] is sparse counts."""
    period = periods[0] if periods else 1
    zero_fraction = fill_nan(divide_quietly(count_true(y == 0).astype(float), count_true(y == y)))
    is_count: Array = (zero_fraction > SMALL_COUNT_ZERO_FRACTION) & (zero_fraction < 1)
    if not is_count.any():
        return is_count
    values = y[is_count]
    zero_fraction = zero_fraction[is_count]
    # Large counts whose zeros recur with the season, like a road at night, are not sparse.
    sign_changes = np.sign(values[:, period:]) - np.sign(values[:, :-period])
    is_seasonal = (nan_mean(np.abs(sign_changes)) < zero_fraction * (1 - zero_fraction)) & (period > 1)
    mean = nan_mean(values)
    is_sparse = np.where(
        is_seasonal, mean < SMALL_COUNT_MEAN / 4, (zero_fraction > COUNT_ZERO_FRACTION) | (mean < SMALL_COUNT_MEAN)
    )
    is_count[is_count] = is_sparse & ~((values < 0) | (values > MAX_COUNT) | (values > np.floor(values))).any(1)
    return is_count
