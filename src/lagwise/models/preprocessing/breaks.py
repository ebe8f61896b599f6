"""Breaks: the columns near which the level of a series changes by far more than it usually does."""

from dataclasses import dataclass

import numpy as np

from lagwise.models.preprocessing.signal import ScreeningSignal, estimate_quantiles, estimate_std
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, compute_ranked_values, count_true, divide_quietly, fill_nan

BREAK_THRESHOLD = 5  # In standard deviations of the difference between the means of two adjacent windows.
MIN_BREAK_SIZE = np.log(1.2)
LONG_WINDOW_FACTOR = 4  # A second, longer window finds changes that are gradual or small against the noise.
MIN_CANDIDATE_RANK = 8  # A break of this rank in its series is ordinary,
CANDIDATES_PER_YEAR = 2  # not counting the edges of a sharp season.
SELECTION_MARGIN = 1.4
JUMP_THRESHOLD_FRACTION = 0.7  # One value has this fraction of the noise of a difference.
MIN_WINDOW_COUNT = 12  # The history that the longer window needs, in its own lengths.


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A column near which a window of values differs from the one before."""

    column: int
    window: int
    threshold: float


def compute_window_contrasts(sums: Array, counts: Array | None, window: int) -> Array:
    """Return [series, time - 2 × window + 1]: the mean of each window of values minus that of the window before.

    `sums` and `counts` are cumulative, with a leading zero. `counts` is None if no value is missing.
    """
    window_sums = sums[:, window:] - sums[:, :-window]
    if counts is None:
        means = window_sums * np.float32(1 / window)
    else:
        window_counts = counts[:, window:] - counts[:, :-window]
        means = divide_quietly(window_sums, np.where(window_counts * 2 >= window, window_counts, np.float32(np.nan)))
    return means[:, window:] - means[:, :-window]


def find_candidates(
    signal: ScreeningSignal, values: Array, jump_thresholds: Array, scales: TimeScales
) -> tuple[dict[int, list[Candidate]], Array]:
    """Return the candidates of each row of `values`, and each series' share of random-walk variation."""
    series_count, length = values.shape
    is_present = values == values
    (center,) = fill_nan(estimate_quantiles(values, (0.5,)))
    sums = np.zeros((series_count, length + 1), np.float32)
    fill_nan(values - center[:, None]).cumsum(1, out=sums[:, 1:])
    counts = None
    if not is_present.all():
        counts = np.zeros_like(sums)
        is_present.cumsum(1, out=counts[:, 1:])
    value_counts = count_true(is_present)
    year_counts = value_counts / (scales.year or np.inf)
    max_counts = (MIN_CANDIDATE_RANK + CANDIDATES_PER_YEAR * year_counts).astype(np.int64)
    candidates: dict[int, list[Candidate]] = {}
    random_walk_fraction = np.zeros(series_count)
    for window in (scales.window, LONG_WINDOW_FACTOR * scales.window):
        if length < (4 if window == scales.window else MIN_WINDOW_COUNT) * window:
            break
        contrasts = compute_window_contrasts(sums, counts, window)
        contrasts -= fill_nan(estimate_quantiles(contrasts, (0.5,))).T
        noise_std = signal.difference_std / np.sqrt(window)
        std = np.maximum(estimate_std(contrasts, signal.is_count, 0.6), noise_std)
        if window == scales.window:
            # The variance ratio is 1 for independent noise, and (2 × window² + 1) / 3 for a random walk.
            variance_ratio = fill_nan(divide_quietly(std, noise_std), 1).clip(1, 100) ** 2
            random_walk_fraction = ((variance_ratio - 1) * 1.5 / (window**2 - 1)).clip(0, 1)
        thresholds = np.maximum(BREAK_THRESHOLD * (1 + 2 * window / value_counts.clip(1)) * std, MIN_BREAK_SIZE)
        rows, columns = _find_peaks(contrasts, thresholds, window)
        is_large = _select_largest(rows, np.abs(contrasts[rows, columns]), max_counts)
        for row, column in zip(rows[is_large].tolist(), columns[is_large].tolist(), strict=True):
            candidates.setdefault(row, []).append(
                Candidate(column=column + window, window=window, threshold=thresholds[row])
            )
    # A jump is a candidate too, even at the end of the history or after a gap.
    rows, columns = np.nonzero((np.abs(signal.differences) > jump_thresholds[:, None]) & is_present)
    previous_is_spike = np.isnan(values[rows, columns - 1]) & ~np.isnan(signal.values[rows, columns - 1])
    is_large = _select_largest(rows, np.abs(signal.differences[rows, columns]), max_counts)
    is_large |= (signal.y[rows, columns] == 0) & ~signal.is_count[rows]  # Outages may be frequent.
    is_large &= ~previous_is_spike
    for row, column in zip(rows[is_large].tolist(), columns[is_large].tolist(), strict=True):
        candidate = Candidate(
            column=column, window=scales.window, threshold=JUMP_THRESHOLD_FRACTION * jump_thresholds[row]
        )
        candidates.setdefault(row, []).append(candidate)
    return candidates, random_walk_fraction


def _select_largest(rows: Array, sizes: Array, max_counts: Array) -> Array:
    """Return which `sizes` clearly exceed the one of rank `max_counts` in their row. No other can be a rare change."""
    return sizes > SELECTION_MARGIN * compute_ranked_values(rows, sizes, max_counts)[rows]


def _find_peaks(contrasts: Array, thresholds: Array, window: int) -> tuple[Array, Array]:
    """Return the row and the column of the extreme of each run of contrasts beyond the threshold."""
    rows, columns = np.nonzero(np.abs(contrasts) > thresholds[:, None])
    if not len(rows):
        return rows, columns
    peaks = contrasts[rows, columns]
    is_new_run = (np.diff(rows) != 0) | (np.diff(columns) > window) | (peaks[1:] * peaks[:-1] < 0)
    runs = np.r_[0, is_new_run.cumsum()]
    order = np.lexsort((-np.abs(peaks), runs))
    best = order[np.r_[0, is_new_run.nonzero()[0] + 1]]
    return rows[best], columns[best]
