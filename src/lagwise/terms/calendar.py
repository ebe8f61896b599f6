"""Terms that depend only on the calendar."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from lagwise.data.holidays import HolidayCalendar
from lagwise.data.panel import Panel
from lagwise.data.time_grid import WEEKDAYS, YEAR_DAYS, TimeGrid
from lagwise.data.timezones import DAY
from lagwise.numerics.arrays import Array
from lagwise.numerics.bases import make_fourier_basis
from lagwise.terms.base import Columns, PresentTerm, Term, is_period_count, validate_field, validate_term
from lagwise.terms.holidays import get_holiday_mask
from lagwise.terms.rows import Rows

SEASON_CAUSES = {"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}
CHANGEPOINT_RANGE = 0.8  # Automatic changepoints are evenly spaced over this leading fraction of the history.
MAX_CHANGEPOINT_COUNT = 1000
MAX_FOURIER_ORDER = 1000


@dataclass(frozen=True, repr=False)
class Intercept(PresentTerm):
    """A column of ones. Every model with `terms=` includes it.

    Args:
        penalty: The ridge penalty of the column. It applies only inside a `Decomposition`.

    Example:
        >>> from lagwise.terms import Intercept
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[Intercept()]).fit(history).design().X.columns
        ['intercept']
    """

    @property
    def cause(self) -> str:
        return "level"

    def columns(self, rows: Rows) -> Columns:
        return {"intercept": np.ones((1,) * rows.period.ndim)}


@dataclass(frozen=True, repr=False)
class Trend(PresentTerm):
    """A piecewise linear function of the number of periods since the start of the history.

    Args:
        changepoints: The times at which the slope may change, or a number of them to space evenly over the first 80%
            of the history.
        penalty: The ridge penalty of the columns. It applies only inside a `Decomposition`.
        start: The first period of the history. `prepare` sets it.
        bends: The formatted time and the period of each changepoint. `prepare` sets it.

    Example:
        >>> from lagwise.terms import Trend
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[Trend(["2011-06-01"])]).fit(history).design().X.columns
        ['intercept', 'trend', 'trend after 2011-06-01']
    """

    changepoints: int | Sequence[Any] = 0
    start: int = field(default=0, repr=False, kw_only=True)
    bends: tuple[tuple[str, int], ...] = field(default=(), repr=False, kw_only=True)

    @property
    def cause(self) -> str:
        return "trend"

    def prepare(self, panel: Panel) -> Term:
        if self.bends:
            return self
        time_grid = panel.time_grid
        first_period = int(panel.first_periods.min())
        periods = self._resolve_changepoints(time_grid, first_period, int(panel.last_periods.max()))
        periods = np.unique(periods[periods > first_period])
        labels = map(time_grid.format_timestamp, time_grid.to_timestamps(periods).tolist())
        return Trend(start=first_period, bends=tuple(zip(labels, periods.tolist(), strict=True)), penalty=self.penalty)

    def _resolve_changepoints(self, time_grid: TimeGrid, first_period: int, last_period: int) -> Array:
        """Return the periods of `changepoints` in a history that runs from `first_period` to `last_period`."""
        if isinstance(self.changepoints, int | np.integer):
            is_in_range = 0 <= self.changepoints <= MAX_CHANGEPOINT_COUNT
            validate_field(self, "changepoints", is_in_range, f"be from 0 to {MAX_CHANGEPOINT_COUNT:,}")
            fractions = np.linspace(0, CHANGEPOINT_RANGE, self.changepoints + 1)[1:]
            return first_period + (fractions * (last_period - first_period)).astype(np.int64)
        times = np.ravel(np.array(self.changepoints, object))
        timestamps = np.array([time_grid.parse_timestamp(time) for time in times], np.int64)
        periods = time_grid.to_periods(timestamps)
        is_inside = (periods > first_period) & (periods < last_period)
        validate_field(self, "changepoints", is_inside.all(), "be times strictly inside the history")
        return periods

    def columns(self, rows: Rows) -> Columns:
        hinges = {f"trend after {label}": np.maximum(rows.period - period, 0) for label, period in self.bends}
        return {"trend": rows.period - self.start} | hinges


@dataclass(frozen=True, repr=False)
class Fourier(PresentTerm):
    """A smooth season: a sine and a cosine column for each harmonic.

    Args:
        period: The length of the season: a number of steps from 2, or "day", "week", "month" or "year".
        order: The number of harmonics. `prepare` reduces it to at most half the number of steps in the season.
        roughness: Harmonic k has the penalty `penalty * k ** roughness`.
        penalty: The ridge penalty of the first harmonic. It applies only inside a `Decomposition`.

    Example:
        >>> from lagwise.terms import Fourier
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[Fourier("year", order=1)]).fit(history).design().X.columns
        ['intercept', 'yearly sin 1', 'yearly cos 1']
    """

    period: float | str
    order: int = 3
    roughness: float = 0.0

    def __post_init__(self) -> None:
        is_step_count = isinstance(self.period, Real) and 2 <= float(self.period) < np.inf
        requirement = f"be a number of steps from 2, or one of {', '.join(SEASON_CAUSES)}"
        validate_field(self, "period", self.period in SEASON_CAUSES or is_step_count, requirement)
        is_valid_order = is_period_count(self.order, 0) and self.order <= MAX_FOURIER_ORDER
        validate_field(self, "order", is_valid_order, f"be an integer from 0 to {MAX_FOURIER_ORDER:,}")

    @property
    def cause(self) -> str:
        return SEASON_CAUSES[self.period] if isinstance(self.period, str) else f"season {self.period:g}"

    def prepare(self, panel: Panel) -> Term:
        season_length = self._get_season_length(panel.time_grid)
        requirement = f"span at least 2 periods of {panel.time_grid}. Pass the season's length in steps"
        validate_field(self, "period", season_length >= 2, requirement)
        return replace(self, order=min(self.order, int(season_length // 2)))  # Higher harmonics alias lower ones.

    def columns(self, rows: Rows) -> Columns:
        cycles = rows.compute_cycle_position(self.period) if isinstance(self.period, str) else rows.period / self.period
        names = (f"{self.cause} {function} {k}" for k in range(1, self.order + 1) for function in ("sin", "cos"))
        columns = dict(zip(names, make_fourier_basis(cycles, self.order), strict=True))
        if self.order and self.order == self._get_season_length(rows.time_grid) / 2:
            # The sine at the Nyquist frequency must be exactly zero, because a fit would amplify its rounding error.
            name = f"{self.cause} sin {self.order}"
            columns[name] = np.zeros_like(columns[name])
        return columns

    def get_penalties(self, column_count: int) -> Array:
        harmonics = np.repeat(np.arange(1.0, self.order + 1), 2)
        return self.penalty * harmonics**self.roughness

    def _get_season_length(self, time_grid: TimeGrid) -> float:
        """Return the number of periods of `time_grid` in one season."""
        if not isinstance(self.period, str):
            return self.period
        season_lengths = {
            "day": time_grid.periods_per_day,
            "week": time_grid.periods_per_week,
            "month": time_grid.periods_per_year / 12,
            "year": time_grid.periods_per_year,
        }
        return season_lengths[self.period]


@dataclass(frozen=True, repr=False)
class PeriodLength(PresentTerm):
    """The logarithm of a period's number of days over the mean, on a grid of half months or fiscal months.

    A fiscal label may name the first or the last day of its month, so the interval on each side has a column.
    """

    @property
    def cause(self) -> str:
        return "monthly"

    def columns(self, rows: Rows) -> Columns:
        time_grid = rows.time_grid
        mean_length = YEAR_DAYS * DAY / time_grid.periods_per_year
        if not time_grid.week_counts:
            return {"period length": np.asarray(np.log(rows.day_count * DAY / mean_length))}
        previous, current, following = (time_grid.to_local_labels(rows.period + shift) for shift in (-1, 0, 1))
        return {
            "length before the label": np.log((current - previous) / mean_length),
            "length after the label": np.log((following - current) / mean_length),
        }


@dataclass(frozen=True, repr=False)
class Weekday(PresentTerm):
    """Indicator columns for days of the week. It requires daily or finer data.

    Args:
        days: The weekdays, from 0 for Monday to 6 for Sunday. The default is all but Monday.
        together: If true, one column covers all of `days`. Otherwise, each day has a column.
        penalty: The ridge penalty of the columns. It applies only inside a `Decomposition`.
        centred: If true, each column sums to zero over a week.
        country: A calendar whose holidays on working days count as the last day of its weekend.

    Example:
        >>> from lagwise.terms import Weekday
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> terms = [Weekday((3, 4)), Weekday((5, 6), together=True)]
        >>> lagwise.Forecaster(1, terms=terms).fit(history).design().X.columns
        ['intercept', 'Thu', 'Fri', 'Sat+Sun']
    """

    days: tuple[int, ...] = (1, 2, 3, 4, 5, 6)
    together: bool = False
    centred: bool = field(default=False, repr=False, kw_only=True)
    country: HolidayCalendar | None = field(default=None, repr=False, kw_only=True)

    @property
    def cause(self) -> str:
        return "weekly"

    def prepare(self, panel: Panel) -> Term:
        validate_term(self, panel.time_grid.periods_per_week, "It requires daily or finer data.")
        days = tuple(np.ravel(self.days).tolist())
        requirement = "be one or more integers from 0 (Monday) to 6 (Sunday)"
        validate_field(self, "days", days and set(days) <= set(range(7)), requirement)
        return replace(self, days=days)

    def columns(self, rows: Rows) -> Columns:
        weekdays = self._get_effective_weekdays(rows)
        columns = {}
        for days in [self.days] if self.together else [(day,) for day in self.days]:
            value_by_weekday = np.bincount(days, minlength=7) - self.centred * len(days) / 7
            columns["+".join(WEEKDAYS[day] for day in days)] = value_by_weekday[weekdays]
        return columns

    def remove_holidays(self) -> Term:
        return replace(self, country=None) if self.country else self

    def _get_effective_weekdays(self, rows: Rows) -> Array:
        """Return `rows.weekday`, with holidays of `country` on working days mapped to the last day of its weekend."""
        if not self.country:
            return rows.weekday
        is_day_off = get_holiday_mask(self.country, rows) & ~self.country.make_weekend_mask(rows.day)
        return np.where(is_day_off, self.country.find_last_weekend_weekdays(rows.day), rows.weekday)


@dataclass(frozen=True, repr=False)
class ByTimeOfDay(Term):
    """A term whose effect varies smoothly through the day. It requires data finer than a day.

    Each column of `term` is followed by its products with the sine and cosine of each daily harmonic.

    Args:
        term: The term whose effect varies.
        order: The number of daily harmonics. `prepare` reduces it to at most half the number of periods in a day.
        penalty: A factor on the ridge penalty of each column of `term`. It applies only inside a `Decomposition`.

    Example:
        >>> from datetime import datetime
        >>> from lagwise.terms import ByTimeOfDay, Weekday
        >>> times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 2, 1), "1h", eager=True)
        >>> history = pl.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(10, 1, len(times))})
        >>> term = ByTimeOfDay(Weekday((6,)), order=1)
        >>> lagwise.Forecaster(1, terms=[term]).fit(history).design().X.columns
        ['intercept', 'Sun', 'Sun × daily sin 1', 'Sun × daily cos 1']
    """

    term: Term
    order: int = 3

    @property
    def cause(self) -> str:
        return "daily" if isinstance(self.term, Intercept) else self.term.cause

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.term.covariates

    @property
    def lookback(self) -> int:
        return self.term.lookback

    @property
    def function_count(self) -> int:
        """The number of columns per column of `term`: one for the constant, and two for each harmonic."""
        return 1 + 2 * self.order

    def prepare(self, panel: Panel) -> Term:
        periods_per_day = panel.time_grid.periods_per_day
        validate_term(self, periods_per_day > 1, "It requires data finer than a day.")
        validate_term(self, not self.term.is_top_level, "Move it inside the Decomposition.")
        return replace(self, term=self.term.prepare(panel), order=min(self.order, periods_per_day // 2))

    def columns(self, rows: Rows) -> Columns:
        harmonics = Fourier(period="day", order=self.order).columns(rows)
        functions_by_suffix = {"": 1, **{f" × {name}": harmonic for name, harmonic in harmonics.items()}}
        return {
            name + suffix: column * function
            for name, column in self.term.columns(rows).items()
            for suffix, function in functions_by_suffix.items()
        }

    def get_penalties(self, column_count: int) -> Array:
        term_penalties = self.term.get_penalties(column_count // self.function_count)
        return self.penalty * np.repeat(term_penalties, self.function_count)

    def remove_holidays(self) -> Term:
        return replace(self, term=self.term.remove_holidays())
