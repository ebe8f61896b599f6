"""Parsing and formatting of durations such as `36h` and `2 weeks`."""

import re
from typing import Literal

from lagwise.data.timezones import DAY, HOUR, MINUTE, SECOND, WEEK
from lagwise.exceptions import Argument, ParameterError

# The unit of a length: step numbers, microseconds, months or half months.
type GridKind = Literal["steps", "fixed", "months", "half_months"]

UNITS: dict[str, tuple[GridKind, int]] = {
    "year": ("months", 12),
    "quarter": ("months", 3),
    "month": ("months", 1),
    "week": ("fixed", WEEK),
    "day": ("fixed", DAY),
    "hour": ("fixed", HOUR),
    "minute": ("fixed", MINUTE),
    "second": ("fixed", SECOND),
    "microsecond": ("fixed", 1),
}
UNIT_ABBREVIATIONS = {
    "y": "year",
    "q": "quarter",
    "mo": "month",
    "w": "week",
    "d": "day",
    "h": "hour",
    "min": "minute",
    "s": "second",
}


def parse_duration(text: str, parameter: str) -> tuple[GridKind, int]:
    """Return the kind of the duration `text`, and its length in microseconds or months. Errors name `parameter`."""
    match = re.fullmatch(r"\s*(\d{0,9})\s*([a-z]+)\s*", text.lower())
    unit = UNIT_ABBREVIATIONS.get(match[2], match[2].removesuffix("s")) if match else ""
    if not match or unit not in UNITS or int(match[1] or 1) < 1:
        raise ParameterError(
            t"{Argument(parameter, text)} is not a duration. Use a positive integer and one of the units "
            t"{', '.join(UNIT_ABBREVIATIONS)}, such as '36h'."
        )
    kind, unit_length = UNITS[unit]
    return kind, unit_length * int(match[1] or 1)


def format_duration(kind: GridKind, length: int) -> str:
    """Return a duration in the largest unit that divides `length`, such as `2 weeks`. `parse_duration` accepts it."""
    divisors = (
        (unit, unit_length)
        for unit, (unit_kind, unit_length) in UNITS.items()
        if unit_kind == kind and length % unit_length == 0
    )
    unit, unit_length = next(divisors, ("half month" if kind == "half_months" else "step", 1))
    return f"{length // unit_length} {unit}{'s' * (length != unit_length)}"


def format_short_duration(microseconds: int) -> str:
    """Return a duration with an abbreviated unit, such as `5min`."""
    count, unit = format_duration("fixed", microseconds).split()
    abbreviations = {name: abbreviation for abbreviation, name in UNIT_ABBREVIATIONS.items()}
    return count + abbreviations.get(unit.removesuffix("s"), unit)
