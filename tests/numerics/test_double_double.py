"""Double-double arithmetic, against exact fractions."""

from fractions import Fraction

import numpy as np

from lagwise.numerics.double_double import two_product


def test_two_product_is_exact():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    for left, right, high, low in zip(a, b, *two_product(a, b), strict=True):
        assert Fraction(left) * Fraction(right) == Fraction(high) + Fraction(low)
