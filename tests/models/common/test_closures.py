"""Periods in which the target is always zero: by a flag, a weekday or a holiday."""

import numpy as np
import pytest
from synthetic import (
    assert_forecasts_close,
    compute_relative_error,
    get_forecast_matrix,
    make_sales,
    make_single_series,
    split_horizon,
)

from lagwise import Forecaster

HORIZON = 14


def assert_zero_only_when_closed(forecast, truth):
    """Assert that `forecast` is exactly zero where `truth` is, and accurate in the other rows."""
    is_closed = truth == 0
    closed_values = get_forecast_matrix(forecast[is_closed])
    assert closed_values.max() == closed_values.min() == 0
    assert compute_relative_error(forecast[~is_closed], truth[~is_closed]) < 0.045


@pytest.mark.parametrize(("flag", "closed_value"), [("open", 0), ("shut", 1)])
def test_closure_is_inferred_from_flag(flag, closed_value):
    df = make_sales()
    closure_mask = np.random.default_rng(1).random(len(df)) < 0.15
    df = df.assign(y=df["y"] * ~closure_mask, **{flag: np.where(closure_mask, closed_value, 1 - closed_value)})
    history, future, truth = split_horizon(df, HORIZON)
    model = Forecaster(HORIZON, known=[flag]).fit(history)
    forecast = model.predict(future, level=[95])
    assert_zero_only_when_closed(forecast, truth)

    is_closed = truth == 0
    causes = model.explain(future)
    assert (causes.loc[is_closed, "closed"] < 0).all()
    assert (causes.loc[~is_closed, "closed"] == 0).all()
    always_open = model.predict(future.assign(**{flag: 1 - closed_value}), level=[95])
    assert_forecasts_close(always_open[~is_closed], forecast[~is_closed])


def test_closure_is_inferred_from_weekday_per_series():
    df = make_sales()
    closure_mask = (df["ds"].dt.day_of_week == 6) & (df["unique_id"] != "s02")
    history, _, truth = split_horizon(df.assign(y=df["y"] * ~closure_mask), HORIZON)
    model = Forecaster(HORIZON).fit(history)
    assert_zero_only_when_closed(model.predict(level=[95]), truth)
    assert (model.explain().loc[truth != 0, "closed"] == 0).all()


def test_closure_is_inferred_from_holiday():
    history = make_single_series(100 + np.random.default_rng(0).normal(0, 3, 1452), start="2016-01-01")
    history.loc[history["ds"].dt.strftime("%m-%d") == "12-25", "y"] = 0
    yhat = Forecaster(7, holidays="DE").fit(history).predict().set_index("ds")["yhat"]
    assert yhat.pop("2019-12-25") == 0
    assert yhat.between(94, 106).all()
