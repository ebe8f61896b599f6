"""The calendar of a grid of periods: the days that each of its units covers."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from lagwise.data.holidays import HolidayCalendar
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import DAY, WEEK
from lagwise.models.preprocessing.calendar_axes import CalendarDays
from lagwise.numerics.arrays import Array


def supports_calendar_effects(time_grid: TimeGrid) -> bool:
    """Return whether the periods of `time_grid` are weeks, days or parts of days."""
    return bool(time_grid.periods_per_week) or (time_grid.kind == "fixed" and time_grid.period_length == WEEK)


@dataclass(frozen=True)
class CalendarGrid:
    """The periods from `start` on, in whole days. A unit is a day or, in weekly data, a period."""

    time_grid: TimeGrid
    start: int
    length: int
    calendar: HolidayCalendar | None

    @cached_property
    def _unit_days(self) -> Array:
        periods = np.arange(self.start, self.start + self.length, self.time_grid.periods_per_day)
        first_days = self.time_grid.to_local_starts(periods) // DAY
        return first_days[:, None] + np.arange(1 if self.time_grid.periods_per_week else 7)

    @cached_property
    def days(self) -> CalendarDays:
        first_day = int(self._unit_days[0, 0])
        return CalendarDays(first_day, int(self._unit_days[-1, -1]) + 1 - first_day, self.calendar)

    @cached_property
    def day_indices(self) -> Array:
        """[units, days per unit]: indices into `days`."""
        return self._unit_days - self.days.first_day

    @cached_property
    def _key_cache(self) -> dict[str, Array]:
        return {}

    def get_keys(self, axis: str) -> Array:
        """Return [units, days per unit]: the key of each day on `axis`."""
        if axis not in self._key_cache:
            self._key_cache[axis] = self.days.compute_keys(axis)[self.day_indices]
        return self._key_cache[axis]

    def make_rule_mask(self, axis: str, first_key: int, last_key: int) -> Array:
        """Return whether each unit has a day whose key is in the range. A range of dates may wrap past December."""
        keys = self.get_keys(axis)
        if first_key == last_key and keys.shape[1] == 1:
            return np.asarray(keys[:, 0] == first_key)
        if first_key > last_key:
            return ((keys >= first_key) | (keys <= last_key)).any(1)
        return ((keys >= first_key) & (keys <= last_key)).any(1)

    def expand_units(self, values: Array) -> Array:
        """Return `values` [..., units] repeated for each period of its unit."""
        periods_per_day = self.time_grid.periods_per_day
        return values if periods_per_day == 1 else values.repeat(periods_per_day, -1)


@lru_cache(maxsize=8)
def get_calendar_grid(time_grid: TimeGrid, start: int, length: int, calendar: HolidayCalendar | None) -> CalendarGrid:
    """Return the grid, which the batches of a cohort share."""
    return CalendarGrid(time_grid, start, length, calendar)
