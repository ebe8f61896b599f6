"""Time grids with DST transitions, closed periods and monthly labels."""

import holidays
import numpy as np
import pandas as pd
import pytest
from synthetic import assert_forecasts_close

from lagwise import Forecaster, LagwiseError, LagwiseWarning
from lagwise.exceptions import DataError

BERLIN = "Europe/Berlin"


def make_history(times, compute_target=None, seed=0):
    times = pd.DatetimeIndex(times)
    noise = np.random.default_rng(seed).normal(0, 1, len(times))
    return pd.DataFrame(
        {"ds": times, "y": (100 if compute_target is None else np.asarray(compute_target(times), float)) + noise}
    )


def compute_peak_profile(times):
    return 100 + 50 * (times.hour == 8)


def make_local_hours(end, days=40):
    return pd.date_range(end=pd.Timestamp(end, tz=BERLIN), periods=24 * days, freq="h")


@pytest.mark.parametrize(
    ("end", "row_count"), [("2024-03-30 23:00", 23), ("2024-10-26 23:00", 25), ("2024-10-29 23:00", 24)]
)
@pytest.mark.parametrize("time_format", ["aware", "utc", "naive local", "naive utc"])
def test_time_grid_keeps_local_peak_hour_across_dst(end, row_count, time_format):
    history = make_history(make_local_hours(end), compute_peak_profile)
    times = {
        "aware": history["ds"],
        "utc": history["ds"].dt.tz_convert("UTC"),
        "naive local": history["ds"].dt.tz_localize(None),
        "naive utc": history["ds"].dt.tz_convert(None),
    }[time_format]
    options = {} if time_format == "aware" else {"timezone": BERLIN, "utc": time_format == "naive utc"}
    model = Forecaster("1d").fit(history.assign(ds=times), **options)
    forecast = model.predict()
    assert len(forecast) == row_count
    assert forecast["ds"].dtype == times.dtype
    assert forecast["yhat"].idxmax() == row_count - 16
    assert_forecasts_close(model.predict(forecast[["ds"]]), forecast)


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_time_grid_accepts_naive_times_across_dst(day):
    df = make_history(
        make_local_hours(pd.Timestamp(day) + pd.Timedelta("5D 23h"), 300).tz_localize(None), compute_peak_profile
    ).assign(x=0)
    assert Forecaster(24).fit(df).predict()["yhat"].idxmax() == 8
    model = Forecaster(24, known=["x"]).fit(df[df["ds"] < day])
    future = df[df["ds"].dt.normalize() == day]
    forecast = model.predict(future)
    assert forecast["ds"].tolist() == future["ds"].tolist()
    assert forecast["ds"][forecast["yhat"].idxmax()].hour == 8


def test_localize_times_rejects_nonexistent_local_time():
    with pytest.raises(DataError, match="utc=True") as error:
        Forecaster(24).fit(make_history(pd.date_range("2024-03-01", "2024-04-05", freq="h")), timezone=BERLIN)
    assert (error.value.parameter, error.value.value) == ("timezone", "2024-03-31 02:00:00")


def test_holiday_spans_local_calendar_day():
    local_times = pd.date_range("2021-01-01", "2024-12-23 23:00", freq="h", tz="Australia/Melbourne")
    history = make_history(local_times, lambda t: np.where(t.strftime("%m-%d") == "12-25", 50, 100))
    history["ds"] = history["ds"].dt.tz_convert("UTC")
    yhat = Forecaster(72, holidays="AU-VIC").fit(history, timezone="Australia/Melbourne").predict()["yhat"]
    assert (yhat < 75).tolist() == [False] * 24 + [True] * 24 + [False] * 24


def test_month_grid_keeps_label_day_after_february():
    times = [pd.Timestamp("2019-01-30") + pd.DateOffset(months=i) for i in range(52)]
    assert Forecaster(4).fit(make_history(times[:48])).predict()["ds"].tolist() == times[48:]


@pytest.mark.parametrize(("freq", "start", "horizon"), [("W-MON", "2016-01-04", 10), ("MS", "2000-01-01", 4)])
def test_holiday_affects_containing_period(freq, start, horizon):
    code, name = ("US", "Thanksgiving Day") if freq == "W-MON" else ("DE", "Good Friday")
    days = pd.DatetimeIndex(holidays.country_holidays(code, years=range(2000, 2025), language="en_US").get_named(name))
    times = pd.date_range(start, "2023-12-25" if freq == "W-MON" else "2024-05-01", freq=freq)
    has_holiday = np.isin(np.arange(len(times)), times.searchsorted(days, "right") - 1)
    has_holiday[-1] = False
    history = make_history(times, lambda _: 100 + 40 * has_holiday)[:-horizon]
    yhat = Forecaster(horizon, holidays=code).fit(history).predict()["yhat"]
    assert (yhat > 120).tolist() == has_holiday[-horizon:].tolist()


OPENING_HOURS = {
    "weekdays": ("D", lambda t: t.day_of_week < 5),
    "six days": ("D", lambda t: t.day_of_week < 6),
    "Sunday to Thursday": ("D", lambda t: ~t.day_of_week.isin([4, 5])),
    "opening hours": ("h", lambda t: (t.hour >= 9) & (t.hour < 18)),
    "short Saturdays": (
        "30min",
        lambda t: (t.hour >= 9) & (t.hour < np.where(t.day_of_week == 5, 13, 18)) & (t.day_of_week < 6),
    ),
    "nights": ("h", lambda t: (t.hour >= 20) | (t.hour < 3)),
}


@pytest.mark.parametrize(("freq", "is_open"), OPENING_HOURS.values(), ids=OPENING_HOURS)
def test_time_grid_counts_only_open_periods(freq, is_open):
    times = pd.date_range("2024-01-01", "2024-06-30", freq=freq)
    df = make_history(times[is_open(times)], lambda t: 100 + 5 * t.day_of_week + t.hour)
    forecast = Forecaster(40).fit(df[:-40]).predict()
    assert forecast["ds"].tolist() == df["ds"][-40:].tolist()
    np.testing.assert_allclose(forecast["yhat"], df["y"][-40:], atol=6)


def test_time_grid_keeps_phase_with_many_missing_rows():
    history = make_history(
        pd.date_range("2024-01-01", periods=720, freq="h"), lambda t: 100 + 30 * np.sin(t.hour * np.pi / 12)
    )
    row_mask = np.r_[np.random.default_rng(0).random(719) > 0.4, True]
    forecast = Forecaster(48).fit(history[row_mask]).predict()
    np.testing.assert_allclose(forecast["yhat"], history["y"][:48], atol=7)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_random_time_grid_gives_forecast_or_lagwise_error(seed):
    rng = np.random.default_rng(seed)

    def choose_randomly(*choices):
        return choices[rng.integers(len(choices))]

    freq = choose_randomly(
        "min", "7min", "15min", "h", "3h", "D", "2D", "B", "W-WED", "W-SUN", "MS", "ME", "BME", "QE", "YS"
    )
    timezone = choose_randomly(None, None, "UTC", BERLIN, "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu")
    start = pd.Timestamp("2017-01-01") + pd.Timedelta(days=int(rng.integers(700)))
    times = pd.date_range(start, periods=choose_randomly(1, 2, 5, 30, 200), freq=freq)
    if timezone:
        times = choose_randomly(
            times.tz_localize("UTC").tz_convert(timezone),
            times.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward"),
        )
    series_frames = [
        make_history(times, seed=i).assign(unique_id=i)[rng.integers(len(times)) // 2 :]
        for i in range(choose_randomly(1, 3))
    ]
    history = pd.concat(series_frames).sample(frac=choose_randomly(1, 1, 0.9, 0.5), random_state=seed)
    history["y"] = choose_randomly(
        history["y"], history["y"].round() % 3, history["y"] - 100, history["y"].mask(history["y"] > 101)
    )
    options = choose_randomly(
        {},
        {},
        {},
        {"missing": "zero"},
        {"timezone": BERLIN},
        {"freq": choose_randomly("h", "1d", "W", "MS", "B"), "aggregate": choose_randomly("sum", "mean")},
    )
    try:
        model = Forecaster(choose_randomly(1, 9, "1w"), holidays=choose_randomly(None, "BR")).fit(history, **options)
        forecast = model.predict(level=[80])
        causes = model.explain()
    except LagwiseError:
        return
    assert np.isfinite(forecast.iloc[:, 2:]).all(axis=None)
    assert (forecast["yhat-lo-80"] <= forecast["yhat-hi-80"]).all()
    np.testing.assert_allclose(causes.iloc[:, 3:].sum(axis=1), forecast["yhat"], rtol=1e-4, atol=1e-4)
    assert_forecasts_close(model.predict(forecast[["unique_id", "ds"]], level=[80]), forecast)


def test_infer_time_grid_warns_for_single_time():
    with pytest.warns(LagwiseWarning, match="freq=") as caught:
        Forecaster(2).fit(make_history(["2024-01-01"]))
    assert caught[0].filename == __file__
    assert caught[0].message.parameter == "freq"
    forecast = Forecaster(2).fit(make_history(["2024-01-31"]), freq="1mo").predict()
    assert forecast["ds"].tolist() == [pd.Timestamp("2024-02-29"), pd.Timestamp("2024-03-31")]
