"""Cohorts: series of similar length and end, which share a small grid. The whole panel is never put on one grid."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagwise.data.panel import Panel, PanelStatistics
from lagwise.numerics.arrays import Array

MAX_HISTORY_LENGTH = 300_000  # Earlier periods are left out of the fit.
BATCH_CELL_COUNT = 250_000  # Series times periods in a batch.
COHORT_LENGTH_RATIO = 2.0  # Between the longest and the shortest series of a cohort.
TYPICAL_LENGTH_QUANTILE = 0.8
MIN_DISTINCT_LENGTH = 16  # All shorter series have the same length class.
LENGTH_CLASS_COUNT = 64


@dataclass(frozen=True)
class BatchRange:
    """The indices of some series, and the range of whole days that contains their cohort's history."""

    series: Array
    start: int
    length: int

    @classmethod
    def from_series(cls, panel: Panel, series: Array, max_length: int | None = MAX_HISTORY_LENGTH) -> Self:
        """Return the range that contains the last `max_length` periods of each of `series`."""
        periods_per_day = panel.time_grid.periods_per_day
        last = panel.last_periods[series]
        first = last - (last - panel.first_periods[series]).clip(0, max_length and max_length - 1)
        start = int(first.min()) // periods_per_day * periods_per_day
        day_count = (int(last.max()) - start) // periods_per_day + 1
        return cls(series=series, start=start, length=day_count * periods_per_day)

    def split_series(self, max_series_count: int) -> list[Self]:
        """Return near-equal parts of at most `max_series_count` series each."""
        if not len(self.series):
            return []
        part_count = -(-len(self.series) // max(max_series_count, 1))
        return [replace(self, series=part) for part in np.array_split(self.series, part_count)]

    def read_grids(self, panel: Panel, columns: list[Array]) -> list[Array]:
        """Return each of the panel's `columns` as [series, time], with NaN in the gaps."""
        return panel.to_grids(self.series, self.start, self.length, columns)


def compute_histogram_quantile(counts: Counter[int], probability: float) -> int:
    """Return the smallest value that at least the fraction `probability` of the counted values do not exceed."""
    values = sorted(counts)
    cumulative_counts = np.cumsum([counts[value] for value in values])
    return values[int(np.searchsorted(cumulative_counts, probability * counts.total()))]


def count_series_lengths(panel: Panel) -> Counter[int]:
    """Return the number of series that span each number of periods."""
    lengths, counts = np.unique_counts(panel.last_periods - panel.first_periods + 1)
    return Counter(dict(zip(lengths.tolist(), counts.tolist(), strict=True)))


def compute_panel_statistics(length_counts: Counter[int], last_period: int) -> PanelStatistics:
    """Return the statistics of a history whose series lengths have the histogram `length_counts`."""
    typical_length = compute_histogram_quantile(length_counts, TYPICAL_LENGTH_QUANTILE)
    return PanelStatistics(
        max_length=min(max(length_counts), MAX_HISTORY_LENGTH),
        typical_length=min(typical_length, MAX_HISTORY_LENGTH),
        last_period=last_period,
    )


def compute_typical_length(panel: Panel) -> int:
    """Return the length of a long series of `panel`, which determines the seasons that can be estimated."""
    statistics = panel.global_statistics or compute_panel_statistics(
        count_series_lengths(panel), panel.global_last_period
    )
    return statistics.typical_length


def group_cohorts(panel: Panel, max_length: int | None = MAX_HISTORY_LENGTH) -> dict[int, BatchRange]:
    """Return the cohorts of `panel`, by a key that is the same in every partition of a history."""
    statistics = panel.global_statistics
    lengths = (panel.last_periods - panel.first_periods + 1).clip(1, max_length)
    longest = statistics.max_length if statistics else lengths.max()
    length_ratio = longest / np.maximum(lengths, min(MIN_DISTINCT_LENGTH, longest))
    length_class = (np.log(length_ratio) / np.log(COHORT_LENGTH_RATIO)).astype(np.int64)
    end_tolerance = np.maximum(longest / COHORT_LENGTH_RATIO**length_class / 4, 2 * MIN_DISTINCT_LENGTH)
    end_class = ((panel.global_last_period - panel.last_periods) // end_tolerance).astype(np.int64)
    keys = end_class * LENGTH_CLASS_COUNT + length_class
    if panel.holiday_col is not None:  # A batch has one holiday calendar.
        keys += np.unique_inverse(panel.calendar_codes).inverse_indices << 40
    order = np.argsort(keys, kind="stable")
    key_changes = np.diff(keys[order])
    cohorts = {}
    for series in np.split(order, np.flatnonzero(key_changes) + 1):
        key = int(keys[series[0]])
        if statistics and (extent := statistics.cohort_extents.get(key)):
            cohorts[key] = BatchRange(series=series, start=extent[0], length=extent[1] - extent[0])
        else:
            cohorts[key] = BatchRange.from_series(panel, series, max_length)
    return cohorts


def make_batch_ranges(
    panel: Panel,
    series_mask: Array | None = None,
    cell_count: int = BATCH_CELL_COUNT,
    max_length: int | None = MAX_HISTORY_LENGTH,
) -> list[BatchRange]:
    """Return the cohorts, or their series that `series_mask` selects, in batches of about `cell_count` cells."""
    ranges = []
    for cohort in group_cohorts(panel, max_length).values():
        selected = cohort if series_mask is None else replace(cohort, series=cohort.series[series_mask[cohort.series]])
        ranges += selected.split_series(cell_count // cohort.length)
    return ranges
