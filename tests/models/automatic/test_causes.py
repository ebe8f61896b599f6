"""A planted effect is forecast, and `explain` gives it the correct name and size."""

import numpy as np
import pandas as pd
import pytest
from synthetic import (
    KEYS,
    WEEKDAY_FACTORS,
    compute_relative_error,
    get_planted_level,
    make_flat_panel,
    make_promoted_sales,
    make_sales,
    make_seasonal_panel,
    split_horizon,
)

from lagwise import Forecaster

HORIZON = 14
BUILT_IN_CAUSES = {"level", "trend", "daily", "weekly", "monthly", "yearly", "holidays", "recent", "closed"}
EVENT_DATES = pd.to_datetime(["2021-02-10", "2021-04-22", "2021-06-11", "2021-08-02", "2021-10-19", "2022-01-31"])


def fit_with_holdout(df, horizon=HORIZON, **options):
    """Return a model of all but the last `horizon` rows, and the future table and the targets of those rows."""
    history, future, truth = split_horizon(df, horizon)
    return Forecaster(horizon, **options).fit(history), future, truth


def compute_forecast_ratio(model, future, column, value, reference_value):
    """Return the total forecast with `column` at `value`, divided by that with it at `reference_value`."""
    total = model.predict(future.assign(**{column: value}))["yhat"].sum()
    reference_total = model.predict(future.assign(**{column: reference_value}))["yhat"].sum()
    return total / reference_total


def compute_lift(causes, name):
    """Return the cause `name` as a fraction of the forecast without it."""
    return causes[name].sum() / (causes["yhat"] - causes[name]).sum()


def test_explain_has_documented_column_names():
    model, future, _ = fit_with_holdout(make_promoted_sales(), known=["promo"], holidays="US")
    names = list(model.explain(future).columns)
    assert names[:3] == [*KEYS, "yhat"]
    assert {"level", "weekly", "holidays", "promo"} <= set(names[3:]) <= BUILT_IN_CAUSES | {"promo"}
    assert "daily" not in names


@pytest.mark.parametrize(
    ("series_count", "lift", "run_length"), [(1, 0.2, 1), (5, 0.2, 1), (5, 0.2, 7), (5, -0.3, 1), (5, 0, 1)]
)
def test_explain_recovers_promotion_lift(series_count, lift, run_length):
    df = make_promoted_sales(series_count, lift=lift, run=run_length)
    model, future, truth = fit_with_holdout(df, known=["promo"])
    assert compute_relative_error(model.predict(future), truth) < 0.045
    assert compute_lift(model.explain(future.assign(promo=1)), "promo") == pytest.approx(lift, abs=0.03)
    assert compute_forecast_ratio(model, future, "promo", 1, 0) == pytest.approx(1 + lift, abs=0.03)


@pytest.mark.parametrize("dtype", [int, float, bool])
def test_explain_measures_flag_from_zero(dtype):
    model, future, _ = fit_with_holdout(make_promoted_sales().astype({"promo": dtype}), known=["promo"])
    causes = model.explain(future)
    without_promo = model.predict(future.assign(promo=dtype(0)))
    assert causes["promo"].max() > 10
    np.testing.assert_allclose(causes["promo"], causes["yhat"] - without_promo["yhat"], atol=1e-4)


def test_explain_recovers_lift_of_each_series():
    df = pd.concat(
        [make_promoted_sales(1, lift=0.5), make_promoted_sales(1, lift=0.1, seed=5).assign(unique_id="s01")],
        ignore_index=True,
    )
    model, future, _ = fit_with_holdout(df, known=["promo"])
    lifts = [compute_lift(rows, "promo") for _, rows in model.explain(future.assign(promo=1)).groupby("unique_id")]
    assert lifts == pytest.approx([0.5, 0.1], abs=0.06)


def test_predict_recovers_price_elasticity():
    df = make_sales(4, 400)
    price = np.random.default_rng(1).uniform(8, 12, len(df))
    model, future, truth = fit_with_holdout(df.assign(price=price, y=df["y"] * (price / 10) ** -1.5), known=["price"])
    assert compute_relative_error(model.predict(future), truth) < 0.045
    assert compute_forecast_ratio(model, future, "price", 9.0, 11.0) == pytest.approx((9 / 11) ** -1.5, rel=0.05)
    assert (model.explain(future.assign(price=8.5))["price"] > 0).all()
    assert (model.explain(future.assign(price=11.5))["price"] < 0).all()


def test_predict_recovers_quadratic_temperature_response():
    df = make_seasonal_panel(1, 24 * 60, "h", period=24)
    rng = np.random.default_rng(1)
    temperature = np.repeat(rng.uniform(0, 32, 60), 24) + rng.normal(0, 2, len(df))
    df = df.assign(temperature=temperature, y=df["y"] * (1 + 0.002 * (temperature - 16) ** 2))
    model, future, truth = fit_with_holdout(df, 48, known=["temperature"])
    assert compute_relative_error(model.predict(future), truth) < 0.05
    ratios = [compute_forecast_ratio(model, future, "temperature", degrees, 16.0) for degrees in (4.0, 28.0)]
    assert ratios == pytest.approx([1.288, 1.288], abs=0.07)


def test_explain_recovers_effect_of_each_category(as_frame):
    factors = {"none": 1.0, "aisle": 1.1, "window": 1.4}
    df = make_sales(3, 400)
    display = pd.Series(np.random.default_rng(1).choice(list(factors), len(df), p=[0.6, 0.2, 0.2]))
    history, future, _ = split_horizon(df.assign(display=display, y=df["y"] * display.map(factors)), HORIZON)
    model = Forecaster(HORIZON, known=["display"]).fit(as_frame(history))
    none, aisle, window = (model.explain(as_frame(future.assign(display=category))) for category in factors)
    assert aisle["yhat"].sum() / none["yhat"].sum() == pytest.approx(1.1, abs=0.03)
    assert window["yhat"].sum() / none["yhat"].sum() == pytest.approx(1.4, abs=0.05)
    assert (window["display"] > aisle["display"]).all()


def test_explain_is_independent_of_covariate_order():
    df = make_promoted_sales()
    flyer = np.random.default_rng(7).integers(2, size=len(df))
    history, future, _ = split_horizon(df.assign(flyer=flyer, y=df["y"] * (1 + 0.5 * flyer)), HORIZON)
    promo_first = Forecaster(HORIZON, known=["promo", "flyer"]).fit(history).explain(future)
    flyer_first = Forecaster(HORIZON, known=["flyer", "promo"]).fit(history).explain(future)
    pd.testing.assert_frame_equal(promo_first, flyer_first, check_like=True, rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize(("code", "month", "day"), [("US", 7, 4), ("DE", 10, 3), ("AU-VIC", 4, 25)])
def test_explain_recovers_public_holiday_effect(code, month, day):
    df = make_sales(3, 5 * 365, start=pd.Timestamp(2018, month, day) + pd.Timedelta(days=7))
    is_holiday = (df["ds"].dt.month == month) & (df["ds"].dt.day == day)
    model, future, _ = fit_with_holdout(df.assign(y=df["y"] * np.where(is_holiday, 0.5, 1)), holidays=code)
    causes = model.explain()
    is_future_holiday = future["ds"] == pd.Timestamp(2023, month, day)
    assert compute_lift(causes[is_future_holiday], "holidays") == pytest.approx(-0.5, abs=0.12)
    assert compute_lift(causes[~is_future_holiday], "holidays") == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("window", [{}, {"lower_window": -1, "upper_window": 2}], ids=["one day", "window"])
def test_event_affects_days_of_its_window(as_frame, window):
    offsets = range(window.get("lower_window", 0), window.get("upper_window", 0) + 1)
    days = [date + pd.Timedelta(days=offset) for date in EVENT_DATES for offset in offsets]
    df = make_sales(3, 400)
    events = as_frame(pd.DataFrame({"holiday": "fair", "ds": EVENT_DATES, **window}))
    model, future, _ = fit_with_holdout(df.assign(y=df["y"] * np.where(df["ds"].isin(days), 1.5, 1)), holidays=events)
    causes = model.explain()
    is_in_window = future["ds"].isin(days)
    lifts = [compute_lift(rows, "holidays") for _, rows in causes[is_in_window].groupby("ds")]
    assert lifts == pytest.approx([0.5] * len(offsets), abs=0.12)
    assert compute_lift(causes[~is_in_window], "holidays") == pytest.approx(0, abs=0.02)


def test_event_with_id_affects_only_that_series():
    df = make_sales(3, 400)
    events = pd.DataFrame({"holiday": "fair", "ds": EVENT_DATES, "unique_id": "s01"})
    is_event = df["ds"].isin(EVENT_DATES) & (df["unique_id"] == "s01")
    model, _, _ = fit_with_holdout(df.assign(y=df["y"] * np.where(is_event, 1.5, 1)), holidays=events)
    causes = model.explain()
    is_event_series = causes["unique_id"] == "s01"
    event_causes = causes[is_event_series & causes["ds"].isin(EVENT_DATES)]
    assert compute_lift(event_causes, "holidays") == pytest.approx(0.5, abs=0.15)
    np.testing.assert_allclose(causes.loc[~is_event_series, "holidays"], 0, atol=1e-6)


def test_explain_separates_weekly_season_from_level():
    model, future, _ = fit_with_holdout(make_sales())
    causes = model.explain()
    level = get_planted_level(future)
    np.testing.assert_allclose(causes["level"], level, rtol=0.08)
    np.testing.assert_allclose(causes["weekly"] / level, WEEKDAY_FACTORS[future["ds"].dt.day_of_week] - 1, atol=0.06)


@pytest.mark.parametrize(
    ("cause", "freq", "length", "period"),
    [("daily", "h", 24 * 29, 24), ("yearly", "MS", 96, 12), ("yearly", "D", 365 * 4, 365)],
)
def test_explain_recovers_season_shape(cause, freq, length, period):
    model, future, _ = fit_with_holdout(make_seasonal_panel(2, length, freq, period), period)
    expected = 0.3 * np.sin(2 * np.pi * np.arange(len(future)) / period)
    actual = model.explain()[cause] / get_planted_level(future)
    assert np.abs(actual - expected).mean() < 0.05  # A model without the season gives 0.19.


def test_explain_extrapolates_linear_growth():
    df = make_flat_panel(3, 72, "MS", noise=0.01)
    model, _, truth = fit_with_holdout(df.assign(y=df["y"] * (1 + 0.03 * df.groupby("unique_id").cumcount())), 12)
    causes = model.explain()
    assert compute_relative_error(causes, truth) < 0.04  # The naive forecast gives 0.065.
    trend = causes.groupby("unique_id")["trend"]
    assert (trend.last() > trend.first()).all()


def test_predict_follows_persistent_level_shift():
    df = make_sales(3, 300)
    is_after_shift = df.groupby("unique_id").cumcount() > 240
    model, _, truth = fit_with_holdout(df.assign(y=df["y"] * np.where(is_after_shift, 1.5, 1)))
    assert compute_relative_error(model.predict(), truth) < 0.08
