"""Future values from a future file, and from trailing rows whose target is blank."""

from datetime import date, timedelta

import pytest

from lagwise import FileError, LagwiseWarning
from lagwise.io import read_inputs

DAYS = [date(2024, 1, 1) + timedelta(offset) for offset in range(10)]


def write_blank_tail(write_csv, **last_observed_days):
    """Write a series per keyword, in reverse time order, with `y` and `visits` blank after that day of the month."""
    rows = [
        (shop, day, *([day.day, 9] if day.day <= last_day else ["", ""]), day.day % 2)
        for shop, last_day in last_observed_days.items()
        for day in reversed(DAYS)
    ]
    return write_csv("shop,day,y,visits,promo", rows)


def test_future_file_uses_names_and_field_order_of_history(write_csv):
    history = write_csv("Day,Unit Price,y", [(f"{day:02}/01/2024", 2, 1) for day in range(1, 32)])
    future = write_csv("day,unit_price", [("01/02/2024", 3), ("02/02/2024", 4)], "future.csv")
    expected = {"Day": [date(2024, 2, 1), date(2024, 2, 2)], "Unit Price": [3, 4]}
    assert read_inputs(history, 2, future=future).future.to_dict(as_series=False) == expected


def test_future_file_columns_are_known_with_dtypes_of_history(write_csv):
    header = "day,sold,price,deal"
    history = write_csv(header, [(day, day.day**2 % 11, 2.5, "0ab"[day.day % 3]) for day in DAYS[:8]])
    future = write_csv(header, [(day, "", 3, 0) for day in DAYS[8:]], "future.csv")
    inputs = read_inputs(history, 2, future=future)
    assert (inputs.target_col, inputs.known) == ("sold", ("price", "deal"))
    assert inputs.future.rows() == [(day, 3, "0") for day in DAYS[8:]]


@pytest.mark.parametrize("parameter", ["future", "archive"])
def test_read_inputs_names_parameter_of_missing_file(write_csv, tmp_path, parameter):
    path = tmp_path / "missing.csv"
    with pytest.raises(FileError) as error:
        read_inputs(write_csv("ds,y", [(day, 1) for day in DAYS]), 2, **{parameter: path})
    assert (error.value.parameter, error.value.value) == (parameter, str(path))


def test_known_column_with_unparsed_cell_warns(write_csv):
    rows = [(day, day.day if day.day < 9 else "", "tbc" if day.day == 3 else day.day) for day in DAYS]
    with pytest.warns(LagwiseWarning, match="'price'.*row 4 ") as warnings:
        assert read_inputs(write_csv("ds,y,price", rows), 2).known == ("price",)
    assert (warnings[0].message.parameter, warnings[0].message.value) == ("known", "tbc")


@pytest.mark.parametrize("freq", [None, "1d"])
@pytest.mark.parametrize(("horizon", "step_count"), [(3, 3), ("3d", 3), (2, 2)])
def test_trailing_rows_become_future(write_csv, horizon, step_count, freq):
    inputs = read_inputs(write_blank_tail(write_csv, a=7, b=6), horizon, freq=freq)
    assert inputs.known == ("promo",)
    expected = [(shop, day, day.day % 2) for shop in "ab" for day in DAYS[7 : 7 + step_count]]
    assert sorted(inputs.future.rows()) == expected


def test_trailing_rows_shorter_than_horizon_are_ignored(write_csv):
    with pytest.warns(LagwiseWarning) as warnings:
        inputs = read_inputs(write_blank_tail(write_csv, a=7, b=8), 3)
    assert (warnings[0].message.parameter, warnings[0].message.value) == ("horizon", "y")
    assert (inputs.known, inputs.future) == ((), None)


def test_trailing_rows_in_one_series_are_ignored(write_csv):
    assert read_inputs(write_blank_tail(write_csv, a=7, b=10), 3).known == ()


def test_future_file_text_column_without_history_is_ignored(write_csv):
    history = write_csv("ds,y,price", [(day, 1, 2) for day in DAYS[:8]])
    future = write_csv("ds,price,comment", [(DAYS[8], 2, "ask Kim"), (DAYS[9], 3, "")], "future.csv")
    with pytest.warns(LagwiseWarning, match="'comment'"):
        assert read_inputs(history, 2, future=future).known == ("price",)
