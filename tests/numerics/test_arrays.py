"""The array primitives, against pandas and plain NumPy."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from lagwise.numerics.arrays import fill_nan, forward_fill, nan_mean, nan_mean_square, set_nan


def test_fill_nan_matches_pandas(values):
    assert_array_equal(fill_nan(values), pd.DataFrame(values).fillna(0))


def test_fill_nan_accepts_strided_view(values):
    assert_array_equal(fill_nan(values.T[::2]), pd.DataFrame(values).fillna(0).T[::2])


def test_forward_fill_matches_pandas(values):
    assert_array_equal(forward_fill(values), pd.DataFrame(values).ffill(axis=1).bfill(axis=1))


def test_nan_mean_matches_pandas(values):
    assert_allclose(nan_mean(values), pd.DataFrame(values).mean(axis=1), atol=1e-6)


def test_nan_mean_square_matches_pandas(values):
    assert_allclose(nan_mean_square(values), (pd.DataFrame(values) ** 2).mean(axis=1), atol=1e-6)


def test_set_nan_changes_only_masked_values(values):
    expected = np.where(values > 0, np.nan, values)
    set_nan(values, values > 0)
    assert_array_equal(values, expected)
