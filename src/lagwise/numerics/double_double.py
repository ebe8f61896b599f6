"""Double-double arithmetic: a number is the sum of a high and a low float64, which gives about 32 digits."""

import numpy as np

from lagwise.numerics.arrays import Array

type Pair = tuple[Array, Array]  # (high, low)

SPLIT_FACTOR = 2.0**27 + 1


def two_sum(a: Array, b: Array) -> Pair:
    """Return the rounded `a + b` and its exact rounding error (Knuth's TwoSum)."""
    total = a + b
    b_rounded = total - a
    return total, (a - (total - b_rounded)) + (b - b_rounded)


def two_product(a: Array, b: Array) -> Pair:
    """Return the rounded `a * b` and its exact rounding error (Dekker's TwoProduct), for factors below 1e300."""
    product = a * b
    a_high, a_low = _split_significand(a)
    b_high, b_low = _split_significand(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def compute_dot_product(a: Pair, b: Pair) -> Pair:
    """Return the sum of `a * b` over the first axis, by pairwise summation."""
    high, error = two_product(a[0], b[0])
    low = (error + a[0] * b[1] + a[1] * b[0]).sum(axis=0)
    while len(high) > 1:
        half = len(high) // 2
        total, error = two_sum(high[:half], high[half : 2 * half])
        high = np.concatenate([total, high[2 * half :]])
        low = low + error.sum(axis=0)
    return two_sum(high[0], low)


def _split_significand(values: Array) -> Pair:
    """Return two floats of at most 26 significant bits each, whose sum is exactly `values`."""
    scaled = SPLIT_FACTOR * values
    high = scaled - (scaled - values)
    return high, values - high
