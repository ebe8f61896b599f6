"""Additive statistics of each covariate. Those of different series can be summed, wherever they were computed."""

from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.preprocessing.sentinels import find_sentinels
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, zero_unselected
from lagwise.numerics.threads import map_in_threads

BINS_PER_LOG_UNIT = 100  # Standard deviations are counted in bins of their logarithm.
CHUNK_ROW_COUNT = 500_000


@dataclass(frozen=True, kw_only=True)
class CovariateStatistics:
    """The statistics of one covariate, over the rows that have a target."""

    row_count: int
    present_count: int
    value_counts: Counter[Any]  # Of each category, or of the lowest and the highest number.
    zero_target_counts: Counter[Any]  # Of the rows with those values in which the target is zero.
    sum_of_squares: float = 0.0
    varying_count: int = 0  # The rows of the series in which a number varies,
    change_count: int = 0  # and those of them in which it differs from the previous row.
    autocorrelation_sum: float = 0.0  # Over those rows, of their series' autocorrelation at lag 1.
    std_histogram: Counter[int] = field(default_factory=Counter)  # Over the series in which the covariate varies.
    relative_std_histogram: Counter[int] = field(default_factory=Counter)  # The same, divided by each series' mean.

    def __add__(self, other: CovariateStatistics) -> CovariateStatistics:
        return CovariateStatistics(
            row_count=self.row_count + other.row_count,
            present_count=self.present_count + other.present_count,
            value_counts=self.value_counts + other.value_counts,
            zero_target_counts=self.zero_target_counts + other.zero_target_counts,
            sum_of_squares=self.sum_of_squares + other.sum_of_squares,
            varying_count=self.varying_count + other.varying_count,
            change_count=self.change_count + other.change_count,
            autocorrelation_sum=self.autocorrelation_sum + other.autocorrelation_sum,
            std_histogram=self.std_histogram + other.std_histogram,
            relative_std_histogram=self.relative_std_histogram + other.relative_std_histogram,
        )


def compute_covariate_statistics(panel: Panel) -> dict[str, CovariateStatistics]:
    """Return the statistics of each covariate of `panel`."""

    def summarize_chunk(series_range: tuple[int, int]) -> list[CovariateStatistics]:
        offsets = panel.row_offsets[series_range[0] : series_range[1] + 1]
        rows = slice(offsets[0], offsets[-1])
        is_zero = panel.y[rows] == 0
        is_missing = np.isnan(panel.y[rows])
        results = []
        for name, column in panel.covariates.items():
            values = np.where(is_missing, np.nan, column[rows]) if is_missing.any() else column[rows]
            if name in panel.categories:
                results.append(_summarize_categories(values, is_zero))
            else:
                if len(sentinels := find_sentinels(values, offsets - offsets[0])):
                    values = values.copy()
                    values[sentinels] = np.nan
                results.append(_summarize_numbers(values, is_zero, offsets - offsets[0]))
        return results

    chunk_starts = np.searchsorted(panel.row_offsets, np.r_[0 : len(panel.y) : CHUNK_ROW_COUNT, len(panel.y)])
    chunks = map_in_threads(summarize_chunk, list(pairwise(np.unique(chunk_starts).tolist())))
    return {name: reduce(add, (chunk[index] for chunk in chunks)) for index, name in enumerate(panel.covariates)}


def _summarize_categories(values: Array, is_zero: Array) -> CovariateStatistics:
    is_present = ~np.isnan(values)
    codes = values[is_present].astype(np.int64)

    def count_codes(weights: Array | None) -> Counter[int]:
        return +Counter(dict(enumerate(np.bincount(codes, weights).tolist())))

    return CovariateStatistics(
        row_count=len(values),
        present_count=len(codes),
        value_counts=count_codes(None),
        zero_target_counts=count_codes(is_zero[is_present]),
    )


def _summarize_numbers(values: Array, is_zero: Array, row_offsets: Array) -> CovariateStatistics:
    is_missing = np.isnan(values)
    present_count = len(values) - int(np.count_nonzero(is_missing))
    has_missing = present_count < len(values)
    extremes = {float(extreme.reduce(values)) for extreme in (np.fmin, np.fmax)} if present_count else set()
    extreme_masks = {extreme: values == extreme for extreme in extremes}
    value_counts = Counter({extreme: int(np.count_nonzero(mask)) for extreme, mask in extreme_masks.items()})
    starts = row_offsets[:-1]
    lengths = np.diff(row_offsets)
    counts = np.add.reduceat(~is_missing, starts, dtype=np.int64) if has_missing else lengths
    if len(extremes) == 2 and value_counts.total() == present_count:  # A flag's moments follow from its rate.
        off, on = sorted(extremes)
        on_counts = np.add.reduceat(extreme_masks[on], starts, dtype=np.int32)
        rate = fill_nan(divide_quietly(on_counts, counts))
        low = np.where(rate < 1, off, on)
        high = np.where(rate > 0, on, off)
        mean = (high - low) * rate
        variance = (on - off) ** 2 * rate * (1 - rate)
    else:
        low = np.fmin.reduceat(values, starts)
        high = np.fmax.reduceat(values, starts)
        shifted = (values - np.repeat(low, lengths)).astype(np.float64, copy=False)
        shifted = zero_unselected(shifted, ~is_missing) if has_missing else shifted
        mean = fill_nan(divide_quietly(np.add.reduceat(shifted, starts), counts))
        np.square(shifted, out=shifted)
        mean_square = fill_nan(divide_quietly(np.add.reduceat(shifted, starts), counts))
        variance = np.maximum(mean_square - mean**2, 0)
    mean += fill_nan(low)
    std = np.sqrt(variance)
    is_varying = (high > low) & (std > 0)
    is_positive = is_varying & (low > 0)
    change_count, mean_squared_changes = _summarize_changes(values[~is_missing] if has_missing else values, counts)
    autocorrelations = 1 - mean_squared_changes[is_varying] / (2 * variance[is_varying])
    return CovariateStatistics(
        row_count=len(values),
        present_count=present_count,
        value_counts=value_counts,
        zero_target_counts=Counter({key: int(np.count_nonzero(mask & is_zero)) for key, mask in extreme_masks.items()}),
        sum_of_squares=float(counts @ (variance + mean**2)),
        varying_count=int(counts[is_varying].sum()),
        change_count=change_count,
        autocorrelation_sum=float(autocorrelations @ counts[is_varying]),
        std_histogram=_make_log_histogram(std[is_varying]),
        relative_std_histogram=_make_log_histogram(std[is_positive] / mean[is_positive]),
    )


def _summarize_changes(values: Array, counts: Array) -> tuple[int, Array]:
    """Return the number of changes, and each series' mean squared change. Each has `counts` of the `values`."""
    starts = counts.cumsum() - counts
    changes = np.zeros(len(values) + 1)
    np.subtract(values[1:], values[:-1], out=changes[1:-1])
    changes[starts] = 0
    np.square(changes, out=changes)
    return int(np.count_nonzero(changes)), np.add.reduceat(changes, starts) / counts.clip(1)


def _make_log_histogram(values: Array) -> Counter[int]:
    return Counter((BINS_PER_LOG_UNIT * np.log(values)).round().astype(int).tolist())
