"""The order of rows by series and time."""

import numpy as np
import pandas as pd
import pytest

from lagwise.data.records import argsort_keys


@pytest.mark.parametrize("sort_columns", [["series", "time"], ["time"], ["series"], []], ids=str)
def test_argsort_keys_is_stable(sort_columns):
    keys = np.random.default_rng(3).integers(0, 9, (200, 2))
    series, times = pd.DataFrame(keys, columns=["series", "time"]).sort_values(sort_columns).to_numpy().T
    np.testing.assert_array_equal(np.arange(200)[argsort_keys(series, times)], np.lexsort((times, series)))
