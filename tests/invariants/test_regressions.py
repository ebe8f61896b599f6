"""Minimal reproductions of the violations that the property tests have found."""

import numpy as np
import pandas as pd
import pytest
from synthetic import (
    KEYS,
    assert_forecasts_close,
    compute_relative_error,
    make_sales,
    make_seasonal_panel,
    split_horizon,
)

from lagwise import Forecaster
from lagwise.models.automatic import training
from lagwise.terms import Covariate, Lags, Weekday

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")


# Invariant 1


@pytest.mark.parametrize("terms", [None, [Covariate("promo")]], ids=["automatic", "custom"])
def test_predict_uses_own_covariate_in_each_repeated_hour(terms):
    times = pd.date_range(end="2023-10-29 01:00", periods=200, freq="h", tz="Europe/Berlin")
    promo = np.random.default_rng(0).integers(2, size=200)
    model = Forecaster(2, known=["promo"], terms=terms)
    model.fit(pd.DataFrame({"ds": times, "y": 100.0 + 50 * promo, "promo": promo}))
    future = pd.DataFrame({"ds": times[-2:] + pd.Timedelta(hours=2)})  # 02:00+02:00 and 02:00+01:00
    expected = model.predict(future.assign(promo=[0, 0]))
    assert_forecasts_close(model.predict(future.assign(promo=[0, 1]))[:1], expected[:1])


# Invariant 2


def test_penalty_tuning_ignores_rounding_error_in_short_history(monkeypatch):
    df = pd.DataFrame(
        {
            "unique_id": ["a", "a", "b", "b"],
            "ds": pd.to_datetime(["2023-06-10", "2023-06-11", "2023-06-07", "2023-06-08"]),
            "y": [1.6, 7.9, 4.4, 3.9],
            "price": [2.5, 2.4, 2.4, 2.5],
        }
    )
    model = Forecaster(1, known=["price"]).fit(df, freq="1d")
    future = model.make_future_frame().assign(price=2.5)
    expected = model.predict(future)
    monkeypatch.setattr(training, "FIT_CELL_COUNT", 1)
    assert_forecasts_close(model.fit(df, freq="1d").predict(future), expected, rtol=1e-4)


def test_spike_at_window_start_is_clipped_independently_of_other_series():
    df = make_sales(2, 300)
    df.loc[118, "y"] *= 5  # The first row of the first series' feature window, which has 182 rows.
    model = Forecaster(6).fit(df)
    expected = model.apply(df[:-10]).only(["s00"]).predict(level=[80])  # The second series ends earlier.
    assert_forecasts_close(model.apply(df).only(["s00"]).predict(level=[80]), expected, rtol=1e-4)


@pytest.mark.parametrize("solver", ["ridge", "elastic_net"])
def test_penalized_solver_is_independent_of_id_type(solver):
    df = make_sales(3, 60, noise=0.3)
    df["unique_id"] = df["unique_id"].map({"s00": 2, "s01": 10, "s02": 18})
    model = Forecaster(1, terms=[Lags(1, 2, 3), Weekday()], solver=solver)
    expected = model.fit(df).predict()
    actual = model.fit(df.astype({"unique_id": str})).predict().astype({"unique_id": int})
    assert_forecasts_close(actual.sort_values(KEYS), expected)


# Invariant 3


def test_elastic_net_forecast_scales_with_target():
    df = make_sales(1, 100, noise=0.3)
    model = Forecaster(7, terms=[Weekday()], solver="elastic_net")
    expected = model.fit(df).predict()
    assert_forecasts_close(model.fit(df.assign(y=1e6 * df["y"])).predict()[["yhat"]] / 1e6, expected, rtol=1e-4)


def test_season_detection_ignores_rounding_error_of_linear_series():
    df = make_sales(2, 200)
    df.loc[df["unique_id"] == "s01", "y"] = 10.5 + 0.3 * np.arange(200)
    expected = Forecaster(6).fit(df).predict(level=[80])
    scaled = Forecaster(6).fit(df.assign(y=3.7e6 * df["y"])).predict(level=[80])
    assert_forecasts_close(scaled.drop(columns=KEYS) / 3.7e6, expected, rtol=1e-4)


def test_forecast_with_aliased_lag_scales_with_target():
    # In the training rows, which all come from "a", the lag is a multiple of the intercept.
    df = pd.DataFrame({"unique_id": ["a"] * 20 + ["b"], "ds": [*range(20), 19], "y": [7.3] * 20 + [100.5]})
    model = Forecaster(1, terms=[Lags(1)])
    expected = model.fit(df).predict()
    assert_forecasts_close(model.fit(df.assign(y=1e-3 * df["y"])).predict()[["yhat"]] / 1e-3, expected)


# Invariant 4


def test_quantiles_of_huge_intermittent_series_have_its_scale():
    rng = np.random.default_rng(0)
    y = 1e17 * rng.uniform(1, 2, 100) * (rng.random(100) < 0.4)  # Every float above 2**52 is a whole number.
    forecast = Forecaster(6).fit(pd.DataFrame({"ds": np.arange(100), "y": y})).predict(level=[80])
    assert (forecast["yhat-lo-80"] <= forecast["yhat"]).all()
    assert (forecast["yhat"] <= forecast["yhat-hi-80"]).all()


@pytest.mark.parametrize("freq", [None, "1d"])
def test_forecast_times_follow_local_clock_after_two_rows_across_clock_change(freq):
    times = pd.date_range("2023-10-29", periods=3, tz="Europe/Berlin")
    model = Forecaster(1).fit(pd.DataFrame({"ds": times[:2], "y": [5.5, 6.5]}), freq=freq)
    assert model.predict()["ds"][0] == times[2]


# Invariant 6


def test_missing_lag_is_filled_independently_of_other_series():
    df = make_sales(2, 100).drop(index=[97, 98])  # Lag 2 of the first series is missing, and so is the value before it.
    model = Forecaster(1, terms=[Lags(2)]).fit(df)
    expected = model.apply(df[:-10]).only(["s00"]).predict()  # The second series ends earlier.
    assert_forecasts_close(model.apply(df).only(["s00"]).predict(), expected)


def test_season_detection_is_robust_to_longer_constant_series():
    df = make_seasonal_panel(3, 109, period=9)
    df["ds"] = df.groupby("unique_id").cumcount()
    history, _, actual_values = split_horizon(df, 9)
    constant = pd.DataFrame({"unique_id": "zero", "ds": np.arange(-1, 100), "y": 0.0})  # One row longer.
    forecast = Forecaster(9).fit(pd.concat([history, constant])).predict()
    assert compute_relative_error(forecast[:-9], actual_values) < 0.05  # The noise alone gives 0.024.


# Invariant 8


@pytest.mark.parametrize("method", ["simulate", "totals", "save"])
def test_custom_model_method_succeeds_with_repeated_hour_in_horizon(method, tmp_path):
    times = pd.date_range(end="2023-10-29 00:00", periods=100, freq="h", tz="Europe/Berlin")
    df = pd.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(100, 5, 100)})
    model = Forecaster(6, terms=[Lags(1)]).fit(df)
    getattr(model, method)(*([tmp_path / "model.lagwise"] if method == "save" else []))


def test_coefficients_succeed_with_residuals_whose_squares_underflow():
    df = pd.DataFrame(
        {"unique_id": ["a"] * 131 + ["b"] * 2, "ds": [*range(131), 129, 130], "y": [0] * 131 + [5.5e-22, 9.1e-22]}
    )
    coefficients = Forecaster(1, terms=[Lags(1)]).fit(df).coefficients()
    assert np.isfinite(coefficients["estimate"]).all()
