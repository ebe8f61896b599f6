"""Dates whose parts are separate columns."""

from datetime import date, datetime, timedelta

import pytest

import lagwise
from lagwise import DataError

MONTHS = [date(year, month, 1) for year in (2021, 2022, 2023) for month in range(1, 13)]
MONDAYS = [date(2020, 11, 2) + timedelta(weeks=offset) for offset in range(20)]
HOURS = [datetime(2023, 12, 30) + timedelta(hours=offset) for offset in range(96)]


@pytest.mark.parametrize(
    ("header", "time_format", "times"),
    [
        ("Year,Month", "%Y,%m", MONTHS),
        ("Monat,Jahr", "%m,%Y", MONTHS),
        ("order_year,name", "%Y,%b", MONTHS),
        ("year,week", "%G,%V", MONDAYS),
        ("year,month,day", "%Y,%m,%d", MONDAYS),
        ("year,month,day,hour", "%Y,%m,%d,%H", HOURS),
    ],
)
def test_merge_date_parts_gives_one_series(write_csv, header, time_format, times):
    path = write_csv(f"{header},sold", [(time.strftime(time_format), 2.5) for time in times])
    assert lagwise.read(path).rows() == [(time, 2.5) for time in times]


def test_merge_date_parts_reads_quarters(write_csv):
    path = write_csv("year,quarter,sold", [(day.year, f"Q{day.month // 3 + 1}", 2.5) for day in MONTHS[::3]])
    assert lagwise.read(path)["ds"].to_list() == MONTHS[::3]


@pytest.mark.parametrize("name", ["code", "fiscal month"])
def test_month_numbers_with_other_header_are_ambiguous(write_csv, name):
    path = write_csv(f"year,{name},y", [(day.year, day.month, 2.5) for day in MONTHS])
    with pytest.raises(DataError, match=rf"time_col='year\+{name}'.*id_col='{name}'"):
        lagwise.read(path, time_col="year")
    assert lagwise.read(path, time_col=f"year+{name}")["ds"].to_list() == MONTHS
    assert lagwise.read(path, id_col=name)["unique_id"].n_unique() == 12


def test_merge_date_parts_locates_invalid_date(write_csv):
    with pytest.raises(DataError, match="row 3 "):
        lagwise.read(write_csv("year,month,day,y", [(2023, 2, 28, 1), (2023, 2, 29, 1)]))
