"""`lagwise forecast`, from input files to output files."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lagwise import Forecaster

COMMAND = "forecast bikes.csv --horizon 14 --future weather.csv"
FORECAST_COLUMNS = ["riders", "date", "yhat", "yhat-lo-80", "yhat-hi-80"]


def test_forecast_to_pipe_matches_library(capture_table, bikes, weather):
    model = Forecaster(14, holidays="US", known=["temperature", "wet_hours"])
    model.fit(bikes, id_col="riders", time_col="date", target_col="rides")
    expected = model.predict(weather, level=[50, 95], quantiles=[0.1])
    actual = capture_table(f"{COMMAND} --holidays US --level 50 --level 95 --quantile 0.1")
    assert_frame_equal(actual, expected, check_dtypes=False)


def test_forecast_explain_appends_causes_that_sum_to_yhat(run_command):
    assert run_command(f"{COMMAND} --explain -o out.parquet").stdout == ""
    forecast = pl.read_parquet("out.parquet")
    assert forecast.columns[:5] == FORECAST_COLUMNS
    assert forecast.drop(FORECAST_COLUMNS).sum_horizontal().to_list() == pytest.approx(forecast["yhat"].to_list())


def test_forecast_with_trailing_blank_rows_matches_future_file(capture_table, bikes, weather):
    pl.concat([bikes, weather], how="diagonal").write_parquet("combined.parquet")
    assert_frame_equal(capture_table("forecast combined.parquet --horizon 2w"), capture_table(COMMAND))


def test_forecast_prints_column_roles_and_unused_columns(run_command):
    stderr = run_command("forecast bikes.csv --horizon 3 --target rides").stderr
    assert "'rides' by 'date' for 2 series in 'riders'" in stderr
    assert "Not used: 'temperature', 'wet_hours'" in stderr


def test_forecast_prints_warning_once_without_source_location(run_command, bikes, weather):
    bikes.with_columns(sky=pl.lit("sun")).write_csv("bikes.csv")
    weather.with_columns(sky=pl.lit("hail")).write_csv("weather.csv")
    stderr = run_command(f"{COMMAND} --explain").stderr
    (warning,) = (line for line in stderr.splitlines() if "'hail'" in line)
    assert warning.startswith("Warning: ")
    assert "'sky'" in warning
    assert ".py" not in stderr


def test_forecast_with_archive_widens_intervals(capture_table, archive):
    interval_width = (pl.col("yhat-hi-80") - pl.col("yhat-lo-80")).sum()
    baseline_width = capture_table(COMMAND).select(interval_width).item()
    assert capture_table(f"{COMMAND} --archive archive.csv").select(interval_width).item() > baseline_width


def test_forecast_writes_anomalies(run_command, bikes):
    is_in_week = pl.col("date").is_between(pl.date(2011, 8, 1), pl.date(2011, 8, 7))
    stuck_rides = pl.when(is_in_week, riders="casual").then(777).otherwise("rides")
    bikes.with_columns(rides=stuck_rides).write_csv("bikes.csv")
    run_command(f"{COMMAND} --anomalies anomalies.csv")
    assert pl.read_csv("anomalies.csv").filter(kind="stuck")["rides"].to_list() == [777] * 7


def test_forecast_writes_narrow_integer_ids_to_workbook(run_command, bikes):
    bikes.with_columns(pl.col("riders").str.len_chars().cast(pl.Int32)).write_parquet("bikes.parquet")
    run_command("forecast bikes.parquet --horizon 1 --id riders --target rides -o out.xlsx")
    assert pl.read_excel("out.xlsx")["riders"].to_list() == [6, 10]


def test_forecast_writes_report(run_command):
    run_command(f"{COMMAND} --report out.html")
    assert "registered" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "expected_fragments"),
    [
        ("forecast absent.csv --horizon 3", ["Cannot read absent.csv"]),
        ("forecast bikes.csv --horizon 3", ["'rides', 'temperature', 'wet_hours'", "--target"]),
        ("forecast bikes.csv --horizon 3 --target sales", ["column 'sales'"]),
        ("forecast bikes.csv --horizon 0 --target rides", ["--horizon"]),
        ("forecast bikes.csv --horizon soon --target rides", ["--horizon soon"]),
        ("forecast bikes.csv --horizon 3 --target rides --known temperature", ["'temperature'", "--future"]),
        ("forecast bikes.csv --horizon 15 --future weather.csv", ["2011-10-24"]),
        ("forecast repeated.csv --horizon 14 --future weather.csv", ["duplicate", "riders 'casual'", "2011-01-01"]),
        (f"{COMMAND} --holidays Atlantis", ["--holidays Atlantis"]),
        (f"{COMMAND} --level 120", ["--level"]),
        (f"{COMMAND} --quantile 50", ["--quantile"]),
    ],
)
def test_forecast_with_invalid_input_exits_2_and_preserves_output(run_command, bikes, command, expected_fragments):
    pl.concat([bikes, bikes.head(1).with_columns(pl.col("rides") + 1)]).write_csv("repeated.csv")
    Path("out.csv").write_text("old")
    error_message = run_command(f"{command} -o out.csv", exit_code=2).stderr.partition("Error: ")[2]
    for fragment in expected_fragments:
        assert fragment in error_message
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("options", "expected_fragment"),
    [
        ("--report out.pdf", ".html"),
        ("--anomalies missing/anomalies.csv", str(Path("missing/anomalies.csv"))),
        ("--anomalies same.csv -o same.csv", "same.csv"),
        ("--paths 2 --level 50", "--level"),
        ("--paths 2 --explain", "--explain"),
        ("--total-by all --total-by riders", "--total-by all"),
    ],
)
def test_forecast_validates_options_before_reading_history(run_command, options, expected_fragment):
    stderr = run_command(f"forecast absent.csv --horizon 7 {options}", exit_code=2).stderr
    assert expected_fragment in stderr
    assert "absent.csv" not in stderr
