"""The seasonal naive baseline of a backtest."""

import numpy as np
import pandas as pd
from synthetic import KEYS, make_sales

from lagwise import Forecaster, backtest


def test_seasonal_naive_repeats_previous_week():
    df = make_sales(4, 200)
    forecasts = backtest(Forecaster(7), df, 3).forecasts
    previous_week = df.assign(ds=df["ds"] + pd.Timedelta(days=7))
    np.testing.assert_allclose(forecasts["seasonal_naive"], forecasts[KEYS].merge(previous_week)["y"])


def test_seasonal_naive_is_independent_of_earlier_cutoff():
    df = make_sales(1)
    one_window = backtest(Forecaster(7), df, cutoffs=["2021-06-01"]).forecasts
    two_windows = backtest(Forecaster(7), df, cutoffs=["2021-01-08", "2021-06-01"]).forecasts
    np.testing.assert_array_equal(two_windows["seasonal_naive"][7:], one_window["seasonal_naive"])
