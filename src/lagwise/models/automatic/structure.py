"""The structure of an automatic model: everything that is chosen before a coefficient is fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lagwise.data.holidays import NO_HOLIDAYS_CODE, HolidayCalendar
from lagwise.data.time_grid import TimeGrid
from lagwise.models.automatic.past_covariates import PastCovariate
from lagwise.models.common.closures import Closures
from lagwise.models.common.local_regression import LocalStructure
from lagwise.models.common.seasons import Season
from lagwise.models.preprocessing.adjustments import Adjustments
from lagwise.models.preprocessing.calendar_grid import CalendarGrid, get_calendar_grid
from lagwise.models.preprocessing.stage import PreprocessingOptions
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array
from lagwise.terms.base import MAX_LOOKBACK, Term
from lagwise.terms.holidays import Holidays

UNIFORM_SPAN = 10_000  # The span of an exponential mean that weights the whole window nearly equally.
WINDOW_CYCLE_COUNT = 26  # The feature window has this many cycles of the shortest season,
WINDOW_LENGTH_RANGE = (60, 700)  # or the number that brings its length into this range, but at least four.
PROFILE_SPANS = (12, 1, 4, UNIFORM_SPAN)


@dataclass(frozen=True, kw_only=True)
class FeatureConfig:
    """The window lengths of the residual regression's features. A saved model keeps them with its weights."""

    recent_length: int  # The shortest season, unless that is long and the data is daily or coarser.
    window_length: int  # The history from which the seasonal index and the levels are computed.
    cycle_counts: tuple[int, ...]  # For each season, the cycles that same-phase features look back.
    level_spans: tuple[int, ...]
    drift_spans: tuple[int, ...]
    profile_spans: tuple[int, ...]  # In cycles. The first is that of the seasonal index.

    @classmethod
    def from_seasons(cls, time_grid: TimeGrid, periods: tuple[int, ...], history_length: int) -> Self:
        """Return the lengths for seasons of `periods` and a history of `history_length` periods."""
        is_subdaily = time_grid.periods_per_day > 1
        recent = periods[0] if periods and (periods[0] < 50 or is_subdaily) else 4
        period = periods[0] if periods else 1
        min_length, max_length = WINDOW_LENGTH_RANGE
        window_cycles = max(min(WINDOW_CYCLE_COUNT, max_length // period), min_length // period, 4)
        max_cycle_counts = (7, 5) if is_subdaily else (5, 2)
        long_spans = (
            (recent // 2, recent, 3 * recent, 7 * recent) if is_subdaily else (2 * recent, 4 * recent, 12 * recent)
        )
        return cls(
            recent_length=recent,
            window_length=period * max(min(window_cycles, -(-history_length // period)), 2, 8 // period),
            cycle_counts=tuple(
                min(max_count, -(-history_length // length))
                for max_count, length in zip(max_cycle_counts, periods, strict=False)
            ),
            level_spans=_normalize_spans((1, 2, 4, 8, *long_spans)),
            drift_spans=_normalize_spans((2 * recent, 4 * recent, 10 * recent)),
            profile_spans=PROFILE_SPANS,
        )


def _normalize_spans(spans: tuple[int, ...]) -> tuple[int, ...]:
    """Return the distinct `spans`, limited to what a term accepts. `UNIFORM_SPAN` is a feature of its own."""
    return tuple(dict.fromkeys(min(span, MAX_LOOKBACK) for span in spans if span != UNIFORM_SPAN))


@dataclass(frozen=True, kw_only=True)
class ModelStructure(LocalStructure):
    """The structure of the local regression, and that of the features of the later stages."""

    seasons: tuple[Season, ...]  # Shortest first.
    history_length: int  # Of a long series, in periods.
    closure_holidays: Holidays | None  # The holidays on which a series may be found to be closed.
    past_covariates: tuple[PastCovariate, ...]
    features: FeatureConfig
    preprocessing: PreprocessingOptions
    shared_calendar: HolidayCalendar | None  # That of all series. The terms have the union with each series' own.

    @cached_property
    def _structures_by_code(self) -> dict[str, ModelStructure]:
        return {}

    def select_calendar(self, code: str | None) -> ModelStructure:
        """Return the structure, with the same columns, for series that have `code` in the history's `holiday_col`."""
        if code is None or not self.preprocessing.calendar:
            return self
        if code not in self._structures_by_code:
            codes = (code, self.shared_calendar.code if self.shared_calendar else "")
            calendar = HolidayCalendar.from_codes(filter(None, codes)) or HolidayCalendar(NO_HOLIDAYS_CODE)
            calendar = replace(calendar, rule_version=self.preprocessing.calendar.rule_version)
            terms = tuple(_replace_calendar(term, calendar) for term in self.design.terms)
            self._structures_by_code[code] = replace(
                self,
                design=replace(self.design, terms=terms),
                closure_holidays=self.closure_holidays and replace(self.closure_holidays, code=calendar.code),
                preprocessing=replace(self.preprocessing, calendar=calendar),
            )
        return self._structures_by_code[code]

    def make_calendar_grid(self, start: int, length: int) -> CalendarGrid:
        """Return the calendar of `length` periods from `start`, both in whole days."""
        return get_calendar_grid(self.time_grid, start, length, self.preprocessing.calendar)

    def make_holiday_free_mask(self, adjustments: Adjustments, start: int, length: int) -> Array | None:
        """Return [series, time]: where a calendar effect replaces the holiday terms; None if that is nowhere."""
        if not self.preprocessing.calendar:
            return None
        return adjustments.calendar_effects.make_replacement_mask(self.make_calendar_grid(start, length))

    @property
    def time_scales(self) -> TimeScales:
        return TimeScales.from_time_grid(self.time_grid)

    @property
    def seasonal_periods(self) -> tuple[int, ...]:
        return tuple(season.period for season in self.seasons)

    @property
    def lookback(self) -> int:
        """The number of past periods that any column or feature reads, and the clipping of spikes before those."""
        config = self.features
        seasonal_lookbacks = (
            period * max(cycle_count, 2) + config.recent_length
            for period, cycle_count in zip(self.seasonal_periods, config.cycle_counts, strict=True)
        )
        past_lookbacks = (covariate.lookback for covariate in self.past_covariates)
        return max(config.window_length, self.design.lookback, *seasonal_lookbacks, *past_lookbacks) + max(
            (*self.seasonal_periods[:1], 2)
        )

    @property
    def closing_covariates(self) -> dict[str, tuple[float, ...]]:
        """The values at which the target is always zero, for each covariate that has any."""
        return {encoding.name: encoding.closing_values for encoding in self.encodings if encoding.closing_values}

    def compute_closed_mask(self, closures: Closures | None, periods: Array, covariates: Mapping[str, Array]) -> Array:
        """Return [series, time]: whether a recurring closure or a covariate's value closes each period.

        Args:
            closures: The recurring closures, or None to apply only the covariates.
            periods: [series or 1, time]
            covariates: The unencoded values [series, time] of at least the `closing_covariates`.
        """
        is_closed = np.zeros(periods.shape, bool)
        if closures:
            is_closed = closures.compute_mask(self.time_grid, self.closure_holidays, periods)
        for name, closing_values in self.closing_covariates.items():
            for value in closing_values:
                is_closed = is_closed | (covariates[name] == value)
        return is_closed


def _replace_calendar(term: Term, calendar: HolidayCalendar) -> Term:
    """Return `term` with `calendar` in place of its own, and of those of the terms in it."""
    if isinstance(term, Holidays):
        return replace(term, code=calendar.code)
    values = {field.name: getattr(term, field.name) for field in fields(term)}
    changes: dict[str, Any] = {name: calendar for name, value in values.items() if isinstance(value, HolidayCalendar)}
    changes |= {name: _replace_calendar(value, calendar) for name, value in values.items() if isinstance(value, Term)}
    return replace(term, **changes)
