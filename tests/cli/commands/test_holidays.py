"""`--holidays` and `--holiday-col`."""

from datetime import date
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lagwise import Forecaster, load

COMMAND = "forecast bikes.csv --horizon 14 --target rides"
KEY_ARGUMENTS = {"id_col": "riders", "time_col": "date", "target_col": "rides"}
COUNTRY = pl.col("riders").replace({"casual": "US", "registered": "NA"}).alias("Country")


def test_holidays_codes_and_files_match_library(capture_table, bikes):
    Path("fairs.csv").write_text("Holiday,Date,Upper window,Riders\nfair,2011-04-09,1,casual\nfair,2011-10-15,,\n")
    fairs = pl.DataFrame(
        {
            "holiday": "fair",
            "ds": [date(2011, 4, 9), date(2011, 10, 15)],
            "upper_window": [1, 0],
            "riders": ["casual", None],
        }
    )
    races = pl.DataFrame({"holiday": "race", "ds": [date(2011, 5, 1), date(2011, 10, 16)]})
    races.write_parquet("races.parquet")
    expected = Forecaster(14, holidays=["US", fairs, "CA", races]).fit(bikes, **KEY_ARGUMENTS).predict(level=[80])
    actual = capture_table(f"{COMMAND} --holidays US --holidays fairs.csv --holidays CA --holidays races.parquet")
    assert_frame_equal(actual, expected, check_dtypes=False)


def test_holidays_code_is_not_read_as_path(run_command):
    Path("US").mkdir()
    run_command(f"{COMMAND} --holidays US --save model.lagwise")
    assert load("model.lagwise").holidays == "US"


@pytest.mark.parametrize(
    "content",
    ["name,ds\nfair,2011-04-09", "holiday,day\nfair,2011-04-09", "holiday,ds\n,2011-04-09", "holiday,ds\na,3"],
)
def test_holidays_with_invalid_file_exits_2(run_command, content):
    Path("fairs.csv").write_text(content)
    stderr = run_command(f"{COMMAND} --holidays fairs.csv", exit_code=2).stderr
    assert "--holidays" in stderr
    assert "fairs.csv" in stderr


def test_holidays_file_with_numbered_steps_exits_2(run_command):
    pl.DataFrame({"ds": range(50), "y": range(50)}).write_csv("steps.csv")
    Path("fairs.csv").write_text("holiday,ds\nfair,2011-04-09")
    command = "forecast steps.csv --horizon 3 --time-format steps --holidays fairs.csv"
    assert "--holidays" in run_command(command, exit_code=2).stderr


def test_holidays_with_absent_file_exits_2(run_command):
    assert "Cannot read absent.csv" in run_command(f"{COMMAND} --holidays absent.csv", exit_code=2).stderr


def test_holiday_col_is_not_inferred_as_id_or_known(capture_table, bikes, weather):
    bikes.with_columns(COUNTRY).write_csv("bikes.csv")
    weather.with_columns(COUNTRY).write_csv("weather.csv")
    model = Forecaster(14, known=["temperature", "wet_hours"])
    model.fit(bikes.with_columns(COUNTRY), **KEY_ARGUMENTS, holiday_col="Country")
    actual = capture_table(f"{COMMAND} --future weather.csv --holiday-col country")
    assert_frame_equal(actual, model.predict(weather, level=[80]), check_dtypes=False)


def test_holiday_col_may_be_id_or_wide_header(capture_table, bikes):
    history = bikes.select(COUNTRY, "date", "rides")
    history.write_csv("bikes.csv")
    history.pivot("Country", index="date").write_csv("wide.csv")
    expected = capture_table(f"{COMMAND} --id country --holiday-col country --explain")
    actual = capture_table("forecast wide.csv --horizon 14 --wide --holiday-col series --explain")
    assert "holidays" in expected.columns
    assert_frame_equal(actual.rename({"series": "Country"}), expected)


@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")  # Only one series is updated.
def test_holiday_col_applies_to_update_and_predict(run_command, capture_table, bikes):
    bikes.with_columns(COUNTRY).write_csv("bikes.csv")
    new_rows = pl.read_csv("latest.csv", try_parse_dates=True).with_columns(COUNTRY).filter(Country="NA")
    new_rows.write_csv("latest.csv")
    run_command(f"{COMMAND} --holiday-col country --save model.lagwise")
    expected = load("model.lagwise").update(new_rows).predict(level=[80])
    run_command("update model.lagwise latest.csv")
    assert_frame_equal(capture_table("predict model.lagwise"), expected, check_dtypes=False)


def test_holiday_col_applies_to_backtest(capture_table, bikes):
    bikes.with_columns(country=pl.lit("US")).write_csv("bikes.csv")
    command = "backtest bikes.csv --horizon 14 --target rides --cutoff 2011-08-31"
    assert_frame_equal(capture_table(f"{command} --holiday-col country"), capture_table(f"{command} --holidays US"))


@pytest.mark.parametrize("options", ["--holiday-col absent", "--holiday-col riders --id riders"])
def test_holiday_col_with_invalid_column_exits_2(run_command, options):
    assert "--holiday-col" in run_command(f"{COMMAND} {options}", exit_code=2).stderr
