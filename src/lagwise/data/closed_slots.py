"""The slots of the week that a history does not have, and the stray rows in them."""

from dataclasses import replace

import numpy as np

from lagwise.data.records import Records
from lagwise.data.time_grid import TimeGrid
from lagwise.exceptions import Argument, emit_warning, format_remainder
from lagwise.numerics.arrays import Array

CLOSED_SLOT_SIGNIFICANCE = 0.01  # A slot is closed if random gaps leave it so empty with a lower probability.
MIN_CLOSED_SLOT_OCCURRENCES = 2
MAX_SLOTS_PER_DAY = 1440  # Closed slots are not inferred on a finer grid.
# A slot that occurs this often is closed despite timestamps in this fraction of its occurrences, rounded up,
MIN_STRAY_OCCURRENCES = 8
MAX_STRAY_FRACTION = 0.05
RECENT_WEEK_COUNT = 4  # unless it has two timestamps in this many last weeks, as a newly opened slot does.
MAX_STRAY_TIMESTAMP_FRACTION = 0.05  # Of all the distinct timestamps.


def infer_open_slots(periods: Array, slots_per_day: int) -> tuple[int, ...]:
    """Return the open slots of the week, given the sorted, distinct [n] `periods`; empty if no slot is closed."""
    if periods[-1] - periods[0] + 1 == len(periods) or slots_per_day > MAX_SLOTS_PER_DAY:
        return ()
    slots_per_week = 7 * slots_per_day
    slots = np.arange(slots_per_week)
    observed_counts = np.bincount(periods % slots_per_week, minlength=slots_per_week)
    possible_counts = (periods[-1] - slots) // slots_per_week - (periods[0] - 1 - slots) // slots_per_week
    recent_periods = periods[periods > periods[-1] - RECENT_WEEK_COUNT * slots_per_week]
    is_stray = (
        (possible_counts >= MIN_STRAY_OCCURRENCES)
        & (observed_counts <= np.ceil(MAX_STRAY_FRACTION * possible_counts))
        & (np.bincount(recent_periods % slots_per_week, minlength=slots_per_week) < 2)
    )
    if observed_counts[is_stray].sum() > MAX_STRAY_TIMESTAMP_FRACTION * len(periods):
        is_stray[:] = False
    is_open = np.ones(slots_per_week, bool)
    # Two passes, because closed weekends resemble random gaps in the test for closed nights, and conversely.
    for _ in range(2):
        for groups in (slots % slots_per_day, slots // slots_per_day, slots):
            is_closed = _find_closed_groups(groups, observed_counts * is_open, possible_counts * is_open, is_stray)
            is_open &= ~is_closed[groups]
    return () if is_open.all() else tuple(slots[is_open].tolist())


def _find_closed_groups(groups: Array, observed_counts: Array, possible_counts: Array, is_stray: Array) -> Array:
    """Return a [groups] mask of the groups of slots that are empty more often than random gaps explain.

    Args:
        groups: [slots] the group of each slot of the week.
        observed_counts: [slots] the number of timestamps in each slot.
        possible_counts: [slots] the number of times that each slot occurs in the table's time range.
        is_stray: [slots] whether a slot's timestamps are too few to show that it is open.
    """
    observed_totals = np.bincount(groups, observed_counts)
    possible_totals = np.bincount(groups, possible_counts)
    missing_totals = possible_totals - observed_totals
    occurrence_counts = np.zeros(len(observed_totals))
    np.maximum.at(occurrence_counts, groups, possible_counts)
    is_observed = np.bincount(groups, observed_counts * ~is_stray) > 0
    missing_probability = (missing_totals[is_observed].sum() + 0.5) / (possible_totals[is_observed].sum() + 1)
    # The binomial coefficient of k timestamps in n occurrences is at most (e n / k) ** k.
    log_arrangements = observed_totals * (1 + np.log(possible_totals.clip(1) / observed_totals.clip(1)))
    log_probability = missing_totals * np.log(missing_probability) + log_arrangements
    is_significant = log_probability < np.log(CLOSED_SLOT_SIGNIFICANCE / len(observed_totals))
    return ~is_observed & (occurrence_counts >= MIN_CLOSED_SLOT_OCCURRENCES) & is_significant


def find_closed_timestamps(time_grid: TimeGrid, timestamps: Array) -> Array:
    """Return a mask of the [n] `timestamps` that are in closed slots of `time_grid`."""
    if not time_grid.open_slots:
        return np.zeros(len(timestamps), bool)
    slots = replace(time_grid, open_slots=()).to_periods(timestamps)
    return ~np.isin(slots % (7 * time_grid.slots_per_day), time_grid.open_slots)


def drop_stray_rows(records: Records, timestamps: Array, time_grid: TimeGrid) -> tuple[Records, Array]:
    """Return `records` and their sorted, distinct [n] `timestamps` without those in closed slots, with a warning."""
    is_stray = find_closed_timestamps(time_grid, timestamps)
    if not is_stray.any():
        return records, timestamps
    stray_timestamps = timestamps[is_stray]
    time = time_grid.format_timestamp(stray_timestamps[0])
    emit_warning(
        t"{time}{format_remainder(len(stray_timestamps), 'times')} is in a period that is otherwise closed at the "
        t"frequency {time_grid}, so its rows are omitted. To keep them and count every absent row as 0, fit with "
        t"{Argument('missing', 'zero')}.",
        parameter="df",
        value=time,
    )
    return records[~np.isin(records.times, stray_timestamps)], timestamps[~is_stray]
