"""Unmodified public datasets. They are not part of the project, so these tests are skipped without them."""

from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from lagwise.cli import app

INPUT_DIRECTORY = Path(__file__).parents[3] / "shared" / "inputs"
pytestmark = pytest.mark.skipif(not INPUT_DIRECTORY.is_dir(), reason="the public datasets are absent")


def run_forecast(name, *flags):
    arguments = ["forecast", str(INPUT_DIRECTORY / name), "--horizon", "24", *flags]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("name", "flags", "row_count", "expected_texts"),
    [
        ("montreal_bikes.csv", ["--wide"], 7 * 24, ["2012-11-06 to", "empty", "Brébeuf (données"]),
        ("pjm_DEOK_hourly.csv", [], 24, ["2015-01-01 01:00:00 to 2015-01-02 00:00:00"]),
        ("ercot_dam_price.csv", [], 24, ["2017-11-30 01:00:00"]),
        (
            "gefcom2014_Task15_P.csv",
            ["--time-format", "%m%d%Y %H:%M"],
            24,
            ["2013-12-17 00:00:00 to 2013-12-17 23:00:00", "'Forecasted Total Load', 'Forecasted Zonal Load'"],
        ),
        ("uk_daily_flights.csv", [], 24, ["2022-01-24 to 2022-02-16"]),
        ("m4_Hourly-train.csv", [], 40 * 24, ["are periods"]),
        ("web_visits.csv", [], 24, ["2021-08-26 to 2021-09-18"]),
        ("nab_speed_7578.csv", ["--freq", "5min", "--aggregate", "mean"], 24, ["2015-09-17"]),
    ],
)
def test_forecast_command_accepts_dataset(name, flags, row_count, expected_texts):
    result = run_forecast(name, *flags)
    assert [text for text in expected_texts if text not in result.stderr] == [], result.stderr
    assert pl.read_csv(result.stdout_bytes)["yhat"].is_finite().sum() == row_count


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("nab_speed_7578.csv", "--freq 5min --aggregate mean"),
        ("gefcom2014_Task15_P.csv", "--time-format"),
        ("tourism_domestic_trips.csv", "10 and 11"),
    ],
)
def test_forecast_command_rejects_dataset(name, expected_text):
    result = run_forecast(name)
    assert result.exit_code == 2
    assert expected_text in result.stderr
