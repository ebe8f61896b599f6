"""Frequency inference from minutes to years, with and without missing rows."""

import numpy as np
import pandas as pd
import pytest
from synthetic import (
    KEYS,
    assert_forecasts_close,
    compute_relative_error,
    drop_random_rows,
    make_flat_panel,
    make_gap_mask,
    make_sales,
    make_seasonal_panel,
    split_horizon,
    trim_series_ends,
)

from lagwise import Forecaster

# frequency: (rows per series, rows per season, horizon)
SEASONS = {
    "min": (1440 * 4, 1440, 60),
    "5min": (288 * 8, 288, 72),
    "15min": (96 * 15, 96, 96),
    "30min": (48 * 21, 48, 48),
    "h": (24 * 28, 24, 48),
    "6h": (4 * 60, 4, 8),
    "D": (200, 7, 14),
    "W-MON": (260, 365.25 / 7, 26),
    "W-SAT": (260, 365.25 / 7, 26),
    "MS": (96, 12, 12),
    "ME": (96, 12, 12),
    "QS": (48, 4, 8),
    "QE": (48, 4, 8),
}


def assert_keys_equal(result, expected):
    assert result[KEYS].to_numpy().tolist() == expected[KEYS].to_numpy().tolist()


@pytest.mark.parametrize("gap_fraction", [0, 0.15], ids=["complete", "with gaps"])
@pytest.mark.parametrize("freq", SEASONS)
def test_inferred_frequency_continues_grid_and_season(freq, gap_fraction):
    length, period, horizon = SEASONS[freq]
    history, future, actuals = split_horizon(make_seasonal_panel(2, length, freq, period), horizon)
    result = Forecaster(horizon).fit(drop_random_rows(history, gap_fraction)).predict()
    assert_keys_equal(result, future)
    assert compute_relative_error(result, actuals) < 0.06  # the noise gives 0.024, and ignoring the season about 0.19


@pytest.mark.parametrize("freq", ["2h", "2D", "2W-FRI", "2MS", "6MS", "QS-FEB", "YS", "YE", "YS-JUL"])
def test_inferred_frequency_continues_grid_without_season(freq):
    history, future, actuals = split_horizon(make_flat_panel(2, 40, freq, start="1980-01-01"), 4)
    result = Forecaster(4).fit(history).predict()
    assert_keys_equal(result, future)
    assert compute_relative_error(result, actuals) < 0.06


@pytest.mark.parametrize(("freq", "offset"), [("h", "30min"), ("D", "9h"), ("MS", "14D")])
def test_inferred_frequency_keeps_label_offset(freq, offset):
    df = make_flat_panel(2, 60, freq)
    history, future, _ = split_horizon(df.assign(ds=df["ds"] + pd.Timedelta(offset)), 4)
    assert_keys_equal(Forecaster(4).fit(history).predict(), future)


@pytest.mark.parametrize(
    ("freq", "horizon", "period_count"), [("h", "1d", 24), ("15min", "2h", 8), ("D", "14d", 14), ("D", "2w", 14)]
)
def test_duration_horizon_equals_period_count(freq, horizon, period_count):
    df = make_flat_panel(1, 200, freq)
    assert_forecasts_close(Forecaster(horizon).fit(df).predict(), Forecaster(period_count).fit(df).predict())


@pytest.mark.parametrize(("length", "horizon"), [(100, 1), (10, 60)])
def test_horizon_of_one_step_or_longer_than_history(length, horizon):
    history, future, actuals = split_horizon(make_flat_panel(2, length + horizon), horizon)
    result = Forecaster(horizon).fit(history).predict()
    assert_keys_equal(result, future)
    assert compute_relative_error(result, actuals) < 0.15


def test_forecast_starts_at_each_series_origin():
    history, future, actuals = split_horizon(trim_series_ends(make_sales(5)), 7)
    model = Forecaster(7).fit(history)
    result = model.predict()
    assert_keys_equal(result, future)
    assert compute_relative_error(result, actuals) < 0.05
    assert_forecasts_close(model.predict(future), result)


def test_future_table_may_start_at_latest_origin():
    history, future, actuals = split_horizon(make_sales(5), 7)
    result = Forecaster(7).fit(trim_series_ends(history)).predict(future)
    assert_keys_equal(result, future)
    assert compute_relative_error(result, actuals) < 0.05


def test_trailing_null_targets_are_forecast(as_frame):
    df = make_sales()
    _, future, _ = split_horizon(df, 5)
    masked = df.assign(y=df["y"].where(df["ds"] < future["ds"].min()))
    assert list(Forecaster(5).fit(as_frame(masked)).predict()["ds"]) == list(future["ds"])


def test_null_target_equals_missing_row(as_frame):
    df = make_sales()
    masked = df.assign(y=df["y"].mask(make_gap_mask(df)))
    assert_forecasts_close(
        *(Forecaster(7).fit(as_frame(table)).predict(level=[80]) for table in (masked, masked.dropna()))
    )


@pytest.mark.parametrize("days_ago", [(100, 139), (2, 12)], ids=["long ago", "just before the end"])
def test_outage_is_treated_as_gap(days_ago):
    history, _, actuals = split_horizon(make_sales(), 14)
    outage_mask = (history["ds"].max() - history["ds"]).dt.days.between(*days_ago)  # not an integer number of weeks
    result = Forecaster(14).fit(history[~outage_mask]).predict()
    assert compute_relative_error(result, actuals) < 0.05
    assert np.isclose(result["yhat"].sum(), actuals.sum(), rtol=0.03)
