"""pandas frequency aliases, checked against pandas."""

import numpy as np
import pandas as pd
import pytest

from lagwise import Forecaster
from lagwise.data.history import read_panel
from lagwise.data.schema import InputSchema
from lagwise.exceptions import DataError, ParameterError

ALIASES = "W W-MON W-THU W-SAT 2W 3W-TUE MS ME 2MS 5ME QS QE QS-FEB QE-NOV QE-JAN 2QE-OCT YS YE YS-APR YE-JUN SMS SME"


@pytest.mark.parametrize("timezone", [None, "America/Chicago"])
@pytest.mark.parametrize("start", ["2011-02-09", "2012-07-01"])
@pytest.mark.parametrize("freq", ALIASES.split())
def test_aggregate_matches_resample(freq, start, timezone):
    times = pd.date_range(start, periods=5000, freq="11h", tz=timezone)
    values = pd.Series(np.random.default_rng(0).normal(100, 20, len(times)), times)
    expected = values.resample(freq).mean()
    panel = read_panel(pd.DataFrame({"ds": times, "y": values}), InputSchema(freq=freq, aggregate="mean"))
    assert panel.time_grid.to_timestamps(panel.period).tolist() == expected.index.as_unit("us").asi8.tolist()
    np.testing.assert_allclose(panel.y, expected, rtol=1e-6)


@pytest.mark.parametrize("freq", ALIASES.split())
def test_forecast_continues_date_range(freq):
    times = pd.date_range("2001-03-07", periods=33, freq=freq)
    history = pd.DataFrame({"ds": times[:30], "y": np.linspace(10, 20, 30)})
    for arguments in ({}, {"freq": freq}):
        assert Forecaster(3).fit(history, **arguments).predict()["ds"].tolist() == times[30:].tolist()


@pytest.mark.parametrize(("actual_freq", "freq"), [("W-TUE", "W-MON"), ("QE-DEC", "QE-NOV")])
def test_fit_rejects_times_off_the_named_anchor(actual_freq, freq):
    history = pd.DataFrame({"ds": pd.date_range("2015-01-01", periods=20, freq=actual_freq), "y": 1.5})
    with pytest.raises(DataError) as error:
        Forecaster(3).fit(history, freq=freq)
    assert error.value.parameter == "aggregate"


@pytest.mark.parametrize("freq", ["W-XYZ", "QE-ABC", "W-JAN"])
def test_fit_rejects_unknown_anchor(freq):
    with pytest.raises(ParameterError) as error:
        Forecaster(3).fit(pd.DataFrame({"ds": pd.date_range("2015-01-01", periods=20), "y": 1.5}), freq=freq)
    assert error.value.parameter == "freq"
