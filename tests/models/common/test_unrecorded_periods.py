"""Recurring periods without a value are closed, and other gaps are not."""

import numpy as np
import pandas as pd
import pytest
from synthetic import drop_random_rows, make_flat_panel, make_sales

import lagwise
from lagwise import Forecaster


def test_blank_hours_are_closed_after_fit_and_update():
    table = make_flat_panel(1, 24 * 30, freq="h")
    table["y"] = table["y"].where(table["ds"].dt.hour >= 5)
    model = Forecaster(24).fit(table[:-48])
    for forecast in (model.predict(), model.update(table[-48:]).predict()):
        np.testing.assert_allclose(forecast["yhat"], 100 * (forecast["ds"].dt.hour >= 5), rtol=0.05)


@pytest.mark.parametrize("stray_dates", [[], ["2021-06-12"]])
def test_weekday_without_rows_is_closed_in_one_series(stray_dates):
    table = make_flat_panel(2, 200)
    is_absent = (table["unique_id"] == "s00") & (table["ds"].dt.day_of_week == 5)
    forecast = Forecaster(7).fit(table[~is_absent | table["ds"].isin(pd.to_datetime(stray_dates))]).predict()
    is_closed = (forecast["unique_id"] == "s00") & (forecast["ds"].dt.day_of_week == 5)
    assert ((forecast["yhat"] == 0) == is_closed).all()


@pytest.mark.parametrize(("freq", "start"), [("D", "2019-01-02"), ("B", "2019-01-02"), ("D", "2022-06-01")])
def test_holidays_without_rows_are_closed(freq, start, tmp_path):
    times = pd.date_range(start, "2023-06-28", freq=freq)
    is_absent = times.strftime("%m-%d").isin(["07-04", "12-25", "11-11"])
    history = pd.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(100, 3, len(times))})[~is_absent]
    Forecaster(10, holidays="US").fit(history).save(tmp_path / "model.lagwise")
    forecast = lagwise.load(tmp_path / "model.lagwise", backend="pandas").predict()
    np.testing.assert_allclose(forecast["yhat"], 100 * (forecast["ds"] != "2023-07-04"), rtol=0.08)


def test_random_gaps_and_outages_close_nothing():
    history = drop_random_rows(make_sales(60, 400), 0.15)
    history = history[~history["ds"].between("2021-12-20", "2022-01-05")]
    assert (Forecaster(360, holidays="US").fit(history).predict()["yhat"] > 0).all()


def test_excluded_weekday_is_not_closed():
    history = make_flat_panel(1, 200).assign(is_faulty=lambda table: table["ds"].dt.day_of_week == 2).drop(index=50)
    assert (Forecaster(7).fit(history, exclude="is_faulty").predict()["yhat"] > 0).all()
