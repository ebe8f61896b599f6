"""The terms for the calendar's seasons, by frequency and length of history.

The penalties are initial values for tuning, in units of rows: a penalty of 3 shrinks a coefficient as much as three
rows in which it is zero.
"""

from collections.abc import Iterator
from functools import partial

from lagwise.data.holidays import HolidayCalendar
from lagwise.data.time_grid import TimeGrid
from lagwise.terms.base import Interaction, Term
from lagwise.terms.calendar import ByTimeOfDay, Fourier, Intercept, PeriodLength, Weekday

MIN_YEARLY_DAYS = 400  # The history that a yearly season requires.
SINGLE_YEAR_PENALTY = 100  # In daily data with under two years, where a level shift is confounded with the season.
PERIOD_LENGTH_PENALTY = 0.003  # Its columns have a variance of about 0.01.
ALL_WEEKDAYS = tuple(range(7))

make_centered_weekday = partial(Weekday, centred=True)  # A centered season does not contribute to the level.


def vary_by_time_of_day(time_grid: TimeGrid, term: Term, order: int) -> Term:
    """Return `term` crossed with up to `order` daily harmonics in sub-daily data, and unchanged otherwise."""
    periods_per_day = time_grid.periods_per_day
    return ByTimeOfDay(term, min(order, periods_per_day // 2)) if periods_per_day > 1 else term


def select_season_terms(
    time_grid: TimeGrid, day_count: int, calendar: HolidayCalendar | None, last_day: int = 0
) -> Iterator[Term]:
    """Yield the terms of the seasons that `day_count` days can identify, with the weekend at `last_day`."""
    if time_grid.periods_per_day > 1:
        if day_count >= 2:
            yield from _select_subdaily_terms(time_grid, day_count, calendar, last_day)
    elif time_grid.periods_per_week and day_count >= 10:
        yield make_centered_weekday(ALL_WEEKDAYS, penalty=0.5)
        if day_count > 60:
            yield Fourier("month", 3, penalty=30)
        if day_count > MIN_YEARLY_DAYS:
            yield Fourier("year", 8, roughness=1.5, penalty=20 if day_count > 730 else SINGLE_YEAR_PENALTY)
    elif time_grid.has_uneven_periods:
        yield PeriodLength(penalty=PERIOD_LENGTH_PENALTY)
    elif time_grid.kind == "fixed" and time_grid.periods_per_year > 20 and day_count > MIN_YEARLY_DAYS + 100:
        yield Fourier("year", 6, roughness=1, penalty=8)


def _select_subdaily_terms(
    time_grid: TimeGrid, day_count: int, calendar: HolidayCalendar | None, last_day: int
) -> Iterator[Term]:
    weekend = calendar.get_weekend(last_day) if calendar else (5, 6)
    make_weekday = partial(make_centered_weekday, country=calendar)
    cross_with_time = partial(vary_by_time_of_day, time_grid)
    yield cross_with_time(Intercept(penalty=0.1), 12)
    yield cross_with_time(make_weekday(weekend, True, penalty=0.3), 12)
    if day_count > 12:
        yield cross_with_time(make_weekday((6,), penalty=3), 12)
        yield cross_with_time(make_weekday((0, 4, 5), penalty=3), 5)
        yield cross_with_time(make_weekday((1, 2, 3), penalty=3), 3)
    if day_count > MIN_YEARLY_DAYS:
        yield cross_with_time(Interaction(Fourier("year", 1), make_centered_weekday(weekend, True), penalty=10), 3)
        yield cross_with_time(Fourier("year", 2, penalty=10), 6)
        yield Fourier("year", 8, roughness=2, penalty=3)
