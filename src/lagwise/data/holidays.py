"""Named days: a country's public holidays, or the user's event table. A day is an index from 1970-01-01."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, Self

import numpy as np
lazy import holidays  # It is slow to import, and many models have no holidays.

from lagwise.data import frames
from lagwise.data.frames import EVENT_TABLE, Frame, Table
from lagwise.data.keys import read_optional_labels
from lagwise.data.timezones import DAY, EPOCH, compute_utc_offsets
from lagwise.exceptions import Argument, DataError, LimitError, ParameterError, emit_warning, format_values
from lagwise.numerics.arrays import Array

CODE_SEPARATOR = "+"
NO_HOLIDAYS_CODE = "\0"  # The calendar of a series whose code is blank.
MAX_WINDOW_DAYS = 366
MAX_HOLIDAY_YEAR = 9998
MAX_LISTED_REGIONS = 60
MAX_CANDIDATE_REGIONS = 8  # Reading the calendars of more regions would take longer than a fit.
# A weekday that substitutes for a holiday on a weekend is a non-working day, but lacks that holiday's own effect.
OBSERVED_HOLIDAY_NAME = "Day off in lieu"
MAX_SUBSTITUTE_DISTANCE = 14  # An observed day with no holiday of its name within this many days is the moved holiday.
# In version 1, which saved models may have, the weekend is constant and every observed day is a substitute.
RULE_VERSION = 2
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday.
REQUIRED_COLUMNS_FIX = "It requires 'holiday' for the name and 'ds' for the date."


@dataclass(frozen=True)
class HolidayCalendar:
    """The public holidays of a country or region `code`, such as `US` or `AU-VIC`, or of several joined by `+`."""

    code: str
    rule_version: int = RULE_VERSION

    @classmethod
    def from_codes(cls, codes: Iterable[str]) -> Self | None:
        """Return the union of the calendars of `codes`, with the first one's weekend; None if there are none."""
        distinct_codes = dict.fromkeys(part for code in codes for part in code.split(CODE_SEPARATOR))
        return cls(CODE_SEPARATOR.join(distinct_codes)) if distinct_codes else None

    @property
    def codes(self) -> list[str]:
        """The countries or regions that `code` joins."""
        return self.code.split(CODE_SEPARATOR)

    def validate_code(self) -> None:
        """Raise `ParameterError` if `code` is unknown."""
        for code in self.codes:
            _load_calendar(code)

    def validate_forecast_days(self, first_day: int, last_day: int, parameter: str) -> None:
        """Raise `LimitError`, with `parameter`, unless the holidays from `first_day` to `last_day` are known."""
        if uncovered := self._find_uncovered_year(first_day, last_day):
            problem, year = uncovered
            raise LimitError(
                t"{problem}, but the forecast includes {year}. Upgrade the holidays package, shorten "
                t"{Argument('horizon')}, or pass the holidays as an event table.",
                parameter=parameter,
                value=year,
            )

    def warn_if_history_uncovered(self, first_day: int, last_day: int, parameter: str) -> None:
        """Warn, with `parameter`, unless the holidays from `first_day` to `last_day` are known."""
        if uncovered := self._find_uncovered_year(first_day, last_day):
            problem, year = uncovered
            emit_warning(
                f"{problem}, but the history includes {year}, whose holidays count as ordinary days. "
                "Remove the rows outside those years.",
                parameter=parameter,
                value=year,
            )

    def _find_uncovered_year(self, first_day: int, last_day: int) -> tuple[str, int] | None:
        """Return the range of a code as a sentence, and the first year of the days that is outside it; or None."""
        first_year, last_year = _to_year_range(first_day, last_day)
        for code in self.codes if self.code != NO_HOLIDAYS_CODE else ():
            source = _load_calendar(code)
            if first_year < source.start_year or last_year > source.end_year:
                year = first_year if first_year < source.start_year else max(first_year, source.end_year + 1)
                return f"The holidays of {code!r} are known from {source.start_year} to {source.end_year}", year
        return None

    def get_weekend(self, day: int) -> tuple[int, ...]:
        """Return the non-working weekdays, with Monday as 0, of the seven days up to `day`."""
        days = np.arange(day - 6, day + 1)
        weekdays = (days[self.make_weekend_mask(days)] + EPOCH_WEEKDAY) % 7
        return tuple(sorted(weekdays.tolist() or _load_calendar(self.codes[0]).weekend))

    def make_weekend_mask(self, days: Array) -> Array:
        """Return whether each of `days` is on a weekend, under the rule that was in force on that day."""
        if self.rule_version < RULE_VERSION:
            return np.isin((days + EPOCH_WEEKDAY) % 7, list(_load_calendar(self.codes[0]).weekend))
        first_year, last_year = _to_year_range(int(days.min()), int(days.max()))
        masks = [_make_year_weekend_mask(self.codes[0], year) for year in range(first_year, last_year + 1)]
        return np.concatenate(masks).take(days - (date(first_year, 1, 1) - EPOCH.date()).days, mode="clip")

    def find_last_weekend_weekdays(self, days: Array) -> Array:
        """Return the last weekday of the weekend in the week, from Monday to Sunday, of each of `days`."""
        weeks = (days + EPOCH_WEEKDAY) // 7
        first_week = weeks.min()
        week_days = np.arange(7 * first_week, 7 * weeks.max() + 7).reshape(-1, 7) - EPOCH_WEEKDAY
        return np.asarray(6 - self.make_weekend_mask(week_days)[:, ::-1].argmax(1)[weeks - first_week])

    def get_holiday_days(self, first_day: int, last_day: int) -> dict[str, Array]:
        """Return the [occurrences] days of each holiday, in the years from that of `first_day` to `last_day`."""
        return _group_days_by_holiday(self, *_to_year_range(first_day, last_day))

    def get_candidate_days(self, first_day: int, last_day: int, with_substitutes: bool = True) -> dict[str, Array]:
        """Return the sorted days of each holiday of every category, and of the regions if the country has few.

        A day that substitutes for a holiday on a weekend has that holiday's name, or is left out.
        """
        return _group_candidate_days(self, *_to_year_range(first_day, last_day), with_substitutes)

    def get_working_weekend_days(self, first_day: int, last_day: int) -> Array:
        """Return the weekend days that are official workdays, in the years from that of `first_day` to `last_day`."""
        self.get_holiday_days(first_day, last_day)  # Populates the years.
        return np.array([(day - EPOCH.date()).days for day in _load_calendar(self.codes[0]).weekend_workdays], np.int64)


def _to_year_range(first_day: int, last_day: int) -> tuple[int, int]:
    years = np.array([first_day, last_day], "datetime64[D]").astype("datetime64[Y]").astype(int) + EPOCH.year
    return max(int(years[0]), 1), min(int(years[1]), MAX_HOLIDAY_YEAR)


@lru_cache(maxsize=256)
def _group_candidate_days(
    calendar: HolidayCalendar, first_year: int, last_year: int, with_substitutes: bool
) -> dict[str, Array]:
    days_by_name: dict[str, set[int]] = {}
    for year in range(first_year, last_year + 1):
        for name, day, is_substitute in _list_candidate_holidays(calendar, year):
            if with_substitutes or not is_substitute:
                days_by_name.setdefault(name, set()).add(day)
    return {name: np.array(sorted(days)) for name, days in days_by_name.items()}


@lru_cache(maxsize=64)
def _load_candidate_calendars(code: str) -> list[Any]:
    """Return the calendars of all categories for `code`, and for each region of a country that has few."""
    if code == NO_HOLIDAYS_CODE:
        return []
    base = _load_calendar(code)
    has_few_regions = base.subdiv is None and len(base.subdivisions) <= MAX_CANDIDATE_REGIONS
    return [
        holidays.country_holidays(
            base.country, subdiv=region, language=base.language, categories=base.supported_categories
        )
        for region in (base.subdiv, *(base.subdivisions if has_few_regions else ()))
    ]


@lru_cache(maxsize=4096)
def _list_candidate_holidays(calendar: HolidayCalendar, year: int) -> list[tuple[str, int, bool]]:
    sources = (source for code in calendar.codes for source in _load_candidate_calendars(code))
    return [item for source in sources for item in _read_year(source, year, calendar.rule_version)]


def _read_year(source: Any, year: int, rule_version: int) -> list[tuple[str, int, bool]]:
    """Return each holiday of `source` in `year`, in date order: its name, its day and whether it is a substitute."""
    source.get(date(year, 1, 1))  # A lookup populates the year.
    dates = sorted(holiday_date for holiday_date in list(source) if holiday_date.year == year)
    return [
        (
            _strip_qualifier(label),
            (day - EPOCH.date()).days,
            "observed" in label and (rule_version < RULE_VERSION or not _is_moved_holiday(source, label, day)),
        )
        for day in dates
        for label in source.get_list(day)
    ]


def _strip_qualifier(label: str) -> str:
    """Return a holiday's `label` without a suffix such as "(observed)" or "(estimated)"."""
    return label.partition(" (")[0]


def _is_moved_holiday(source: Any, label: str, day: date) -> bool:
    """Return whether `day`, whose `label` says that it is observed, is the only occurrence of its holiday."""
    name = _strip_qualifier(label)
    nearby_labels = (
        other
        for offset in range(-MAX_SUBSTITUTE_DISTANCE, MAX_SUBSTITUTE_DISTANCE + 1)
        for other in source.get_list(day + timedelta(offset))
    )
    has_original = any(_strip_qualifier(other) == name and "observed" not in other for other in nearby_labels)
    return "observed" not in name and not has_original


@lru_cache(maxsize=4096)
def _make_year_weekend_mask(code: str, year: int) -> Array:
    """Return whether each day of `year` is on a weekend."""
    source = _load_calendar(code)
    ordinals = range(date(year, 1, 1).toordinal(), date(year + 1, 1, 1).toordinal())
    return np.array([source.is_weekend(date.fromordinal(ordinal)) for ordinal in ordinals])


@lru_cache(maxsize=256)
def _group_days_by_holiday(calendar: HolidayCalendar, first_year: int, last_year: int) -> dict[str, Array]:
    """Return the [occurrences] days of each holiday from `first_year` to `last_year`, inclusive."""
    days_by_name: dict[str, list[int]] = {}
    for year in range(first_year, last_year + 1):
        for name, day in _list_holidays(calendar, year):
            days_by_name.setdefault(name, []).append(day)
    return {name: np.array(days) for name, days in days_by_name.items()}


@lru_cache(maxsize=64)
def _load_calendar(code: str) -> Any:
    """Return the `holidays` package's calendar for `code`."""
    if code == NO_HOLIDAYS_CODE:
        return holidays.HolidayBase()
    country, _, region = code.strip().partition("-")
    try:
        national_calendar = holidays.country_holidays(country.upper())
    except NotImplementedError, TypeError:
        raise ParameterError(
            t"{Argument('holidays', code)} is not a known country. Use an ISO code, such as 'US', 'DE' or 'AU-VIC'."
        ) from None
    regions = {name.upper(): name for name in national_calendar.subdivisions}
    if region and region.upper() not in regions:
        raise ParameterError(
            t"{Argument('holidays', code)} is not a known region. "
            t"{country} has {format_values(regions.values(), MAX_LISTED_REGIONS)}."
        )
    # Holiday names depend on the system locale unless a language is set.
    language = "en_US" if "en_US" in national_calendar.supported_languages else national_calendar.default_language
    return holidays.country_holidays(country.upper(), subdiv=regions.get(region.upper()), language=language)


@lru_cache(maxsize=4096)
def _list_holidays(calendar: HolidayCalendar, year: int) -> list[tuple[str, int]]:
    """Return the name and the day of each holiday in `year`, in date order."""
    items = (
        (OBSERVED_HOLIDAY_NAME if is_substitute else name, day)
        for code in calendar.codes
        for name, day, is_substitute in _read_year(_load_calendar(code), year, calendar.rule_version)
    )
    return sorted(dict.fromkeys(items) if len(calendar.codes) > 1 else items, key=lambda item: item[1])


@dataclass(frozen=True, eq=False)
class EventTable:
    """The user's events, with one row per day of each event's window."""

    names: tuple[str, ...]
    event_index: Array  # [rows]: an index into `names`.
    day: Array  # [rows]
    offset: Array  # [rows]: days from the event's date.
    series_label: Array  # [rows]: the label of the series to which the row applies; empty for all series.

    @classmethod
    def concatenate_tables(cls, tables: Sequence[Self]) -> Self | None:
        """Return the rows of all `tables`, in which events of the same name are one event; None if there are none."""
        if len(tables) <= 1:
            return next(iter(tables), None)
        names = sorted({name for table in tables for name in table.names})
        return cls(
            names=tuple(names),
            event_index=np.concatenate([np.searchsorted(names, table.names)[table.event_index] for table in tables]),
            day=np.concatenate([table.day for table in tables]),
            offset=np.concatenate([table.offset for table in tables]),
            series_label=np.concatenate([table.series_label for table in tables]),
        )


def read_events(frame: Frame, id_cols: tuple[str, ...], time_col: str) -> EventTable:
    """Validate an event table, and expand its windows.

    Args:
        frame: A table with the columns `holiday` and `ds`, and optionally `lower_window`, `upper_window` and ids.
        id_cols: The history's id columns.
        time_col: The history's time column. If `frame` has it, it replaces `ds`.
    """
    table = frames.to_table(frame, EVENT_TABLE)
    name_column = frames.get_column(table, "holiday", EVENT_TABLE, REQUIRED_COLUMNS_FIX)
    event_indices, names = frames.encode_column(name_column)
    frames.validate_rows(event_indices < 0, name_column, "Every event requires a name.", "holidays")
    days = _read_event_days(table, time_col if time_col in table.columns else "ds")
    lower_offsets = _read_window_offsets(table, "lower_window", -1)
    upper_offsets = _read_window_offsets(table, "upper_window", 1)
    series_labels = read_optional_labels(table, id_cols, EVENT_TABLE)
    rows = np.repeat(np.arange(len(table)), upper_offsets - lower_offsets + 1)
    offsets = np.arange(len(rows)) - np.searchsorted(rows, rows) + lower_offsets[rows]
    return EventTable(
        names=tuple(names),
        event_index=event_indices[rows],
        day=days[rows] + offsets,
        offset=offsets,
        series_label=series_labels[rows],
    )


def _read_event_days(table: Table, time_col: str) -> Array:
    """Return the [rows] local days of the events."""
    column = frames.get_column(table, time_col, EVENT_TABLE, REQUIRED_COLUMNS_FIX)
    times, dtype = frames.to_timestamps(column, "holidays")
    if dtype.is_numeric():
        message = f"{time_col!r} in the event table is numeric. It must hold dates."
        raise DataError(message, parameter="holidays", value=time_col)
    if timezone := frames.get_timezone(dtype):
        times = times + compute_utc_offsets(times, timezone)
    return times // DAY


def _read_window_offsets(table: Table, name: str, sign: int) -> Array:
    """Return the window column `name` as [rows] day offsets with the given `sign`. Missing values are 0."""
    if name not in table.columns:
        return np.zeros(len(table), np.int64)
    column = table.get_column(name)
    offsets = np.nan_to_num(frames.to_float_array(column, "holidays"))
    invalid_mask = (sign * offsets < 0) | (sign * offsets > MAX_WINDOW_DAYS) | (offsets % 1 != 0)
    fix = f"Use an integer number of days from 0 to {sign * MAX_WINDOW_DAYS}."
    frames.validate_rows(invalid_mask, column, fix, "holidays")
    return offsets.astype(np.int64)
