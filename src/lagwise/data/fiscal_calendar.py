"""The arithmetic of 4-4-5 calendars, whose months are whole weeks. A day is an index from 1970-01-01."""

from dataclasses import dataclass

import numpy as np

from lagwise.numerics.arrays import Array

FISCAL_YEAR_DAYS = 364
MEAN_YEAR_DAYS = 365.2425
WEEK_PATTERNS = ((4, 4, 5), (4, 5, 4), (5, 4, 4))


@dataclass(frozen=True, kw_only=True)
class FiscalCalendar:
    """Years of twelve months, which are numbered consecutively. A 53rd week belongs to the last month of its year.

    Attributes:
        week_counts: The number of weeks in each month of a quarter.
        first_day: A day on which a year starts or, with `year_anchor`, any day of that weekday.
        year_anchor: A month, from 0, and a number of days from its start. Each year starts on the first matching
            weekday from that date on. If it is empty, every year has 52 weeks.
    """

    week_counts: tuple[int, ...]
    first_day: int
    year_anchor: tuple[int, ...]

    @property
    def _month_offsets(self) -> Array:
        """[12]: the days from the start of a year to the start of each month."""
        return 7 * np.cumsum([0, *(4 * self.week_counts)[:-1]])

    def _compute_year_starts(self, years: Array) -> Array:
        if not self.year_anchor:
            return self.first_day + FISCAL_YEAR_DAYS * years
        month, day_offset = self.year_anchor
        anchors = np.asarray(12 * years + month).astype("M8[M]").astype("M8[D]").astype(np.int64) + day_offset
        return anchors + (self.first_day - anchors) % 7

    def compute_first_days(self, months: Array) -> Array:
        """Return the first day of each of the fiscal `months`."""
        return self._compute_year_starts(months // 12) + self._month_offsets[months % 12]

    def find_months(self, days: Array) -> Array:
        """Return the fiscal month that contains each of `days`."""
        year_length = MEAN_YEAR_DAYS if self.year_anchor else FISCAL_YEAR_DAYS
        years = ((days - self._compute_year_starts(np.array(0))) // year_length).astype(np.int64)
        years = years - (days < self._compute_year_starts(years)) + (days >= self._compute_year_starts(years + 1))
        return 12 * years + self._month_offsets.searchsorted(days - self._compute_year_starts(years), "right") - 1
