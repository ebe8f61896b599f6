"""Recurring periods in which a series is closed. They are left out of the fit, and forecast as zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.data.time_grid import TimeGrid
from lagwise.numerics.arrays import Array, count_true, set_nan
from lagwise.terms.holidays import Holidays
from lagwise.terms.rows import Rows

WEEK_COUNT = 12  # A time of the week is closed if it has been zero for this many weeks, or for all of its history.
CLOSURE_P_VALUE = 0.003
MAX_OTHER_ZERO_RATE = 0.25  # A series with a higher rate of zeros in its open periods has no closures.
LAUNCH_P_VALUE = 1e-4
NEWLY_CLOSED_WEEK_COUNT = 4  # A whole weekday is closed after this many weeks,
MAX_REGULAR_ZERO_RATE = 0.05  # if the series has at most this many zero days for each open one.
MIN_REOPENED_WEEK_COUNT = 3  # A weekday that has been open less often than this has not reopened.


@dataclass(frozen=True)
class Closures:
    """The times of the week and the holidays at which each series has always been zero or has had no value."""

    phases: Array  # [series, periods per week], indexed by the period modulo that length
    holidays: Array  # [series, holiday names]

    @classmethod
    def make_empty(cls, series_count: int, phase_count: int = 1, holiday_count: int = 0) -> Self:
        """Return the closures of series that are always open."""
        return cls(
            phases=np.zeros((series_count, phase_count), bool), holidays=np.zeros((series_count, holiday_count), bool)
        )

    @classmethod
    def concatenate_series(cls, parts: Sequence[Self]) -> Self:
        """Return the closures of all the series of `parts`."""
        return cls(
            phases=np.concatenate([part.phases for part in parts]),
            holidays=np.concatenate([part.holidays for part in parts]),
        )

    def select_series(self, rows: Array) -> Closures:
        """Return the closures of the series at `rows`."""
        return Closures(phases=self.phases[rows], holidays=self.holidays[rows])

    @property
    def is_ever_closed(self) -> Array:
        """[series]"""
        return np.asarray(self.phases.any(1) | self.holidays.any(1))

    def compute_mask(self, time_grid: TimeGrid, holidays: Holidays | None, periods: Array) -> Array:
        """Return whether each series is closed in `periods` [series or 1, time]."""
        phase = periods % self.phases.shape[1]
        is_closed = self.phases.take(phase[0], 1) if len(phase) == 1 else np.take_along_axis(self.phases, phase, 1)
        if holidays and self.holidays.any():
            is_closed |= (self.holidays.T[..., None] & make_holiday_masks(time_grid, holidays, periods)).any(0)
        return is_closed


def make_holiday_masks(time_grid: TimeGrid, holidays: Holidays, periods: Array) -> Array:
    """Return [holiday names, *periods.shape]: whether each period contains each holiday."""
    columns = holidays.columns(Rows(time_grid=time_grid, period=periods))
    return np.array(list(columns.values())) > 0


def _test_always_zero(
    zero_counts: Array, value_counts: Array, other_counts: tuple[Array, Array], repeat_counts: Array
) -> Array:
    """Return [series, groups]: whether a group of periods is all zero, beyond what other zeros make probable.

    Args:
        zero_counts: The number of zeros in each group.
        value_counts: The number of values in each group.
        other_counts: Each series' number of zeros and of values outside the groups.
        repeat_counts: The number of independent occurrences of each group.
    """
    zero_rate = ((other_counts[0] + 0.5) / (other_counts[1] + 1))[:, None]
    is_significant = (repeat_counts >= 2) & (zero_rate**repeat_counts < CLOSURE_P_VALUE)
    return (zero_counts == value_counts) & is_significant & (zero_rate < MAX_OTHER_ZERO_RATE)


def detect_and_mask_closures(y: Array, start: int, time_grid: TimeGrid, holidays: Holidays | None) -> Closures:
    """Return the closures of `y` [series, time], and set their zeros, and those before a launch, to NaN in place."""
    week_length = max(time_grid.periods_per_week, 1)
    closures = Closures.make_empty(len(y), week_length, len(holidays.names) if holidays else 0)
    rows = np.flatnonzero(count_true(y == 0) >= 2)
    if not len(rows):
        return closures
    values = y[rows]
    periods = np.arange(start, start + y.shape[1])[None]
    _mask_before_launch(values)
    if week_length > 1:
        closures.phases[rows] = _detect_weekly_closures(values, start, time_grid)
        if closures.phases.any():
            set_nan(values, closures.compute_mask(time_grid, None, periods)[rows] & (values == 0))
    if holidays:
        holiday_masks = make_holiday_masks(time_grid, holidays, periods)[:, 0]
        closures.holidays[rows] = _detect_closed_holidays(values, holiday_masks, time_grid.periods_per_day)
        if closures.holidays.any():
            set_nan(values, closures.compute_mask(time_grid, holidays, periods)[rows] & (values == 0))
    y[rows] = values
    return closures


def _detect_closed_phases(y: Array, start: int, week_length: int) -> Array:
    recent = y[:, -WEEK_COUNT * week_length :]
    first_phase = (start + y.shape[1] - recent.shape[1]) % week_length
    padding = ((0, 0), (first_phase, -(first_phase + recent.shape[1]) % week_length))
    weeks = np.pad(recent, padding, constant_values=np.nan).reshape(len(y), -1, week_length)
    zero_counts = (weeks == 0).sum(1)
    value_counts = (~np.isnan(weeks)).sum(1)
    is_open = zero_counts < value_counts
    other_counts = (zero_counts * is_open).sum(1), (value_counts * is_open).sum(1)
    return _test_always_zero(zero_counts, value_counts, other_counts, value_counts)


def _to_day_maxima(y: Array, start: int, time_grid: TimeGrid) -> Array:
    """Return [series, weeks, weekdays]: the largest magnitude of each day of `y`, padded to whole weeks with NaN."""
    day_length = time_grid.periods_per_day
    week_length = time_grid.periods_per_week
    padding = ((0, 0), (start % week_length, -(start + y.shape[1]) % week_length))
    padded = np.pad(np.abs(y), padding, constant_values=np.nan)
    days = padded.reshape(len(y), -1, week_length // day_length, day_length)
    return days[..., 0] if day_length == 1 else np.fmax.reduce(days, 3)


def _detect_newly_closed_days(day_maxima: Array) -> Array:
    """Return [series, weekdays]: whether a day has been zero for the last few weeks, in a series with few zero days."""
    is_zero = day_maxima[:, -WEEK_COUNT:] == 0
    is_open = day_maxima[:, -WEEK_COUNT:] > 0
    run_lengths = (is_zero[:, ::-1] & (is_open[:, ::-1].cumsum(1) == 0)).sum(1)
    is_closed = run_lengths >= NEWLY_CLOSED_WEEK_COUNT
    open_count = is_open.sum((1, 2))
    zero_rate = (is_zero.sum((1, 2)) - (run_lengths * is_closed).sum(1) + 0.5) / (open_count + 1)
    has_open_day = (run_lengths == 0).any(1)
    return is_closed & (has_open_day & (zero_rate < MAX_REGULAR_ZERO_RATE))[:, None]


def _find_formerly_closed_days(day_maxima: Array) -> Array:
    """Return [series, weeks, weekdays]: the zeros of a weekday that was closed at first, and has since opened."""
    is_zero = day_maxima == 0
    open_counts = (day_maxima > 0).cumsum(1, dtype=np.int32)
    is_early = is_zero & (open_counts < MIN_REOPENED_WEEK_COUNT)
    was_closed = (is_early.sum(1) >= NEWLY_CLOSED_WEEK_COUNT) & (open_counts[:, -1] >= MIN_REOPENED_WEEK_COUNT)
    is_early &= was_closed[:, None]
    zero_rate = (is_zero & ~is_early).sum((1, 2)) / open_counts[:, -1].sum(1).clip(1)
    return is_early & (zero_rate < MAX_REGULAR_ZERO_RATE)[:, None, None]


def _detect_weekly_closures(y: Array, start: int, time_grid: TimeGrid) -> Array:
    """Return [series, periods per week]: the closed phases. Set the zeros of formerly closed days to NaN in place."""
    phases = _detect_closed_phases(y, start, time_grid.periods_per_week)
    day_maxima = _to_day_maxima(y, start, time_grid)
    # Every day of the week of sparse counts has zeros, so they are skipped.
    rows = np.flatnonzero((day_maxima[:, -WEEK_COUNT:] == 0).any(1).sum(1) < day_maxima.shape[2])
    if len(rows):
        day_length = time_grid.periods_per_day
        phases[rows] |= _detect_newly_closed_days(day_maxima[rows]).repeat(day_length, 1)
        was_closed = _find_formerly_closed_days(day_maxima[rows]).reshape(len(rows), -1).repeat(day_length, 1)
        first = start % time_grid.periods_per_week
        y[rows] = np.where(was_closed[:, first : first + y.shape[1]], np.nan, y[rows])
    return phases


def _detect_closed_holidays(y: Array, holiday_masks: Array, periods_per_day: int) -> Array:
    is_holiday = holiday_masks.any(0)
    is_zero = y == 0
    is_present = ~np.isnan(y)
    indicators = holiday_masks[:, is_holiday].T.astype(np.float32)
    zero_counts = is_zero[:, is_holiday] @ indicators
    value_counts = is_present[:, is_holiday] @ indicators
    other_counts = count_true(is_zero & ~is_holiday), count_true(is_present & ~is_holiday)
    return _test_always_zero(zero_counts, value_counts, other_counts, value_counts // periods_per_day)


def _mask_before_launch(y: Array) -> None:
    """Set leading zeros to NaN if there are far too many for the series' later rate of zeros."""
    is_zero = y == 0
    is_present = ~np.isnan(y)
    first_nonzero = (is_present & ~is_zero).argmax(1).astype(np.int32)
    is_leading = np.arange(y.shape[1], dtype=np.int32) < first_nonzero[:, None]
    leading_count = count_true(is_zero & is_leading)
    later_count = count_true(is_present & ~is_leading)
    zero_rate = (count_true(is_zero & ~is_leading) + 1) / (later_count + 2)
    set_nan(
        y,
        is_leading
        & ((count_true(is_present & ~is_zero) >= 2) & (later_count >= 3) & (zero_rate**leading_count < LAUNCH_P_VALUE))[
            :, None
        ],
    )


def merge_holiday_closures(
    previous: Closures, current: Closures, y: Array, start: int, time_grid: TimeGrid, holidays: Holidays | None
) -> Closures:
    """Return `current` plus the `previous` holidays that `y` does not contradict, and mask those in `y`."""
    if holidays is None or not previous.holidays.any():
        return current
    periods = np.arange(start, start + y.shape[1])[None]
    has_opened = (np.abs(y) > 0) @ make_holiday_masks(time_grid, holidays, periods)[:, 0].T
    closures = Closures(phases=current.phases, holidays=current.holidays | previous.holidays & ~has_opened)
    y[closures.compute_mask(time_grid, holidays, periods) & (y == 0)] = np.nan
    return closures
