"""Validation of holiday codes and event tables."""

import pandas as pd
import pytest
from synthetic import make_sales

from lagwise import Forecaster
from lagwise.exceptions import DataError, ParameterError

EVENTS = pd.DataFrame({"holiday": ["fair"], "ds": [pd.Timestamp("2021-03-01")]})
# The event table, and the error's value.
INVALID_EVENT_TABLES = {
    "no time column": (EVENTS.drop(columns="ds"), "ds"),
    "null name": (EVENTS.assign(holiday=None), "holiday"),
    "numeric times": (EVENTS.assign(ds=3), "ds"),
    "unparsable time": (EVENTS.assign(ds="spring"), "spring"),
    "positive lower window": (EVENTS.assign(lower_window=2), 2),
    "unparsable upper window": (EVENTS.assign(upper_window="long"), "long"),
}


@pytest.mark.parametrize("code", ["Atlantis", "AU-XYZ"])
def test_holiday_calendar_rejects_unknown_code(code):
    with pytest.raises(ParameterError, match=code) as error:
        Forecaster(7, holidays=code).fit(make_sales())
    assert (error.value.parameter, error.value.value) == ("holidays", code)


@pytest.mark.parametrize(("events", "value"), INVALID_EVENT_TABLES.values(), ids=INVALID_EVENT_TABLES)
def test_read_events_rejects_invalid_table(events, value):
    with pytest.raises(DataError, match=str(value)) as error:
        Forecaster(7, holidays=events).fit(make_sales())
    assert (error.value.parameter, error.value.value) == ("holidays", value)
