"""Tests of whether a change recurs on the calendar, in which case it is a season and not an event."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan

MIN_RECURRING_FRACTION = 0.4  # Of a change's size, in another year.
MAX_ANCHOR_DISTANCE = 62  # In days, between a change and the movable holiday that it may follow.


class RecurrenceTest:
    """Compares the changes of one series with the same time in its other years."""

    def __init__(self, values: Array, scales: TimeScales, grid: CalendarGrid | None) -> None:
        self.values = values
        self.scales = scales
        self.grid = grid

    @cached_property
    def _cumulative(self) -> Array:
        """[2, time + 1]: the sum and the number of the values before each column."""
        cumulative = np.zeros((2, len(self.values) + 1))
        cumulative[0, 1:] = fill_nan(self.values)
        cumulative[1, 1:] = self.values == self.values
        return cumulative.cumsum(1)

    def _compute_means(self, starts: Array, ends: Array) -> Array:
        totals = self._cumulative.take(ends, 1, mode="clip") - self._cumulative.take(starts, 1, mode="clip")
        return divide_quietly(totals[0], totals[1])

    def _list_lags(self, start: int) -> Iterator[Array]:
        """Yield the lags to the same time in the other years: by date, and from each nearby movable holiday."""
        year = self.scales.year
        years = np.arange(-int(start / year), int((len(self.values) - start) / year) + 1)
        yield (years[years != 0] * year).round().astype(np.int64)
        if self.grid:
            days = self.grid.days
            day = days.first_day + int(self.grid.day_indices[start // self.scales.day, 0])
            for axis in days.movable_axes:
                offsets = days.anchors[axis] - day
                nearest = offsets[np.abs(offsets).argmin()]
                if abs(nearest) <= MAX_ANCHOR_DISTANCE:
                    day_lags = offsets[offsets != nearest] - nearest
                    yield (day_lags * (year / 365.2425 / self.scales.day)).round().astype(np.int64) * self.scales.day

    def detect_recurrence(self, start: int, length: int, size: float) -> tuple[bool, int]:
        """Return whether at least half of the other years have a like change, and how many years can be compared."""
        scales = self.scales
        if scales.year < 2 or len(self.values) <= scales.year:
            return False, 0
        length = min(length, 2 * scales.window)
        # Weekdays move a holiday by up to three days, and a season may start a week early or late.
        tolerance = 1 if scales.year < 100 else 3 if length < scales.window else 7
        shifts = np.arange(-tolerance, tolerance + 1) * scales.day
        year_count = 0
        for lags in self._list_lags(start):
            starts = start + lags[:, None] + shifts
            contrasts = self._compute_means(starts, starts + length) - self._compute_means(
                starts - scales.window, starts
            )
            is_observed = contrasts[:, tolerance] == contrasts[:, tolerance]
            recurring_count = np.count_nonzero((contrasts[is_observed] / size > MIN_RECURRING_FRACTION).any(1))
            observed_count = np.count_nonzero(is_observed)
            year_count = max(year_count, int(observed_count))
            if recurring_count and 2 * recurring_count >= observed_count:
                return True, year_count
        return False, year_count
