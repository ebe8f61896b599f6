"""The time grid of a table: which periods exist, and the timestamp that labels each.

A *timestamp* is a value of the time column as an integer: a step number, or microseconds since 1970 (in UTC if the
table has a time zone). A *period* is an index that counts the open slots of local time, so a lag of one day is a
constant number of periods, across weekends and daylight saving time (DST) transitions.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal

import numpy as np

from lagwise.data.durations import GridKind, format_duration, parse_duration
from lagwise.data.fiscal_calendar import FiscalCalendar
from lagwise.data.timezones import (
    DAY,
    EPOCH,
    FRIDAY,
    HOUR,
    WEEK,
    compute_utc_offsets,
    resolve_timezone,
    to_utc_instants,
)
from lagwise.exceptions import Argument, ParameterError
from lagwise.numerics.arrays import Array

MONDAY = 4 * DAY  # The timestamp of the first Monday of 1970.
YEAR_DAYS = 365.2425
MONTH_END = 31
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
DAY_ROUNDING_TOLERANCE = 0.25  # Months are rounded up to whole days, unless the fraction of a day is at most this.
MAX_DST_SHIFT = 2 * HOUR


def to_month_index(local_times: Array) -> Array:
    """Return the number of months since January 1970, with the shape of `local_times`."""
    return local_times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def compute_month_starts(month_indices: Array) -> Array:
    """Return the local time at which each month starts, with the shape of `month_indices`."""
    return month_indices.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def format_timestamp(timestamp: int, has_dates: bool, timezone: str | None) -> str:
    """Return `timestamp` as text for a message: a step number, or an ISO date or time in `timezone`."""
    if not has_dates:
        return str(timestamp)
    if timezone:
        instant = EPOCH + timedelta(microseconds=int(timestamp))
        return instant.astimezone(resolve_timezone(timezone)).isoformat(" ")
    text = str(np.datetime64(int(timestamp), "us"))
    return text.replace("T", " ").removesuffix(".000000").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class TimeGrid:
    """A regular grid of periods. The conversion methods are elementwise, and preserve the shape of their input.

    Attributes:
        kind: The unit of `period_length` and `offset`: steps, microseconds ("fixed"), months or half months.
        period_length: The length of a period.
        offset: The phase of the grid, below `period_length`. On a fixed grid it is measured from a Monday.
        label_day: For months, the day that labels a period. A shorter month uses its last day. For half
            months, the day that labels the second half.
        weekend_roll: For months, whether a label on a weekend moves forward (1) or backward (-1) to a weekday.
        label_time: For months, the label's time of day in microseconds.
        open_slots: The slots of the week that exist, counted from Monday. Empty if all exist.
        timezone: The name of the time zone, if there is one.
        utc_offset: The constant offset from UTC of a grid that ignores the DST transitions of `timezone`.
        is_end_labeled: Whether a label is its period's last day, as opposed to its first. None follows the convention
            for the label's day.
        first_label_day: For half months, the day that labels the first half.
        week_counts: For fiscal months, the weeks in each month of a quarter; otherwise empty. `offset` is then the
            calendar's `first_day`. See `FiscalCalendar`.
        year_anchor: For fiscal months, the rule that inserts 53rd weeks.
    """

    kind: GridKind
    period_length: int
    offset: int = 0
    label_day: int = 1
    weekend_roll: int = 0
    label_time: int = 0
    open_slots: tuple[int, ...] = ()
    timezone: str | None = None
    utc_offset: int | None = None
    is_end_labeled: bool | None = None
    first_label_day: int = 1
    week_counts: tuple[int, ...] = ()
    year_anchor: tuple[int, ...] = ()

    @property
    def has_dates(self) -> bool:
        """Whether periods have dates, as opposed to step numbers."""
        return self.kind != "steps"

    @property
    def has_weekdays(self) -> bool:
        """Whether a day is an integer number of periods."""
        return self.kind == "fixed" and DAY % self.period_length == 0

    @property
    def has_uneven_periods(self) -> bool:
        """Whether the periods are half months or fiscal months, whose lengths differ by up to a quarter or more."""
        return self.kind == "half_months" or bool(self.week_counts)

    @property
    def is_hourly_or_finer(self) -> bool:
        """Whether a period is at most an hour, so that a DST transition repeats or skips entire periods."""
        return self.kind == "fixed" and self.period_length <= HOUR

    @property
    def periods_per_day(self) -> int:
        """The number of periods in a day; 1 for daily and coarser grids."""
        return len(self._open_day_slots) if self.has_weekdays else 1

    @property
    def periods_per_week(self) -> int:
        """The number of periods in a week; 0 unless `has_weekdays`."""
        return len(self._open_weekdays) * self.periods_per_day if self.has_weekdays else 0

    @property
    def periods_per_year(self) -> float:
        """The number of periods in a year; 0 for step numbers."""
        if self.has_weekdays:
            return self.periods_per_week * YEAR_DAYS / 7
        return {"steps": 0, "months": 12, "half_months": 24, "fixed": YEAR_DAYS * DAY}[self.kind] / self.period_length

    @property
    def slots_per_day(self) -> int:
        """The number of slots in a day, open or closed."""
        return DAY // self.period_length

    @cached_property
    def _open_weekdays(self) -> Array:
        """The sorted weekdays that have an open slot."""
        if not self.open_slots:
            return np.arange(7)
        return np.unique(np.array(self.open_slots) // self.slots_per_day)

    @cached_property
    def _open_day_slots(self) -> Array:
        """The sorted slots of the day that are open on at least one weekday."""
        if not self.open_slots:
            return np.arange(self.slots_per_day)
        return np.unique(np.array(self.open_slots) % self.slots_per_day)

    @cached_property
    def _fiscal_calendar(self) -> FiscalCalendar:
        return FiscalCalendar(week_counts=self.week_counts, first_day=self.offset, year_anchor=self.year_anchor)

    @property
    def _labels_end(self) -> bool:
        """Whether a label is its period's last day. By convention, a month end or a weekly Friday to Sunday is."""
        if self.is_end_labeled is not None:
            return self.is_end_labeled
        if self.kind in ("months", "half_months"):
            return self.label_day == MONTH_END
        return self.kind == "fixed" and self.period_length % WEEK == 0 and self.offset % WEEK >= FRIDAY * DAY

    @property
    def _label_offset(self) -> int:
        """The distance from the start of a period to its label, in the unit of `period_length`."""
        return (self.period_length - (1 if self.kind == "months" else DAY)) * self._labels_end

    def to_local_time(self, timestamps: Array) -> Array:
        """Return the local time of each timestamp."""
        if self.timezone is None:
            return timestamps
        if self.utc_offset is None:
            return timestamps + compute_utc_offsets(timestamps, self.timezone)
        return timestamps + self.utc_offset

    def to_periods(self, timestamps: Array) -> Array:
        """Return the period that contains each timestamp."""
        local_times = self.to_local_time(timestamps)
        if self.week_counts:
            return self._fiscal_calendar.find_months(local_times // DAY)
        if self.kind == "half_months":
            periods = 2 * to_month_index(local_times)
            return periods - 1 + sum(local_times >= self.to_local_starts(periods + half) for half in range(2))
        if self.kind == "months":
            return (to_month_index(local_times) - self.offset + self._label_offset) // self.period_length
        slots = local_times - (self.offset + MONDAY * self.has_dates - self._label_offset)
        slots //= self.period_length
        if not self.open_slots:
            return slots
        days, day_slots = np.divmod(slots, self.slots_per_day)
        open_days = days // 7 * len(self._open_weekdays) + np.searchsorted(self._open_weekdays, days % 7)
        return np.asarray(open_days * len(self._open_day_slots) + np.searchsorted(self._open_day_slots, day_slots))

    def to_local_labels(self, periods: Array) -> Array:
        """Return the local time, or the step number, that labels each period."""
        if self.week_counts:
            end_count = int(self._labels_end)
            return (self._fiscal_calendar.compute_first_days(periods + end_count) - end_count) * DAY + self.label_time
        if self.kind in ("months", "half_months"):
            return self._to_month_labels(periods)
        slots = periods
        if self.open_slots:
            open_slot_count = len(self._open_day_slots)
            weeks, weekday_indices = np.divmod(periods // open_slot_count, len(self._open_weekdays))
            days = 7 * weeks + self._open_weekdays[weekday_indices]
            slots = days * self.slots_per_day + self._open_day_slots[periods % open_slot_count]
        return slots * self.period_length + self.offset + MONDAY * self.has_dates

    def _to_unrolled_label_days(self, periods: Array) -> Array:
        """Return the day that labels each period of a grid of months or half months, before `weekend_roll`."""
        label_days: Array | int = self.label_day
        if self.kind == "half_months":
            months = periods // 2
            label_days = np.where(periods % 2, self.label_day, self.first_label_day)
        else:
            months = periods * self.period_length + self.offset
        first_days = compute_month_starts(months) // DAY
        return np.minimum(first_days + label_days, compute_month_starts(months + 1) // DAY) - 1

    def _to_month_labels(self, periods: Array) -> Array:
        """Return the local time that labels each period of a grid of months or half months."""
        days = self._to_unrolled_label_days(periods)
        if self.weekend_roll:
            roll: Literal["forward", "backward"] = "forward" if self.weekend_roll > 0 else "backward"
            days = np.busday_offset(days.astype("datetime64[D]"), 0, roll).astype(np.int64)
        return np.asarray(days * DAY + self.label_time)

    def to_local_starts(self, periods: Array) -> Array:
        """Return the local time at which each period starts."""
        if self.week_counts:
            return self._fiscal_calendar.compute_first_days(periods) * DAY
        if self.kind == "half_months":
            end_count = int(self._labels_end)
            return (self._to_unrolled_label_days(periods - end_count) + end_count) * DAY
        if self.kind == "months":
            return compute_month_starts(periods * self.period_length + self.offset - self._label_offset)
        return self.to_local_labels(periods) - self._label_offset

    def to_timestamps(self, periods: Array) -> Array:
        """Return the timestamp that labels each period; the earlier one if a DST transition repeats the label."""
        local_labels = self.to_local_labels(periods)
        if self.timezone is None:
            return local_labels
        if self.utc_offset is None:
            return to_utc_instants(local_labels, self.timezone)[0]
        return local_labels - self.utc_offset

    def is_open(self, periods: Array) -> Array:
        """Return False for a slot that is open only on other weekdays, such as a shop's Saturday evening."""
        if not self.open_slots:
            return np.ones(periods.shape, bool)
        week_slots = (self.to_local_labels(periods) - MONDAY) % WEEK // self.period_length
        return np.isin(week_slots, self.open_slots)

    def is_existing(self, periods: Array) -> Array:
        """Return whether each period is open and is not skipped by a DST transition."""
        return self.is_open(periods) & (self.to_periods(self.to_timestamps(periods)) == periods)

    def count_periods(self, duration: str, parameter: str) -> int:
        """Return the number of periods in `duration`. Days and weeks count open ones. Errors name `parameter`."""
        kind, length = parse_duration(duration, parameter)
        if self.has_weekdays and kind == "fixed" and length % DAY == 0:
            if length % WEEK == 0:
                return length // WEEK * self.periods_per_week
            return length // DAY * self.periods_per_day
        if kind == "months" and self.kind == "fixed":
            day_count = length / 12 * self.periods_per_year / self.periods_per_day
            return int(np.ceil(day_count - DAY_ROUNDING_TOLERANCE)) * self.periods_per_day or 1
        if kind == "months" and self.kind == "half_months":
            return 2 * length
        if kind != self.kind or length % self.period_length:
            raise ParameterError(
                t"{Argument(parameter, duration)} is not a multiple of the period length, which is "
                t"{format_duration(self.kind, self.period_length)}. Pass a number of periods instead."
            )
        return length // self.period_length

    def compute_next_timestamps(self, origins: Array, period_count: int, is_duration: bool) -> tuple[Array, Array]:
        """Return the timestamps that follow each origin.

        Args:
            origins: [origins] timestamps.
            period_count: The length of the horizon.
            is_duration: If False, the horizon is the next `period_count` timestamps that exist. If True, it is all
                that exist in the next `period_count` periods, which a DST transition makes fewer or more.

        Returns:
            The [origins, steps] timestamps, and an [origins, steps] mask of those in the horizon, which come first.
        """
        observes_dst = self.timezone is not None and self.utc_offset is None and self.is_hourly_or_finer
        margin = MAX_DST_SHIFT // self.period_length if observes_dst else 0
        max_step = period_count
        if self.open_slots:
            max_step = (period_count // len(self.open_slots) + 1) * self.periods_per_week
        steps = np.arange(1 - margin, max_step + margin + 1)
        periods = self.to_periods(origins)[:, None] + steps
        timestamps = self.to_timestamps(periods)
        mask = self.is_open(periods) & (steps <= period_count if is_duration else True)
        if self.timezone and observes_dst:
            first_instants, last_instants, exists = to_utc_instants(self.to_local_labels(periods), self.timezone)
            timestamps = np.hstack([first_instants, last_instants])
            mask = np.hstack([mask & exists, mask & (last_instants > first_instants)])
        mask &= timestamps > origins[:, None]
        step_count = mask.sum(1).max() if is_duration else period_count
        order = np.lexsort((timestamps, ~mask), axis=1)[:, :step_count]
        return np.take_along_axis(timestamps, order, 1), np.take_along_axis(mask, order, 1)

    def parse_timestamp(self, time: object, parameter: str | None = None) -> int:
        """Return the timestamp of `time`: a step number, a date, or ISO text. Errors carry `parameter`.

        A time without a time zone is local.
        """
        try:
            if not self.has_dates:
                return int(str(time))
            parsed = datetime.fromisoformat(str(time))
        except ValueError:
            expected = "a time such as '2024-03-31'" if self.has_dates else "an integer step number"
            raise ParameterError(f"{time!r} is not {expected}.", parameter=parameter, value=time) from None
        zone = parsed.tzinfo if parsed.tzinfo and self.timezone else resolve_timezone(self.timezone or "UTC")
        return (parsed.replace(tzinfo=zone) - EPOCH) // timedelta(microseconds=1)

    def format_timestamp(self, timestamp: int) -> str:
        """Return `timestamp` as text for a message."""
        return format_timestamp(timestamp, self.has_dates, self.timezone)

    def __str__(self) -> str:
        text = format_duration(self.kind, self.period_length)
        if self.week_counts:
            text = f"1 fiscal month of {'-'.join(map(str, self.week_counts))} weeks"
        if self.open_slots and len(self._open_weekdays) < 7:
            text += " on " + ", ".join(WEEKDAYS[weekday] for weekday in self._open_weekdays)
        if self.open_slots and self.periods_per_day < self.slots_per_day:
            text += f", {self.periods_per_day} open periods a day"
        return text + (f" ({self.timezone})" if self.timezone else "")
