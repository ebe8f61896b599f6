"""Inference of the grids of half months and of fiscal months from their labels."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from lagwise.data.fiscal_calendar import FISCAL_YEAR_DAYS, WEEK_PATTERNS
from lagwise.data.time_grid import MONDAY, MONTH_END, TimeGrid, compute_month_starts, to_month_index
from lagwise.data.timezones import DAY, FRIDAY, WEEK
from lagwise.numerics.arrays import Array

MIN_HALF_MONTH_COUNT = 4
HALF_MONTH_INTERVAL_RANGE = (10 * DAY, 20 * DAY)
MIN_FISCAL_MONTH_COUNT = 6
# Days from the start of a month to the earliest start of a fiscal year. The usual rules come first: the weekday nearest
# to the end of a month, the last one in it, and the first one in the next.
YEAR_ANCHOR_DAYS = tuple(dict.fromkeys((-3, -6, 0, -4, -7, 1, *range(-15, 16))))


def infer_uneven_grid(local_times: Array) -> TimeGrid | None:
    """Return the grid of half months or fiscal months that the sorted, distinct [n] `local_times` label, or None."""
    intervals = np.diff(local_times)
    # Equal intervals are a fixed frequency, such as 2 or 4 weeks.
    if len(local_times) < MIN_HALF_MONTH_COUNT or (intervals % DAY).any() or not (intervals % intervals.min()).any():
        return None
    min_interval, max_interval = HALF_MONTH_INTERVAL_RANGE
    if intervals.min() >= min_interval and np.median(intervals) <= max_interval:
        return select_matching_grid(_generate_half_month_grids(local_times), local_times)
    is_fiscal = not (intervals % WEEK).any() and intervals.min() >= 4 * WEEK and np.median(intervals) <= 5 * WEEK
    if is_fiscal and len(local_times) >= MIN_FISCAL_MONTH_COUNT:
        return select_matching_grid(_generate_fiscal_grids(local_times), local_times)
    return None


def select_matching_grid(candidates: Iterable[TimeGrid], local_times: Array) -> TimeGrid | None:
    """Return the first of `candidates` of which all the [n] `local_times` are labels, or None."""
    for time_grid in candidates:
        if (time_grid.to_local_labels(time_grid.to_periods(local_times)) == local_times).all():
            return time_grid
    return None


def _generate_half_month_grids(local_times: Array) -> Iterator[TimeGrid]:
    days = (local_times - compute_month_starts(to_month_index(local_times))) // DAY + 1
    label_days = [
        (15, MONTH_END, 0),
        (int(days.min()), int(days.max()), 0),
        (15, MONTH_END, -1),
        (1, 15, 1),
        (1, 16, 1),
    ]
    for first_label_day, label_day, weekend_roll in label_days:
        yield TimeGrid(
            kind="half_months",
            period_length=1,
            first_label_day=first_label_day,
            label_day=label_day,
            weekend_roll=weekend_roll,
            label_time=int(local_times[0] % DAY),
        )


def _generate_fiscal_grids(local_times: Array) -> Iterator[TimeGrid]:
    """Yield the calendars without 53rd weeks first, so that one has such weeks only if `local_times` show one."""
    # Retail weeks run from Sunday to Saturday, so a Friday or a Saturday ends a month and any other day starts one.
    is_end_labeled = (int(local_times[0]) - MONDAY) % WEEK // DAY in (FRIDAY, FRIDAY + 1)
    first_day = int(local_times[0] // DAY) + is_end_labeled
    year_anchors = [(), *((month, day_offset) for day_offset, month in product(YEAR_ANCHOR_DAYS, range(12)))]
    for year_anchor, week_counts in product(year_anchors, WEEK_PATTERNS):
        yield TimeGrid(
            kind="months",
            period_length=1,
            offset=first_day % FISCAL_YEAR_DAYS,
            label_time=int(local_times[0] % DAY),
            is_end_labeled=is_end_labeled,
            week_counts=week_counts,
            year_anchor=year_anchor,
        )
