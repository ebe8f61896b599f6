"""`lagwise backtest`."""

import io
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rich.console import Console

from lagwise import Forecaster, backtest
from lagwise.cli.scores import print_scores

COMMAND = "backtest bikes.csv --horizon 7 --known temperature --known wet_hours"


def run_library_backtest(history, **arguments):
    model = Forecaster(7, known=["temperature", "wet_hours"])
    return backtest(model, history, id_col="riders", time_col="date", target_col="rides", **arguments)


@pytest.mark.parametrize(
    ("options", "arguments", "score_attribute"),
    [
        ("--windows 2 --step 2w --gap 1 --level 50", {"n_windows": 2, "step": 14, "gap": 1, "level": [50]}, "scores"),
        ("--cutoff 2011-08-31 --by series", {"cutoffs": ["2011-08-31"]}, "by_series"),
        ("--windows 2 --refit always --by horizon", {"n_windows": 2, "refit": True}, "by_horizon"),
    ],
)
def test_backtest_writes_scores_to_pipe_and_forecasts_to_file(
    capture_table, bikes, options, arguments, score_attribute
):
    expected = run_library_backtest(bikes, **arguments)
    scores = capture_table(f"{COMMAND} {options} -o out.csv")
    assert_frame_equal(scores, getattr(expected, score_attribute), check_dtypes=False)
    assert_frame_equal(pl.read_csv("out.csv", try_parse_dates=True), expected.forecasts, check_dtypes=False)


def test_backtest_with_archive_matches_library(capture_table, bikes, archive):
    expected = run_library_backtest(bikes, n_windows=2, archive=archive)
    assert_frame_equal(capture_table(f"{COMMAND} --windows 2 --archive archive.csv"), expected.scores)


def test_print_scores_includes_baseline_ids_and_metrics(bikes):
    scores = run_library_backtest(bikes, n_windows=1).by_series
    output = io.StringIO()
    print_scores(scores, Console(file=output, width=60))
    for fragment in ("seasonal naive", "registered", "coverage-80", f"{scores['wape'][0]:.1%}"):
        assert fragment in output.getvalue()


def test_backtest_writes_report(run_command):
    run_command("backtest bikes.csv --horizon 14 --future weather.csv --windows 1 --report out.html")
    assert "registered" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "expected_fragments"),
    [
        (f"{COMMAND} --windows 99", ["--windows", "--step", "--horizon"]),
        (f"{COMMAND} --windows 2 --cutoff 2011-08-31", ["--cutoff", "--windows", "--step"]),
        (f"{COMMAND} --gap -1", ["--gap -1"]),
        (f"{COMMAND} --refit often", ["--refit often", "always, never"]),
        (f"{COMMAND} --by store", ["--by store", "series or horizon"]),
        (f"{COMMAND} --archive weather.csv", ["'cutoff'"]),
        (f"{COMMAND} --archive weather.csv -o weather.csv", ["weather.csv", "input"]),
        (f"{COMMAND} --report out.html", ["--future"]),
        ("backtest absent.csv --horizon 7 --report out.pdf", [".html"]),
    ],
)
def test_backtest_with_invalid_input_exits_2(run_command, command, expected_fragments):
    error_message = run_command(command, exit_code=2).stderr.partition("Error: ")[2]
    for fragment in expected_fragments:
        assert fragment in error_message
