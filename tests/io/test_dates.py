"""Parsing the time column, including the formats that are easy to misread."""

from datetime import UTC, date, datetime

import pandas as pd
import pytest

import lagwise
from lagwise import DataError
from lagwise.io import read_table


def write_columns(directory, **columns):
    path = directory / "history.csv"
    pd.DataFrame(columns).assign(load=1.5).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03", date(2024, 3, 1)),
        ("2024-03-31", date(2024, 3, 31)),
        ("2024-03-31 14:30", datetime(2024, 3, 31, 14, 30)),
        ("2024-03-31T14:30:05.5", datetime(2024, 3, 31, 14, 30, 5, 500_000)),
        ("2024-03-31 14:30+02:00", datetime(2024, 3, 31, 14, 30)),
        ("2024-03-31T14:30:00Z", datetime(2024, 3, 31, 14, 30, tzinfo=UTC)),
        ("17", 17),
    ],
)
def test_parse_times_infers_format(write_csv, cell, expected):
    times, _ = read_table(write_csv("ds,y", [(cell, 1)])).parse_times("ds")
    assert times.to_list() == [expected]


def test_read_keeps_local_time_with_utc_offsets(tmp_path):
    days = pd.date_range("2024-03-01", periods=60, tz="Europe/Berlin")
    assert lagwise.read(write_columns(tmp_path, day=days))["ds"].to_list() == days.tz_localize(None).tolist()


@pytest.mark.parametrize(("start", "end"), [("1960", "2009"), ("1955", "1965"), ("1999", "2031")])
def test_read_two_digit_years_are_contiguous(tmp_path, start, end):
    months = pd.date_range(start, end, freq="ME")
    path = write_columns(tmp_path, month=months.strftime("%m/%d/%y"))
    assert lagwise.read(path)["ds"].to_list() == months.date.tolist()


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_read_selects_most_regular_field_order(write_csv, date_format):
    months = [date(year, month, 1) for year in (2022, 2023) for month in range(1, 13)]
    path = write_csv("t,y", [(month.strftime(date_format), 1) for month in months])
    assert lagwise.read(path)["ds"].to_list() == months


@pytest.mark.parametrize(
    ("content", "time_format", "expected_date"),
    [
        ("t,y\n01/02/2024,1\n01/03/2024,2\n", "%d/%m/%Y", date(2024, 3, 1)),
        ("t,y\n202311,1\n202312,2\n", "%Y%m", date(2023, 12, 1)),
        ("t,y\n45292,1\n45293,2\n", "excel", date(2024, 1, 2)),
    ],
)
def test_read_ambiguous_times_require_time_format(write_file, content, time_format, expected_date):
    path = write_file(content)
    with pytest.raises(DataError, match=f"time_format=.*{time_format}") as error:
        lagwise.read(path)
    assert error.value.parameter == "time_format"
    assert lagwise.read(path, time_format=time_format).row(-1) == (expected_date, 2)


def test_read_merges_time_of_day_in_wide_table(write_file):
    frame = lagwise.read(write_file("day,at,1,2\n2024-01-01,11:00 PM,5,6\n2024-01-01,12:00 AM,7,8\n"), wide=True)
    evening = datetime(2024, 1, 1, 23)
    midnight = datetime(2024, 1, 1)
    assert frame.rows() == [("1", evening, 5), ("1", midnight, 7), ("2", evening, 6), ("2", midnight, 8)]


@pytest.mark.parametrize("first_hour", [0, 1])
def test_read_unnamed_hour_column_requires_time_col(tmp_path, first_hour):
    hours = pd.date_range("2024-03-01", periods=96, freq="h")
    path = write_columns(tmp_path, date=hours.date, slot=hours.hour + first_hour)
    with pytest.raises(DataError, match=r"date\+slot") as error:
        lagwise.read(path)
    assert (error.value.parameter, error.value.value) == ("time_col", "slot")
    assert lagwise.read(path, time_col="date+slot")["ds"].to_list() == hours.tolist()
