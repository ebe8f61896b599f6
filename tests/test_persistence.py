"""Locked updates of a saved model, from Python and from the command line."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from synthetic import assert_forecasts_close, make_promoted_sales, make_sales, split_horizon
from typer.testing import CliRunner

import lagwise
from lagwise import FileError, Forecaster
from lagwise.cli import app


def run_command(*arguments):
    return CliRunner().invoke(app, arguments)


def test_concurrent_update_commands_both_apply(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    updated, next_future, _ = split_horizon(make_promoted_sales(2, 200).rename(columns={"promo": "Promo"}), 7)
    history, future, _ = split_horizon(updated, 7)
    new_rows = updated.groupby("unique_id").tail(7)
    tables = {"history": history, "future": future, "next": next_future, "a": new_rows[:7], "b": new_rows[7:]}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    assert run_command("forecast", "history.csv", "--horizon=7", "--future=future.csv", "--save=model").exit_code == 0
    commands = [[sys.executable, "-m", "lagwise", "update", "model", name] for name in ("a.csv", "b.csv")]
    with ThreadPoolExecutor() as pool:
        assert [result.returncode for result in pool.map(subprocess.run, commands)] == [0, 0]
    assert run_command("predict", "model", "--future=next.csv", "-o", "out.csv").exit_code == 0
    expected = Forecaster(7, known=["Promo"]).fit(history).update(new_rows).predict(next_future, level=[80])
    assert_forecasts_close(pd.read_csv("out.csv"), expected, 1e-4)

    saved_bytes = Path("model").read_bytes()
    history.assign(y=1).to_csv("old.csv", index=False)
    assert run_command("update", "model", "old.csv").exit_code == 2
    assert Path("model").read_bytes() == saved_bytes


def test_updating_reports_directory_at_lock_path(tmp_path):
    Forecaster(7).fit(make_sales(1, 60)).save(tmp_path / "model")
    (tmp_path / "model.lock").mkdir()
    with pytest.raises(FileError, match=r"model\.lock"), lagwise.updating(tmp_path / "model"):
        pass


def test_updating_propagates_error_of_block(tmp_path):
    Forecaster(7).fit(make_sales(1, 60)).save(tmp_path / "model")
    with pytest.raises(FileNotFoundError), lagwise.updating(tmp_path / "model"):
        (tmp_path / "missing.csv").read_text()


@pytest.mark.parametrize("options", [["--save", "future.csv"], ["--save", "same.csv", "-o", "same.csv"]])
def test_save_option_overwrites_no_input_or_result(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("sales.csv", "future.csv"), split_horizon(make_promoted_sales(1, 60), 3), strict=False):
        table.to_csv(name, index=False)
    original = Path("future.csv").read_text()
    result = run_command("forecast", "sales.csv", "--horizon", "3", "--future", "future.csv", *options)
    assert result.exit_code == 2
    assert options[1] in result.stderr
    assert Path("future.csv").read_text() == original


def test_updating_keeps_model_that_was_saved_meanwhile(tmp_path):
    path = tmp_path / "model.lagwise"
    Forecaster(3).fit(make_sales(1, 60)).save(path)
    with pytest.raises(lagwise.FileError) as caught, lagwise.updating(path):
        Forecaster(5).fit(make_sales(1, 60)).save(path)
    assert caught.value.value == path
    assert lagwise.load(path).horizon == 5
