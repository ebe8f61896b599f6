"""Recurring periods in which a series never has a value. Nothing identifies their level, so they count as closed."""

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.common.closures import (
    CLOSURE_P_VALUE,
    MAX_OTHER_ZERO_RATE,
    WEEK_COUNT,
    Closures,
    make_holiday_masks,
)
from lagwise.models.common.cohorts import BatchRange
from lagwise.numerics.arrays import Array, count_true
from lagwise.terms.holidays import Holidays

MIN_PHASE_OCCURRENCES = 3
MIN_STRAY_OCCURRENCES = 8  # A phase that occurs this often may have one value, unless that is the latest.
MIN_HOLIDAY_OCCURRENCES = 2
POOLED_HOLIDAY_P_VALUE = 1e-4  # For holidays that occur once each.


def add_unrecorded_closures(
    closures: Closures, panel: Panel, batch_range: BatchRange, holidays: Holidays | None
) -> Closures:
    """Return the batch's `closures`, plus the times of the week and the `holidays` at which a series has no row.

    An excluded row is a row, so excluding a recurring period does not close it.
    """
    time_grid = panel.time_grid
    series = batch_range.series
    rows = np.flatnonzero(panel.row_counts[series] <= panel.last_periods[series] - panel.first_periods[series])
    if not len(rows) or not time_grid.periods_per_week:
        return closures
    series = series[rows]
    periods = batch_range.start + np.arange(batch_range.length)
    is_expected = (periods >= panel.first_periods[series, None]) & (periods <= panel.last_periods[series, None])
    is_expected &= time_grid.is_open(periods)
    ones = np.broadcast_to(np.float32(1), panel.y.shape)
    is_missing = np.isnan(panel.to_grids(series, batch_range.start, batch_range.length, [ones])[0])
    holiday_masks = make_holiday_masks(time_grid, holidays, periods[None])[:, 0] if holidays else None

    phases = closures.phases.copy()
    week_length = time_grid.periods_per_week
    recent = slice(-WEEK_COUNT * week_length, None)
    for cycle_length in sorted({time_grid.periods_per_day, week_length} - {1}):
        is_closed = _detect_unrecorded_phases(
            is_missing[:, recent], is_expected[:, recent], int(periods[recent][0]), cycle_length
        )
        phases[rows] |= np.tile(is_closed, week_length // cycle_length)
        is_expected &= ~is_closed[:, periods % cycle_length]
    closed_holidays = closures.holidays.copy()
    if holiday_masks is not None:
        closed_holidays[rows] |= _detect_unrecorded_holidays(
            is_missing & is_expected, is_expected, holiday_masks, periods // time_grid.periods_per_day
        )
    return Closures(phases=phases, holidays=closed_holidays)


def _detect_unrecorded_phases(is_missing: Array, is_expected: Array, start: int, cycle_length: int) -> Array:
    """Return [series, cycle_length]: the phases that are missing more often than the series' other gaps explain.

    Args:
        is_missing: [series, time] whether a period has no row.
        is_expected: [series, time] whether it is open and within the series' range.
        start: The period of the first column.
        cycle_length: The number of periods in a day or a week.
    """
    padding = ((0, 0), (start % cycle_length, -(start + is_missing.shape[1]) % cycle_length))
    expected = np.pad(is_expected, padding).reshape(len(is_missing), -1, cycle_length)
    recorded = np.pad(is_expected & ~is_missing, padding).reshape(expected.shape)
    occurrence_counts = expected.sum(1)
    value_counts = recorded.sum(1)
    is_latest_recorded = recorded[:, ::-1].argmax(1) == expected[:, ::-1].argmax(1)
    is_stray = (value_counts == 1) & (occurrence_counts >= MIN_STRAY_OCCURRENCES) & ~is_latest_recorded
    is_candidate = (value_counts == 0) | is_stray
    missing_counts = occurrence_counts - value_counts
    missing_rate = ((missing_counts * ~is_candidate).sum(1) + 0.5) / ((occurrence_counts * ~is_candidate).sum(1) + 1)
    probability = missing_rate[:, None] ** missing_counts * np.where(is_stray, occurrence_counts, 1)
    is_significant = (occurrence_counts >= MIN_PHASE_OCCURRENCES) & (probability * cycle_length < CLOSURE_P_VALUE)
    return is_candidate & is_significant & (missing_rate < MAX_OTHER_ZERO_RATE)[:, None]


def _count_gaps(gap_indices: Array) -> Array:
    """Return the [series] number of distinct gaps in the increasing `gap_indices` [series, days], where -1 is none."""
    return np.asarray((np.diff(np.maximum.accumulate(gap_indices, 1), prepend=-1) > 0).sum(1))


def _detect_unrecorded_holidays(is_missing: Array, is_expected: Array, holiday_masks: Array, days: Array) -> Array:
    """Return [series, holidays]: those that never have a row, beyond what the series' other gaps explain.

    Args:
        is_missing: [series, time] whether an expected period has no row.
        is_expected: [series, time] whether a period is open and within the series' range.
        holiday_masks: [holidays, time]
        days: [time] the index of each period's day.
    """
    day_starts = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
    is_expected_day = np.logical_or.reduceat(is_expected, day_starts, 1)
    is_missing_day = is_expected_day & ~np.logical_or.reduceat(is_expected & ~is_missing, day_starts, 1)
    holiday_masks = holiday_masks[:, day_starts]
    is_holiday = holiday_masks.any(0)
    indicators = holiday_masks[:, is_holiday].T.astype(np.float32)
    occurrence_counts = is_expected_day[:, is_holiday] @ indicators
    is_candidate = (occurrence_counts > 0) & (is_missing_day[:, is_holiday] @ indicators == occurrence_counts)
    missing_rate = (count_true(is_missing_day & ~is_holiday) + 0.5) / (count_true(is_expected_day & ~is_holiday) + 1)
    # The holidays within one gap are not independent, so the evidence is the number of gaps that contain one.
    gap_indices = np.where(is_missing_day, (is_expected_day & ~is_missing_day).cumsum(1), -1)
    gap_counts = np.column_stack([_count_gaps(gap_indices[:, mask]) for mask in holiday_masks])
    is_significant = gap_counts >= MIN_HOLIDAY_OCCURRENCES
    is_significant &= missing_rate[:, None] ** gap_counts * len(holiday_masks) < CLOSURE_P_VALUE
    # The Chernoff bound on the probability that random gaps fall on this many of the holidays.
    missing_count = _count_gaps(gap_indices[:, is_holiday]).clip(1)
    expected_count = missing_rate * count_true(is_expected_day & is_holiday)
    pooled_probability = np.minimum(np.e * expected_count / missing_count, 1) ** missing_count
    is_significant |= (pooled_probability < POOLED_HOLIDAY_P_VALUE)[:, None]
    return is_candidate & is_significant & (missing_rate < MAX_OTHER_ZERO_RATE)[:, None]
