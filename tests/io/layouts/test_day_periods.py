"""Dates with a numbered hour or settlement period."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import lagwise
from lagwise.io import read_inputs


@pytest.mark.parametrize(
    ("header", "count", "first"), [("hour", 24, 0), ("HE", 24, 1), ("TradingPeriod", 48, 1), ("interval", 96, 1)]
)
def test_merge_day_periods_labels_rows_by_start(write_csv, header, count, first):
    times = [datetime(2024, 5, 1) + index * timedelta(days=1) / count for index in range(3 * count)]
    rows = [(time.date(), index % count + first, 2.5) for index, time in enumerate(times)]
    assert lagwise.read(write_csv(f"day,{header},load", rows)).rows() == [(time, 2.5) for time in times]


@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")
@pytest.mark.parametrize("start", [datetime(2024, 3, 29), datetime(2024, 10, 25)])
@pytest.mark.parametrize(
    ("zone", "timezone"), [("Europe/London", None), ("Europe/London", "Europe/London"), ("CET", "CET")]
)
def test_merge_day_periods_counts_elapsed_time_on_dst_days(write_csv, start, zone, timezone):
    first_instant = start.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    instants = [first_instant + timedelta(minutes=30 * index) for index in range(48 * 5)]
    times = [instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for instant in instants]
    days = [time.date() for time in times]
    rows = [(day, index - days.index(day) + 1, 2.5) for index, day in enumerate(days)]
    inputs = read_inputs(write_csv("day,period,load", rows), timezone=timezone)
    assert inputs.history["day"].to_list() == times


def test_merge_day_periods_keeps_hours_of_daily_rows(write_csv):
    rows = [(f"2024-05-{day:02}", day % 9, 2.5) for day in range(1, 30)]
    assert lagwise.read(write_csv("day,peak hour,y", rows)).columns == ["ds", "y", "peak hour"]


def test_merge_day_periods_keeps_hour_covariate_of_numbered_series(write_csv):
    rows = [(f"2024-05-{day:02}", shop, 8 + day * shop % 5, 2.5) for day in range(1, 30) for shop in range(1, 9)]
    assert lagwise.read(write_csv("day,shop,peak hour,y", rows)).columns == ["unique_id", "ds", "y", "peak hour"]


@pytest.mark.parametrize("count", [25, 50, 100])
def test_read_keeps_ids_as_many_as_periods_of_long_day(write_csv, count):
    rows = [(f"2024-05-{day:02}", shop + 1, 2.5) for day in range(1, 9) for shop in range(count)]
    assert lagwise.read(write_csv("day,shop,y", rows))["unique_id"].n_unique() == count
