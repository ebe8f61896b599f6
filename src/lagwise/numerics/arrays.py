"""The array type, and fast array primitives, most of which skip missing values (NaN)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def _view_as_integers(values: Array) -> Array:
    """Return an integer view of float `values`. Masking it is several times faster than `np.where` on the floats."""
    return values.view(f"i{values.itemsize}")


def zero_unselected(values: Array, mask: Array) -> Array:
    """Return float `values` where `mask` is true, and zero elsewhere, even where the value is NaN."""
    return np.asarray(_view_as_integers(values) * mask).view(values.dtype)


def set_nan(values: Array, mask: Array) -> None:
    """Set float `values` to NaN, in place, where `mask` is true."""
    bits = _view_as_integers(values)
    bits |= -mask.view(np.int8)


def fill_nan(values: Array, fill_value: Array | float = 0.0) -> Array:
    """Return a copy of `values` with each NaN replaced by `fill_value`."""
    if isinstance(fill_value, float) and not fill_value and values.dtype.kind == "f":
        return zero_unselected(values, values == values)
    return np.where(np.isnan(values), fill_value, values)


def clip_between(values: Array, lower: Array, upper: Array) -> Array:
    """Return `values` clipped to [`lower`, `upper`]. `np.clip` is slow when its bounds are arrays."""
    clipped = np.maximum(values, lower)
    return np.asarray(np.minimum(clipped, upper, out=clipped))


def divide_quietly(numerator: Array, denominator: Array) -> Array:
    """Return `numerator / denominator` without a warning for division by zero. 0 / 0 is NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(numerator / denominator)


def sum_rows(values: Array) -> Array:
    """Return the sums along the last axis. BLAS is several times faster than `np.sum` when that axis is short."""
    rows = values.reshape(-1, values.shape[-1]) if values.size and values.flags.c_contiguous else values
    return (rows @ np.ones(values.shape[-1], values.dtype)).reshape(values.shape[:-1])


def count_true(mask: Array) -> Array:
    """Return the number of true entries along the last axis of `mask`, as float32."""
    return sum_rows(mask.astype(np.float32))


def recompute_nan_rows(result: Array, values: Array, recompute: Callable[[Array, Array], Array]) -> Array:
    """Recompute, in place, the rows of `result` that hold NaN, so that only those pay for skipping missing values.

    Args:
        result: [rows, ...], computed from `values` without regard to missing values.
        values: [rows, ...], NaN where missing.
        recompute: Takes rows of `values` with zero for NaN, and an indicator array of the same shape and dtype that
            is 1 where a value is observed. Returns those rows of the result.

    Returns:
        `result`.
    """
    has_missing = np.isnan(result)
    if not has_missing.any():
        return result
    if result.ndim > 1:
        has_missing = count_true(has_missing.reshape(len(result), -1)) > 0
    # Above two thirds of the rows, recomputing all of them avoids a copy.
    rows = slice(None) if 3 * np.count_nonzero(has_missing) > 2 * len(has_missing) else np.flatnonzero(has_missing)
    subset = values[rows]
    is_observed = subset == subset
    result[rows] = recompute(zero_unselected(subset, is_observed), is_observed.astype(subset.dtype))
    return result


def _average_observed(compute_sums: Callable[[Array], Array], values: Array) -> Array:
    """Return `compute_sums` of the observed values along the last axis, divided by their count."""
    if not values.size:
        return np.full(values.shape[:-1], np.nan, values.dtype)
    rows = values.reshape(-1, values.shape[-1])
    means = recompute_nan_rows(
        compute_sums(rows) / rows.shape[1],
        rows,
        lambda filled, indicator: divide_quietly(compute_sums(filled), sum_rows(indicator)),
    )
    return means.reshape(values.shape[:-1])


def nan_mean(values: Array) -> Array:
    """Return the mean of the observed values along the last axis, or NaN where there are none."""
    return _average_observed(sum_rows, values)


def nan_mean_square(values: Array) -> Array:
    """Return the mean square of the observed values along the last axis, or NaN where there are none."""
    return _average_observed(lambda rows: np.vecdot(rows, rows), values)


def nan_median(values: Array) -> Array:
    """Return the median of the observed values along the last axis, or NaN where there are none."""
    sorted_rows = np.sort(values, axis=-1).reshape(-1, values.shape[-1])  # NaN sorts last.
    counts = np.full(len(sorted_rows), values.shape[-1])
    has_missing = np.isnan(sorted_rows[:, -1])
    counts[has_missing] -= np.isnan(sorted_rows[has_missing]).sum(1)
    rows = np.arange(len(sorted_rows))
    medians = (sorted_rows[rows, (counts - 1) // 2] + sorted_rows[rows, counts // 2]) / 2
    return medians.reshape(values.shape[:-1])


def forward_fill(values: Array) -> Array:
    """Return `values` [rows, time] with each NaN replaced by the previous observed value of its row.

    Leading NaNs take the row's first observed value. If nothing is missing, the result is `values`, not a copy.
    """
    is_observed = ~np.isnan(values)
    if is_observed.all():
        return values
    result = values.copy()
    result[:, 0] = values[np.arange(len(values)), is_observed.argmax(1)]
    is_observed[:, 0] = True
    missing_indices = np.flatnonzero(~is_observed)
    run_starts = np.flatnonzero(np.diff(missing_indices, prepend=-2) > 1)
    run_lengths = np.diff(run_starts, append=len(missing_indices))
    flat = result.ravel()
    flat[missing_indices] = np.repeat(flat[missing_indices[run_starts] - 1], run_lengths)
    return result


def collapse_equal_rows(values: Array) -> Array:
    """Return `values[:1]` if all rows are equal, so that callers process one row, and otherwise `values`."""
    return values[:1] if (values[-1] == values[0]).all() and (values == values[0]).all() else values


def find_run_starts(values: Array) -> Array:
    """Return the first index of each run of equal entries in the one-dimensional `values`."""
    return np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1]


def argsort_integers(keys: Array) -> Array:
    """Return the stable `argsort` of 32-bit integer `keys`, by one vectorized sort of packed (key, index) pairs."""
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= 2**32 - 1
    return packed


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of `arange(start, start + length)` for each pair of `starts` and `lengths`."""
    offsets = starts - np.cumsum(lengths) + lengths
    return np.repeat(offsets, lengths) + np.arange(lengths.sum())


def raise_to_integer_power(values: Array, exponent: int) -> Array:
    """Return `values ** exponent` for `exponent` >= 1 by repeated squaring, which is several times faster."""
    if exponent == 1:
        return values
    root = raise_to_integer_power(values, exponent // 2)
    return root * root * values if exponent % 2 else root * root


def multiply_stack(stack: Array, matrices: Array) -> Array:
    """Return `stack @ matrices`, as a single matrix product if `matrices` holds only one matrix."""
    if stack.shape[-1] == 1:  # NumPy does not dispatch this case to BLAS.
        return stack * matrices
    if matrices.size != matrices.shape[-2] * matrices.shape[-1] or not stack.size:
        return stack @ matrices
    product = stack.reshape(-1, stack.shape[-1]) @ matrices.reshape(matrices.shape[-2:])
    return product.reshape(*stack.shape[:-1], -1)


def compute_pair_products(rows: Array) -> tuple[Array, Array]:
    """Multiply each unordered pair of `rows` [n, length] elementwise.

    Returns:
        The products [n * (n + 1) / 2, length], and the symmetric [n, n] index of each pair's product.
    """
    row_count = len(rows)
    products = np.empty((row_count * (row_count + 1) // 2, rows.shape[1]), rows.dtype)
    pair_indices = np.empty((row_count, row_count), int)
    for i in range(row_count):
        start = i * (i + 1) // 2
        stop = start + i + 1
        np.multiply(rows[i], rows[: i + 1], out=products[start:stop])
        pair_indices[i, : i + 1] = np.arange(start, stop)
        pair_indices[: i + 1, i] = pair_indices[i, : i + 1]
    return products, pair_indices


def dilate_mask(mask: Array, radius: int) -> Array:
    """Return whether each item of `mask` [n] is within `radius`, which is positive, of a true one."""
    return np.convolve(mask, np.ones(2 * radius + 1))[radius:-radius] > 0


def compute_ranked_values(groups: Array, values: Array, ranks: Array) -> Array:
    """Return, for each group, the value of its rank in `ranks`, where 1 is the highest; zero if it has fewer values."""
    counts = np.bincount(groups, minlength=len(ranks))
    has_rank = counts >= ranks
    result = np.zeros(len(ranks))
    if has_rank.any():
        order = np.lexsort((-values, groups))
        result[has_rank] = values[order[(counts.cumsum() - counts + ranks - 1)[has_rank]]]
    return result
