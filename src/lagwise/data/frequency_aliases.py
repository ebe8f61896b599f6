"""The grid that a duration or a pandas frequency alias names."""

import re
from dataclasses import replace

from lagwise.data.durations import parse_duration
from lagwise.data.time_grid import MONDAY, MONTH_END, WEEKDAYS, TimeGrid, to_month_index
from lagwise.data.timezones import DAY, WEEK
from lagwise.exceptions import Argument, ParameterError
from lagwise.numerics.arrays import Array

MAX_PERIOD_LENGTHS = {"months": 1200, "fixed": 36_500 * DAY}  # A century.
MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
ALIAS_PATTERN = re.compile(
    rf"(?P<count>\d*)(?:W(?:-(?P<weekday>{'|'.join(WEEKDAYS).upper()}))?"
    rf"|(?P<unit>[MQYA])(?P<side>[SE]?)(?:-(?P<month>{'|'.join(MONTH_NAMES)}))?)"
)
ALIAS_UNITS = {"M": "mo", "Q": "q", "Y": "y", "A": "y", None: "w"}
FIXED_ALIASES = {
    "B": TimeGrid(kind="fixed", period_length=DAY, open_slots=(0, 1, 2, 3, 4)),
    "SMS": TimeGrid(kind="half_months", period_length=1, first_label_day=1, label_day=15),
    # pandas' `resample` labels these periods by their first day.
    "SME": TimeGrid(kind="half_months", period_length=1, first_label_day=15, label_day=MONTH_END, is_end_labeled=False),
}


def parse_freq(text: str, parameter: str = "freq") -> TimeGrid:
    """Return the grid, with default labels, for a duration or a pandas frequency alias. Errors name `parameter`."""
    alias = text.strip()
    if time_grid := FIXED_ALIASES.get(alias.removeprefix("1")):
        return time_grid
    match = ALIAS_PATTERN.fullmatch(alias)
    duration = match["count"] + ALIAS_UNITS[match["unit"]] if match else re.sub(r"^(\d*)T$", r"\1min", text)
    kind, period_length = parse_duration(duration, parameter)
    if period_length > MAX_PERIOD_LENGTHS[kind]:
        raise ParameterError(t"{Argument(parameter, text)} exceeds a century. Use a shorter period.")
    time_grid = TimeGrid(kind=kind, period_length=period_length)
    if not match:
        return time_grid
    if kind == "fixed":
        return replace(time_grid, offset=WEEKDAYS.index((match["weekday"] or "Sun").title()) * DAY, is_end_labeled=True)
    if match["side"] == "S":
        return replace(time_grid, offset=MONTH_NAMES.index(match["month"] or "JAN") % period_length)
    last_month = MONTH_NAMES.index(match["month"] or "DEC")
    if match["side"] == "E":
        return replace(time_grid, offset=last_month % period_length, label_day=MONTH_END)
    return replace(time_grid, offset=(last_month + 1) % period_length)  # A period alias, labeled by its start.


def has_anchor(freq: str) -> bool:
    """Return whether `freq` names the weekday or the month of its labels, as `W-MON` and `QE-NOV` do."""
    match = ALIAS_PATTERN.fullmatch(freq.strip())
    return bool(match and (match["weekday"] or (match["month"] and match["side"])))


def make_resampling_grid(freq: str, local_times: Array) -> TimeGrid | None:
    """Return the bins of pandas' `resample(freq)` for the sorted [n] `local_times`; None if it has no such alias."""
    time_grid = parse_freq(freq)
    match = ALIAS_PATTERN.fullmatch(freq.strip())
    if not match or (match["unit"] and not match["side"] and not match["month"]):
        return time_grid if time_grid.kind == "half_months" else None
    # The first label of a multiple, such as `2W`, is that of the single period that contains the first time.
    base_grid = parse_freq(freq.strip().removeprefix(match["count"]))
    first_label = base_grid.to_local_labels(base_grid.to_periods(local_times[:1]))
    phase = first_label - MONDAY if base_grid.period_length == WEEK else to_month_index(first_label)
    return replace(time_grid, offset=int(phase[0] % time_grid.period_length))
