"""Rows that `exclude` or a weight of zero leaves out of a fit."""

import numpy as np
import pandas as pd
import pytest
from synthetic import assert_forecasts_close, make_sales, make_seasonal_panel, make_sparse_counts, split_horizon

from lagwise import DataError, Forecaster


@pytest.mark.parametrize("arguments", [{"exclude": "out"}, {"weight_col": "weight"}], ids=["flag", "weight"])
@pytest.mark.parametrize("is_count", [False, True])
def test_excluded_stockouts_do_not_bias_forecast(arguments, is_count):
    df = make_sparse_counts(60, 400, 2) if is_count else make_sales(10, 400)
    history, _, truth = split_horizon(df, 28)
    is_stockout = np.random.default_rng(1).random(len(history)) < 0.15
    history = history.assign(
        y=history["y"] * np.where(is_stockout, 0.2, 1) // 1, out=is_stockout, weight=1 - is_stockout
    )
    forecast = Forecaster(28).fit(history, **arguments).predict()
    assert forecast["ds"].nunique() == 28
    assert forecast["yhat"].mean() == pytest.approx(2 if is_count else truth.mean(), rel=0.02)


def test_excluded_range_does_not_affect_forecast():
    df = make_seasonal_panel(1, 24 * 30, "h", period=24)
    time_range = ("2021-01-25", "2021-02-02")
    with_outage = df.assign(y=df["y"].mask(df["ds"] >= time_range[0], 0))
    forecast = Forecaster(24).fit(df, exclude=time_range).predict()
    assert_forecasts_close(forecast, Forecaster(24).fit(with_outage, exclude=time_range).predict())
    assert forecast["ds"][0] == pd.Timestamp("2021-02-03")


def test_fit_rejects_fully_excluded_series():
    with pytest.raises(DataError) as error:
        Forecaster(7).fit(make_sales(2, 50).eval("out = unique_id == 's01'"), exclude="out")
    assert (error.value.parameter, error.value.value) == ("exclude", "s01")
