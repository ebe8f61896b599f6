"""Growth and covariate responses do not compound outside the range of the history."""

import numpy as np
import pandas as pd
import pytest
from planted import compute_level_ratios, make_series
from strategies import assert_causes_sum_to_yhat
from synthetic import make_single_series

from lagwise import Forecaster


def test_launch_is_forecast_in_hundreds_with_wide_interval():
    model = Forecaster(28).fit(make_single_series([10, 16, 25, 40, 65, 100, 160]))
    last = model.predict(level=[80]).iloc[-1]
    assert 160 < last["yhat"] < 1000
    assert last["yhat-hi-80"] > 2 * last["yhat-lo-80"] >= 0
    assert_causes_sum_to_yhat(model.explain())


@pytest.mark.parametrize(("length", "rate"), [(14, 0.3), (40, 0.1), (120, 0.04)])
def test_exponential_history_grows_at_most_linearly(length, rate):
    y = 10 * np.exp(rate * np.arange(length) + np.random.default_rng(0).normal(0, 0.02, length))
    forecast = Forecaster(56).fit(make_single_series(y)).predict()["yhat"]
    tangent = y[-1] * (1 + rate * np.arange(1, 57))
    assert forecast.between(0.8 * y[-1], 1.2 * tangent).all()


@pytest.fixture(scope="module")
def spend_model():
    """Return the model of a target that is exponential in `spend`, which is from 10 to 20 in the history."""
    df = make_series(400)
    spend = np.random.default_rng(1).uniform(10, 20, len(df))
    return Forecaster(7, known=["spend"]).fit(df.assign(y=df["y"] * np.exp(0.1 * (spend - 15)), spend=spend))


def predict_responses(model, name, values):
    """Return the mean and the bounds of the 80% interval over the seasonal mean, indexed by each of `values`."""
    forecasts = (model.predict(model.make_future_frame().assign(**{name: value}), level=[80]) for value in values)
    columns = {"yhat": "mean", "yhat-lo-80": "lower", "yhat-hi-80": "upper"}
    rows = [
        {key: compute_level_ratios(item, column=name).mean() for name, key in columns.items()} for item in forecasts
    ]
    return pd.DataFrame(rows, values)


def test_response_above_range_is_at_most_linear(spend_model):
    means = predict_responses(spend_model, "spend", [18, 20, 25, 30, 40, 1000])["mean"]
    assert means[20] == pytest.approx(np.exp(0.5), rel=0.06)
    slopes = np.diff(means) / np.diff(means.index)
    assert (slopes[:-1] > 0.5 * slopes[0]).all()
    assert (slopes < 1.3 * slopes[0]).all()


def test_response_below_range_is_monotonic_and_not_negative(spend_model):
    responses = predict_responses(spend_model, "spend", [-50, 0, 5, 10])
    assert responses["mean"].is_monotonic_increasing
    assert (responses["lower"] >= 0).all()


def test_interval_widens_outside_range(spend_model):
    responses = predict_responses(spend_model, "spend", [5, 15, 25, 35])
    widths = (responses["upper"] - responses["lower"]) / responses["mean"]
    assert widths[35] > widths[25] > 2 * widths[15]
    assert widths[5] > 2 * widths[15]


def test_causes_sum_outside_range(spend_model):
    assert_causes_sum_to_yhat(spend_model.explain(spend_model.make_future_frame().assign(spend=np.arange(7) * 10)))


@pytest.mark.parametrize("prices", [(9.99, 10.05), (9.99, 10.05, 10.09, 10.15)], ids=["two prices", "four prices"])
def test_nearly_constant_price_has_small_effect(prices):
    """The target drifts upward by 30% for another reason, while the price rises by under 2%."""
    df = make_series(600)
    df = df.assign(y=df["y"] * np.linspace(1, 1.3, len(df)), price=np.repeat(prices, len(df) // len(prices)))
    means = predict_responses(Forecaster(7, known=["price"]).fit(df), "price", [8, prices[-1], 12])["mean"]
    np.testing.assert_allclose(means, 1.3, rtol=0.1)
