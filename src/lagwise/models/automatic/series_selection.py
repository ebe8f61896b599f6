"""The choice of the series in the training sample. It depends on their ids, and not on their order or partition."""

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.automatic.loading import read_preprocessor
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.common.checkpoints import CHECKPOINT_COUNT
from lagwise.models.common.cohorts import BatchRange, make_batch_ranges
from lagwise.models.preprocessing.returns import find_returns
from lagwise.models.preprocessing.sparse_counts import detect_sparse_counts
from lagwise.numerics.arrays import Array
from lagwise.numerics.hashing import hash_to_uniform
from lagwise.numerics.threads import map_in_threads

SAMPLE_SERIES_RANGE = (16, 500)  # The fewest and the most series of each distribution. Between those, the sample has
SAMPLE_GRAM_SIZE = 40_000_000  # at most this many entries in its Gram matrices,
SAMPLE_CELL_COUNT = 1_000_000  # and this many periods.


def compute_sample_series_count(structure: ModelStructure) -> int:
    """Return the number of series of each distribution that the training sample may have."""
    gram_size = (CHECKPOINT_COUNT + 1) * (structure.design.column_count + 1) ** 2
    count = min(SAMPLE_GRAM_SIZE // gram_size, SAMPLE_CELL_COUNT // structure.history_length)
    return int(np.clip(count, *SAMPLE_SERIES_RANGE))


def compute_sample_ranks(panel: Panel) -> Array:
    """Return the order in which series join the sample: by a hash, round-robin over groups, and the shortest last."""
    rank = hash_to_uniform(panel.id_hashes)
    rounds = np.zeros(len(panel.labels))
    if panel.group_columns:
        group = np.unique(panel.group_labels[:, -1], return_inverse=True)[1]
        length_class = np.log2(panel.row_counts).round()
        order = np.lexsort((rank, -length_class, group))
        rounds[order] = np.arange(len(rank)) - np.searchsorted(group[order], group[order])
    return rank + rounds + (rounds.max() + 1) * (panel.row_counts < 3)


def select_lowest_ranks(rank: Array, stratum: Array, max_count: int) -> Array:
    """Return whether each series is among the `max_count` of lowest `rank` in its `stratum`."""
    is_selected = np.zeros(len(rank), bool)
    for value in np.unique(stratum):
        members = np.flatnonzero(stratum == value)
        is_selected[members[rank[members].argsort()[:max_count]]] = True
    return is_selected


def find_count_series(panel: Panel, structure: ModelStructure) -> Array:
    """Return whether each series of `panel` is sparse counts."""
    offsets = panel.row_offsets
    last_rows = (offsets[1:, None] - np.arange(1, 9)).clip(offsets[:-1, None])
    is_candidate = ~(panel.y[last_rows] % 1 > 0).any(1)  # Only integer series with zeros need to be read in full.
    if is_candidate.any():
        is_candidate &= np.logical_or.reduceat(panel.y == 0, offsets[:-1])
    is_count = np.zeros(len(panel.labels), bool)

    def classify_batch(batch_range: BatchRange) -> None:
        y = read_preprocessor(panel, batch_range, structure)[0].y
        if structure.preprocessing.detect_events:
            y[find_returns(y)] = np.nan
        is_count[batch_range.series] = detect_sparse_counts(y, structure.seasonal_periods)

    map_in_threads(classify_batch, make_batch_ranges(panel, is_candidate))
    return is_count
