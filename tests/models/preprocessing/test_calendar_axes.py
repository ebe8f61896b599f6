"""The keys of the calendar axes, against independent implementations."""

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from lagwise.models.preprocessing.calendar_axes import NO_KEY, CalendarDays, compute_easter_days


def test_compute_easter_days_equals_dateutil():
    years = np.arange(1583, 4100)
    assert compute_easter_days(years).astype("M8[D]").tolist() == [easter(year) for year in years.tolist()]


@pytest.mark.parametrize("first_date", ["1969-11-17", "2023-12-30"])
def test_compute_keys_of_monthly_axes_equal_pandas_and_numpy(first_date):
    times = pd.date_range(first_date, periods=430)
    days = times.to_numpy("M8[D]")
    months = days.astype("M8[M]")
    next_days = days + np.timedelta64(1, "D")
    next_months = months + np.timedelta64(1, "M")
    expected = {
        "day_of_month": times.day,
        "days_to_month_end": times.days_in_month - times.day,
        "business_day": np.where(np.is_busday(days), np.busday_count(months, next_days), NO_KEY),
        "business_days_to_month_end": np.where(np.is_busday(days), np.busday_count(next_days, next_months), NO_KEY),
        "nth_weekday": (times.day - 1) // 7 * 7 + times.day_of_week,
    }
    calendar_days = CalendarDays(int(days[0].astype(int)), len(days), None)
    for axis, keys in expected.items():
        np.testing.assert_array_equal(calendar_days.compute_keys(axis), keys, err_msg=axis)
