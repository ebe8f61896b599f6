"""`lagwise predict`, `lagwise future` and `lagwise update`."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lagwise import Forecaster, load

KEY_COLUMNS = ["riders", "date"]
KNOWN_COLUMNS = ["temperature", "wet_hours"]
PREDICT_COMMAND = "predict model.lagwise --future weather.csv"


@pytest.fixture
def model(bikes):
    """Return a model with a horizon of 14 days, and save it to model.lagwise."""
    fitted_model = Forecaster(14, known=KNOWN_COLUMNS).fit(bikes, id_col="riders", time_col="date", target_col="rides")
    fitted_model.save("model.lagwise")
    return load("model.lagwise")


def select_first_days(table, day_count):
    return table.filter(pl.col("date").rank("dense") <= day_count)


def test_predict_matches_library(capture_table, model, weather):
    assert_frame_equal(capture_table(PREDICT_COMMAND), model.predict(weather, level=[80]), check_dtypes=False)


def test_predict_with_implicit_id_column_matches_library(capture_table, bikes, weather):
    names = {"riders": "unique_id", "date": "ds"}
    model = Forecaster(14, known=KNOWN_COLUMNS).fit(bikes.rename(names), target_col="rides")
    model.save("model.lagwise")
    future = weather.rename(names)
    future.write_csv("weather.csv")
    assert_frame_equal(capture_table(PREDICT_COMMAND), model.predict(future, level=[80]), check_dtypes=False)


@pytest.mark.parametrize(("horizon", "day_count"), [("3", 3), ("1w", 7)])
@pytest.mark.parametrize("options", ["", "--explain"])
def test_predict_horizon_selects_first_periods(capture_table, model, horizon, day_count, options):
    expected = select_first_days(capture_table(f"{PREDICT_COMMAND} {options}"), day_count)
    assert_frame_equal(capture_table(f"{PREDICT_COMMAND} {options} --horizon {horizon}"), expected)


def test_predict_horizon_applies_to_totals(capture_table, model, weather):
    actual = capture_table(f"{PREDICT_COMMAND} --horizon 3 --total-by all")
    assert_frame_equal(actual, model.totals(weather, by=[], horizon=3), check_dtypes=False)


def test_predict_horizon_applies_to_paths(capture_table, model, weather):
    actual = capture_table(f"{PREDICT_COMMAND} --horizon 3 --paths 2")
    assert_frame_equal(actual, model.simulate(weather, n_paths=2, horizon=3), check_dtypes=False)


@pytest.mark.parametrize("command", [PREDICT_COMMAND, "future model.lagwise"])
@pytest.mark.parametrize("horizon", ["0", "15", "soon"])
def test_invalid_horizon_exits_2(run_command, model, command, horizon):
    assert f"--horizon {horizon}" in run_command(f"{command} --horizon {horizon}", exit_code=2).stderr


@pytest.mark.parametrize(("options", "day_count"), [("", 14), ("--horizon 3", 3), ("--horizon 1w", 7)])
def test_future_writes_keys_and_empty_known_columns(capture_table, model, weather, options, day_count):
    template = capture_table(f"future model.lagwise {options}")
    assert template.columns == KEY_COLUMNS + KNOWN_COLUMNS
    assert_frame_equal(template[KEY_COLUMNS], select_first_days(weather, day_count)[KEY_COLUMNS], check_row_order=False)
    assert template[KNOWN_COLUMNS].count().row(0) == (0, 0)


def test_future_without_known_columns_writes_only_keys(run_command, capture_table):
    run_command("forecast bikes.csv --horizon 3 --target rides --save model.lagwise")
    assert_frame_equal(capture_table("future model.lagwise"), capture_table("predict model.lagwise")[KEY_COLUMNS])


@pytest.mark.parametrize(
    ("suffix", "read_file"),
    [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("json", pl.read_json), ("xlsx", pl.read_excel)],
)
def test_future_writes_each_output_format(run_command, model, suffix, read_file):
    assert run_command(f"future model.lagwise -o template.{suffix}").stdout == ""
    template = read_file(f"template.{suffix}")
    assert template.columns == KEY_COLUMNS + KNOWN_COLUMNS
    assert template.count().row(0) == (28, 28, 0, 0)


def test_future_template_is_accepted_by_predict_once_filled(capture_table, model, weather):
    capture_table("future model.lagwise").drop(KNOWN_COLUMNS).join(weather, KEY_COLUMNS).write_csv("filled.csv")
    assert_frame_equal(capture_table("predict model.lagwise --future filled.csv"), capture_table(PREDICT_COMMAND))


def test_future_does_not_overwrite_model(run_command):
    Path("model.json").write_text("old")
    assert "model.json" in run_command("future model.json -o model.json", exit_code=2).stderr
    assert Path("model.json").read_text() == "old"


def test_update_matches_library_and_prints_last_timestamp(run_command, model):
    new_rows = pl.read_csv("latest.csv", try_parse_dates=True)
    assert str(new_rows["date"].max()) in run_command("update model.lagwise latest.csv").stderr
    assert_frame_equal(load("model.lagwise").history(), model.update(new_rows).history())


def test_update_with_wide_file_appends_rows(run_command, bikes):
    wide_history = bikes.pivot("riders", index="date", values="rides")
    wide_history.head(-2).write_csv("history.csv")
    wide_history.tail(2).write_csv("new.csv")
    run_command("forecast history.csv --wide --horizon 3 --save model.lagwise")
    run_command("update model.lagwise new.csv --wide")
    assert load("model.lagwise").history()["date"].max() == bikes["date"].max()


def test_update_options_add_transactions_and_advance_other_series(run_command):
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 2, 29), eager=True)
    sales = pl.DataFrame([(name, day, 1) for name in "aaabb" for day in days], ["unique_id", "ds", "y"], orient="row")
    sales.write_csv("sales.csv")
    Path("new.csv").write_text("unique_id,ds,y\na,2024-03-01,1\n")
    run_command("forecast sales.csv --horizon 3 --freq 1d --aggregate sum --save model.lagwise")
    for _ in range(2):
        run_command("update model.lagwise new.csv --mode add --complete")
    assert load("model.lagwise").history().filter(pl.col("ds") > days.max())["y"].to_list() == [2, 0]
