"""Tests of whether a change is exceptional for its own series. Real noise has heavy tails, so no normal law decides."""

import numpy as np

from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, nan_median

ORDINARY_RANK = 6  # The departure of this rank in a series' history,
ORDINARY_FRACTION = 0.01  # plus this fraction of its windows, is still ordinary.
RARITY_MARGIN = 2  # An event is at least this many times as large,
MAX_RARITY_EXCESS = np.log(5)  # or larger by this much.
MIN_BLOCK_COUNT = 24  # The window is shortened to fit this many into a short history.
MIN_NOVELTY = 0.5  # The fraction of a change's size by which its level must differ from the usual one.
MAX_REFERENCE_WINDOW_COUNT = 50


class RarityTest:
    """Compares the changes of one series with all its departures from the preceding level."""

    def __init__(self, values: Array, scales: TimeScales) -> None:
        value_count = int(np.count_nonzero(values == values))
        self.window = min(scales.window, max(value_count // MIN_BLOCK_COUNT, 3))
        self.sums = np.zeros(value_count + 1)
        values[values == values].cumsum(out=self.sums[1:], dtype=np.float64)
        self._ordinary_sizes: dict[int, float] = {}

    def is_rare(self, size: float, length: int, margin: float = RARITY_MARGIN) -> bool:
        """Return whether a change of `size` that lasts `length` periods far exceeds the ordinary ones of its length."""
        length = min(1 << (max(length, 1).bit_length() - 1), self.window)
        if length not in self._ordinary_sizes:
            self._ordinary_sizes[length] = self._compute_ordinary_size(length)
        ordinary_size = self._ordinary_sizes[length]
        return abs(size) > min(margin * ordinary_size, ordinary_size + MAX_RARITY_EXCESS)

    def _compute_ordinary_size(self, length: int) -> float:
        sums = self.sums
        window = self.window
        block_count = (len(sums) - window - length) // window
        if block_count < ORDINARY_RANK:
            return 0.0
        before = (sums[window:] - sums[:-window]) / window
        after = (sums[window + length :] - sums[window:-length]) / length
        departures = np.abs(after - before[: len(after)])
        peaks = departures[: block_count * window].reshape(block_count, window).max(1)
        # One edge departs in two adjacent blocks. It counts once.
        peaks[1:] = np.where(peaks[1:] < peaks[:-1], np.minimum(peaks[1:], np.median(peaks)), peaks[1:])
        return float(np.sort(peaks)[-int(ORDINARY_RANK + ORDINARY_FRACTION * block_count)])


def is_novel_level(values: Array, start: int, transition_end: int, end: int, size: float, scales: TimeScales) -> bool:
    """Return whether the level after the transition differs from that a year before, or else from the usual one.

    If it does not, the change is the season, or ends a departure that came too slowly to be detected.
    """
    columns = np.arange(transition_end, min(end, transition_end + 3 * scales.confirmation_length))
    level = nan_median(values[None, columns])[0]
    earlier_columns = columns - round(scales.year)
    reference = np.nan
    if scales.year >= 2 and earlier_columns[0] >= 0:
        reference = nan_median(values[None, earlier_columns])[0]
    if np.isnan(reference):
        earlier = values[:start]
        earlier = earlier[earlier == earlier][
            -min(MAX_REFERENCE_WINDOW_COUNT * scales.window, round(scales.year) or start) :
        ]
        reference = nan_median(earlier[None])[0] if len(earlier) else np.nan
    return not (level - reference) / size < MIN_NOVELTY
