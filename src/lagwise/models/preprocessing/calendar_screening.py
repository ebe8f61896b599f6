"""Screening of single days on each calendar axis, for effects that repeat and are far too large for chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from lagwise.models.preprocessing.calendar_axes import DATE_AXIS, EASTER_AXIS, HOLIDAY_PREFIX, NO_KEY
from lagwise.models.preprocessing.calendar_effects import Effect, Rule
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.numerics.arrays import Array, count_true, divide_quietly, fill_nan, nan_mean, nan_median

MIN_T_STATISTIC = 4.5
MIN_RANK_SCORE = 3.7  # The sum of the occurrences' normal scores, over the root of their number.
MIN_EFFECT_SIZE = 0.03
MAX_YEAR_COUNT = 8  # Only the latest years are screened.
MAX_ROUND_COUNT = 4
EDGE_THRESHOLD = 3  # In standard deviations of a difference.
EASTER_OFFSET_RANGE = (-52, 61)  # From the Thursday before Carnival to the day after Corpus Christi.
HOLIDAY_OFFSET_RANGE = (-10, 10)
MONTH_EDGE_DAY_COUNT = 5
SCORE_PROBABILITIES = np.r_[np.geomspace(1e-5, 0.5, 60), 1 - np.geomspace(0.45, 1e-5, 59)]
NORMAL_SCORES = np.array([NormalDist().inv_cdf(probability) for probability in SCORE_PROBABILITIES])


@dataclass(frozen=True, kw_only=True)
class CandidateTable:
    """Candidate rules, each for one key of one axis."""

    axes: list[str]
    axis_indices: Array
    keys: Array
    units: Array  # [candidates, occurrences], padded with the number of units.

    def get_rule(self, index: int) -> Rule:
        """Return the rule of the candidate at `index`."""
        key = int(self.keys[index])
        return Rule(self.axes[self.axis_indices[index]], key, key)


def _list_axes(grid: CalendarGrid) -> Iterator[dict[str, tuple[int, int]]]:
    """Yield the range of keys of the monthly axes, then of the yearly ones. Of equal candidates the first wins."""
    movable = {
        axis: EASTER_OFFSET_RANGE if axis == EASTER_AXIS else HOLIDAY_OFFSET_RANGE for axis in grid.days.movable_axes
    }
    if not grid.time_grid.periods_per_week:
        yield movable | {DATE_AXIS: (0, 365)}
        return
    yield {
        "day_of_month": (1, 31),
        "days_to_month_end": (0, MONTH_EDGE_DAY_COUNT - 1),
        "business_day": (1, MONTH_EDGE_DAY_COUNT),
        "business_days_to_month_end": (0, MONTH_EDGE_DAY_COUNT - 1),
        "nth_weekday": (0, 27),
        "last_weekday": (0, 6),
    }
    # A holiday on the nth weekday of a month has days before and after it that no other axis follows.
    holidays = {
        axis: HOLIDAY_OFFSET_RANGE
        for axis, days in grid.days.anchors.items()
        if axis.startswith(HOLIDAY_PREFIX)
        and len(days) > 1
        and set((days[1:] - days[:-1]).tolist()) <= {52 * 7, 53 * 7}
    }
    yield {
        DATE_AXIS: (0, 365),
        **movable,
        **holidays,
        "nth_weekday_of_month": (0, 419),
        "last_weekday_of_month": (0, 83),
    }


@lru_cache(maxsize=8)
def make_candidate_tables(grid: CalendarGrid) -> list[CandidateTable]:
    """Return the tables of the candidates that occur at least twice in `grid`."""
    unit_count, days_per_unit = grid.day_indices.shape
    first_unit = int(grid.day_indices[:, 0].searchsorted(grid.days.day_count - 365.25 * MAX_YEAR_COUNT))
    units = np.arange(first_unit, unit_count).repeat(days_per_unit)
    tables = []
    for ranges in _list_axes(grid):
        keys = np.array([grid.get_keys(axis)[first_unit:].ravel() for axis in ranges])
        limits = np.array(list(ranges.values()))
        axis_indices, cells = np.nonzero((keys >= limits[:, :1]) & (keys <= limits[:, 1:]))
        codes = (axis_indices * -2 * NO_KEY + keys[axis_indices, cells] - NO_KEY).astype(np.int32)
        order = codes.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        counts = np.diff(starts, append=len(order))
        if (counts >= 2).any():
            table = np.full((len(starts), counts.max()), unit_count)
            table[np.arange(counts.max()) < counts[:, None]] = units[cells[order]]
            axis_index, key = np.divmod(codes[order[starts[counts >= 2]]], -2 * NO_KEY)
            tables.append(
                CandidateTable(axes=list(ranges), axis_indices=axis_index, keys=key + NO_KEY, units=table[counts >= 2])
            )
    return tables


def compute_local_deviations(values: Array, lag: int, difference_std: Array) -> Array:
    """Return `values` [series, units] minus the median of the four values 1 and 2 times `lag` units away."""
    length = values.shape[1]
    padded = np.pad(values, ((0, 0), (2 * lag, 2 * lag)), constant_values=np.nan)
    first, second, third, fourth = (padded[:, shift * lag : shift * lag + length] for shift in (0, 4, 1, 3))
    # Of two pairs, the higher minimum and the lower maximum are the middle values. A missing value is skipped.
    one: Array = np.fmax(np.fmin(first, second), np.fmin(third, fourth))
    other: Array = np.fmin(np.fmax(first, second), np.fmax(third, fourth))
    # Next to an edge the two differ, and any value between them is ordinary.
    cells = np.nonzero(np.abs(one - other) > EDGE_THRESHOLD * difference_std[:, None])
    edge_references = np.median([values[cells], one[cells], other[cells]], 0)
    one += other
    one *= 0.5
    one[cells] = edge_references
    return np.subtract(values, one, out=one)


def screen_candidates(deviations: Array, std: Array, table: CandidateTable) -> Iterator[Effect]:
    """Yield each effect, and subtract it from `deviations` [series, units + 1].

    The last column of `deviations` is NaN. `std` is each row's robust standard deviation.
    """
    limit = (MIN_T_STATISTIC * std)[:, None]
    winsorized = np.ascontiguousarray(fill_nan(deviations).clip(-limit, limit).T)
    occurrence_counts = (table.units < deviations.shape[1] - 1).sum(1)
    scores = np.abs(winsorized[table.units].sum(1)) / np.sqrt(occurrence_counts, dtype=np.float32)[:, None]
    candidates, rows = np.nonzero(scores > 0.8 * MIN_T_STATISTIC * std)
    if not len(rows):
        return
    screened_rows, sorted_rows = np.unique(rows, return_inverse=True)
    ordered = np.sort(deviations[screened_rows], axis=1)
    for _ in range(MAX_ROUND_COUNT):
        units = table.units[candidates]
        values = deviations[rows[:, None], units]
        size, stderr, gain = _estimate_effects(values, std[rows])
        kept = np.flatnonzero(gain > 0)
        kept = kept[
            _compute_rank_scores(ordered, sorted_rows[kept], values[kept]) * np.sign(size[kept]) > MIN_RANK_SCORE
        ]
        if not len(kept):
            return
        candidates, rows, sorted_rows, units, size, stderr, gain = (
            a[kept] for a in (candidates, rows, sorted_rows, units, size, stderr, gain)
        )
        # Accept each candidate that has the highest gain on all of its days.
        priority = np.empty(len(kept), np.int64)
        priority[np.lexsort((-candidates, gain.round(4)))] = np.arange(len(kept))
        cells = sorted_rows[:, None] * deviations.shape[1] + units
        best = np.zeros(ordered.size, np.int64)
        np.maximum.at(best, cells.ravel(), priority.repeat(units.shape[1]))
        is_best = ((best[cells] == priority[:, None]) | (units == deviations.shape[1] - 1)).all(1)
        deviations[rows[is_best, None], units[is_best]] -= size[is_best, None]
        for index in np.flatnonzero(is_best):
            rule = table.get_rule(candidates[index])
            yield Effect(row=int(rows[index]), rule=rule, size=float(size[index]), stderr=float(stderr[index]))
        candidates, rows, sorted_rows = (a[~is_best] for a in (candidates, rows, sorted_rows))
        if not len(rows):
            return


def _estimate_effects(values: Array, std: Array) -> tuple[Array, Array, Array]:
    """Return the shrunken size, standard error and gain in squared error of `values` [candidates, occurrences].

    The shrinkage is that of a heavy-tailed prior: complete at the threshold, and negligible far above it.
    """
    count = count_true(values == values)
    median = nan_median(values)
    spread = np.maximum(1.25 * nan_mean(np.abs(values - median[:, None])), std)
    mean = nan_mean(values.clip((median - 2 * spread)[:, None], (median + 2 * spread)[:, None]))
    t_squared = divide_quietly(mean**2 * count, spread**2 + 1e-12)
    is_significant = (t_squared > MIN_T_STATISTIC**2) & (count >= 2) & (np.abs(mean) > MIN_EFFECT_SIZE)
    size = mean * (1 - (MIN_T_STATISTIC**2 / t_squared.clip(1)) ** 2 / 2)
    return size, spread / np.sqrt(count.clip(1)), np.where(is_significant, mean**2 * count, 0)


def _compute_rank_scores(ordered: Array, rows: Array, values: Array) -> Array:
    """Return the combined normal score of `values` [candidates, occurrences], by their ranks in the `ordered` rows.

    Ranks keep the heavy tails of real residuals from passing for effects.
    """
    row_offsets = 100.0 * np.arange(len(ordered))[:, None]
    keys = (fill_nan(ordered, 49).clip(-49, 49) + row_offsets).ravel()
    targets = fill_nan(values).clip(-49, 49) + row_offsets[rows]
    ranks = (keys.searchsorted(targets) + keys.searchsorted(targets, "right")) / 2 - rows[:, None] * ordered.shape[1]
    probabilities = ranks / count_true(ordered == ordered)[rows, None]
    scores = np.interp(probabilities, SCORE_PROBABILITIES, NORMAL_SCORES) * (values == values)
    return scores.sum(1) / np.sqrt(count_true(values == values).clip(1))
