"""Each kind of event is found where it was planted, and the forecast is that of the series without it."""

import numpy as np
import pandas as pd
import pytest
from planted import (
    LEVEL,
    SAMPLINGS,
    assert_level,
    compute_level_ratios,
    list_events,
    make_series,
    scale_days,
    scale_rows,
    set_rows,
)
from synthetic import assert_forecasts_close, make_archived_weather, make_keys

from lagwise import DataError, Forecaster, backtest

parametrize_samplings = pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)


def make_sampled_series(sampling):
    """Return a series of `sampling`, and the row at which a test starts its event."""
    return make_series(sampling.length, sampling.freq), sampling.length - 7 * sampling.window


def assert_only_event(model, df, expected, size, action="ignored"):
    assert list_events(model, df) == [expected]
    event = model.get_events().iloc[0]
    assert event["size"] == pytest.approx(size, rel=0.15, nan_ok=True)
    assert (event["column"], event["action"]) == ("y", action)


@parametrize_samplings
def test_outlier_is_ignored(sampling):
    df, _ = make_sampled_series(sampling)
    row = len(df) - 5
    model = Forecaster(sampling.horizon).fit(scale_rows(df, row, row + 1, 6))
    assert_only_event(model, df, ("outlier", row, row), 6)
    assert_level(model, 1, 0.05, sampling.freq)


@parametrize_samplings
@pytest.mark.parametrize("code", [9999, -999])
def test_sentinel_is_ignored(sampling, code):
    df, _ = make_sampled_series(sampling)
    model = Forecaster(sampling.horizon).fit(set_rows(df, -2, None, code))
    assert_only_event(model, df, ("sentinel", len(df) - 2, len(df) - 1), np.nan)
    assert_level(model, 1, 0.05, sampling.freq)


@parametrize_samplings
def test_outage_is_ignored(sampling):
    df, start = make_sampled_series(sampling)
    end = start + 2 * sampling.window
    model = Forecaster(sampling.horizon).fit(set_rows(df, start, end, 0))
    assert_only_event(model, df, ("outage", start, end - 1), 0)
    assert_level(model, 1, 0.05, sampling.freq)


@pytest.mark.parametrize(("length", "kind"), [(12, "outage"), (100, "discontinued")])
def test_zero_run_is_one_event_from_any_weekday(length, kind):
    parts = [set_rows(make_series(seed=day, label=str(day)), 250 + day, 250 + day + length, 0) for day in range(7)]
    events = Forecaster(7).fit(pd.concat(parts)).get_events()
    assert events["kind"].tolist() == [kind] * 7
    assert events["start"].tolist() == parts[0]["ds"][250:257].tolist()


@parametrize_samplings
def test_stuck_run_is_ignored(sampling):
    df, start = make_sampled_series(sampling)
    end = start + 2 * sampling.window
    model = Forecaster(sampling.horizon).fit(set_rows(df, start, end, df["y"][start]))
    assert_only_event(model, df, ("stuck", start, end - 1), np.nan)
    assert_level(model, 1, 0.05, sampling.freq)


@parametrize_samplings
@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_temporary_regime_is_ignored(sampling, factor):
    df, start = make_sampled_series(sampling)
    end = start + 3 * sampling.window
    model = Forecaster(sampling.horizon).fit(scale_rows(df, start, end, factor))
    assert_only_event(model, df, ("temporary_regime", start, end - 1), factor)
    assert_level(model, 1, 0.05, sampling.freq)


@parametrize_samplings
@pytest.mark.parametrize("factor", [1 / 3, 2])
def test_level_shift_rescales_history(sampling, factor):
    df, _ = make_sampled_series(sampling)
    start = len(df) - 3 * sampling.window
    model = Forecaster(sampling.horizon).fit(scale_rows(df, start, None, factor))
    assert_only_event(model, df, ("level_shift", start, start), factor, "earlier values rescaled")
    assert_level(model, factor, 0.06, sampling.freq)


@parametrize_samplings
def test_recent_change_is_unconfirmed(sampling):
    df, _ = make_sampled_series(sampling)
    start = len(df) - sampling.window
    model = Forecaster(sampling.horizon).fit(scale_rows(df, start, None, 0.4))
    assert_only_event(model, df, ("unconfirmed_change", start, len(df) - 1), 0.4, "weighted in the forecast")
    assert compute_level_ratios(model.predict(), sampling.freq).between(0.4, 1).all()


@parametrize_samplings
def test_trailing_zeros_are_discontinued(sampling):
    df, start = make_sampled_series(sampling)
    model = Forecaster(sampling.horizon).fit(set_rows(df, start, None, 0))
    assert_only_event(model, df, ("discontinued", start, len(df) - 1), 0, "weighted in the forecast")
    assert model.predict()["yhat"].between(0, 0.05 * LEVEL).all()


@pytest.mark.parametrize(
    ("kind", "start", "end", "factor", "expected_level"),
    [
        ("outlier", 290, 291, 15, 1),
        ("outage", 270, 280, 0, 1),
        ("temporary_regime", 240, 270, 0.25, 1),
        ("level_shift", 260, None, 3, 3),
    ],
)
def test_events_in_noisy_series(kind, start, end, factor, expected_level):
    ids = list("abcdefghij")
    parts = [scale_rows(make_series(noise=0.25, seed=seed, label=ids[seed]), start, end, factor) for seed in range(10)]
    model = Forecaster(14).fit(pd.concat(parts))
    events = model.get_events()
    is_planted = (events["kind"] == kind) & ((events["start"] - parts[0]["ds"][start]).abs().dt.days <= 2)
    assert is_planted.sum() >= 9
    assert (~is_planted).sum() <= 1
    assert_level(model, expected_level)


@pytest.mark.parametrize(
    ("expected", "end", "change", "expected_level"),
    [
        (("outlier", 260, 260), 261, 150, 0),
        (("temporary_regime", 260, 279), 280, -60, 0),
        (("level_shift", 260, 260), 300, 60, 60),
    ],
    ids=["outlier", "temporary_regime", "level_shift"],
)
def test_events_in_signed_series(expected, end, change, expected_level):
    df = make_series()
    df["y"] += change * ((df.index >= 260) & (df.index < end)) - LEVEL
    model = Forecaster(14).fit(df)
    assert list_events(model, df) == [expected]
    forecast = model.predict()
    truth = make_series(14, start=forecast["ds"][0], noise=0)["y"] - LEVEL + expected_level
    np.testing.assert_allclose(forecast["yhat"], truth, atol=8)


def make_counts(rate, length=400):
    df = make_series(length)
    return df.assign(y=np.random.default_rng(1).poisson(rate, length))


def test_outlier_in_sparse_counts_is_ignored():
    df = make_counts(0.6)
    model = Forecaster(14).fit(set_rows(df, 395, 396, 80))
    assert list_events(model, df) == [("outlier", 395, 395)]
    assert model.predict()["yhat"].mean() == pytest.approx(0.6, rel=0.3)


@pytest.mark.parametrize(("end", "kind", "expected_mean"), [(380, "outage", 0.9), (400, "discontinued", 0)])
def test_zero_run_in_sparse_counts(end, kind, expected_mean):
    df = make_counts(0.9)
    model = Forecaster(14).fit(set_rows(df, 330, end, 0))
    (event,) = list_events(model, df)
    assert event.kind == kind
    assert (event.first_row, event.last_row) == pytest.approx((330, end - 1), abs=4)
    assert model.predict()["yhat"].mean() == pytest.approx(expected_mean, abs=0.2)


def test_level_shift_in_sparse_counts():
    df = make_counts(np.where(np.arange(400) < 340, 0.5, 4))
    model = Forecaster(14).fit(df)
    assert model.predict()["yhat"].mean() == pytest.approx(4, rel=0.2)
    assert set(model.get_events()["kind"]) <= {"level_shift"}


# What is not an event


@pytest.mark.parametrize("freq", ["D", "W-SUN", "MS"])
def test_yearly_recurrence_is_not_event(freq):
    df = scale_days(make_series(freq=freq, start="2016-01-01", end="2022-07-20"), lambda times: times.month == 8, 0.4)
    model = Forecaster({"D": 40, "W-SUN": 6, "MS": 1}[freq]).fit(df)
    assert model.get_events().empty
    ratios = compute_level_ratios(model.predict(), freq)
    assert ratios[ratios.index.month == 8].mean() == pytest.approx(0.4, abs=0.15)


@pytest.mark.parametrize("kind", ["flag", "number", "category"])
def test_change_explained_by_covariate_is_not_event(kind):
    df = scale_rows(make_series(), 200, 210, 2.5)
    is_active = (df.index >= 200) & (df.index < 210)
    covariates = {
        "flag": is_active.astype(int),
        "number": np.random.default_rng(0).normal(10, 0.2, len(df)) - 5 * is_active,
        "category": np.where(is_active, "fair", "none"),
    }
    df["campaign"] = covariates[kind]
    assert list_events(Forecaster(7).fit(df), df) == [("temporary_regime", 200, 209)]
    assert Forecaster(7, known=["campaign"]).fit(df).get_events().empty


@pytest.mark.parametrize(
    "holidays", ["US", pd.DataFrame({"holiday": ["fair"], "ds": pd.to_datetime(["2021-09-06"])})], ids=["code", "table"]
)
def test_spike_on_holiday_is_not_event(holidays):
    df = scale_days(make_series(), lambda times: times == "2021-09-06", 4)
    assert Forecaster(7).fit(df).get_events()["kind"].tolist() == ["outlier"]
    assert Forecaster(7, holidays=holidays).fit(df).get_events().empty


@parametrize_samplings
def test_clean_series_rarely_have_events(sampling):
    """The series differ in noise, autocorrelation, trend and season. Every fourth one is Poisson counts."""
    series_count = 100 if sampling.freq == "h" else 300
    rng = np.random.default_rng(7)
    errors = rng.normal(size=(sampling.length, series_count)) * rng.uniform(0.02, 0.25, series_count)
    autocorrelation = rng.uniform(0, 0.6, series_count)
    for step in range(1, sampling.length):
        errors[step] += autocorrelation * errors[step - 1]
    trend = np.linspace(0, rng.uniform(-0.5, 0.5, series_count), sampling.length)
    season = make_series(sampling.length, sampling.freq, noise=0)[["y"]].to_numpy() / LEVEL
    mean = season ** rng.uniform(0, 1.5, series_count) * np.exp(trend)
    counts = rng.poisson(mean * rng.uniform(0.2, 10, series_count))
    y = np.where(np.arange(series_count) % 4, LEVEL * mean * np.exp(errors), counts)
    df = make_keys(series_count, sampling.length, sampling.freq).assign(y=y.T.ravel())
    assert Forecaster(1).fit(df).get_events()["unique_id"].nunique() < 0.01 * series_count


# Sentinels in covariates


def make_weather_history():
    df = make_series()
    temperature = np.random.default_rng(1).normal(15, 5, len(df))
    return df.assign(y=df["y"] * (1 + 0.02 * (temperature - 15)), temperature=temperature)


@pytest.mark.parametrize("code", [9999, -999])
@pytest.mark.parametrize("is_update", [False, True], ids=["fit", "update"])
def test_covariate_sentinel_is_ignored(code, is_update):
    df = set_rows(make_weather_history(), 295, 296, code, "temperature")
    model = Forecaster(7, known=["temperature"])
    model = model.fit(df[:290]).update(df[290:]) if is_update else model.fit(df)
    assert list_events(model, df) == [("sentinel", 295, 295)]
    assert model.get_events()[["column", "action"]].to_numpy().tolist() == [["temperature", "ignored"]]
    assert model.history()["temperature"].iloc[-5] == code
    forecast = model.predict(model.make_future_frame().assign(temperature=25.0))
    np.testing.assert_allclose(compute_level_ratios(forecast), 1.2, rtol=0.05)


@pytest.mark.parametrize("method", ["predict", "explain", "simulate", "totals"])
def test_future_sentinel_raises_data_error(method):
    model = Forecaster(7, known=["temperature"]).fit(make_weather_history())
    future = set_rows(model.make_future_frame().assign(temperature=15.0), 3, 4, 9999, "temperature")
    with pytest.raises(DataError) as error:
        getattr(model, method)(future)
    assert (error.value.parameter, error.value.value) == ("future", 9999)


def test_future_sentinel_is_accepted_without_detection():
    model = Forecaster(7, known=["temperature"], detect_events=False).fit(make_weather_history())
    assert np.isfinite(model.predict(model.make_future_frame().assign(temperature=9999.0))["yhat"]).all()


@pytest.mark.parametrize("row", [293, 297])
def test_backtest_ignores_covariate_sentinel_after_cutoff(row):
    df = set_rows(make_weather_history(), row, row + 1, 9999, "temperature")
    forecasts = backtest(Forecaster(7, known=["temperature"]), df, n_windows=1).forecasts
    np.testing.assert_allclose(forecasts["yhat"], forecasts["y"], rtol=0.3)


@pytest.mark.parametrize("row", [100, 299])
def test_past_covariate_sentinel_equals_missing_value(row):
    df = make_weather_history()
    df["temperature"] = np.roll(df["temperature"], -3)
    model, expected = (
        Forecaster(3, past=["temperature"]).fit(set_rows(df, row, row + 1, value, "temperature"))
        for value in (9999, np.nan)
    )
    assert model.get_events()[["kind", "column"]].to_numpy().tolist() == [["sentinel", "temperature"]]
    assert_forecasts_close(model.predict(level=[80]), expected.predict(level=[80]))
    rows = make_series(2, start="2021-10-31").assign(temperature=15.0)
    assert_forecasts_close(model.update(rows).predict(), expected.update(rows).predict())


def test_covariate_sentinel_is_not_error_of_archive():
    df, archive = make_archived_weather()
    models = (
        Forecaster(7, known=["heat"]).fit(set_rows(df, 440, 445, value, "heat"), archive=archive)
        for value in (9999, np.nan)
    )
    assert_forecasts_close(*(model.predict(model.make_future_frame().assign(heat=20), level=[80]) for model in models))
