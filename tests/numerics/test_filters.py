"""The window filters, against pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from lagwise.numerics.filters import compute_exponential_means, compute_spike_excess


def test_exponential_means_match_pandas(values):
    expected = pd.DataFrame(values).T.ewm(span=5).mean().iloc[-1]
    assert_allclose(compute_exponential_means(values, (5,))[:, 0], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("period", [1, 7, 20])
def test_spike_excess_uses_only_lags_of_same_row(values, period):
    table = pd.DataFrame(values)
    lagged = pd.concat([table.shift(lag, axis=1) for lag in (1, 2, period)]).groupby(level=0)
    expected = (table - lagged.max() - 0.5).clip(lower=0) + (table - lagged.min() + 0.5).clip(upper=0)
    actual = compute_spike_excess(values, np.full(len(values), 0.5, values.dtype), period)
    assert_allclose(actual, expected.fillna(0), atol=1e-6)
