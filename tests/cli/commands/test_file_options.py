"""A saved model reads its files as its history was read, wherever it was fitted."""

from datetime import date, datetime, timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from lagwise import Forecaster, load
from lagwise.io import write_table

DAYS = [date(2024, 1, 1) + timedelta(offset) for offset in range(32)]  # To 1 February.
HOURS = [datetime(2024, 1, 25) + timedelta(hours=offset) for offset in range(8 * 24)]


def format_lines(header, lines):
    return "\n".join([header, *lines]) + "\n"


UPDATES = {
    "day first and decimal comma": (
        format_lines("day;sold", (f"{day:%d/%m/%Y};1.2{day.day:02},5" for day in DAYS)),
        "",
        "DAY;Sold\n02/02/2024;1.250\n",
        (date(2024, 2, 2), 1250),
    ),
    "time format": (
        format_lines("day,sold", (f"{day:%d%m%Y},{day.day}" for day in DAYS)),
        "--time-format %d%m%Y",
        "day,sold\n02022024,9\n",
        (date(2024, 2, 2), 9),
    ),
    "time format and ISO update": (
        format_lines("day,sold", (f"{day:%d%m%Y},{day.day}" for day in DAYS)),
        "--time-format %d%m%Y",
        "day,sold\n2024-02-02,9\n",
        (date(2024, 2, 2), 9),
    ),
    "serial date": (
        format_lines("day,sold", (f"{day},{day.day}" for day in DAYS)),
        "",
        "day,sold\n45324,9\n",
        (date(2024, 2, 2), 9),
    ),
    "wide": (
        format_lines("day,east,west", (f"{day},{day.day},{day.day + 1}" for day in DAYS)),
        "--wide",
        "Day,EAST,WEST\n2024-02-02,8,9\n",
        ("west", date(2024, 2, 2), 9),
    ),
    "periods as columns": (
        format_lines(",".join(["item", *map(str, DAYS)]), (item + ",5,6" * 16 for item in "ab")),
        "",
        "item,2024-02-02\na,8\nb,9\n",
        ("b", date(2024, 2, 2), 9),
    ),
    "years as columns": (
        format_lines(",".join(["item", *map(str, range(2000, 2020))]), (item + ",5,6" * 10 for item in "ab")),
        "",
        "item,2020\na,8\nb,9\n",
        ("b", 2020, 9),
    ),
    "date parts": (
        format_lines("year,month,day,sold", (f"{day:%Y,%m,%d},{day.day}" for day in DAYS)),
        "",
        "YEAR,MONTH,DAY,SOLD\n2024,2,2,9\n",
        (date(2024, 2, 2), 9),
    ),
    "hours from 1": (
        format_lines("day,hour,sold", (f"{time:%d/%m/%Y},{time.hour + 1},{time.hour}" for time in HOURS)),
        "",
        "day,hour,sold\n02/02/2024,1,9\n",
        (datetime(2024, 2, 2), 9),
    ),
    "time of day": (
        format_lines("day,at,sold", (f"{time:%F,%H:%M},{time.hour}" for time in HOURS)),
        "",
        "day,at,sold\n2024-02-02,01:00,9\n",
        (datetime(2024, 2, 2, 1), 9),
    ),
    "hour ending": (
        format_lines("hour ending,sold", (f"{time + timedelta(hours=1)},1" for time in HOURS)),
        "--freq 1d --aggregate sum",
        format_lines("Hour Ending,sold", (f"2024-02-02 {hour:02}:00,2" for hour in range(1, 25))),
        (datetime(2024, 2, 2), 48),
    ),
}


@pytest.mark.parametrize("name", UPDATES)
def test_update_needs_no_options(run_command, name):
    history, options, new_rows, expected_row = UPDATES[name]
    Path("history.csv").write_text(history)
    Path("new.csv").write_text(new_rows)
    run_command(f"forecast history.csv --horizon 2 --save model.lagwise {options}")
    run_command("update model.lagwise new.csv")
    assert load("model.lagwise").history().row(-1) == expected_row


def test_update_with_other_delimiter_and_ambiguous_number_exits_2(run_command):
    Path("history.csv").write_text(UPDATES["day first and decimal comma"][0])
    Path("new.csv").write_text("day,sold\n2024-02-02,1.251\n")
    run_command("forecast history.csv --horizon 2 --save model.lagwise")
    assert "--decimal" in run_command("update model.lagwise new.csv", exit_code=2).stderr


def save_pandas_model(ids, timezone=None):
    """Save a model of two series to model.lagwise, and return the rows of the next day."""
    days = pd.date_range("2024-01-01", periods=31, tz=timezone)
    rows = pd.DataFrame({"unique_id": pd.Series(ids).repeat(31), "ds": [*days, *days], "y": range(62)})
    rows["promo"] = rows["y"] % 3
    Forecaster(2, known=["promo"]).fit(rows[rows["ds"] < days[-1]]).save("model.lagwise")
    return rows[rows["ds"] == days[-1]]


IDS = {
    "formulas": ["=a", "-b"],
    "codes": ["007", "1.250"],
    "padded": [" a", "b "],
    "floats": [1.0, 2.125],
    "integers": [3, 10**17 + 1],
    "booleans": [True, False],
    "datetimes": pd.to_datetime(["2020-01-01 00:00", "2020-01-02 06:30"]),
    "dates": [date(2020, 1, 1), date(2020, 1, 2)],
    "categories": pd.Categorical(["x", "y"]),
}


@pytest.mark.parametrize(("name", "timezone"), [*((name, None) for name in IDS), ("codes", "Asia/Tokyo")])
def test_commands_accept_model_fitted_with_pandas(run_command, capture_table, name, timezone):
    save_pandas_model(IDS[name], timezone).to_csv("new.csv", index=False)
    run_command("update model.lagwise new.csv")
    history = load("model.lagwise").history()
    assert isinstance(history, pd.DataFrame)
    assert (history["unique_id"].nunique(), len(history)) == (2, 62)
    run_command("future model.lagwise -o template.parquet")
    template = pl.read_parquet("template.parquet").with_columns(promo=1)
    for suffix in ("csv", "parquet", "json", "xlsx"):
        write_table(template, Path(f"future.{suffix}"))
        assert capture_table(f"predict model.lagwise --future future.{suffix}").height == 4


def test_update_rejects_ids_without_leading_zeros(run_command):
    save_pandas_model(["004", "031"]).astype({"unique_id": int}).to_csv("new.csv", index=False)
    assert "'004', '031'" in run_command("update model.lagwise new.csv", exit_code=2).stderr


def test_predict_shares_future_values_among_wide_series(run_command, capture_table):
    lines = (f"{day:%d.%m.%Y},{day.day},{day.day + 1},{day.day % 2}" for day in DAYS)
    Path("history.csv").write_text(format_lines("day,east,west,promo", lines))
    Path("future.csv").write_text("Day,Promo,Note\n02.02.2024,1,fair\n03.02.2024,0,\n")
    expected = capture_table("forecast history.csv --wide --horizon 2 --future future.csv --save model.lagwise")
    assert capture_table("predict model.lagwise --future future.csv").equals(expected)
