"""Tables that have a column per period."""

from datetime import date, datetime

import polars as pl
import pytest

import lagwise
from lagwise import DataError, LagwiseWarning

DAYS = [date(2024, 5, day) for day in range(13, 17)]


@pytest.mark.parametrize(
    ("headers", "expected_times"),
    [
        (["2023-11", "2023-12", "2024-01"], [date(2023, 11, 1), date(2023, 12, 1), date(2024, 1, 1)]),
        (["Okt 23", "Nov 23", "Dez 23"], [date(2023, month, 1) for month in (10, 11, 12)]),
        (["13/05/2024", "14/05/2024", "15/05/2024"], DAYS[:3]),
        (["2024-W20", "2024-W21", "2024-W22"], [date(2024, 5, day) for day in (13, 20, 27)]),
        (["20240513", "20240514", "20240515"], DAYS[:3]),
        (["2019", "2020", "2021"], [2019, 2020, 2021]),
        ([f"t_{step}" for step in range(1, 10)], list(range(1, 10))),
    ],
)
@pytest.mark.parametrize("title", ["", "Units by product\n\n"])
def test_unpivot_periods_reads_headers_as_times(write_csv, headers, expected_times, title):
    rows = [(name, *range(start, start + len(headers))) for name, start in [("bolt", 10), ("nut", 50)]]
    frame = lagwise.read(write_csv(title + ",".join(["product", *headers]), rows)).sort("unique_id", "ds")
    assert frame.rows() == [(row[0], *pair) for row in rows for pair in zip(expected_times, row[1:], strict=True)]


@pytest.mark.parametrize("label", ["Grand Total", "Yhteensä"])
def test_unpivot_periods_drops_totals(write_csv, label):
    rows = [(f"p{index}", index, index, index, 3 * index) for index in range(1, 7)]
    path = write_csv("product,2024-01,2024-02,2024-03,Total", [*rows, (label, 21, 21, 21, 63)])
    with pytest.warns(LagwiseWarning):
        frame = lagwise.read(path)
    assert (frame.columns, frame["y"].sum()) == (["unique_id", "ds", "y"], 63)


def test_unpivot_periods_with_step_column_is_ambiguous(write_csv):
    path = write_csv("n," + ",".join(f"s{index}" for index in range(9)), [(row, *[7] * 9) for row in range(1, 5)])
    with pytest.raises(DataError, match=r"id_col='n'.*wide=True"):
        lagwise.read(path)
    assert lagwise.read(path, id_col="n")["unique_id"].n_unique() == 4
    assert lagwise.read(path, wide=True, time_col="n")["unique_id"].n_unique() == 9


def test_unpivot_months_gives_one_series(write_csv):
    header = "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"
    frame = lagwise.read(write_csv(header, [(year, *range(12)) for year in (2021, 2022)])).sort("ds")
    assert frame.rows() == [(date(year, month + 1, 1), month) for year in (2021, 2022) for month in range(12)]


@pytest.mark.parametrize(
    "headers",
    [
        [f"H{hour}" for hour in range(1, 25)],
        [f"Hour {hour}" for hour in range(24)],
        [f"{hour:02}:00" for hour in range(24)],
        [f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)],
    ],
)
def test_unpivot_hours_labels_rows_by_start(write_csv, headers):
    frame = lagwise.read(write_csv(",".join(["day", *headers]), [(day, *range(24)) for day in DAYS])).sort("ds")
    assert frame.rows() == [(datetime(2024, 5, day.day, hour), hour) for day in DAYS for hour in range(24)]


def test_unpivot_hours_with_bare_numbers_is_ambiguous(write_csv):
    path = write_csv(",".join(["day", *map(str, range(1, 25))]), [(day, *range(24)) for day in DAYS])
    with pytest.raises(DataError, match=r"time_col='day\+hour'.*wide=True"):
        lagwise.read(path)
    assert lagwise.read(path, time_col="day+hour").schema["ds"] == pl.Datetime
    assert lagwise.read(path, wide=True)["unique_id"].n_unique() == 24


def test_unpivot_hours_drops_blank_periods_of_long_day_columns(write_csv):
    header = ",".join(["day", *(f"Period {number}" for number in range(1, 51))])
    frame = lagwise.read(write_csv(header, [(day, *range(48), "", "") for day in DAYS]))
    assert (frame.height, frame["ds"].max()) == (4 * 48, datetime(2024, 5, 16, 23, 30))


FISCAL_MONTHS = "Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,Jan,Feb,Mar"


@pytest.mark.parametrize(("header", "year"), [("start year", 2018), ("year end", 2019), ("fiscal year", "2018/19")])
def test_unpivot_months_continues_a_fiscal_year_in_the_next_calendar_year(write_csv, header, year):
    frame = lagwise.read(write_csv(f"{header},{FISCAL_MONTHS}", [(year, *range(12))])).sort("ds")
    assert (frame["ds"][0], frame["y"].to_list()) == (date(2018, 4, 1), list(range(12)))


def test_unpivot_months_with_unqualified_fiscal_year_is_ambiguous(write_csv):
    with pytest.raises(DataError) as error:
        lagwise.read(write_csv(f"year,{FISCAL_MONTHS}", [(2018, *range(12)), (2019, *range(12))]))
    assert error.value.value == "year"


@pytest.mark.parametrize(
    "headers",
    [
        [f"{(hour + 1) % 24:02}:00" for hour in range(24)],
        [f"{hour:02}-{hour + 1:02}" for hour in range(24)],
        [f"{(hour - 1) % 12 + 1} {'AM' if hour < 12 else 'PM'}" for hour in range(24)],
    ],
)
def test_unpivot_hours_keeps_the_order_of_the_columns(write_csv, headers):
    rows = [(day, *range(24 * index, 24 * index + 24)) for index, day in enumerate(DAYS)]
    frame = lagwise.read(write_csv(",".join(["date", *headers]), rows)).sort("ds")
    assert frame["y"].to_list() == list(range(96))


def test_unpivot_hours_across_midnight_is_ambiguous(write_csv):
    headers = [f"{(hour + 6) % 24:02}:00" for hour in range(24)]
    with pytest.raises(DataError) as error:
        lagwise.read(write_csv(",".join(["date", *headers]), [(day, *range(24)) for day in DAYS]))
    assert error.value.value == "00:00"


def test_unpivot_periods_repeats_outer_row_labels(write_csv):
    rows = [("bolt", "north", 1, 2, 4), ("", "south", 8, 16, 32), ("nut", "north", 5, 1, 7), ("", "south", 3, 3, 9)]
    frame = lagwise.read(write_csv("product,region,2024-01,2024-02,2024-03", rows))
    assert frame.group_by("product").agg(pl.sum("y")).sort("product").rows() == [("bolt", 63), ("nut", 28)]
