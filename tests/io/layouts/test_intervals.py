"""Rows that are labeled with an interval, or with its end."""

from datetime import datetime, timedelta

import pytest

import lagwise
from lagwise.io import read_inputs

HOUR = timedelta(hours=1)
STARTS = [datetime(2024, 5, 13) + index * HOUR for index in range(72)]


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("time", "{start:%d.%m.%Y %H:%M} - {end:%d.%m.%Y %H:%M}"),
        ("time", "{start:%F %H:%M} \u2013 {end:%H:%M}"),
        ("time", "{start:%FT%H:%M}/{end:%FT%H:%M}"),
        ("day,time", "{start:%F},{start:%H:%M}-{end:%H:%M}"),
        ("To,From", "{end},{start}"),
        ("a,b", "{start},{end}"),
        ("day,Start Time,End Time", "{start:%F},{start:%H:%M},{start:%H}:59"),
    ],
)
def test_read_labels_intervals_by_start(write_csv, header, template):
    rows = [(template.format(start=start, end=start + HOUR), 2.5) for start in STARTS]
    assert lagwise.read(write_csv(f"{header},load", rows)).rows() == [(start, 2.5) for start in STARTS]


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("time", "{start:%F} {hour:02}:00"),
        ("day,time", "{start:%F},{hour:02}:00"),
        ("Interval Ending", "{end}"),
    ],
)
def test_shift_interval_ends_applies_only_before_aggregation(write_csv, header, template):
    rows = [(template.format(start=start, end=start + HOUR, hour=start.hour + 1), 2.5) for start in STARTS]
    path = write_csv(f"{header},load", rows)
    inputs = read_inputs(path, freq="1d", aggregate="sum")
    assert inputs.history[inputs.time_col].to_list() == STARTS
    assert lagwise.read(path)["ds"].to_list() == [start + HOUR for start in STARTS]
