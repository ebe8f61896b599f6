"""The effects that users ask about, as linear combinations of the local regression's coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lagwise.data.time_grid import WEEKDAYS, to_month_index
from lagwise.data.timezones import DAY, HOUR
from lagwise.models.automatic.structure import ModelStructure
from lagwise.numerics.arrays import Array
from lagwise.terms.base import Term
from lagwise.terms.calendar import ByTimeOfDay
from lagwise.terms.design import Design
from lagwise.terms.holidays import Events, Holidays
from lagwise.terms.rows import Rows

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
HOURS = tuple(f"{hour:02}:00" for hour in range(24))
# The terms of each seasonal cause, in calendar order. A cause's sharp calendar effects have other terms.
SEASONAL_TERMS = {"daily": HOURS, "weekly": WEEKDAYS, "yearly": MONTHS}


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """One row of the coefficient table."""

    term: str
    cause: str
    weights: Array  # [columns]
    is_per_unit: bool = False  # The weights are for one encoded unit, and the result is for one original unit.
    periods: Array | None = None  # Those that a calendar effect covers.


def make_contrasts(structure: ModelStructure, last_period: int) -> list[Contrast]:
    """Return a contrast for each covariate, holiday, weekday, month and hour, averaged up to `last_period`."""
    periods_per_day = structure.time_grid.periods_per_day
    length = -(-structure.history_length // periods_per_day) * periods_per_day
    start = (last_period // periods_per_day + 1) * periods_per_day - length
    rows = Rows(time_grid=structure.time_grid, period=np.arange(start, start + length))
    causes = structure.column_causes
    shared = replace(structure.design, terms=tuple(map(_apply_to_all_series, structure.design.terms)))
    without_holidays = replace(shared, terms=tuple(term.remove_holidays() for term in shared.terms))

    def average_columns(design: Design, masks: Array, fixed_values: dict[str, float]) -> Array:
        """Return [masks, columns]: the mean of each column over each set of periods, at fixed covariate values."""
        covariates = {
            encoding.name: np.full((1, length), fixed_values.get(encoding.name, 0), np.float32)
            for encoding in structure.encodings
        }
        grid = replace(structure, design=design).make_design_grid(start, length, covariates, np.array([""]))
        weights = (masks / masks.sum(1, keepdims=True).clip(1)).astype(np.float32)
        return grid.compute_moments(weights, np.zeros((1, grid.day_count)), [0, grid.day_count])[:, 0, 1:]

    contrasts = []
    for encoding in (encoding for encoding in structure.encodings if encoding.name in causes):
        name = encoding.name
        is_number = encoding.kind == "number"
        comparisons: dict[str, tuple[float, float]] = {name: (0.5, -0.5) if is_number else (1, 0)}
        if encoding.categories:
            codes = enumerate(encoding.categories)
            comparisons = {f"{name} = {text}": (code, -1) for code, text in codes if code != encoding.reference_value}
        for term, values in comparisons.items():
            high, low = (average_columns(shared, np.ones((1, length)), {name: value})[0] for value in values)
            contrasts.append(Contrast(term=term, cause=name, weights=high - low, is_per_unit=is_number))
    for cause, all_masks in _make_calendar_masks(shared, rows):
        if (named_masks := {term: mask for term, mask in all_masks.items() if mask.any()}) and cause in causes:
            masks = np.array(list(named_masks.values()))
            ordinary = average_columns(without_holidays, masks, {})
            holiday_part = average_columns(shared, masks, {}) - ordinary if cause == "holidays" else 0
            contrasts += [
                Contrast(term=term, cause=cause, weights=weights, periods=rows.period[mask])
                for (term, mask), weights in zip(
                    named_masks.items(), ordinary * (causes == cause) + holiday_part, strict=True
                )
            ]
    return contrasts


def _apply_to_all_series(term: Term) -> Term:
    """Return `term` with the events of single series applied to all."""
    if isinstance(term, ByTimeOfDay):
        return replace(term, term=_apply_to_all_series(term.term))
    if isinstance(term, Events):
        return replace(term, table=replace(term.table, series_label=np.full(len(term.table.series_label), "")))
    return term


def _make_calendar_masks(design: Design, rows: Rows) -> Iterator[tuple[str, dict[str, Array]]]:
    """Yield each calendar cause, with a mask of the periods of each of its holidays, weekdays, months or hours."""
    if not rows.time_grid.has_dates:
        return
    for term in (term.term if isinstance(term, ByTimeOfDay) else term for term in design.terms):
        if (isinstance(term, Holidays) and term.offsets == (0,)) or (isinstance(term, Events) and not term.by_day):
            yield "holidays", {name: day_counts > 0 for name, day_counts in term.columns(rows).items()}
    yield "weekly", {name: rows.weekday == index for index, name in enumerate(WEEKDAYS)}
    month = to_month_index(rows.day * DAY) % 12
    yield "yearly", {name: month == index for index, name in enumerate(MONTHS)}
    hour = rows.time_grid.to_local_starts(rows.period) % DAY // HOUR
    yield "daily", {name: hour == index for index, name in enumerate(HOURS)}
