"""Changes of level. Each is followed from its break until the series returns, or to the end of its history."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lagwise.models.preprocessing.breaks import LONG_WINDOW_FACTOR, MIN_BREAK_SIZE, Candidate
from lagwise.models.preprocessing.signal import ScreeningSignal
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array

RETURN_FRACTION = 1 / 3  # A change has ended once less than this fraction of it remains.
EXIT_FRACTION = 0.7  # So has one that a single step reverses by this fraction.
MAX_EXIT_RATIO = 3  # A step that is this much larger is another change.
SCAN_WINDOW_COUNT = 32  # The search for the end of a change starts with this many windows.
THRESHOLD_FRACTION = 0.8  # Locating a change may make it this much smaller than the threshold of its break.
MIN_SIZE_FRACTION = 0.5  # A second measure of a change must find this fraction of its size.
RAMP_FRACTION = 0.2  # A gradual change starts at this fraction of its size, and settles this far from its full size.
RAMP_THRESHOLD = 2  # The evidence for a gradual start, in standard deviations.
REFERENCE_WINDOW_COUNT = 6  # The level before a change must have held for about this many windows.
MIN_RAW_SIZE = np.log(1.1)  # A change must also be visible in the raw values, against those of earlier cycles,
MAX_RAW_EXCESS = 0.3  # and the logarithm of its factor may exceed theirs by this much.
MIN_REFERENCE_NONZERO_COUNT = 5  # A level that rests on fewer sales cannot be the denominator of a factor.


@dataclass(frozen=True, kw_only=True)
class Change:
    """A departure from the previous level. Times are columns."""

    row: int
    start: int
    transition_end: int  # Where it reached its new level. It equals `start` for an abrupt change.
    end: int  # Exclusive: where the series returned, or the end of its history.
    steady_count: int  # The number of values from `transition_end` to `end`.
    has_ended: bool
    size: float  # On the scale of the signal.
    factor: float
    is_zero: bool  # All its values from `transition_end` on are zero.


class ChangeTracer:
    """Follows the candidates of one series in time order. Indices count the values that are present."""

    def __init__(self, signal: ScreeningSignal, row: int, values: Array, scales: TimeScales) -> None:
        self.signal = signal
        self.row = row
        self.scales = scales
        self.columns = np.flatnonzero(values == values)
        self.values = values[self.columns].astype(np.float64)  # Changes that have ended are replaced by their level.
        self.y = np.where(values == values, signal.y[row], np.nan)  # By column. Those changes become NaN.
        self.first_index = 0  # No later change may start before this index,
        self.level_start = 0  # and the level before it is measured from this one on.

    def trace_changes(self, candidates: list[Candidate]) -> Iterator[Change]:
        """Yield the changes that `candidates` lead to."""
        indices = self.columns.searchsorted([candidate.column for candidate in candidates]).tolist()
        # A candidate of the longer window waits for those of the shorter one near it, which are more precise.
        order = sorted(zip(indices, candidates, strict=True), key=lambda pair: pair[0] + pair[1].window)
        for index, candidate in order:
            if self.first_index <= index < len(self.values) and (change := self._trace_candidate(index, candidate)):
                self._remove_change(change)
                yield change

    def _compute_level(self, first: int, end: int) -> float:
        """Return the mean of the values from `first` up to `end`, without those before the last level shift."""
        return _compute_mean(self.values[max(first, self.level_start) : end])

    def _locate_midpoint(self, index: int, window: int) -> int | None:
        """Return the maximum-likelihood index of a step near `index`; None if too few values precede it."""
        if index - self.level_start < 2:
            return None
        level = self._compute_level(index - window, index)
        size = self._compute_level(index, index + window) - level
        first = max(index - window, self.level_start, self.first_index)
        excess = np.sign(size) * (self.values[first : index + window - 1] - level - size / 2)
        midpoint = first + _find_best_prefix(-excess)
        is_usable = self.scales.window <= midpoint < len(self.values) and midpoint - self.level_start >= max(
            min(window // 2, 4), 2
        )
        return midpoint if is_usable else None

    def _trace_candidate(self, index: int, candidate: Candidate) -> Change | None:
        window = candidate.window
        if (midpoint := self._locate_midpoint(index, window)) is None:
            return None
        level = self._compute_level(midpoint - window, midpoint)
        end = self._find_end(midpoint, level, window)
        size = self._compute_level(midpoint, min(end, midpoint + window)) - level
        earlier_size = size + level - self._compute_level(midpoint - REFERENCE_WINDOW_COUNT * window, midpoint)
        # A change that is small against the earlier level only ends a departure that was not detected.
        if (
            abs(size) < max(THRESHOLD_FRACTION * candidate.threshold, MIN_BREAK_SIZE)
            or earlier_size / size < MIN_SIZE_FRACTION
        ):
            return None
        start = self._find_ramp_start(midpoint, level + size, window)
        transition_end = midpoint
        if start < midpoint:
            level = self._compute_level(start - window, start)
            end = self._find_end(midpoint, level, window)
            transition_end = self._find_ramp_end(midpoint, min(end, midpoint + 2 * window), level)
            size = self._compute_level(transition_end, min(end, transition_end + window)) - level
        is_zero = not self.y[self.columns[transition_end:end]].any()
        if is_zero:  # Zeros have no season, so the signal misplaces their start.
            is_earlier_value = self.y[self.columns[self.first_index : transition_end]] != 0
            transition_end = self.first_index + int(np.flatnonzero(is_earlier_value).max(initial=-1)) + 1
            start = transition_end if transition_end - start < self.scales.day else start
            if start - self.level_start < 2:
                return None
        has_ended = (
            bool(self.y[self.columns[end:]].any()) if is_zero else self._is_return_credible(start, end, size, window)
        )
        end = end if has_ended else len(self.values)
        factor = self._estimate_factor(start, transition_end, end, window, has_ended)
        if factor is None or (factor > 1) != (size > 0):
            return None
        return Change(
            row=self.row,
            start=int(self.columns[start]),
            transition_end=int(self.columns[transition_end]),
            end=int(self.columns[end - 1]) + 1,
            steady_count=end - transition_end,
            has_ended=has_ended,
            size=size,
            factor=factor,
            is_zero=is_zero,
        )

    def _find_end(self, midpoint: int, level: float, window: int) -> int:
        """Return the index from which the values are back near `level`, or their number."""
        end = midpoint + window
        for length in (window, LONG_WINDOW_FACTOR * window):  # The second pass has the depth of a gradual change.
            size = self._compute_level(midpoint, min(end, midpoint + length)) - level
            end = midpoint + max(self._count_departed_values(midpoint, level, size, window), 1)
        # A season or a trend may keep the values away from `level` although they have jumped back.
        sums = self.values[midpoint : end + window].cumsum()
        window_sums = sums[window:] - sums[:-window]
        exits = (window_sums[:-window] - window_sums[window:]) / (window * size)
        if (is_exit := exits > EXIT_FRACTION).any():
            first = int(is_exit.argmax())
            end = min(end, midpoint + 1 + window + first + int(exits[first : first + window].argmax()))
        return end

    def _count_departed_values(self, first: int, level: float, size: float, window: int) -> int:
        """Return the most likely length of a departure by `size` from `level`. A lasting return ends the search."""
        scan_length = SCAN_WINDOW_COUNT * window
        while True:
            remainders = np.sign(size) * (self.values[first : first + scan_length] - level - RETURN_FRACTION * size)
            length = _find_best_prefix(remainders)
            if 4 * length < scan_length or first + scan_length >= len(self.values):
                return length
            scan_length *= 8

    def _find_ramp_start(self, midpoint: int, new_level: float, window: int) -> int:
        """Return the index at which the values began to move toward `new_level`; `midpoint` if they jumped."""
        first = max(midpoint - 2 * window, self.level_start + window, self.first_index)
        if midpoint - first < window:
            return midpoint
        level = self._compute_level(midpoint - 3 * window, midpoint - window)
        size = new_level - level
        excess = np.sign(size) * (self.values[first:midpoint][::-1] - level - RAMP_FRACTION * size)
        length = _find_best_prefix(excess)
        threshold = RAMP_THRESHOLD * self.signal.difference_std[self.row] * np.sqrt(length / 2)
        return midpoint - length if length and excess[:length].sum() > threshold else midpoint

    def _find_ramp_end(self, midpoint: int, end: int, level: float) -> int:
        """Return the index, before `end`, from which a gradual change has nearly its full size."""
        size = self._compute_level((midpoint + end) // 2, end) - level
        shortfalls = np.sign(size) * (level + (1 - RAMP_FRACTION) * size - self.values[midpoint : end - 1])
        return midpoint + _find_best_prefix(shortfalls)

    def _is_return_credible(self, start: int, end: int, size: float, window: int) -> bool:
        """Return whether the series came back at `end`, and was not just carried there by its season or trend."""
        length = end - start
        later_count = len(self.values) - end
        min_later_count = 1 if length < self.scales.confirmation_length else min(length / 4, self.scales.window)
        if length > self.scales.max_regime_length or later_count < max(min_later_count, self.scales.day / 4):
            return False
        width = min(window, length)
        exit_size = self._compute_level(end - width, end) - self._compute_level(end, end + width)
        if exit_size / size > MAX_EXIT_RATIO:
            return False
        return exit_size / size > MIN_SIZE_FRACTION or later_count >= min(length, self.scales.max_regime_length / 3)

    def _estimate_factor(self, start: int, transition_end: int, end: int, window: int, has_ended: bool) -> float | None:
        """Return the new level over the old one; None if the raw values do not confirm a change."""
        signal = self.signal
        span = max(self.scales.confirmation_length, window)
        reference_span = span * (LONG_WINDOW_FACTOR if signal.is_count[self.row] else 1)
        before = np.arange(max(start - reference_span, self.level_start), start)
        after = np.arange(transition_end, min(end, transition_end + span))
        if not has_ended and end - transition_end < self.scales.confirmation_length:
            after = after[-self.scales.window :]
        is_step = start == transition_end and not signal.is_count[self.row] and len(after) >= self.scales.window
        slope = _estimate_common_slope(self.values[before], self.values[after]) if is_step else 0

        def compute_ratio(indices: Array) -> float:
            line = _compute_mean(self.values[before]) + slope * (indices - _compute_mean(before))
            return signal.compute_ratio(self.row, self.columns[indices], line)

        ratio = compute_ratio(after)
        reference = before[~np.isnan(self.y[self.columns[before]])]
        if len(reference):  # The mean of y exceeds the inverse of the mean of its logarithm.
            ratio /= min(max(compute_ratio(reference), 1), 2)
        raw_ratio = self._compute_raw_ratio(after, start, reference_span)
        if raw_ratio is None or raw_ratio == 0 or ratio == 0:
            return None if raw_ratio is None else 0.0
        raw_size = np.log(raw_ratio) * np.sign(ratio - 1)
        if raw_size < MIN_RAW_SIZE:
            return None
        return float(np.exp(np.sign(ratio - 1) * min(abs(np.log(ratio)), raw_size + MAX_RAW_EXCESS)))

    def _compute_raw_ratio(self, after: Array, start: int, span: int) -> float | None:
        """Return the sum of y at the indices `after` over its sum at the same phases before `start`.

        It does not rest on the signal's profile or log_offset, which fit a series poorly if its shape has changed.
        """
        period = self.signal.profile.shape[1]
        columns = self.columns[after]
        end_column = self.columns[start - 1] + 1
        cycles = np.arange(1, max(span // period, 2) + 1)[:, None]
        cells = end_column + (columns - end_column) % period - cycles * period
        reference = np.where(cells >= self.columns[self.level_start], self.y[cells.clip(0)], np.nan)
        is_paired = (reference == reference).any(0)
        if not is_paired.any():  # Less than a cycle precedes the change.
            reference = self.y[self.columns[max(start - span, self.level_start) : start], None].repeat(len(after), 1)
            is_paired = (reference == reference).any(0)
        reference = reference[:, is_paired]
        nonzero_count = np.count_nonzero(reference[:, : 1 if period == 1 else None] > 0)
        if nonzero_count < min(MIN_REFERENCE_NONZERO_COUNT, np.count_nonzero(reference == reference) / 2 + 0.5):
            return None
        return float(self.y[columns[is_paired]].clip(0).sum() / np.nanmean(reference.clip(0), 0).sum())

    def _remove_change(self, change: Change) -> None:
        start, transition_end, end = self.columns.searchsorted(
            [change.start, change.transition_end, change.end]
        ).tolist()
        if change.has_ended:
            self.values[start:end] = self._compute_level(start - self.scales.window, start)
            self.y[change.start : change.end] = np.nan
            self.first_index = end
        else:
            self.first_index = transition_end + self.scales.window // 2 + 1
            self.level_start = transition_end


def _compute_mean(values: Array) -> float:
    return float(np.add.reduce(values)) / len(values)


def _find_best_prefix(values: Array) -> int:
    """Return the length of the prefix of `values` that has the highest sum, which may be the empty one."""
    if not len(values):
        return 0
    sums = values.cumsum()
    length = int(sums.argmax()) + 1
    return length if sums[length - 1] > 0 else 0


def _estimate_common_slope(before: Array, after: Array) -> float:
    """Return the least-squares slope that two segments share, shrunk by its standard error."""
    if min(len(before), len(after)) < 3:
        return 0.0
    times = np.concatenate([np.arange(len(values)) - (len(values) - 1) / 2 for values in (before, after)])
    centered = np.concatenate([values - _compute_mean(values) for values in (before, after)])
    information = times @ times
    slope = float(times @ centered / information)
    variance = float(centered @ centered - slope**2 * information) / (len(times) - 3) / information
    return slope * max(1 - 2 * variance / (slope**2 + 1e-12), 0)
