"""The sharp calendar effects as rows of the coefficient table."""

from datetime import date, timedelta

import numpy as np

from lagwise.data.time_grid import WEEKDAYS
from lagwise.models.automatic.contrasts import MONTHS
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.preprocessing.calendar_axes import DATE_AXIS, EASTER_AXIS, WORKING_WEEKEND_AXIS
from lagwise.models.preprocessing.calendar_effects import Rule
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.numerics.arrays import Array, divide_quietly

ORDINALS = ("first", "second", "third", "fourth", "fifth")
LEAP_YEAR_START = date(2000, 1, 1)


def describe_rule(rule: Rule) -> str:
    """Return the days of `rule` as text, such as "day 1 of the month", "24 Dec" or "Easter -7 to -3"."""
    key = rule.first_key
    match rule.axis:
        case "day_of_month":
            return f"day {key} of the month"
        case "business_day":
            return f"business day {key} of the month"
        case "days_to_month_end" | "business_days_to_month_end":
            unit = "day" if rule.axis.startswith("days") else "business day"
            return f"last {unit} of the month" + f" {-key}" * bool(key)
        case "nth_weekday":
            return f"{ORDINALS[key // 7]} {WEEKDAYS[key % 7]} of the month"
        case "last_weekday":
            return f"last {WEEKDAYS[key]} of the month"
        case "nth_weekday_of_month":
            return f"{ORDINALS[key % 35 // 7]} {WEEKDAYS[key % 7]} of {MONTHS[key // 35]}"
        case "last_weekday_of_month":
            return f"last {WEEKDAYS[key % 7]} of {MONTHS[key // 7]}"
    keys = dict.fromkeys((key, rule.last_key))
    if rule.axis == DATE_AXIS:
        days = (LEAP_YEAR_START + timedelta(days=item) for item in keys)
        return " to ".join(f"{day.day} {MONTHS[day.month - 1]}" for day in days)
    name = {EASTER_AXIS: "Easter", WORKING_WEEKEND_AXIS: "working weekend"}.get(rule.axis) or rule.axis.partition(":")[
        2
    ]
    return f"{name} {' to '.join(f'{item:+d}' for item in keys)}" if any(keys) else name


def tabulate_calendar_effects(
    state: SeriesState, grid: CalendarGrid, normal_score: float
) -> tuple[Array, dict[str, Array]]:
    """Return the panel index and the table columns of each calendar effect of `state`, at each series' mean level."""
    tail = state.tail
    effects = tail.adjustments.calendar_effects
    rules = effects.rules
    unit = np.ones(len(rules))  # The logarithm of the factor for a size of one.
    if effects.is_day_type.any():
        weekday_means = effects.day_type_contrast.reshape(len(tail.series), 7, -1).mean(2)[effects.row]
        is_weekend = np.isin(np.arange(7), grid.days.weekend)
        is_own_day = is_weekend == (effects.axis == WORKING_WEEKEND_AXIS)[:, None]
        unit = np.where(effects.is_day_type, weekday_means.mean(1, where=is_own_day), 1)
    level = tail.transform.inverse_transform(state.statistics.residual_mean.astype(np.float64))[effects.row]
    margins = np.array([0, -normal_score, normal_score])[:, None] * effects.stderr * np.abs(unit)
    estimate, lower, upper = (level + tail.adjustments.offset[effects.row]) * np.expm1(effects.size * unit + margins)
    return tail.series[effects.row], {
        "cause": np.array([grid.days.get_cause(rule.axis) for rule in rules], str),
        "term": np.array([describe_rule(rule) for rule in rules], str),
        "estimate": estimate,
        "stderr": (upper - lower) / (2 * normal_score),
        "lower": lower,
        "upper": upper,
        "percent": 100 * divide_quietly(estimate, np.abs(level)),
        "elasticity": np.full(len(rules), np.nan),
    }
