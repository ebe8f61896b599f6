"""The search for calendar effects on single days: first the day types, and then the days of each axis."""

import numpy as np

from lagwise.models.preprocessing.calendar_effects import CalendarEffects, Effect, Rule, make_effect_mask
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.models.preprocessing.calendar_screening import (
    compute_local_deviations,
    make_candidate_tables,
    screen_candidates,
)
from lagwise.models.preprocessing.day_types import compute_day_type_contrast, screen_day_types
from lagwise.models.preprocessing.signal import MIN_EXPECTED_FRACTION, ScreeningSignal, estimate_std
from lagwise.numerics.arrays import Array, dilate_mask, nan_mean

MIN_UNIT_COUNT = 100  # A shorter history has too few occurrences of any calendar day.
MIN_CALENDAR_FACTOR = 0.02
CLOSED_SIZE = -1000.0  # The logarithm of a factor of exactly zero, which unlike -inf can be multiplied by a mask.
MIN_HOLIDAY_SIZE = 0.25  # The local regression estimates a smaller effect next to a public holiday better.


def learn_daily_effects(
    signal: ScreeningSignal, values: Array, series_mask: Array, grid: CalendarGrid
) -> tuple[list[Effect], Array]:
    """Return the effects of the series in `series_mask` and the day-type contrast, and subtract them from `values`."""
    time_grid = grid.time_grid
    contrast = np.zeros((len(values), 0), np.float32)
    if len(grid.day_indices) < MIN_UNIT_COUNT:
        return [], contrast

    def compute_deviations() -> Array:
        """Return [series, units, periods per day]."""
        deviations = compute_local_deviations(values, time_grid.periods_per_week or 1, signal.difference_std)
        deviations[~series_mask] = np.nan
        return deviations.reshape(len(values), -1, time_grid.periods_per_day)

    deviations = compute_deviations()
    effects: list[Effect] = []
    if grid.calendar and signal.profile.shape[1] == 7 * time_grid.periods_per_day == time_grid.periods_per_week:
        contrast = compute_day_type_contrast(signal.profile, grid)
        if effects := list(screen_day_types(deviations, contrast, grid)):
            values -= CalendarEffects.from_effects(effects, contrast).compute_total_log_factor(grid)
    has_changed = bool(effects)
    for table in make_candidate_tables(grid):
        # An effect that has been found would otherwise distort the references of the days a week or two away.
        deviations = compute_deviations() if has_changed else deviations
        unit_deviations = _average_units(deviations, grid)
        found = screen_candidates(unit_deviations, estimate_std(unit_deviations, signal.is_count, 0.75), table)
        accepted = [
            item for item in found if abs(item.size) > MIN_HOLIDAY_SIZE or not _is_next_to_holiday(item.rule, grid)
        ]
        effects += [remove_effect(signal, effect, values[effect.row], grid) for effect in accepted]
        has_changed = bool(accepted)
    return effects, contrast


def _average_units(deviations: Array, grid: CalendarGrid) -> Array:
    """Return [series, units + 1]: the mean of each unit's `deviations`, and a last column of NaN."""
    means = np.full((len(deviations), deviations.shape[1] + 1), np.nan, np.float32)
    means[:, :-1] = nan_mean(deviations) if deviations.shape[2] > 1 else deviations[..., 0]
    if grid.calendar and grid.time_grid.periods_per_week:  # The local regression has terms for these days.
        means[:, np.flatnonzero(grid.days.is_public_holiday[grid.day_indices[:, 0]])] = np.nan
    return means


def _is_next_to_holiday(rule: Rule, grid: CalendarGrid) -> bool:
    is_holiday = grid.days.is_public_holiday[grid.day_indices].any(1)
    return bool(dilate_mask(is_holiday, 1)[make_effect_mask(grid, rule)].mean() > 0.5)


def remove_effect(signal: ScreeningSignal, effect: Effect, values: Array, grid: CalendarGrid) -> Effect:
    """Subtract `effect` from the `values` of its series, and return it as a factor of y.

    The signal is the logarithm of y plus a constant, so the factor of y is farther from one.
    """
    mask = grid.expand_units(make_effect_mask(grid, effect.rule))
    values[mask] -= effect.size
    log_offset = signal.log_offset[effect.row]
    y = signal.y[effect.row, mask & (values == values)].clip(0)
    if len(y) and not y.any() and not signal.is_count[effect.row]:
        return effect._replace(size=CLOSED_SIZE, stderr=0.0)
    expected = (y + log_offset) * np.exp(-effect.size) - log_offset
    factor = y.sum() / max(expected.sum(), MIN_EXPECTED_FRACTION * log_offset * max(len(y), 1))
    size = float(np.log(max(factor, MIN_CALENDAR_FACTOR)))
    return effect._replace(size=size, stderr=effect.stderr * abs(size / effect.size if effect.size else 1))
