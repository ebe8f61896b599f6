"""Day types: how far a special day is along the way from its own profile to that of the other type of day.

A holiday moves a workday toward a weekend day, and a working weekend does the opposite.
"""

from collections.abc import Iterator

import numpy as np

from lagwise.models.preprocessing.calendar_axes import DAY_OFF_PREFIX, WORKING_WEEKEND_AXIS
from lagwise.models.preprocessing.calendar_effects import Effect, Rule, make_effect_mask
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.models.preprocessing.signal import estimate_quantiles
from lagwise.numerics.arrays import Array, count_true, dilate_mask, divide_quietly, fill_nan, nan_median

MIN_T_STATISTIC = 4
MIN_FRACTION = 0.4  # Smaller departures are left to the local regression.
MAX_FRACTION = 1.5  # A larger one is not a change of day type.
MIN_OCCURRENCE_COUNT = 2  # Once is enough for a listed day that is, or adjoins, a public holiday.
MIN_SHRINKAGE_BIAS = 0.1  # The ridge penalty leaves about 1 / (occurrences + 1) of an effect unexplained.
MAX_FRACTION_STD = 0.25  # A series with noisier days has too little contrast between the types.


def compute_day_type_contrast(profile: Array, grid: CalendarGrid) -> Array:
    """Return [series, periods per week]: the weekly `profile` of the other type of day, minus that of each phase."""
    days = profile.reshape(len(profile), 7, -1)
    is_weekend = np.isin(np.arange(7), grid.days.weekend)
    weekend = days[:, grid.days.weekend[-1:]]
    workday = days[:, ~is_weekend].mean(1, keepdims=True)
    return (np.where(is_weekend[:, None], workday, weekend) - days).reshape(profile.shape)


def screen_day_types(deviations: Array, contrast: Array, grid: CalendarGrid) -> Iterator[Effect]:
    """Yield each day-type effect in `deviations` [series, days, periods per day].

    In sub-daily data the local regression already treats a public holiday as a weekend day, so it gets an effect only
    if it departs from that. In daily data it gets one only if that regression would shrink it too much.
    """
    periods_per_day = grid.time_grid.periods_per_day
    weekday = (grid.start // periods_per_day + np.arange(deviations.shape[1])) % 7
    direction = contrast.reshape(len(contrast), 7, -1)[:, weekday] * (deviations == deviations)
    fractions = divide_quietly(np.vecdot(fill_nan(deviations), direction), np.vecdot(direction, direction))
    is_weekend = grid.days.is_weekend[grid.day_indices[:, 0]]
    is_public_holiday = grid.days.is_public_holiday[grid.day_indices[:, 0]]
    (std,) = estimate_quantiles(np.abs(fractions[:, ~is_weekend]), (0.68,))
    rows = np.flatnonzero(std < MAX_FRACTION_STD)
    if not len(rows):
        return
    is_default = is_public_holiday & ~is_weekend & (periods_per_day > 1)
    fractions = fractions[rows] - is_default
    for rule in _list_rules(grid):
        mask = make_effect_mask(grid, rule)
        if not mask.any():
            continue
        is_public = is_default[mask].any()
        values = fractions[:, mask]
        if not ((-values if is_public else values) > MIN_FRACTION).any():
            continue
        count = count_true(values == values)
        median = nan_median(values)
        size = -median if is_public else median
        if not (size > MIN_FRACTION).any():
            continue
        spread = np.fmax(1.48 * nan_median(np.abs(values - median[:, None])), std[rows])
        is_effect = (size > MIN_FRACTION) & (size < MAX_FRACTION) & (size * np.sqrt(count) > MIN_T_STATISTIC * spread)
        is_regressed = is_public_holiday[mask].any() and not is_public
        is_expected = not rule.first_key and not is_regressed and dilate_mask(is_public_holiday, 1)[mask].any()
        is_effect &= count >= (1 if is_expected else MIN_OCCURRENCE_COUNT)
        if is_regressed:
            is_effect &= size * np.abs(direction[rows][:, mask]).max((1, 2)) / (count + 1) > MIN_SHRINKAGE_BIAS
        size = np.where(is_effect, -size.clip(0, 1) if is_public else size, 0)
        fractions[:, mask] -= size[:, None]
        for index in np.flatnonzero(is_effect):
            stderr = float(spread[index] / np.sqrt(count[index]))
            yield Effect(row=int(rows[index]), rule=rule, size=float(size[index] + is_public), stderr=stderr)


def _list_rules(grid: CalendarGrid) -> Iterator[Rule]:
    yield Rule(WORKING_WEEKEND_AXIS, 0, 0, is_day_type=True)
    for offset in (0, -1, 1) if grid.time_grid.periods_per_day == 1 else (0,):
        for name in grid.days.days_off:
            yield Rule(DAY_OFF_PREFIX + name, offset, offset, is_day_type=True)
