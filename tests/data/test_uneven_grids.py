"""Half months and 4-4-5 fiscal months."""

import numpy as np
import pandas as pd
import pytest

import lagwise
from lagwise import Forecaster


def make_fiscal_starts(week_counts, variation, weekday=5):
    """Return the first days of the months of pandas' 52/53-week years, which end on `weekday` near 31 January."""
    offset = pd.offsets.FY5253(weekday=weekday, startingMonth=1, variation=variation)
    year_starts = pd.date_range("2009-01-01", periods=16, freq=offset) + pd.Timedelta(days=1)
    weeks = np.r_[0, np.tile(week_counts, 4).cumsum()[:-1]]
    return pd.DatetimeIndex([start + pd.Timedelta(weeks=int(week)) for start in year_starts for week in weeks])


def make_totals(starts, labels):
    """Return a flow of 10 a day, summed between consecutive `starts`."""
    day_counts = np.diff(starts) / pd.Timedelta(days=1)
    noise = np.random.default_rng(1).lognormal(0, 0.01, len(day_counts))
    return pd.DataFrame({"ds": labels, "y": 10 * day_counts * noise})


@pytest.mark.parametrize(
    ("variation", "weekday", "is_end_labeled"),
    [("nearest", 5, False), ("nearest", 5, True), ("last", 5, False), ("last", 5, True), ("nearest", 6, False)],
)
@pytest.mark.parametrize("week_counts", [(4, 4, 5), (4, 5, 4), (5, 4, 4)])
def test_fiscal_forecast_follows_53_week_years(week_counts, variation, weekday, is_end_labeled):
    starts = make_fiscal_starts(week_counts, variation, weekday)[4:]
    table = make_totals(starts, starts[1:] - pd.Timedelta(days=1) if is_end_labeled else starts[:-1])
    forecast = Forecaster(84).fit(table[:-84].drop(index=20)).predict()
    assert forecast["ds"].tolist() == table["ds"][-84:].tolist()
    np.testing.assert_allclose(forecast["yhat"], table["y"][-84:], rtol=0.07)


@pytest.mark.parametrize("length", [9, 14, 26])
def test_fiscal_forecast_scales_with_weeks_in_short_history(length):
    starts = make_fiscal_starts((4, 5, 4), "nearest")[: length + 4]
    table = make_totals(starts, starts[:-1])
    forecast = Forecaster(3).fit(table[:-3]).predict()
    np.testing.assert_allclose(forecast["yhat"], table["y"][-3:], rtol=0.07)


def test_fiscal_forecast_of_average_ignores_weeks():
    history = pd.DataFrame(
        {"ds": make_fiscal_starts((4, 4, 5), "last")[:30], "y": np.random.default_rng(0).normal(80, 1, 30)}
    )
    np.testing.assert_allclose(Forecaster(6).fit(history).predict()["yhat"], 80, rtol=0.03)


@pytest.mark.parametrize("days", [(1, 15), (1, 16), (5, 20), (15, 31)])
def test_half_month_forecast_continues_label_days(days):
    months = pd.date_range("2019-01-01", periods=30, freq="MS")
    times = pd.DatetimeIndex([month.replace(day=min(day, month.days_in_month)) for month in months for day in days])
    forecast = Forecaster("3mo").fit(pd.DataFrame({"ds": times[:-6], "y": 7.5}).drop(index=9)).predict()
    assert forecast["ds"].tolist() == times[-6:].tolist()


def test_half_month_paydays_roll_back_from_weekends():
    times = pd.date_range("2019-01-01", periods=60, freq="SME").map(pd.offsets.BDay().rollback)
    forecast = Forecaster(12).fit(pd.DataFrame({"ds": times[:-12], "y": 7.5})).predict()
    assert forecast["ds"].tolist() == times[-12:].tolist()


@pytest.mark.parametrize(
    "starts", [make_fiscal_starts((4, 4, 5), "nearest")[:80], pd.date_range("2019-01-01", periods=80, freq="SMS")]
)
def test_uneven_grid_supports_every_method(starts, tmp_path):
    table = make_totals(starts, starts[:-1])
    model = Forecaster(6, holidays="US").fit(table[:-8])
    model.save(tmp_path / "model.lagwise")
    loaded = lagwise.load(tmp_path / "model.lagwise", backend="pandas")
    np.testing.assert_allclose(loaded.predict()["yhat"], model.predict()["yhat"])
    np.testing.assert_allclose(model.explain().drop(columns=["ds", "yhat"]).sum(axis=1), model.predict()["yhat"])
    assert model.totals(over="1q")["periods"].sum() == 6
    assert model.summary() and len(model.fitted()) and model.coefficients() is not None
    assert len(lagwise.backtest(model, table, n_windows=2).forecasts) == 12
    assert loaded.update(table[-8:-6]).predict()["ds"].tolist() == table["ds"][-6:].tolist()
