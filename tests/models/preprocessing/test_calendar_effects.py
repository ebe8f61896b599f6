"""A planted calendar effect is forecast, attributed to its cause, and listed among the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from planted import LEVEL, compute_level_ratios, make_series, scale_days
from strategies import assert_causes_sum_to_yhat
from synthetic import assert_forecasts_close

from lagwise import Forecaster, load

YEARS = range(2017, 2026)
EASTER_DAYS = pd.DatetimeIndex([easter(year) for year in YEARS])
HORIZON = 42


def list_holiday_days(code, name, **options):
    calendar = holidays.country_holidays(code, years=YEARS, language="en_US", **options)
    return pd.DatetimeIndex(sorted(calendar.get_named(name, "istartswith")))


def select_offsets(anchors, first, last):
    """Return a function that selects the times from `first` to `last` days after any of `anchors`."""
    days = np.concatenate([anchors + pd.Timedelta(days=offset) for offset in range(first, last + 1)])
    return lambda times: times.normalize().isin(days)


def select_dates(first, last):
    return lambda times: (times.strftime("%m-%d") >= first) & (times.strftime("%m-%d") <= last)


def select_eid_run_up(times):
    days = list_holiday_days("SA", "Eid al-Fitr")
    return select_offsets(days[days.to_series().diff().dt.days.fillna(365) > 60], -29, -1)(times)


@dataclass(frozen=True, kw_only=True)
class Case:
    """A factor on some days of a history from 2019 to `end`, whose horizon has such days."""

    is_selected: Callable
    factor: float
    end: str
    cause: str
    term: str
    holidays: str | None = None


CASES = {
    "day of month": Case(
        is_selected=lambda times: times.day == 1, factor=2, end="2021-12-20", cause="monthly", term="day 1 of the month"
    ),
    "last business day": Case(
        is_selected=lambda times: times.isin(pd.date_range("2019", "2025", freq="BME")),
        factor=1.8,
        end="2022-04-10",
        cause="monthly",
        term="last business day of the month",
    ),
    "nth weekday": Case(
        is_selected=lambda times: (times.day_of_week == 1) & ((times.day - 1) // 7 == 1),
        factor=0.5,
        end="2021-12-20",
        cause="monthly",
        term="second Tue of the month",
    ),
    "fixed date": Case(
        is_selected=select_dates("02-14", "02-14"), factor=3, end="2023-01-25", cause="yearly", term="14 Feb"
    ),
    "sharp season": Case(
        is_selected=select_dates("06-15", "08-31"),
        factor=2.5,
        end="2023-05-25",
        cause="yearly",
        term="15 Jun to 31 Aug",
    ),
    "Easter without calendar": Case(
        is_selected=select_offsets(EASTER_DAYS, -2, -2), factor=0.3, end="2024-03-10", cause="yearly", term="Easter -2"
    ),
    "Easter Monday in GB": Case(
        is_selected=select_offsets(EASTER_DAYS, 1, 1),
        factor=0.3,
        end="2024-03-10",
        cause="holidays",
        term="Easter +1",
        holidays="GB",
    ),
    "week before Easter": Case(
        is_selected=select_offsets(EASTER_DAYS, -10, -3),
        factor=2,
        end="2024-03-01",
        cause="holidays",
        term="Easter -10 to -3",
        holidays="US",
    ),
    "lunar run-up": Case(
        is_selected=select_eid_run_up,
        factor=1.8,
        end="2024-03-04",
        cause="holidays",
        term="Eid al-Fitr Holiday -29 to -1",
        holidays="SA",
    ),
    "unofficial holiday": Case(
        is_selected=select_offsets(list_holiday_days("US", "Mother's Day", categories="unofficial"), 0, 0),
        factor=2.5,
        end="2024-04-20",
        cause="holidays",
        term="Mother's Day",
        holidays="US",
    ),
}
parametrize_cases = pytest.mark.parametrize("name", CASES)


@cache
def fit_case(name):
    case = CASES[name]
    df = scale_days(make_series(start="2019-01-01", end=case.end), case.is_selected, case.factor)
    return Forecaster(HORIZON, holidays=case.holidays).fit(df)


def assert_planted_ratios(forecast, case):
    ratios = compute_level_ratios(forecast)
    is_selected = case.is_selected(ratios.index)
    assert is_selected.any()
    np.testing.assert_allclose(ratios, np.where(is_selected, case.factor, 1), rtol=0.12)


@parametrize_cases
def test_calendar_effect_is_forecast_and_is_not_event(name):
    assert_planted_ratios(fit_case(name).predict(), CASES[name])
    assert fit_case(name).get_events().empty
    assert "Calendar effects" in fit_case(name).summary().facts


@parametrize_cases
def test_calendar_effect_is_attributed_to_its_cause(name):
    case = CASES[name]
    causes = fit_case(name).explain()
    assert_causes_sum_to_yhat(causes)
    assert_forecasts_close(causes, fit_case(name).predict())
    ratios = compute_level_ratios(causes, column=case.cause)
    np.testing.assert_allclose(ratios, (case.factor - 1) * case.is_selected(ratios.index), rtol=0.25, atol=0.08)


@parametrize_cases
def test_calendar_effect_has_coefficient_row(name):
    case = CASES[name]
    coefficients = fit_case(name).coefficients().set_index(["cause", "term"])
    assert coefficients.index.is_unique
    assert (case.cause, case.term) in coefficients.index, coefficients.index[-8:].tolist()
    row = coefficients.loc[case.cause, case.term]
    assert 1 + row["percent"] / 100 == pytest.approx(case.factor, rel=0.1)
    assert row["estimate"] == pytest.approx(LEVEL * (case.factor - 1), rel=0.2)
    assert row["lower"] < row["estimate"] < row["upper"]
    assert 0 < row["stderr"] < 0.2 * abs(row["estimate"])


@parametrize_cases
def test_calendar_effect_survives_load_and_update(name, tmp_path):
    case = CASES[name]
    fit_case(name).save(tmp_path / "model.lagwise")
    model = load(tmp_path / "model.lagwise")
    assert_forecasts_close(model.predict(), fit_case(name).predict())
    rows = make_series(3, start=pd.Timestamp(case.end) + pd.Timedelta(days=1), seed=1)
    assert_planted_ratios(model.update(scale_days(rows, case.is_selected, case.factor)).predict(), case)


@pytest.mark.parametrize("name", ["day of month", "sharp season"])
def test_update_through_calendar_effect_finds_no_event(name):
    case = CASES[name]
    rows = make_series(30, start=pd.Timestamp(case.end) + pd.Timedelta(days=1), seed=1)
    model = fit_case(name).only(["a"]).update(scale_days(rows, case.is_selected, case.factor))
    assert model.get_events().empty
    assert_planted_ratios(model.predict(), case)


def test_calendar_effect_belongs_to_its_series():
    payday = scale_days(make_series(end="2023-03-25", label="b"), lambda times: times.day == 1, 2)
    others = [make_series(end="2023-03-25", seed=seed, label=label) for seed, label in ((1, "a"), (2, "c"))]
    model = Forecaster(7).fit(pd.concat([payday, *others]))
    np.testing.assert_allclose(compute_level_ratios(model.predict())["2023-04-01"], [1, 2, 1], rtol=0.1)
    assert model.coefficients().query("term == 'day 1 of the month'")["unique_id"].tolist() == ["b"]
    pd.testing.assert_frame_equal(
        model.coefficients(ids=["b"]), model.coefficients().query("unique_id == 'b'").reset_index(drop=True)
    )


def test_monthly_effect_causes_no_false_date_effect():
    parts = (make_series(start="2021-01-01", end="2024-02-09", noise=0.12, seed=i, label=str(i)) for i in range(20))
    model = Forecaster(7).fit(scale_days(pd.concat(parts), lambda times: times.day == 1, 2))
    np.testing.assert_allclose(compute_level_ratios(model.predict())["2024-02-15"], 1, rtol=0.15)


def test_calendar_effect_in_hourly_data():
    df = scale_days(make_series(freq="h", end="2021-11-29 23:00"), lambda times: times.day == 1, 2)
    ratios = compute_level_ratios(Forecaster(72).fit(df).predict(), "h")
    np.testing.assert_allclose(ratios, np.where(ratios.index.day == 1, 2, 1), rtol=0.1)


@pytest.fixture(scope="module")
def signed_model():
    """Return the model of a series around zero, to which the first of each month adds 80. The next is a Saturday."""
    df = make_series(end="2023-03-25")
    return Forecaster(7).fit(df.assign(y=df["y"] + 80 * (df["ds"].dt.day == 1) - LEVEL))


def test_calendar_effect_in_signed_series_has_cause_and_coefficient(signed_model):
    causes = signed_model.explain()
    assert_causes_sum_to_yhat(causes)
    assert (causes["monthly"] > 60).tolist() == (causes["ds"].dt.day == 1).tolist()
    estimate = signed_model.coefficients().query("term == 'day 1 of the month'")["estimate"].item()
    assert estimate == pytest.approx(80, rel=0.15)


def test_easter_week_in_weekly_data():
    df = make_series(freq="W-SUN", start="2017-01-01", end="2024-03-03")
    model = Forecaster(10).fit(scale_days(df, lambda times: times.isin(EASTER_DAYS), 1.8))
    ratios = compute_level_ratios(model.predict(), "W-SUN")
    np.testing.assert_allclose(ratios, np.where(ratios.index == "2024-03-31", 1.8, 1), rtol=0.12)
    assert model.get_events().empty
    assert_causes_sum_to_yhat(model.explain())
    assert model.coefficients()["term"].str.startswith("Easter").sum() == 1


# Day types


def make_office_series(is_workday, end):
    """Return a series that is `LEVEL` on workdays, and 30% of it on other days, with 3% noise."""
    times = pd.date_range("2019-01-01", end)
    noise = np.random.default_rng(0).normal(1, 0.03, len(times))
    return pd.DataFrame({"unique_id": "a", "ds": times, "y": compute_office_mean(is_workday, times) * noise})


def compute_office_mean(is_workday, times):
    return LEVEL * np.where([is_workday(time.date()) for time in times], 1, 0.3)


def test_working_weekend_is_forecast_as_workday():
    calendar = holidays.country_holidays("CN", years=YEARS)
    model = Forecaster(28, holidays="CN").fit(make_office_series(calendar.is_working_day, "2023-04-15"))
    causes = model.explain().set_index("ds")
    working_weekend = ["2023-04-23", "2023-05-06"]
    np.testing.assert_allclose(causes["yhat"][working_weekend], LEVEL, rtol=0.12)
    np.testing.assert_allclose(causes["holidays"][working_weekend], 0.7 * LEVEL, rtol=0.2)
    np.testing.assert_allclose(causes["yhat"][["2023-04-22", "2023-05-07"]], 0.3 * LEVEL, rtol=0.12)
    row = model.coefficients().set_index("term").loc["working weekend"]
    assert row["cause"] == "holidays"
    assert row["lower"] < row["estimate"] < row["upper"]
    assert 1 + row["percent"] / 100 == pytest.approx(1 / 0.3, rel=0.1)


def test_ignored_minor_holiday_is_forecast_as_workday():
    calendar = holidays.country_holidays("US", years=YEARS)

    def is_workday(day):
        return day.weekday() < 5 and (day not in calendar or calendar[day].startswith(("Veterans", "Columbus")))

    model = Forecaster(28, holidays="US").fit(make_office_series(is_workday, "2022-11-05"))
    forecast = model.predict().set_index("ds")["yhat"]
    np.testing.assert_allclose(forecast[["2022-11-11", "2022-11-24"]], [LEVEL, 0.3 * LEVEL], rtol=0.12)
    coefficients = model.coefficients().set_index("term")
    assert coefficients.index.is_unique
    assert abs(coefficients["percent"]["Veterans Day"]) < 12
    assert coefficients["percent"]["Thanksgiving Day"] == pytest.approx(-70, abs=10)


@pytest.mark.parametrize("is_update", [False, True], ids=["fit", "update"])
@pytest.mark.parametrize("is_reopened", [False, True], ids=["closes", "reopens"])
def test_weekday_closure_follows_latest_weeks(is_reopened, is_update):
    def is_closed(times):
        return (times.day_of_week == 6) & ((times < "2021-09-25") == is_reopened)

    df = scale_days(make_series(), is_closed, 0)  # Five Sundays follow the change.
    model = Forecaster(14).fit(df[:250]).update(df[250:]) if is_update else Forecaster(14).fit(df)
    ratios = compute_level_ratios(model.predict())
    np.testing.assert_allclose(ratios, ~is_closed(ratios.index), rtol=0.12)
    assert model.get_events().empty
    assert_causes_sum_to_yhat(model.explain())
