"""Calendar axes. Each gives every day an integer key, such as its day of the month or its distance from Easter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.data.holidays import HolidayCalendar
from lagwise.exceptions import ModelFileError
from lagwise.numerics.arrays import Array

NO_KEY = -1000
MONTHLY_AXES = (
    "day_of_month",
    "days_to_month_end",
    "business_day",
    "business_days_to_month_end",
    "nth_weekday",
    "last_weekday",
)
DATE_AXIS = "date"
EASTER_AXIS = "easter"
HOLIDAY_PREFIX = "holiday:"  # The distance from the first day of the holiday.
DAY_OFF_PREFIX = "day_off:"  # The distance from any day of the holiday, or from the day that substitutes for it.
WORKING_WEEKEND_AXIS = "working_weekend"
DAYS_BEFORE_MONTH = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])  # In a leap year.
MIN_OCCURRENCE_GAP = 60  # Days of one holiday that are closer than this belong to one occurrence.
MAX_YEARLY_GAP = 400  # In days, between the occurrences of a holiday that is kept every year.
DEFAULT_WEEKEND = (5, 6)


def compute_easter_days(years: Array) -> Array:
    """Return Western Easter Sunday of each of `years` in days since 1970, by the anonymous Gregorian algorithm."""
    golden = years % 19
    century, year_of_century = np.divmod(years, 100)
    epact = (19 * golden + century - century // 4 - (century - (century + 8) // 25 + 1) // 3 + 15) % 30
    to_sunday = (32 + 2 * (century % 4) + 2 * (year_of_century // 4) - epact - year_of_century % 4) % 7
    correction = (golden + 11 * epact + 22 * to_sunday) // 451
    march_first = ((years - 1970) * 12 + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    return march_first + 21 + epact + to_sunday - 7 * correction


def compute_nearest_offsets(days: Array, anchors: Array) -> Array:
    """Return each of `days` minus the nearest of the sorted `anchors`; `NO_KEY` if there are none."""
    if not len(anchors):
        return np.full(days.shape, NO_KEY)
    return days - anchors[((anchors[1:] + anchors[:-1]) // 2).searchsorted(days)]


@dataclass(frozen=True)
class CalendarDays:
    """The consecutive days from `first_day` on, counted from 1970, and their keys on each axis."""

    first_day: int
    day_count: int
    calendar: HolidayCalendar | None

    @cached_property
    def days(self) -> Array:
        return np.arange(self.first_day, self.first_day + self.day_count)

    @cached_property
    def _months(self) -> tuple[Array, Array, Array]:
        """Each day's month since 1970, and the first day of that month and of the next."""
        months = self.days.astype("M8[D]").astype("M8[M]").astype(np.int64)
        boundaries = np.arange(months[0], months[-1] + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
        return months, boundaries[months - months[0]], boundaries[months - months[0] + 1]

    @cached_property
    def weekend(self) -> tuple[int, ...]:
        """The non-working weekdays at the last day."""
        return self.calendar.get_weekend(int(self.days[-1])) if self.calendar else DEFAULT_WEEKEND

    @cached_property
    def is_weekend(self) -> Array:
        return self._make_weekend_mask(self.days)

    def _make_weekend_mask(self, days: Array) -> Array:
        return self.calendar.make_weekend_mask(days) if self.calendar else np.isin((days + 3) % 7, DEFAULT_WEEKEND)

    @cached_property
    def is_public_holiday(self) -> Array:
        mask = np.zeros(self.day_count, bool)
        if self.calendar:
            indices = np.concatenate([[-1], *self.calendar.get_holiday_days(*self._range).values()]) - self.first_day
            mask[indices[1:][(indices[1:] >= 0) & (indices[1:] < self.day_count)]] = True
        return mask

    @property
    def _range(self) -> tuple[int, int]:
        return self.first_day - 2 * MIN_OCCURRENCE_GAP, self.first_day + self.day_count + MAX_YEARLY_GAP

    @cached_property
    def days_off(self) -> dict[str, Array]:
        """The days of each holiday of every category, with those that substitute for it."""
        return self.calendar.get_candidate_days(*self._range) if self.calendar else {}

    @cached_property
    def anchors(self) -> dict[str, Array]:
        """The first day of each occurrence of Easter and of each holiday, by axis."""
        years = np.array(self._range, "M8[D]").astype("M8[Y]").astype(np.int64) + 1970
        anchors = {EASTER_AXIS: compute_easter_days(np.arange(years[0], years[1] + 1))}
        for name, days in (self.calendar.get_candidate_days(*self._range, False) if self.calendar else {}).items():
            anchors[HOLIDAY_PREFIX + name] = days[np.append(True, days[1:] - days[:-1] > MIN_OCCURRENCE_GAP)]
        return anchors

    @cached_property
    def movable_axes(self) -> list[str]:
        """Easter, and the yearly holidays whose date varies by over a week and does not follow Easter."""
        axes = [EASTER_AXIS]
        for axis, days in self.anchors.items():
            gaps = days[1:] - days[:-1]
            if not any(abs((gap + 180) % 365.25 - 180) > 7 for gap in gaps.tolist()):
                continue
            is_yearly = np.diff(days, prepend=self.first_day, append=self._range[1]).max() <= MAX_YEARLY_GAP
            if is_yearly and np.ptp(compute_nearest_offsets(days, self.anchors[EASTER_AXIS])):
                axes.append(axis)
        return axes

    def compute_keys(self, axis: str) -> Array:
        """Return the key of each day on `axis`."""
        days = self.days
        months, month_starts, month_ends = self._months
        if axis == EASTER_AXIS or axis.startswith(HOLIDAY_PREFIX):
            return compute_nearest_offsets(days, self.anchors.get(axis, days[:0]))
        if axis.startswith(DAY_OFF_PREFIX):
            return compute_nearest_offsets(days, self.days_off.get(axis.removeprefix(DAY_OFF_PREFIX), days[:0]))
        match axis:
            case "day_of_month":
                return days - month_starts + 1
            case "days_to_month_end":
                return month_ends - 1 - days
            case "business_day":
                return self._count_business_days(month_starts, days + 1)
            case "business_days_to_month_end":
                return self._count_business_days(days + 1, month_ends)
            case "date":
                return DAYS_BEFORE_MONTH[months % 12] + days - month_starts
            case "nth_weekday":
                return (days - month_starts) // 7 * 7 + (days + 3) % 7
            case "last_weekday":
                return np.where(month_ends - days <= 7, (days + 3) % 7, NO_KEY)
            case "nth_weekday_of_month":
                return months % 12 * 35 + self.compute_keys("nth_weekday")
            case "last_weekday_of_month":
                return np.where(month_ends - days <= 7, months % 12 * 7 + (days + 3) % 7, NO_KEY)
            case "working_weekend":
                working_days = self.calendar.get_working_weekend_days(*self._range) if self.calendar else days[:0]
                return np.where(np.isin(days, working_days), 0, NO_KEY)
        raise ModelFileError(f"The calendar axis {axis!r} is unknown. Upgrade lagwise.", value=axis)

    def _count_business_days(self, first_days: Array, end_days: Array) -> Array:
        """Return the number of weekdays from `first_days` up to `end_days`, and `NO_KEY` on weekends."""
        start = first_days.min()
        workday_counts = np.r_[0, (~self._make_weekend_mask(np.arange(start, end_days.max() + 1))).cumsum()]
        return np.where(self.is_weekend, NO_KEY, workday_counts[end_days - start] - workday_counts[first_days - start])

    def get_cause(self, axis: str) -> str:
        """Return the column of `explain` that an effect on `axis` belongs to."""
        if axis in MONTHLY_AXES:
            return "monthly"
        is_holiday = axis in (EASTER_AXIS, WORKING_WEEKEND_AXIS) or axis.startswith((HOLIDAY_PREFIX, DAY_OFF_PREFIX))
        return "holidays" if is_holiday and self.calendar else "yearly"
