"""Events that occur together, or that hide their own edges."""

import numpy as np
import pandas as pd
import pytest

from lagwise import Forecaster, backtest


@pytest.mark.parametrize("length", [300, 600])
def test_earlier_regime_does_not_hide_level_shift(length):
    y = np.random.default_rng(0).normal(100, 4, length)
    y[-150:-130] *= 0.4
    y[-70:] *= 2
    events = Forecaster(28).fit(pd.DataFrame({"ds": pd.date_range("2022-01-03", periods=length), "y": y})).get_events()
    assert events["kind"].tolist()[-1] == "level_shift"


def test_outage_across_daily_peak_has_exact_ends():
    times = pd.date_range("2024-01-01", periods=24 * 60, freq="h")
    y = np.exp(5 - 2 * np.cos(2 * np.pi * times.hour / 24) + np.random.default_rng(0).normal(0, 0.2, len(times)))
    df = pd.DataFrame({"ds": times, "y": y})
    df.loc[df["ds"].between("2024-02-06 06:00", "2024-02-06 17:00"), "y"] = 0
    (event,) = Forecaster(24).fit(df).get_events().itertuples()
    assert (event.kind, event.start.hour, event.end.hour) == ("outage", 6, 17)


def test_keep_reads_events_of_naive_utc_history():
    times = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
    df = pd.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(100, 4, len(times))})
    df.loc[400, "y"] = 5000
    arguments = {"timezone": "Asia/Tokyo", "utc": True}
    events = Forecaster(24).fit(df, **arguments).get_events()
    assert len(events) == 1
    assert Forecaster(24, keep=[events, "2024-01-02"]).fit(df, **arguments).get_events().empty


def test_backtest_does_not_score_sentinel():
    y = np.random.default_rng(0).normal(100, 4, 200)
    y[-3] = -999
    df = pd.DataFrame({"ds": pd.date_range("2022-01-03", periods=200), "y": y})
    assert backtest(Forecaster(7), df, n_windows=1).forecasts["y"].tolist() == pytest.approx(y[-7:][y[-7:] > 0])


def test_first_values_after_closure_are_not_a_change_on_top_of_recovery():
    y = np.random.default_rng(0).normal(10_000, 1500, 900)
    y[-40:] = [0] * 38 + [400, 600]
    model = Forecaster(90).fit(pd.DataFrame({"ds": pd.date_range("2020-01-06", periods=900), "y": y}))
    assert model.predict(level=[80])["yhat-hi-80"].max() < 1.5 * y.max()


def make_hourly_series(day_count, level=10_000):
    times = pd.date_range("2024-01-01", periods=24 * day_count, freq="h")
    noise = np.random.default_rng(0).normal(0, 0.05, len(times))
    return pd.DataFrame({"ds": times, "y": level * np.exp(0.4 * np.sin(2 * np.pi * times.hour / 24) + noise)})


@pytest.mark.parametrize("value", [-999, 999_999, 12_345.0], ids=["negative code", "high code", "stuck"])
def test_fault_that_outlasts_retained_rows_is_not_forecast(value):
    df = make_hourly_series(160)
    df.loc[24 * 100 :, "y"] = value
    updated = Forecaster(24).fit(df[: 24 * 100])
    for _, rows in df[24 * 100 :].groupby(df.index[24 * 100 :] // 120):
        updated.update(rows)
    for model in (updated, Forecaster(24).fit(df)):
        assert model.get_events()["end"].tolist() == [df["ds"].max()]
        assert model.predict()["yhat"].mean() == pytest.approx(10_400, rel=0.1)


def test_zeros_that_end_at_night_have_not_ended():
    df = make_hourly_series(90)
    df["y"] = (df["y"] - 8000).clip(lower=0).where(df.index < 24 * 80, 0)
    model = Forecaster(48).fit(df)
    assert model.get_events()["kind"].tolist() == ["discontinued"]
    assert model.predict()["yhat"].max() < 200


def test_first_normal_day_ends_short_regime():
    y = np.random.default_rng(0).normal(100, 4, 300)
    y[-8:-1] *= 0.5
    model = Forecaster(7).fit(pd.DataFrame({"ds": pd.date_range("2022-01-03", periods=300), "y": y}))
    assert model.predict()["yhat"].between(90, 110).all()


def test_effect_on_last_friday_of_month_is_learned():
    days = pd.date_range("2021-01-01", "2025-01-31")
    mean = np.where((days.day_of_week == 4) & (days.days_in_month - days.day < 7), 200, 100)
    df = pd.DataFrame({"ds": days, "y": mean * np.random.default_rng(0).normal(1, 0.04, len(days))})
    np.testing.assert_allclose(Forecaster(45).fit(df[:-45]).predict()["yhat"], mean[-45:], rtol=0.1)
