"""`lagwise forecast` on Parquet files and directories, which it partitions if they are large."""

from pathlib import Path

import polars as pl
import pytest
from synthetic import assert_forecasts_close
from typer.testing import CliRunner

from lagwise import Forecaster, load
from lagwise.cli import app
from lagwise.distributed import lazy_frames


@pytest.fixture(autouse=True)
def working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def run_command(command, exit_code=0):
    """Run `command`, assert its exit code, and return its output."""
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


@pytest.fixture
def directory_command(forced_partitioning, monkeypatch, history, future):
    """Write a Hive-partitioned history and its future table, and return the command that forecasts them."""
    monkeypatch.setattr(lazy_frames, "PARTITION_ROW_COUNT", 7000)
    history.rename({"y": "sold"}).write_parquet("sales", partition_by="sky")
    Path("sales/_SUCCESS").touch()
    future.write_parquet("future.parquet")
    return "forecast sales --horizon=7 --holidays=US --target=sold --future=future.parquet"


def test_forecast_loads_small_directory_with_any_option(history):
    history.write_parquet("sales", partition_by="sky")
    run_command("forecast sales --horizon=7 --weight=price --save=model")
    expected = Forecaster(7).fit(history, weight_col="price").predict()
    assert_forecasts_close(load("model").predict(), expected, rtol=1e-4)


@pytest.mark.usefixtures("forced_partitioning")
@pytest.mark.parametrize(
    ("option", "is_loaded"),
    [("", False), ("--missing=gap", False), ("--weight=price", True), ("--save=model", True), ("--paths=2", True)],
)
def test_forecast_loads_large_file_only_if_option_requires_it(history, option, is_loaded):
    history.write_parquet("sales.parquet")
    output = run_command(f"forecast sales.parquet --horizon=7 -o out.csv {option}")
    assert pl.read_csv("out.csv").height == 7 * history["unique_id"].n_unique()
    assert ("42 series" in output) == is_loaded  # The series are counted only in memory.


def test_forecast_of_large_directory_equals_local_fit(directory_command, local_model, future):
    run_command(f"{directory_command} -o out.parquet")
    assert_forecasts_close(pl.read_parquet("out.parquet"), local_model.predict(future, level=[80]), rtol=1e-4)


@pytest.mark.parametrize(
    ("flag", "value"), [("--save", "model"), ("--weight", "price"), ("--total-by", "all"), ("--decimal", ",")]
)
def test_forecast_of_large_directory_rejects_in_memory_option(directory_command, flag, value):
    assert f"{flag} is not available" in run_command(f"{directory_command} {flag}={value}", exit_code=2)


def test_forecast_rejects_output_inside_input_directory(directory_command):
    assert "outside" in run_command(f"{directory_command} -o sales/out.parquet", exit_code=2)
    assert not Path("sales/out.parquet").exists()


def test_forecast_reports_file_with_different_schema(directory_command, history):
    history.rename({"y": "sold"}).drop("sky").cast({"sold": pl.Int64}).write_parquet("sales/sky=sun/integer.parquet")
    assert "Cannot read" in run_command(directory_command, exit_code=2)
