"""Fixtures that run the `lagwise` command in a temporary directory."""

import io
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from lagwise.cli import app

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to a temporary directory that holds copies of the example files."""
    shutil.copytree(EXAMPLES_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_command(working_directory):
    """Return a function that runs a command line, asserts its exit code, and returns its result."""

    def invoke_app(command, exit_code=0):
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == exit_code, result.stderr
        return result

    return invoke_app


@pytest.fixture
def capture_table(run_command):
    """Return a function that runs a command line and parses its standard output as CSV."""
    return lambda command: pl.read_csv(io.StringIO(run_command(command).stdout), try_parse_dates=True)


@pytest.fixture
def bikes(working_directory):
    """Return the example history."""
    return pl.read_csv("bikes.csv", try_parse_dates=True)


@pytest.fixture
def weather(working_directory):
    """Return the 14 days of future values for `bikes`."""
    return pl.read_csv("weather.csv", try_parse_dates=True)


@pytest.fixture
def archive(bikes):
    """Return biased forecasts of the temperature, and write them to archive.csv with a capitalized header."""
    cutoff = pl.col("date").dt.offset_by("-14d")
    forecasts = bikes.filter(riders="casual").select("date", cutoff=cutoff, temperature=pl.col("temperature") + 6)
    forecasts.rename({"cutoff": "Cutoff"}).write_csv("archive.csv")
    return forecasts
