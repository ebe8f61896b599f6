"""Parsing ids and numbers, and locating invalid cells."""

from datetime import date, timedelta

import pytest

import lagwise
from lagwise import DataError
from lagwise.io import read_inputs, read_table

DAYS = [date(2024, 1, 1) + timedelta(offset) for offset in range(10)]
ROWS = [(day, day.day**2 % 11) for day in DAYS]


@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")
@pytest.mark.parametrize("ids", [["007", "7"], ["1.1", "1.10"], ["NA", "EU"], ["true", "True"], ["+1", "1"]])
def test_parse_ids_preserves_text(write_csv, ids):
    inputs = read_inputs(write_csv("shop,day,sold", [(shop, *row) for shop in ids for row in ROWS]), 2)
    assert (inputs.id_cols, inputs.time_col, inputs.target_col) == (["shop"], "day", "sold")
    assert inputs.history["shop"].unique(maintain_order=True).to_list() == ids


def test_parse_numbers_missing_markers_are_null(write_csv):
    cells = ["1", "", "n/a", " N/A ", "NaN", '""', " 2.5"]
    history = read_inputs(write_csv("day,sold", zip(DAYS, cells, strict=False)), 2).history
    assert history["sold"].to_list() == [1, None, None, None, None, None, 2.5]


def test_parse_numbers_accepts_booleans(write_csv):
    table = read_table(write_csv("day,promo", [(1, True), (2, "false"), (3, "")]))
    assert table.parse_numbers("promo").to_list() == [1, 0, None]


def test_parse_numbers_ambiguous_mark_requires_decimal(write_file):
    path = write_file("t;y\n2024-01-01;1.234\n2024-01-02;2.345\n")
    with pytest.raises(DataError, match="decimal=','") as error:
        lagwise.read(path)
    assert (error.value.parameter, error.value.value) == ("decimal", "1.234")
    assert lagwise.read(path, decimal=",").row(-1) == (date(2024, 1, 2), 2345)


@pytest.mark.parametrize(
    ("row", "column_name", "parameter", "value"),
    [
        (("2024-02-01", "closed"), "sold", "path", "closed"),
        (("2024-02-01", "inf"), "sold", "path", "inf"),
        (("2024-02-30", 1), "day", "time_format", "2024-02-30"),
        (("", 1), "day", "time_format", None),
    ],
)
def test_read_inputs_locates_invalid_cell(write_csv, row, column_name, parameter, value):
    quoted_cell = "blank" if value is None else repr(value)
    with pytest.raises(DataError, match=f"'{column_name}'.*{quoted_cell}.*row 13 ") as error:
        read_inputs(write_csv("day,sold", [*ROWS, (), row]), 2)
    assert (error.value.parameter, error.value.value) == (parameter, value)


@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")
@pytest.mark.parametrize("marker", ["#VALUE!", "ND", "..", "sensor fault"])
def test_parse_inferring_dtype_reads_marker_as_missing(write_csv, marker):
    table = read_table(write_csv("day,wind", [*ROWS, ("2024-02-01", marker)]))
    assert table.parse_inferring_dtype("wind").to_list() == [*(row[1] for row in ROWS), None]


@pytest.mark.parametrize("cells", [["0", "a", "b"], ["1", "2", "3+"], ["ND", "SD", "NA"]])
def test_parse_inferring_dtype_keeps_categories(write_csv, cells):
    table = read_table(write_csv("day,kind", zip(DAYS, cells * 3, strict=False)))
    assert table.parse_inferring_dtype("kind").to_list() == cells * 3


def test_read_table_skips_units_without_dates(write_csv):
    table = read_table(write_csv("name,size,cost", [("-", "-", "EUR"), ("a", 1, 2), ("b", 3, 4), ("c", 5, 6)]))
    assert table.cells["size"].to_list() == ["1", "3", "5"]
