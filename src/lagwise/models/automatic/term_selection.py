"""The automatic choice of terms, from the time grid, the length of the history and the covariates.

The penalties are initial values for tuning, in units of rows.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lagwise.data.holidays import HolidayCalendar
from lagwise.data.panel import Panel
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import DAY
from lagwise.exceptions import Argument, LimitError, ParameterError
from lagwise.models.automatic.past_covariates import select_lags
from lagwise.models.automatic.structure import FeatureConfig, ModelStructure
from lagwise.models.common.cohorts import compute_typical_length
from lagwise.models.common.encodings import CovariateEncoding
from lagwise.models.common.season_terms import (
    ALL_WEEKDAYS,
    MIN_YEARLY_DAYS,
    make_centered_weekday,
    select_season_terms,
    vary_by_time_of_day,
)
from lagwise.models.common.seasons import detect_seasons
from lagwise.models.preprocessing.stage import PreprocessingOptions
from lagwise.numerics.arrays import Array
from lagwise.terms.base import Interaction, Term
from lagwise.terms.calendar import Fourier
from lagwise.terms.covariates import Category, Covariate, Spline
from lagwise.terms.design import Design
from lagwise.terms.design_grid import make_grid_rows
from lagwise.terms.holidays import DayType, Events, Holidays

SPLINE_KNOTS = (-1.3, -0.5, 0.0, 0.5, 1.3)  # In encoded units.
SMOOTHING_DAYS = (0.2, 1, 4)  # In sub-daily data, a numeric covariate also acts through its means over these.
MAX_EXPANDED_COVARIATE_COUNT = 8  # With more numeric covariates, each gets only its columns for daily data.
MIN_SMOOTHED_AUTOCORRELATION = 0.5  # The means of a rougher covariate vary too little to identify an effect.
MAX_COLUMN_COUNT = 3000
INDEPENDENT_RUN_DAYS = 10  # Periods, in coarser data.
MAX_PENALTY_INFLATION = 100


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The user's arguments that affect the structure."""

    preprocessing: PreprocessingOptions  # With the calendar that all series share.
    past: tuple[str, ...] = ()
    signs: tuple[tuple[str, int], ...] = ()


def select_structure(
    panel: Panel, horizon: int, options: ModelOptions, all_encodings: tuple[CovariateEncoding, ...]
) -> ModelStructure:
    """Return the structure for `panel`, given the encodings of its known and past covariates."""
    time_grid = panel.time_grid
    length = compute_typical_length(panel)
    last_period = panel.global_last_period
    seasons = detect_seasons(panel, length)
    periods = tuple(season.period for season in seasons.lagged)
    encodings = tuple(encoding for encoding in all_encodings if encoding.name not in options.past)
    past_covariates = tuple(
        select_lags(panel, encoding, length, horizon, periods[0] if periods else 1)
        for encoding in all_encodings
        if encoding.name in options.past
    )
    first_day, last_day = (time_grid.to_local_starts(np.array([last_period - length + 1, last_period])) // DAY).tolist()
    day_count = (last_day - first_day + 1) * time_grid.has_dates
    shared_calendar = options.preprocessing.calendar
    holiday_calendar = _combine_calendars(panel, shared_calendar)
    terms = list(select_season_terms(time_grid, day_count, holiday_calendar, last_day))
    if seasons.extra_period:
        terms.append(Fourier(seasons.extra_period, min(seasons.extra_period // 2, 6)))
    closure_holidays = None
    if holiday_calendar:
        holiday_calendar.warn_if_history_uncovered(first_day, last_day, "holidays")
        holiday_days = holiday_calendar.get_holiday_days(first_day, last_day)
        terms += _select_holiday_terms(time_grid, holiday_calendar, holiday_days)
        if holiday_days and time_grid.periods_per_week:
            closure_holidays = Holidays(holiday_calendar.code, names=tuple(sorted(holiday_days)))
    if event_table := options.preprocessing.event_table:
        terms.append(vary_by_time_of_day(time_grid, Events(event_table, penalty=0.1), 3))
        terms.append(Events(event_table, True, penalty=time_grid.periods_per_day**0.5))
    terms += _select_covariate_terms(time_grid, encodings, options, day_count)
    return ModelStructure(
        time_grid=time_grid,
        horizon=horizon,
        design=_build_design(time_grid, terms, encodings, last_period),
        encodings=encodings,
        signs=options.signs,
        seasons=seasons.lagged,
        history_length=length,
        closure_holidays=closure_holidays,
        past_covariates=past_covariates,
        features=FeatureConfig.from_seasons(time_grid, periods, length),
        preprocessing=replace(options.preprocessing, calendar=holiday_calendar),
        shared_calendar=shared_calendar,
    )


def _combine_calendars(panel: Panel, shared_calendar: HolidayCalendar | None) -> HolidayCalendar | None:
    """Return the union of `shared_calendar` and each series' own, with the weekend of the most frequent one."""
    own_codes = [code for code, _ in Counter(sorted(panel.calendar_codes.tolist())).most_common() if code]
    return HolidayCalendar.from_codes([*own_codes, *([shared_calendar.code] if shared_calendar else [])])


def _build_design(
    time_grid: TimeGrid, terms: list[Term], encodings: tuple[CovariateEncoding, ...], last_period: int
) -> Design:
    """Return the design of `terms`, whose column names come from evaluating them on one day."""
    day_length = time_grid.periods_per_day
    covariates = {encoding.name: np.zeros((1, day_length), np.float32) for encoding in encodings}
    rows = make_grid_rows(time_grid, last_period // day_length * day_length, day_length, covariates, np.array([""]))
    design = Design.from_terms(terms, rows)
    if design.column_count > MAX_COLUMN_COUNT:
        raise LimitError(
            f"The seasons, covariates and events produce {design.column_count:,} columns, which exceeds the limit of "
            f"{MAX_COLUMN_COUNT:,}. Pass fewer known columns, group rare categories and events, or shorten the "
            "event windows.",
            parameter="known",
            value=design.column_count,
        )
    return design


def _select_holiday_terms(
    time_grid: TimeGrid, calendar: HolidayCalendar, holiday_days: dict[str, Array]
) -> Iterator[Term]:
    names = tuple(sorted(holiday_days))
    if time_grid.periods_per_week:
        unit = time_grid.periods_per_day**0.5
        cross_with_time = partial(vary_by_time_of_day, time_grid)
        yield cross_with_time(DayType(calendar, ("holiday on a workday",), penalty=0.3 * unit), 3)
        special_days = ("holiday on a weekend", "turn of the year", "workday at the turn of the year")
        yield cross_with_time(DayType(calendar, special_days, penalty=unit), 1)
        adjacent_days = ("day before a holiday", "day after a holiday", "bridge day")
        yield cross_with_time(DayType(calendar, adjacent_days, penalty=2 * unit), 1)
        yield cross_with_time(Holidays(calendar.code, names=names, penalty=unit), 1)
        yield Holidays(calendar.code, (-1, 1), names=names, penalty=2 * unit)
        if time_grid.periods_per_day == 1:
            yield DayType(calendar, ("before the turn of the year",))
    elif time_grid.kind == "fixed":
        yield Holidays(calendar.code, names=names, penalty=0.5)
        yield Holidays(calendar.code, (-1, 1), names=names, penalty=2)
    elif time_grid.period_length < 12:  # A holiday that stays in one month is part of the yearly season.
        months = {name: holiday_days[name].astype("M8[D]").astype("M8[M]").view(np.int64) % 12 for name in names}
        yield Holidays(calendar.code, names=tuple(name for name in names if np.ptp(months[name])), penalty=0.5)


def _select_covariate_terms(
    time_grid: TimeGrid, encodings: tuple[CovariateEncoding, ...], options: ModelOptions, day_count: int
) -> Iterator[Term]:
    numeric_count = sum(encoding.kind == "number" for encoding in encodings)
    is_expanded = time_grid.periods_per_day > 1 and numeric_count <= MAX_EXPANDED_COVARIATE_COUNT
    for encoding in encodings:
        name = encoding.name
        terms: Iterable[Term]
        if name in dict(options.signs):
            terms = _select_monotone_terms(encoding)
        elif encoding.kind != "number":
            terms = _select_discrete_terms(time_grid, encoding)
        elif is_expanded and encoding.autocorrelation > MIN_SMOOTHED_AUTOCORRELATION:
            terms = _select_subdaily_numeric_terms(time_grid, name, day_count)
        else:
            terms = Covariate(name, penalty=2), Spline(name, knots=(0.0,), penalty=8), Covariate(name, lag=1, penalty=8)
        # Errors are autocorrelated, so the rows of one run of equal values carry little more information than a few.
        inflation = np.clip(
            encoding.run_length / time_grid.periods_per_day / INDEPENDENT_RUN_DAYS, 1, MAX_PENALTY_INFLATION
        )
        yield from (replace(term, penalty=term.penalty * float(inflation)) if inflation > 1 else term for term in terms)


def _select_discrete_terms(time_grid: TimeGrid, encoding: CovariateEncoding) -> Iterator[Term]:
    name = encoding.name
    if encoding.kind == "category":
        term = Category(name, levels=encoding.categories, reference=int(encoding.reference_value or 0), penalty=0.5)
        yield vary_by_time_of_day(time_grid, term, 1 if len(encoding.categories) < 10 else 0)
    elif encoding.kind == "flag" and not encoding.closing_values:
        yield vary_by_time_of_day(time_grid, Covariate(name, penalty=0.5), 3)
        if time_grid.periods_per_week and time_grid.periods_per_day == 1:
            yield Covariate(name, lag=1, penalty=3)
            yield Interaction(Covariate(name), make_centered_weekday(ALL_WEEKDAYS), penalty=5)


def _select_monotone_terms(encoding: CovariateEncoding) -> Iterator[Term]:
    """Yield columns that each increase with the covariate, so that their coefficients' signs fix the effect's sign."""
    if encoding.kind == "category" or encoding.closing_values:
        raise ParameterError(
            t"{Argument('bounds')} names {encoding.name!r}, which is categorical or marks closed periods, so its "
            t"effect has no sign. Remove that bound.",
            value=encoding.name,
        )
    if encoding.kind == "flag":
        yield Covariate(encoding.name, penalty=0.5)
    elif encoding.kind == "number":
        yield from (Covariate(encoding.name, penalty=2), Spline(encoding.name, knots=(-0.5, 0.5), penalty=8))


def _select_subdaily_numeric_terms(time_grid: TimeGrid, name: str, day_count: int) -> Iterator[Term]:
    windows = [max(int(time_grid.periods_per_day * days), 2) for days in SMOOTHING_DAYS]
    current, hourly, daily = (Spline(name, window=window, knots=(0.0,), penalty=8) for window in (1, *windows[:2]))
    cross_with_time = partial(vary_by_time_of_day, time_grid)
    yield Spline(name, knots=SPLINE_KNOTS, penalty=2)
    yield from (Spline(name, window=window, knots=SPLINE_KNOTS[::2], penalty=4) for window in windows)
    yield Interaction(current, daily, penalty=15)
    if day_count > MIN_YEARLY_DAYS:
        yield Interaction(hourly, Fourier("year", 1), penalty=50)
    yield cross_with_time(Interaction(hourly, make_centered_weekday((5, 6), together=True), penalty=10), 1)
    yield cross_with_time(daily, 2)
    yield cross_with_time(Spline(name, window=windows[0], knots=(0.0, 1.3), penalty=8), 3)
