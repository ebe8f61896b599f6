"""Inferring the id, time and target columns."""

from datetime import date, timedelta

import polars as pl
import pytest

import lagwise
from lagwise import DataError
from lagwise.io import read_inputs

DAYS = [date(2024, 1, 1) + timedelta(offset) for offset in range(10)]


def get_roles(inputs):
    return inputs.id_cols, inputs.time_col, inputs.target_col


def test_infer_id_columns_distinguishes_integer_ids_from_counts(write_csv):
    rows = [(shop, day, 100 * shop + day.day) for shop in (2, 10) for day in DAYS]
    inputs = read_inputs(write_csv("shop,day,sold", rows), 2)
    assert get_roles(inputs) == (["shop"], "day", "sold")
    assert inputs.history["shop"].dtype == pl.Int64


def test_infer_id_columns_finds_composite_id(write_csv):
    days = [DAYS[0] + timedelta(offset) for offset in range(40)]
    rows = [(shop, item, day, 1000.5 + day.day) for shop in ("Café", "Zürich") for day in days for item in (1, 2, 3)]
    assert lagwise.read(write_csv("shop,item,day,sold", rows)).columns == ["shop", "item", "ds", "y"]


def test_infer_id_columns_ignores_one_duplicate_time(write_csv):
    rows = [(DAYS[0] + timedelta(offset), "sun", 1.5) for offset in range(30)] + [(DAYS[0], "rain", 1.5)]
    assert get_roles(read_inputs(write_csv("day,sky,sold", rows), 2)) == ([], "day", "sold")


def test_infer_time_column_uses_steps_without_dates(write_csv):
    inputs = read_inputs(write_csv("sold,year", [(day.day**2 % 11, 2000 + day.day) for day in DAYS]), 2)
    assert get_roles(inputs) == ([], "year", "sold")


def test_infer_time_column_prefers_ambiguous_dates_to_row_counter(write_csv):
    with pytest.raises(DataError, match=r"'day' .*2024-01-02 or 2024-02-01") as error:
        read_inputs(write_csv("n,day,y", [(day.day, f"{day:%d/%m/%Y}", 1) for day in DAYS]), 2)
    assert (error.value.parameter, error.value.value) == ("time_format", "02/01/2024")


def test_infer_time_column_rejects_steps_with_unsupported_dates(write_csv):
    rows = [(f"2024 P{week:02}", 99 + week, 1.5) for week in range(1, 30)]
    with pytest.raises(DataError, match="time_format=") as error:
        lagwise.read(write_csv("week,sales,load", rows))
    assert error.value.parameter == "time_col"


def test_infer_target_column_prefers_blank_horizon(write_csv):
    rows = [(day, day.day % 2, day.day**2 % 11 if day.day < 9 else "") for day in DAYS]
    inputs = read_inputs(write_csv("day,promo,sold", rows), 2)
    assert (inputs.target_col, inputs.known) == ("sold", ("promo",))


@pytest.mark.parametrize(
    ("header", "make_row", "parameter", "candidates"),
    [
        ("shop,date,sales,visits", lambda shop, day: (shop, day, 1.5, 2.5), "target_col", ["sales", "visits"]),
        ("shop,date,paid,sales", lambda shop, day: (shop, day, day, 1.5), "time_col", ["date", "paid"]),
        ("id,town,date,sales", lambda shop, day: (shop, shop * 2, day, 1.5), "id_col", ["id", "town"]),
    ],
)
def test_read_inputs_lists_candidates_of_ambiguous_role(write_csv, header, make_row, parameter, candidates):
    with pytest.raises(DataError, match=f"'{candidates[0]}', '{candidates[1]}'.*{parameter}=") as error:
        read_inputs(write_csv(header, [make_row(shop, day) for shop in "ab" for day in DAYS]), 2)
    assert (error.value.parameter, error.value.value) == (parameter, candidates)


def test_read_inputs_prefers_default_column_names(write_csv):
    inputs = read_inputs(write_csv("unique_id,paid,ds,x,y", [("a", day, day, 1, 2) for day in DAYS]), 2)
    assert get_roles(inputs) == (["unique_id"], "ds", "y")


@pytest.mark.parametrize("horizon", [2, None])
def test_infer_target_column_rejects_discontinued_column(write_csv, horizon):
    rows = [(day, day.day * 3, day.day if day.day < 6 else "") for day in DAYS]
    with pytest.raises(DataError, match="wide=True") as error:
        read_inputs(write_csv("day,east,west", rows), horizon)
    assert error.value.value == ["east", "west"]


def test_infer_target_column_accepts_exactly_blank_horizon(write_csv):
    rows = [(day, day.day * 3, day.day if day.day < 9 else "") for day in DAYS]
    assert read_inputs(write_csv("day,price,sold", rows), 2).target_col == "sold"
