"""Gram matrices of factored columns, computed without forming the columns.

A slot is the index of a period within its day. A factored column is an amplitude times a function of the slot, and
`basis` [functions, slots] holds those functions. A group `(amplitude_count, function_count)` stands for the products of
the next `amplitude_count` amplitudes with the first `function_count` functions, ordered by amplitude.
"""

from collections.abc import Sequence

import numpy as np

from lagwise.numerics.arrays import Array, compute_pair_products, concatenate_ranges

type Groups = Sequence[tuple[int, int]]


def expand_slot_products(slot_products: Array, basis: Array, row_groups: Groups, column_groups: Groups) -> Array:
    """Return the cross products [..., rows, columns] of two sets of factored columns.

    Args:
        slot_products: The cross products [..., slots, a, b] of the two sets' amplitudes at each slot.
        basis: [functions, slots].
        row_groups: The groups of the first set's a amplitudes.
        column_groups: The groups of the second set's b amplitudes.
    """
    if slot_products.shape[-3] == 1:
        return slot_products[..., 0, :, :]
    blocks = [
        [
            _expand_block(block, row_basis, column_basis)
            for block, column_basis in _split_groups(block_row, basis, column_groups, axis=-1)
        ]
        for block_row, row_basis in _split_groups(slot_products, basis, row_groups, axis=-2)
    ]
    return np.block(blocks)


def _split_groups(values: Array, basis: Array, groups: Groups, axis: int) -> list[tuple[Array, Array]]:
    """Return each group's slice of `values` along the amplitude axis `axis`, and its rows of `basis`."""
    stops = np.cumsum([amplitude_count for amplitude_count, _ in groups])
    slices = np.split(values, stops[:-1], axis)
    return [(block, basis[:function_count]) for block, (_, function_count) in zip(slices, groups, strict=True)]


def _expand_block(block: Array, row_basis: Array, column_basis: Array) -> Array:
    """Return the cross products [..., a × f, b × g] from `block` [..., slots, a, b] and bases of f and g functions."""
    *batch_shape, slot_count, row_count, column_count = block.shape
    function_products = (row_basis[:, None] * column_basis[None]).reshape(-1, slot_count).astype(block.dtype)
    products = block.reshape(*batch_shape, slot_count, -1).mT @ function_products.T
    products = products.reshape(*batch_shape, row_count, column_count, len(row_basis), len(column_basis))
    shape = (*batch_shape, row_count * len(row_basis), column_count * len(column_basis))
    return products.swapaxes(-3, -2).reshape(shape)


def compute_shared_gram(
    amplitudes: Array, basis: Array, groups: Groups, weights: Array, segments: Sequence[slice]
) -> Array:
    """Return X'WX [n, segments, columns, columns] for amplitudes that are the same in every slot and series.

    If all slots of a day have equal weight, its Gram matrix is the Kronecker product of those of the amplitudes and the
    basis. Rows of X are formed only for the weight in excess of each day's minimum.

    Args:
        amplitudes: [amplitudes, days].
        basis: [functions, slots].
        groups: The groups of the amplitudes.
        weights: [n, slots, days].
        segments: The ranges of days to sum over.
    """
    day_weights = weights.min(1)
    gram = _compute_weighted_grams(amplitudes, day_weights, segments)
    if weights.shape[1] == 1:
        return gram
    amplitude_indices, function_indices = _get_factor_indices(groups)
    gram = gram.take(amplitude_indices, 2).take(amplitude_indices, 3)
    gram *= (basis @ basis.T).astype(gram.dtype)[function_indices][:, function_indices]
    excess_weights = weights - day_weights[:, None]
    for i in np.flatnonzero(excess_weights.any((1, 2))):
        for segment_index, segment in enumerate(segments):
            segment_weights = excess_weights[i, :, segment]
            slots, days = np.nonzero(segment_weights)
            if len(days):
                functions = basis[:, slots].astype(np.float32)
                columns = amplitudes[:, segment][:, days][amplitude_indices] * functions[function_indices]
                columns *= np.sqrt(segment_weights[slots, days])
                gram[i, segment_index] += columns @ columns.T
    return gram


def _get_factor_indices(groups: Groups) -> tuple[Array, Array]:
    """Return the amplitude index [columns] and the function index [columns] of each factored column."""
    amplitude_counts, function_counts = zip(*groups, strict=True)
    column_counts = np.repeat(function_counts, amplitude_counts)
    amplitude_indices = np.repeat(np.arange(len(column_counts)), column_counts)
    return amplitude_indices, concatenate_ranges(np.zeros_like(column_counts), column_counts)


def _compute_weighted_grams(columns: Array, weights: Array, segments: Sequence[slice]) -> Array:
    """Return the Gram matrices [n, segments, a, a] of `columns` [a, days] under each row of `weights` [n, days]."""
    if 2 * len(weights) > len(columns):  # One large product runs near peak throughput, and many small ones do not.
        products, pair_indices = compute_pair_products(columns)
        return np.stack([weights[:, days] @ products[:, days].T for days in segments], 1).take(pair_indices, 2)
    weighted = columns * np.sqrt(weights)[:, None]
    return np.stack([weighted[..., days] @ weighted[..., days].mT for days in segments], 1)
