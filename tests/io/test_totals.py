"""Rows of totals in a table without times."""

import pytest

from lagwise import LagwiseWarning
from lagwise.io import read_table
from lagwise.io.totals import drop_total_rows

ROWS = [(f"plot {index}", index, 2 * index + 1) for index in range(1, 9)]


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ("Total", 36, 80)],
        [*ROWS, ("TOTAL:", "", 80), ("Average", 4.5, 10)],
        [*ROWS, ("", 36, 80)],
        [("All plots", 36, 80), *ROWS],
        [*ROWS[:4], ("Subtotal", 10, 24), *ROWS[4:], ("Subtotal", 26, 56)],
    ],
)
def test_drop_total_rows_leaves_data(write_csv, rows):
    with pytest.warns(LagwiseWarning):
        table = drop_total_rows(read_table(write_csv("plot,size,yield", rows)), ["size", "yield"])
    assert table.cells["plot"].to_list() == [row[0] for row in ROWS]


def test_drop_total_rows_keeps_name_that_starts_with_total(write_csv):
    table = read_table(write_csv("plot,size,yield", [*ROWS, ("Total Farms Ltd", 9, 19)]))
    assert drop_total_rows(table, ["size", "yield"]).cells.height == 9
