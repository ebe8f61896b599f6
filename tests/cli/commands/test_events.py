"""`--events`, `--keep` and `--no-detect-events`, and the notes about events."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lagwise import Forecaster, load
from lagwise.distributed import lazy_frames

COMMAND = "forecast sales.csv --horizon 7"
FIRST_OUTLIER = date(2024, 3, 5)
SECOND_OUTLIER = date(2024, 4, 9)


def make_sales(ids=("a", "b"), times=None, outlier_indices=(64, 99)):
    """Return a series for each of `ids`, all with outliers at `outlier_indices`."""
    times = pl.date_range(date(2024, 1, 1), date(2024, 6, 30), eager=True) if times is None else times
    sales = np.random.default_rng(0).normal(100, 3, (len(ids), len(times))).round(2)
    sales[:, list(outlier_indices)] *= 6
    keys = pl.DataFrame({"store": ids}).join(times.to_frame("date"), how="cross", maintain_order="left_right")
    return keys.with_columns(sales=sales.ravel())


@pytest.fixture
def sales(working_directory):
    """Return two series with two outliers each, and write them to sales.csv."""
    history = make_sales()
    history.write_csv("sales.csv")
    return history


@pytest.fixture
def find_events(run_command):
    """Return a function that runs a command line, and returns the ids and the start of each event."""

    def read_event_keys(command):
        run_command(f"{command} --events found.parquet")
        return pl.read_parquet("found.parquet").drop("kind", "end", "size", "column", "action").rows()

    return read_event_keys


def get_event_notes(result):
    return [line for line in result.stderr.splitlines() if "--events" in line]


def test_forecast_events_match_library(run_command, sales):
    run_command(f"{COMMAND} --events events.parquet")
    model = Forecaster(7).fit(sales, id_col="store", time_col="date", target_col="sales")
    assert_frame_equal(pl.read_parquet("events.parquet"), model.get_events())


@pytest.mark.parametrize(
    ("suffix", "read_file", "expected_id"),
    [("csv", pl.read_csv, "'=1+1"), ("json", pl.read_json, "=1+1"), ("xlsx", pl.read_excel, "=1+1")],
)
def test_forecast_events_keep_formula_as_text(run_command, suffix, read_file, expected_id):
    make_sales(["=1+1", "b"]).write_csv("sales.csv")
    run_command(f"{COMMAND} --events events.{suffix}")
    assert read_file(f"events.{suffix}")["store"].to_list() == [expected_id, expected_id, "b", "b"]


def test_forecast_prints_one_note_with_event_counts(run_command, sales):
    (note,) = get_event_notes(run_command(COMMAND))
    assert "4 outlier" in note


def test_forecast_without_events_prints_no_note(run_command):
    make_sales(outlier_indices=[]).write_csv("sales.csv")
    assert get_event_notes(run_command(COMMAND)) == []


def test_forecast_note_accepts_id_named_like_event_column(run_command, sales):
    sales.rename({"store": "size"}).write_csv("sales.csv")
    assert len(get_event_notes(run_command(COMMAND))) == 1


def test_predict_events_match_forecast(find_events, sales):
    assert find_events(f"{COMMAND} --save model.lagwise") == find_events("predict model.lagwise") != []


def test_update_reports_only_new_events(run_command, sales):
    history = make_sales(outlier_indices=[64])
    history = history.with_columns(sales=pl.when(store="b", date=date(2024, 6, 20)).then(-9999).otherwise("sales"))
    month = pl.col("date").dt.month()
    history.filter(month < 5).write_csv("sales.csv")
    history.filter(month == 5).write_csv("may.csv")
    history.filter(month == 6).write_csv("june.csv")
    run_command(f"{COMMAND} --save model.lagwise")
    assert get_event_notes(run_command("update model.lagwise may.csv")) == []
    (note,) = get_event_notes(run_command("update model.lagwise june.csv --events events.parquet"))
    assert "1 sentinel" in note
    assert "outlier" not in note
    assert_frame_equal(pl.read_parquet("events.parquet"), load("model.lagwise").get_events())


def test_update_reports_changed_event(run_command):
    history = make_sales(["a"], outlier_indices=range(160, 182)).drop("store")
    history.head(165).write_csv("sales.csv")
    history.slice(165).write_csv("new.csv")
    assert "1 unconfirmed_change" in run_command(f"{COMMAND} --save model.lagwise").stderr
    assert "1 level_shift" in run_command("update model.lagwise new.csv").stderr


@pytest.mark.parametrize(
    "command",
    [
        f"{COMMAND} --events events.txt",
        f"{COMMAND} --events sales.csv",
        f"{COMMAND} -o same.csv --events same.csv",
        f"{COMMAND} --keep table.csv --events table.csv",
        f"{COMMAND} --holidays table.csv -o table.csv",
        "backtest sales.csv --horizon 7 --keep table.csv -o table.csv",
        "predict absent.lagwise -o same.csv --events same.csv",
        "update absent.lagwise sales.csv --events sales.csv",
        "update absent.lagwise sales.csv --events absent/events.csv",
    ],
)
def test_invalid_output_path_exits_2_before_reading(run_command, command):
    for name in ("sales.csv", "table.csv"):
        Path(name).write_text("old")
    assert str(Path(command.split()[-1])) in run_command(command, exit_code=2).stderr
    assert Path("sales.csv").read_text() == Path("table.csv").read_text() == "old"


def test_no_detect_events_finds_none_and_is_saved(find_events, sales):
    assert find_events(f"{COMMAND} --no-detect-events --save model.lagwise") == []
    assert load("model.lagwise").detect_events is False


@pytest.mark.parametrize(
    ("options", "expected_starts"),
    [
        ("--keep 2024-03-05", [SECOND_OUTLIER]),
        ("--keep 2024-04-01..2024-04-30", [FIRST_OUTLIER]),
        ("--keep 2024-03-05 --keep 2024-04-01..2024-04-30", []),
    ],
)
def test_keep_range_applies_to_every_series(find_events, sales, options, expected_starts):
    assert find_events(f"{COMMAND} {options}") == [(store, start) for store in "ab" for start in expected_starts]


HOURS = pl.datetime_range(datetime(2024, 3, 20), datetime(2024, 4, 20), "1h", eager=True)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("history", "options"),
    [
        pytest.param(make_sales(["=1+1", "007"]), "", id="text_ids"),
        pytest.param(make_sales([1, 2], pl.int_range(200, eager=True)), "--id store --time date", id="steps"),
        pytest.param(make_sales().with_columns(item=7), "--id store --id item", id="two_ids"),
        pytest.param(make_sales(["a"]).drop("store"), "", id="no_ids"),
        pytest.param(make_sales(outlier_indices=[]), "", id="no_events"),
        pytest.param(make_sales(times=HOURS, outlier_indices=[480]), "", id="hourly"),
        pytest.param(make_sales(times=HOURS, outlier_indices=[480]), "--timezone Asia/Tokyo --utc", id="utc"),
        pytest.param(make_sales(times=HOURS.dt.replace_time_zone("Asia/Tokyo"), outlier_indices=[480]), "", id="zone"),
    ],
)
def test_keep_accepts_unedited_events_file(run_command, find_events, history, options, suffix):
    history.write_parquet("sales.parquet")
    command = f"forecast sales.parquet --horizon 7 {options}"
    run_command(f"{command} --events events.{suffix}")
    assert find_events(f"{command} --keep events.{suffix}") == []


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("Store,Start,End\na,2024-03-01,2024-04-30", "", [("b", FIRST_OUTLIER), ("b", SECOND_OUTLIER)]),
        ("store,start,end\na,2024-03-05,2024-03-05", "--keep 2024-04-09", [("b", FIRST_OUTLIER)]),
        ("store,start,end\na,2024-03-05,2024-03-05\n,2024-04-09,2024-04-09", "", [("b", FIRST_OUTLIER)]),
        ("start,end\n28/02/2024,31/03/2024", "", [("a", SECOND_OUTLIER), ("b", SECOND_OUTLIER)]),
    ],
    ids=["one_series", "with_range", "blank_id", "no_id_column"],
)
def test_keep_file_selects_series(find_events, sales, working_directory, content, options, expected):
    Path("keep.csv").write_text(content)
    assert find_events(f"{COMMAND} --keep ../{working_directory.name}/keep.csv {options}") == expected


@pytest.mark.parametrize("options", ["", "--time-format %d/%m/%Y"])
@pytest.mark.parametrize("time", ["05/03/2024", "2024-03-05"])
def test_keep_file_has_iso_dates_or_those_of_history(find_events, sales, options, time):
    sales.write_csv("sales.csv", date_format="%d/%m/%Y")
    Path("keep.csv").write_text(f"start,end\n{time},{time}")
    assert find_events(f"{COMMAND} --keep keep.csv {options}") == [("a", SECOND_OUTLIER), ("b", SECOND_OUTLIER)]


def test_keep_file_applies_to_series_outside_training_file(find_events, sales):
    make_sales(["c", "d"]).write_csv("training.csv")
    Path("keep.csv").write_text("store,start,end\na,2024-03-05,2024-03-05")
    assert find_events(f"{COMMAND} --train training.csv --keep keep.csv --keep 2024-04-09") == [("b", FIRST_OUTLIER)]


def test_keep_file_with_unknown_id_warns(run_command, sales):
    Path("keep.csv").write_text("store,start,end\nz,2024-03-05,2024-03-05")
    stderr = run_command(f"{COMMAND} --keep keep.csv").stderr
    assert "Warning: --keep names 'z'" in stderr
    assert "4 outlier" in stderr


def test_keep_file_is_saved_with_model(run_command, find_events, sales):
    sales.filter(pl.col("date").dt.month() < 4).write_csv("sales.csv")
    sales.filter(pl.col("date").dt.month() == 4).write_csv("april.csv")
    Path("keep.csv").write_text("store,start,end\na,2024-03-01,2024-04-30")
    run_command(f"{COMMAND} --keep keep.csv --save model.lagwise")
    assert find_events("update model.lagwise april.csv") == [("b", FIRST_OUTLIER), ("b", SECOND_OUTLIER)]


@pytest.mark.parametrize("value", ["soon", "3..5", "2024-03-05..", "2024-04-01..2024-03-01", "2024-03-01..2..3"])
def test_keep_with_invalid_range_exits_2(run_command, sales, value):
    assert "--keep" in run_command(f"{COMMAND} --keep {value}", exit_code=2).stderr


@pytest.mark.parametrize(
    "content",
    [
        "first,last\n2024-03-05,2024-03-05",
        "start,end\n2024-03-05,",
        "start,end\n2024-03-05,soon",
        "start,end\n05/03/2024,05/03/2024",
        "store,start,end\na,2024-03-05,2024-03-05",
        "store,item,start,end\na,,2024-03-05,2024-03-05",
    ],
    ids=["missing_column", "blank_time", "invalid_time", "ambiguous_date", "missing_id_column", "blank_id"],
)
def test_keep_with_invalid_file_exits_2(run_command, sales, content):
    sales.with_columns(item=7).write_csv("sales.csv")
    Path("keep.csv").write_text(content)
    stderr = run_command(f"{COMMAND} --id store --id item --keep keep.csv", exit_code=2).stderr
    assert "--keep" in stderr
    assert "keep.csv" in stderr


@pytest.mark.parametrize("options", ["--no-detect-events", "--keep keep.csv --keep 2024-04-09 --holidays fairs.csv"])
def test_partitioned_forecast_applies_event_options(capture_table, sales, monkeypatch, options):
    sales.write_parquet("sales", partition_by="store")
    Path("keep.csv").write_text("store,start,end\na,2024-03-05,2024-03-05")
    Path("fairs.csv").write_text("holiday,ds\nfair,2024-02-10\nfair,2024-07-02")
    command = f"forecast sales --horizon 7 --id store --time date --target sales {options}"
    expected = capture_table(command)
    monkeypatch.setattr(lazy_frames, "MAX_IN_MEMORY_ROW_COUNT", 0)
    assert_frame_equal(capture_table(command), expected, rel_tol=1e-3)


def test_backtest_applies_event_options(capture_table):
    make_sales(outlier_indices=range(165, 182)).write_csv("sales.csv")
    command = "backtest sales.csv --horizon 7 --windows 1"
    undetected_scores = capture_table(f"{command} --no-detect-events")
    assert not capture_table(command).equals(undetected_scores)
    assert_frame_equal(capture_table(f"{command} --keep 2024-01-01..2024-06-30"), undetected_scores)
