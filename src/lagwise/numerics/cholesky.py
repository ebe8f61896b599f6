"""Cholesky solvers for stacks of positive definite systems: blocked for few or large ones, batched for many small ones.

NumPy has no triangular solver, and importing SciPy's takes longer than a small forecast.
"""

from contextlib import suppress

import numpy as np

from lagwise.numerics.arrays import Array

# For at least this many matrices of at most this size, the overhead of a call per matrix exceeds its arithmetic.
MIN_BATCHED_MATRIX_COUNT = 100
MAX_BATCHED_MATRIX_SIZE = 128
BLOCK_SIZE = 24
MIN_RELATIVE_PIVOT = 1e-6  # A pivot below this fraction of its diagonal entry is dominated by rounding error.
RELATIVE_JITTERS = (0, 1e-6, 1e-5, 1e-4, 1e-2, 1)  # Added to the diagonal in turn, until a factorization succeeds.
BORDER_DIAGONAL = 1e100  # Large enough to keep a bordered matrix positive definite.


class CholeskyFactors:
    """The Cholesky factors of a stack of matrices.

    Args:
        matrices: [n or 1, ..., p, p]. A first axis of length 1 is shared by all n right-hand sides.
        diagonal: Added to each matrix's diagonal. It broadcasts to [n or 1, ..., p].
    """

    def __init__(self, matrices: Array, diagonal: Array | float = 0.0) -> None:
        ridge = np.broadcast_to(diagonal, matrices.shape[:-1]).astype(matrices.dtype)
        should_batch = len(matrices) >= MIN_BATCHED_MATRIX_COUNT and 0 < matrices.shape[-1] <= MAX_BATCHED_MATRIX_SIZE
        lower = _factorize_batched(matrices, ridge) if should_batch else None
        self._is_shared = len(matrices) == 1
        self._is_batched = lower is not None
        self._lower = _factorize_blocked(matrices, ridge) if lower is None else lower

    def solve(self, vectors: Array) -> Array:
        """Return the float64 solutions [n, ..., p] for the right-hand sides `vectors` [n, ..., p]."""
        if self._is_batched:
            return _solve_batched(self._lower, vectors)
        if self._is_shared:
            solutions = _solve_blocked(self._lower[0], np.moveaxis(vectors, 0, -1))
            return np.moveaxis(solutions, -1, 0)
        return _solve_blocked(self._lower, vectors[..., None])[..., 0]


def _get_block_ranges(size: int) -> list[tuple[int, int]]:
    """Return the (start, stop) of each diagonal block of a matrix with `size` rows."""
    return [(start, min(start + BLOCK_SIZE, size)) for start in range(0, size, BLOCK_SIZE)]


def _factorize_blocked(matrices: Array, ridge: Array) -> Array:
    """Return the lower factors [..., p, p], with each diagonal block replaced by its inverse."""
    lower = np.empty(matrices.shape, matrices.dtype)
    diagonals = np.einsum("...ii->...i", matrices)
    for start, stop in _get_block_ranges(matrices.shape[-1]):
        block = slice(start, stop)
        size = stop - start
        columns = matrices[..., start:, block]
        if start:
            columns = columns - lower[..., start:, :start] @ lower[..., block, :start].mT
        lower[..., block, block] = _invert_factor(columns[..., :size, :], ridge[..., block], diagonals[..., block])
        np.matmul(columns[..., size:, :], lower[..., block, block].mT, out=lower[..., stop:, block])
    return lower


def _invert_factor(block: Array, ridge: Array, jitter_scale: Array) -> Array:
    """Return the inverse of the lower factor of `block` [..., b, b] with `ridge` [..., b] added to its diagonal.

    The factor of a matrix bordered by the identity contains this inverse, and is faster to compute than `inv`.
    """
    size = block.shape[-1]
    bordered = np.zeros((*block.shape[:-2], 2 * size, 2 * size))
    bordered[..., :size, :size] = block
    bordered[..., size:, :size] = np.eye(size)
    diagonal = np.einsum("...ii->...i", bordered)
    diagonal[..., :size] += ridge
    diagonal[..., size:] = BORDER_DIAGONAL
    for jitter in RELATIVE_JITTERS:  # Rounding error can make a matrix slightly indefinite.
        if jitter:
            diagonal[..., :size] += jitter * (jitter_scale + 1e-6)
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(bordered)[..., size:, :size].mT
    raise np.linalg.LinAlgError("A Gram matrix is not positive definite.")


def _solve_blocked(lower: Array, right_hand_sides: Array) -> Array:
    """Solve for `right_hand_sides` [..., p, k] by forward and back substitution with `_factorize_blocked`'s result."""
    x = right_hand_sides.astype(lower.dtype, order="C")
    block_ranges = _get_block_ranges(lower.shape[-1])
    for start, stop in block_ranges:
        block = slice(start, stop)
        remainder = x[..., block, :] - lower[..., block, :start] @ x[..., :start, :]
        x[..., block, :] = lower[..., block, block] @ remainder
    for start, stop in reversed(block_ranges):
        block = slice(start, stop)
        remainder = x[..., block, :] - lower[..., stop:, block].mT @ x[..., stop:, :]
        x[..., block, :] = lower[..., block, block].mT @ remainder
    return x.astype(np.float64, copy=False)


def _factorize_batched(matrices: Array, ridge: Array) -> Array | None:
    """Return the lower factors as [column, row, matrices], so that operations are vectorized across the matrices.

    Return None if rounding error dominates a pivot, because that error would grow from column to column.
    """
    size = matrices.shape[-1]
    stack = matrices.reshape(-1, size, size)
    ridge = ridge.reshape(-1, size).T
    lower = np.empty((size, size, len(stack)), stack.dtype)
    for j in range(size):
        column = np.einsum("kin,kn->in", lower[:j, j:], lower[:j, j], out=lower[j, j:])
        np.subtract(stack[:, j, j:].T, column, out=column)
        column[0] += ridge[j]
        if (column[0] <= MIN_RELATIVE_PIVOT * stack[:, j, j]).any():
            return None
        column /= np.sqrt(column[0])
    return lower


def _solve_batched(lower: Array, vectors: Array) -> Array:
    """Solve for `vectors` [n, ..., p] by forward and back substitution with `_factorize_batched`'s result."""
    x = vectors.reshape(-1, len(lower)).T.astype(lower.dtype, order="C")
    for j in range(len(x)):
        x[j] = (x[j] - np.einsum("kn,kn->n", lower[:j, j], x[:j])) / lower[j, j]
    for j in reversed(range(len(x))):
        x[j] = (x[j] - np.einsum("in,in->n", lower[j, j + 1 :], x[j + 1 :])) / lower[j, j]
    return x.T.astype(np.float64, order="C").reshape(vectors.shape)
