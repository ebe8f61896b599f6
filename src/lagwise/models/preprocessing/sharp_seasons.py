"""Sharp seasons: changes that recur on the same dates, or at the same distance from a movable holiday."""

from collections.abc import Iterator

import numpy as np

from lagwise.models.preprocessing.calendar_axes import DATE_AXIS
from lagwise.models.preprocessing.calendar_effects import Effect, Rule
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.models.preprocessing.changes import Change
from lagwise.models.preprocessing.recurrence import MAX_ANCHOR_DISTANCE
from lagwise.numerics.arrays import Array, nan_mean, nan_median

START_TOLERANCE = 2  # In days, between the occurrences of a sharp season.
END_TOLERANCE = 3
MIN_YEAR_DAYS = 200  # Between two occurrences, which allows for a week of five days.
MIN_DETECTED_FRACTION = 0.6  # Of the years that the history covers.
DATE_KEY_COUNT = 366
SEGMENT_DAYS = 2  # A season that builds up and fades is divided into segments of this length,
MAX_SEGMENTED_DAYS = 45  # if it is at most this long.
REFERENCE_DAYS = 7


def find_sharp_seasons(changes: list[Change], values: Array, grid: CalendarGrid) -> Iterator[tuple[Rule, list[Change]]]:
    """Yield each range of days on which most years of one series have one of `changes`, with those changes."""
    has_value = (values == values).reshape(-1, grid.time_grid.periods_per_day).any(1)
    remaining = list(changes)
    for seed in (change for change in reversed(changes) if change.has_ended):
        if seed not in remaining:
            continue
        groups = [_match_changes(seed, remaining, axis, grid) for axis in (DATE_AXIS, *grid.days.movable_axes)]
        rule, members = max(groups, key=lambda group: len(group[1]))
        mask = grid.make_rule_mask(rule.axis, rule.first_key, rule.last_key)
        occurrences = np.unique((np.diff(mask, prepend=False) & mask).cumsum()[mask & has_value])
        if len(members) >= max(2, MIN_DETECTED_FRACTION * len(occurrences)):
            remaining = [change for change in remaining if change not in members]
            yield rule, members


def _match_changes(seed: Change, changes: list[Change], axis: str, grid: CalendarGrid) -> tuple[Rule, list[Change]]:
    """Return the `changes` that have the dates of `seed` on `axis`, and the rule of their median dates."""
    periods_per_day = grid.time_grid.periods_per_day
    keys = grid.get_keys(axis)[:, 0]

    def get_key_range(change: Change) -> tuple[int, int]:
        first, end = (round(column / periods_per_day) for column in (change.start, change.end))
        return int(keys[min(first, len(keys) - 1)]), int(keys[max(end - 1, 0)])

    seed_first, seed_last = get_key_range(seed)
    if axis != DATE_AXIS and (seed_first > seed_last or abs(seed_first) > MAX_ANCHOR_DISTANCE):
        return Rule(axis, seed_first, seed_first), []
    members: list[Change] = []
    offsets = []
    for change in changes:
        first, last = get_key_range(change)
        start_offset = _wrap_days(first - seed_first)
        end_offset = _wrap_days(last - seed_last)
        ramp_days = max(change.transition_end - change.start, seed.transition_end - seed.start) / periods_per_day
        is_alike = 0.5 < change.size / seed.size < 2 and abs(start_offset) <= START_TOLERANCE + ramp_days / 2
        if change.has_ended:
            is_alike &= abs(end_offset) <= END_TOLERANCE + ramp_days / 2
        else:
            is_alike &= change.end - change.start <= seed.end - seed.start + END_TOLERANCE * periods_per_day
        if is_alike and not (members and change.start - members[-1].start < MIN_YEAR_DAYS * periods_per_day):
            members.append(change)
            offsets.append((start_offset, end_offset if change.has_ended else 0))
    first, last = (round(float(value)) for value in np.median(offsets, axis=0) + np.array([seed_first, seed_last]))
    return _make_rule(axis, first, last), members


def _wrap_days(days: int) -> int:
    return (days + DATE_KEY_COUNT // 2) % DATE_KEY_COUNT - DATE_KEY_COUNT // 2


def _make_rule(axis: str, first: int, last: int) -> Rule:
    return Rule(axis, first % DATE_KEY_COUNT, last % DATE_KEY_COUNT) if axis == DATE_AXIS else Rule(axis, first, last)


def estimate_season_effects(rule: Rule, members: list[Change], values: Array, grid: CalendarGrid) -> list[Effect]:
    """Return the effect of `rule` on the scale of the signal `values`, in segments if most `members` are gradual."""
    periods_per_day = grid.time_grid.periods_per_day
    row = members[0].row
    day_count = (rule.last_key - rule.first_key) % DATE_KEY_COUNT + 1
    if day_count > MAX_SEGMENTED_DAYS or 2 * sum(item.transition_end > item.start for item in members) < len(members):
        return [_summarize_sizes(row, rule, np.array([member.size for member in members]))]
    days = nan_mean(values.reshape(-1, periods_per_day))
    mask = grid.make_rule_mask(rule.axis, rule.first_key, rule.last_key)
    starts = np.flatnonzero(np.diff(mask, prepend=True) & mask)
    # A change counts as ended while a third of it remains, so the segments extend past its end.
    length = (day_count + day_count // 3) // SEGMENT_DAYS * SEGMENT_DAYS
    padded = np.pad(days, (REFERENCE_DAYS, length), constant_values=np.nan)
    windows = padded[starts[:, None] + np.arange(REFERENCE_DAYS + length)]
    deviations = windows[:, REFERENCE_DAYS:] - nan_mean(windows[:, :REFERENCE_DAYS])[:, None]
    sizes = nan_mean(deviations.reshape(len(starts), -1, SEGMENT_DAYS))
    first_keys = range(rule.first_key, rule.first_key + length, SEGMENT_DAYS)
    return [
        _summarize_sizes(row, _make_rule(rule.axis, key, key + SEGMENT_DAYS - 1), column[column == column])
        for key, column in zip(first_keys, sizes.T, strict=True)
        if np.count_nonzero(column == column) >= 2
    ]


def _summarize_sizes(row: int, rule: Rule, sizes: Array) -> Effect:
    stderr = 1.25 * sizes.std(ddof=1) / np.sqrt(len(sizes))  # Of a median.
    return Effect(row=row, rule=rule, size=float(nan_median(sizes[None])[0]), stderr=float(stderr))
