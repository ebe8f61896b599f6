"""The years, the weekends and the names of holiday calendars."""

import holidays
import numpy as np
import pandas as pd
import pytest

from lagwise import Forecaster, LagwiseWarning
from lagwise.data.holidays import OBSERVED_HOLIDAY_NAME, HolidayCalendar
from lagwise.exceptions import LimitError
from lagwise.terms import Decomposition, Holidays, Weekday

LAST_YEAR = holidays.country_holidays("JP").end_year


def to_days(*dates):
    return np.array(dates, "M8[D]").astype(np.int64)


def make_history(end):
    return pd.DataFrame({"ds": pd.date_range(end=end, periods=500), "y": np.random.default_rng(0).normal(50, 2, 500)})


@pytest.mark.parametrize(
    ("arguments", "fit_arguments"),
    [
        ({"holidays": "JP"}, {}),
        ({"holidays": "US+JP"}, {}),
        ({}, {"holiday_col": "country"}),
        ({"terms": [Decomposition(Holidays("JP"))]}, {}),
    ],
)
def test_predict_rejects_year_after_calendar(arguments, fit_arguments):
    history = make_history(f"{LAST_YEAR}-12-21").assign(country="JP")
    model = Forecaster(20, **arguments).fit(history, **fit_arguments)
    assert len(model.predict(horizon=10)) == 10
    with pytest.raises(LimitError) as error:
        model.predict(horizon=11)
    assert error.value.value == LAST_YEAR + 1


def test_fit_warns_about_year_before_calendar():
    first_year = holidays.country_holidays("JP").start_year
    with pytest.warns(LagwiseWarning, match=str(first_year - 1)):
        Forecaster(3, holidays="JP").fit(make_history(f"{first_year}-09-01"))


def test_weekend_follows_date():
    """The United Arab Emirates moved the weekend from Friday and Saturday to Saturday and Sunday in 2022."""
    calendar = HolidayCalendar("AE+US")
    days = to_days("2021-06-04", "2021-06-05", "2021-06-06", "2023-06-02", "2023-06-03", "2023-06-04")
    assert calendar.make_weekend_mask(days).tolist() == [True, True, False, False, True, True]
    assert calendar.find_last_weekend_weekdays(days).tolist() == [5, 5, 5, 6, 6, 6]
    assert (calendar.get_weekend(days[0]), calendar.get_weekend(days[-1])) == ((4, 5), (5, 6))


@pytest.mark.parametrize(
    ("calendar", "date", "expected_name"),
    [
        (HolidayCalendar("CO"), "2021-01-11", "Epiphany"),
        (HolidayCalendar("US+CO"), "2021-05-17", "Ascension Day"),
        (HolidayCalendar("US"), "2021-07-05", OBSERVED_HOLIDAY_NAME),
        (HolidayCalendar("US"), "2021-12-31", OBSERVED_HOLIDAY_NAME),
        (HolidayCalendar("CO", rule_version=1), "2021-01-11", OBSERVED_HOLIDAY_NAME),
    ],
)
def test_observed_day_keeps_name_only_if_moved(calendar, date, expected_name):
    (day,) = to_days(date)
    assert [name for name, days in calendar.get_holiday_days(day, day).items() if day in days] == [expected_name]


def test_interaction_removes_holidays_from_both_factors():
    weekday = Weekday(country=HolidayCalendar("US"))
    assert (weekday * weekday).remove_holidays() == Weekday() * Weekday()
