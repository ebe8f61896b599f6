"""Terms for public holidays and user-defined events. A column counts the matching days in each period."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace

import numpy as np

from lagwise.data.holidays import RULE_VERSION, EventTable, HolidayCalendar
from lagwise.data.panel import Panel
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import DAY
from lagwise.exceptions import format_values
from lagwise.numerics.arrays import Array
from lagwise.terms.base import Columns, PresentTerm, Term, select_columns, validate_field, validate_term
from lagwise.terms.rows import Rows

MAX_MARGIN_DAYS = 400  # The maximum distance from the rows at which a holiday can affect them.
MAX_LISTED_HOLIDAYS = 40  # In an error message.
YEAR_END_DAYS = 8  # "turn of the year" starts this many days before 1 January, and ends on 2 January.
PRE_YEAR_END_DAYS = 17  # "before the turn of the year" starts this many days before 1 January.
NO_DAYS = np.empty(0, np.int64)


def _get_holiday_days(calendar: HolidayCalendar, rows: Rows) -> dict[str, Array]:
    """Return the sorted days of each holiday of `calendar`, over the range of `rows` plus a margin."""

    def compute_holiday_days() -> dict[str, Array]:
        margin = min(MAX_MARGIN_DAYS, 2 * int(np.max(rows.day_count)) + 7)
        return calendar.get_holiday_days(int(rows.day.min()) - margin, int(rows.day.max()) + margin)

    return rows.get_cached(calendar, compute_holiday_days)


def _index_days(days: Array) -> tuple[int, Array, int]:
    """Return the first of `days`, the distance of each from it, and the number of days that they span."""
    first_day = int(days.min())
    return first_day, days - first_day, int(days.max()) - first_day + 1


def _count_days(days: Array, rows: Rows, lag: int = 0) -> Array:
    """Return how many of the sorted `days` fall in the period `lag` periods before each row's period."""
    if rows.time_grid.has_weekdays:  # Each period is in one day, and a table is faster than a search.
        first_day, day_indices, day_count = rows.get_cached("day indices", lambda: _index_days(rows.day))
        indices = days + (lag - first_day)
        return np.bincount(indices[(indices >= 0) & (indices < day_count)], minlength=day_count).take(day_indices)
    start = rows.day - lag * rows.day_count if lag else rows.day
    return days.searchsorted(start + rows.day_count) - days.searchsorted(start)


def get_holiday_mask(calendar: HolidayCalendar, rows: Rows, lag: int = 0) -> Array:
    """Return whether the period `lag` periods (days, in finer data) before each row's period has a holiday."""

    def compute_mask() -> Array:
        days = np.concatenate([NO_DAYS, *_get_holiday_days(calendar, rows).values()])
        return _count_days(np.sort(days), rows, lag) > 0

    return rows.get_cached((calendar, lag), compute_mask)


@dataclass(frozen=True, repr=False)
class HolidayTerm(PresentTerm):
    """A term whose cause is "holidays"."""

    @property
    def cause(self) -> str:
        return "holidays"


@dataclass(frozen=True, repr=False)
class Holidays(HolidayTerm):
    """A column for each public holiday at each offset. It counts the days of that holiday in the period.

    Args:
        code: A country code such as "US", or a country and a subdivision such as "AU-VIC".
        offsets: Distances after the holiday in periods, or in days for data finer than a day. In daily or finer data, a
            column with a nonzero offset is 0 on any holiday.
        penalty: The ridge penalty of the columns. It applies only inside a `Decomposition`.
        names: The holidays to include. The default is all that occur in the history.
        rule_version: The version of the rules that name the holidays. `prepare` sets it.

    Example:
        >>> from lagwise.terms import Holidays
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> term = Holidays("US", offsets=(-1, 0), names=("Labor Day",))
        >>> lagwise.Forecaster(1, terms=[term]).fit(history).design().X.columns
        ['intercept', 'Labor Day -1', 'Labor Day']
    """

    code: str
    offsets: tuple[int, ...] = (0,)
    names: tuple[str, ...] = field(default=(), kw_only=True)
    rule_version: int = field(default=RULE_VERSION, repr=False, compare=False, kw_only=True)

    @property
    def country(self) -> HolidayCalendar:
        """The calendar for `code`."""
        return HolidayCalendar(code=self.code, rule_version=self.rule_version)

    def prepare(self, panel: Panel) -> Term:
        validate_term(self, panel.time_grid.has_dates, "It requires dates, but the time column holds numbers.")
        if self.rule_version != RULE_VERSION:
            return replace(self, rule_version=RULE_VERSION).prepare(panel)
        observed_names = self._find_observed_names(panel)
        requirement = f"be among the holidays in the history: {format_values(observed_names, MAX_LISTED_HOLIDAYS)}"
        validate_field(self, "names", set(self.names) <= set(observed_names), requirement)
        offsets = tuple(np.ravel(self.offsets).tolist())
        validate_field(self, "offsets", all(isinstance(offset, int) for offset in offsets), "be integers")
        return replace(self, names=tuple(self.names or sorted(observed_names)), offsets=offsets)

    def _find_observed_names(self, panel: Panel) -> list[str]:
        """Return the names of the holidays that occur within the time range of `panel`."""
        period_range = np.array([panel.first_periods.min(), panel.last_periods.max() + 1])
        first_day, end_day = (panel.time_grid.to_local_starts(period_range) // DAY).tolist()
        self.country.warn_if_history_uncovered(first_day, end_day - 1, "terms")
        days_by_name = self.country.get_holiday_days(first_day, end_day)
        return [name for name, days in days_by_name.items() if ((days >= first_day) & (days <= end_day)).any()]

    def columns(self, rows: Rows) -> Columns:
        days_by_name = _get_holiday_days(self.country, rows)
        should_mask = rows.time_grid.has_weekdays and any(self.offsets)
        offset_mask = ~get_holiday_mask(self.country, rows) if should_mask else True
        columns = {}
        for name in self.names:
            for offset in self.offsets:
                counts = _count_days(days_by_name.get(name, NO_DAYS), rows, offset)
                if offset:
                    columns[f"{name} {offset:+d}"] = counts * offset_mask
                else:
                    columns[name] = counts
        return columns


def find_calendars(terms: tuple[object, ...]) -> Iterator[HolidayCalendar]:
    """Yield the calendars of `terms`, and of the terms that are nested in them."""
    for item in terms:
        if isinstance(item, Holidays):
            yield item.country
        elif isinstance(item, HolidayCalendar):
            yield item
        elif isinstance(item, Term):
            yield from find_calendars(tuple(getattr(item, attribute.name) for attribute in fields(item)))
        elif isinstance(item, tuple):
            yield from find_calendars(item)


def validate_calendar_range(calendar: HolidayCalendar, time_grid: TimeGrid, periods: Array, parameter: str) -> None:
    """Raise `LimitError`, with `parameter`, unless `calendar` covers the [n] forecast `periods`."""
    if len(periods):
        rows = Rows(time_grid=time_grid, period=np.array([periods.min(), periods.max()]))
        calendar.validate_forecast_days(int(rows.day[0]), int((rows.day + rows.day_count)[1]) - 1, parameter)


@dataclass(frozen=True, repr=False)
class DayType(HolidayTerm):
    """Indicators that pool all holidays, and the days around them. It requires daily or finer data."""

    country: HolidayCalendar
    kinds: tuple[str, ...]  # Keys of `_compute_indicators`. Saved models store them.

    def columns(self, rows: Rows) -> Columns:
        indicators = rows.get_cached((self.country, "kinds"), lambda: self._compute_indicators(rows))
        return dict(zip(self.kinds, select_columns(indicators, self.kinds), strict=True))

    def _compute_indicators(self, rows: Rows) -> Columns:
        """Return the indicator of every kind of day."""
        is_holiday = get_holiday_mask(self.country, rows)
        precedes_holiday = get_holiday_mask(self.country, rows, lag=-1)
        follows_holiday = get_holiday_mask(self.country, rows, lag=1)
        is_weekend = self.country.make_weekend_mask(rows.day)
        precedes_weekend = self.country.make_weekend_mask(rows.day + 1)
        follows_weekend = self.country.make_weekend_mask(rows.day - 1)
        is_between_days_off = (precedes_holiday & follows_weekend) | (follows_holiday & precedes_weekend)
        days_to_new_year = _count_days_to_new_year(rows.day)
        is_year_end = days_to_new_year <= YEAR_END_DAYS
        return {
            "holiday": is_holiday,
            "holiday on a workday": is_holiday & ~is_weekend,
            "holiday on a weekend": is_holiday & is_weekend,
            "day before a holiday": precedes_holiday & ~is_holiday,
            "day after a holiday": follows_holiday & ~is_holiday,
            "next to a holiday": (precedes_holiday | follows_holiday) & ~is_holiday,
            "bridge day": ~is_holiday & ~is_weekend & is_between_days_off,
            "turn of the year": is_year_end,
            "workday at the turn of the year": is_year_end & ~is_weekend,
            "before the turn of the year": ~is_year_end & (days_to_new_year <= PRE_YEAR_END_DAYS),
        }


def _count_days_to_new_year(days: Array) -> Array:
    """Return the number of days until 1 January: 363 on 3 January of a common year, down to -1 on 2 January."""
    dates = days.astype("datetime64[D]")
    years = (dates - np.timedelta64(2, "D")).astype("datetime64[Y]")
    return (years + np.timedelta64(1, "Y") - dates).astype(int)


@dataclass(frozen=True, repr=False)
class Events(HolidayTerm):
    """A column for each event's window or, if `by_day` is true, for each day of every multi-day window."""

    table: EventTable
    by_day: bool = False

    def columns(self, rows: Rows) -> Columns:
        columns = {}
        for event_index, name in enumerate(self.table.names):
            event_mask = self.table.event_index == event_index
            if not self.by_day:
                columns[name] = self._count_event_days(event_mask, rows)
            elif len(offsets := np.unique(self.table.offset[event_mask])) > 1:
                for offset in offsets:
                    offset_mask = event_mask & (self.table.offset == offset)
                    columns[f"{name} {offset:+d}"] = self._count_event_days(offset_mask, rows)
        return columns

    def _count_event_days(self, table_mask: Array, rows: Rows) -> Array:
        """Return how many of the days that `table_mask` selects fall in each row's period and apply to its series."""
        days = self.table.day[table_mask]
        labels = self.table.series_label[table_mask]
        is_shared = labels == ""
        shared_days = np.unique(days[is_shared])
        shared_counts = _count_days(shared_days, rows)
        if is_shared.all():
            return shared_counts
        # Packing (series, day) into one integer key lets a single sorted array serve all series.
        _, series_codes = np.unique(np.r_[labels, rows.labels.ravel()], return_inverse=True)
        key_offsets = series_codes.astype(np.int64) << 32
        event_keys = key_offsets[: len(days)] + days
        event_keys = np.unique(event_keys[~np.isin(days, shared_days)])
        row_keys = key_offsets[len(days) :].reshape(rows.labels.shape) + rows.day
        return shared_counts + event_keys.searchsorted(row_keys + rows.day_count) - event_keys.searchsorted(row_keys)
