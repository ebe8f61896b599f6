"""Recognize how a table stores its times, and reshape it to have a row per time and one time column."""

from collections.abc import Callable

from lagwise.io.layouts.date_parts import merge_date_parts
from lagwise.io.layouts.day_periods import merge_day_periods
from lagwise.io.layouts.intervals import select_start_column, shift_interval_ends, split_interval_labels
from lagwise.io.layouts.pivots import unpivot_hours, unpivot_months, unpivot_periods
from lagwise.io.layouts.state import LayoutState
from lagwise.io.layouts.time_of_day import merge_time_of_day

# Each rule receives the result of the previous one, and returns None if it does not apply.
RULES: list[Callable[[LayoutState], LayoutState | None]] = [
    split_interval_labels,  # "10:00 - 11:00"
    select_start_column,  # start, end
    unpivot_periods,  # item, 2024-01, 2024-02
    unpivot_months,  # year, Jan, Feb
    merge_date_parts,  # year, month, day
    unpivot_hours,  # date, h1, h2
    merge_day_periods,  # date, hour
    merge_time_of_day,  # date, 10:00
    shift_interval_ends,  # 24:00
]


def reshape_table(state: LayoutState) -> LayoutState:
    """Return `state` after every rule that applies to its table."""
    for rule in RULES:
        state = rule(state) or state
    return state
