"""Stray rows in slots of the week that are otherwise closed."""

import numpy as np
import pandas as pd
import pytest

from lagwise import Forecaster, LagwiseWarning, backtest
from lagwise.exceptions import DataError

WORKDAYS = pd.bdate_range("2022-01-03", periods=200)
HOURS = pd.date_range("2022-01-03", periods=24 * 70, freq="h")


def make_history(times, extra_times=()):
    times = times.union(pd.DatetimeIndex(extra_times))
    return pd.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(50, 2, len(times))})


@pytest.mark.parametrize(
    ("times", "strays"),
    [
        (WORKDAYS, ["2022-02-05"]),
        (WORKDAYS, ["2022-02-05", "2022-05-08", "2022-06-11"]),
        (WORKDAYS, ["2022-10-08"]),
        (HOURS[(HOURS.hour >= 9) & (HOURS.hour < 18)], ["2022-01-20 03:00", "2022-02-11 21:00"]),
    ],
)
def test_fit_omits_stray_rows(times, strays):
    history = make_history(times, strays)
    with pytest.warns(LagwiseWarning, match=strays[0]):
        model = Forecaster(12).fit(history)
    expected = Forecaster(12).fit(history[history["ds"].isin(times)]).predict()
    pd.testing.assert_frame_equal(model.predict(), expected)
    with pytest.warns(LagwiseWarning, match=strays[0]):
        assert model.apply(history).predict()["ds"].equals(expected["ds"])
    with pytest.warns(LagwiseWarning, match=strays[0]):
        assert len(backtest(model, history, n_windows=1).forecasts) == 12


def test_fit_keeps_newly_opened_weekday():
    forecast = Forecaster(6).fit(make_history(WORKDAYS, ["2022-09-24", "2022-10-01"])).predict()
    assert forecast["ds"][0] == pd.Timestamp("2022-10-08")


def test_update_rejects_rows_that_are_mostly_closed():
    model = Forecaster(3).fit(make_history(WORKDAYS))
    with pytest.raises(DataError) as error:
        model.update(make_history(pd.date_range("2022-10-08", periods=3)))
    assert error.value.value == "2022-10-08"
