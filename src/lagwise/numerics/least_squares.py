"""Ordinary least squares by QR, with iterative refinement in extended precision where rounding would lose digits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, qr, solve_triangular

from lagwise.numerics.arrays import Array
from lagwise.numerics.double_double import Pair, compute_dot_product, two_sum

EPSILON = float(np.finfo(np.float64).eps)
BLOCK_ROWS = 2048  # A block with this many rows of a tall matrix stays in cache.
QR_BLOCK_COLUMNS = 16
REFINEMENT_TOLERANCE = 1e-11  # Refinement is worth its cost if a coefficient's relative error exceeds this.
MAX_REFINEMENT_ITERATIONS = 8
MAX_WELL_CONDITIONED_INFLATION = 30.0  # The factor by which collinearity may inflate a standard error.


@dataclass(frozen=True)
class LeastSquaresSolution:
    """The result of `solve_least_squares`."""

    coefficients: Array  # [p]
    covariance: Array  # pinv(X'X) [p, p]. Multiply it by the noise variance.
    rank: int
    aliased: tuple[int, ...]  # The columns that are linear combinations of earlier columns.


def solve_least_squares(x: Array, y: Array, x_low: Array | None = None, *, free: int = 0) -> LeastSquaresSolution:
    """Return the minimum-norm b that minimizes |y - x b|. No intercept is added.

    Args:
        x: The design matrix [n, p], dense or sparse.
        y: The target [n].
        x_low: The low-order parts [n, p] of the entries of `x`, if they are known beyond double precision.
        free: The number of leading columns, such as an intercept, that are excluded from the norm of b.
    """
    x = x if sparse.issparse(x) else np.asarray(x, dtype=np.float64)
    y = np.asarray(y, dtype=np.float64)
    n, p = x.shape
    r = compute_r_factor(x, y)
    _, exponents = np.frexp(np.abs(r).max(axis=0))
    scale = np.ldexp(1.0, exponents)  # Division by a power of two is exact.
    r = r / scale
    tolerance = 4 * EPSILON * max(p, np.sqrt(n))
    independent = _find_independent_columns(r[:, :p], tolerance)
    aliased = np.delete(np.arange(p), independent)
    rank = len(independent)
    if rank == 0:
        return LeastSquaresSolution(
            coefficients=np.zeros(p), covariance=np.zeros((p, p)), rank=0, aliased=tuple(range(p))
        )
    if rank < p:
        r = compute_r_factor(r[:, [*independent, *aliased]], r[:, p])
    factor = r[:rank, :rank]
    inverse = lapack.dtrtri(factor)[0]
    coefficients = lapack.dtrtrs(factor, r[:rank, -1])[0]
    residual_norm = float(np.linalg.norm(r[rank:, -1]))
    if _needs_refinement(inverse, coefficients, residual_norm, n):
        problem = _ScaledProblem(x=x, x_low=x_low, y=y / scale[p], columns=independent, scale=scale[independent])
        coefficients = _refine_coefficients(problem, factor, coefficients)
    coefficients = coefficients * scale[p] / scale[independent]
    covariance_root = inverse / scale[independent, None]
    if rank < p:
        dependencies = _compute_dependencies(factor, inverse, r[:rank, rank:p], tolerance)
        mixing = np.zeros((rank, p))  # x == x[:, independent] @ mixing
        mixing[:, independent] = np.eye(rank)
        mixing[:, aliased] = dependencies * scale[aliased] / scale[independent, None]
        right_inverse = _compute_minimum_norm_inverse(mixing, independent[independent < free])
        coefficients = right_inverse @ coefficients
        covariance_root = right_inverse @ covariance_root
    covariance = covariance_root @ covariance_root.T
    return LeastSquaresSolution(
        coefficients=coefficients, covariance=covariance, rank=rank, aliased=tuple(aliased.tolist())
    )


def compute_r_factor(x: Array, y: Array) -> Array:
    """Return R [at most p + 1, p + 1] of the QR factorization of [x y]. It poses the same least squares problem."""
    n, p = x.shape
    block_row_count = max(BLOCK_ROWS, 4 * p)
    r = np.empty((0, p + 1))
    for start in range(0, n, block_row_count):
        stop = min(n, start + block_row_count)
        block = np.empty((len(r) + stop - start, p + 1), order="F")
        block[: len(r)] = r
        block[len(r) :, :p] = to_dense(x[start:stop])
        block[len(r) :, p] = y[start:stop]
        factorized = lapack.dgeqrt(min(QR_BLOCK_COLUMNS, *block.shape), block, overwrite_a=True)[0]
        r = np.triu(factorized[: p + 1])
    return r


def to_dense(x: Any) -> Array:
    """Return the sparse or dense matrix `x` as a dense array."""
    return x.toarray() if sparse.issparse(x) else x


def _find_independent_columns(r: Array, tolerance: float) -> Array:
    """Return the indices of the columns of `r` that are not combinations of earlier ones, up to rounding error."""
    row_count, column_count = r.shape
    if row_count >= column_count > 0:
        inverse, is_singular = lapack.dtrtri(r[:column_count])
        if not is_singular and np.abs(inverse).max() < 1 / (column_count * tolerance):
            return np.arange(column_count)
    # Gram-Schmidt with reorthogonalization. `inverse` is that of the independent columns' triangular factor.
    independent: list[int] = []
    basis = np.zeros((row_count, row_count))
    inverse = np.zeros((row_count, row_count))
    for column in range(column_count):
        rank = len(independent)
        if rank == row_count:
            break
        projection = basis[:rank] @ r[:, column]
        residual = r[:, column] - projection @ basis[:rank]
        residual -= (basis[:rank] @ residual) @ basis[:rank]
        combination = inverse[:rank, :rank] @ projection
        residual_norm = np.linalg.norm(residual)
        if residual_norm > tolerance * (1 + np.abs(combination).sum()):
            basis[rank] = residual / residual_norm
            inverse[:rank, rank] = -combination / residual_norm
            inverse[rank, rank] = 1 / residual_norm
            independent.append(column)
    return np.array(independent, dtype=np.intp)


def _compute_dependencies(factor: Array, inverse: Array, aliased_columns: Array, tolerance: float) -> Array:
    """Return the weights [rank, aliased] that express `aliased_columns` of R in the columns of `factor`."""
    dependencies = solve_triangular(factor, aliased_columns)
    # Columns of very different scales would amplify the rounding error in a weight that should be zero.
    rounding_error = tolerance * np.linalg.norm(inverse, axis=1)[:, None]
    dependencies[np.abs(dependencies) < rounding_error] = 0
    return dependencies


def _compute_minimum_norm_inverse(mixing: Array, free_columns: Array) -> Array:
    """Return the right inverse [p, rank] of `mixing` whose rows, other than `free_columns`, have minimum norm."""
    rank, column_count = mixing.shape
    free_count = len(free_columns)
    inverse = np.zeros((column_count, rank))
    rows = np.arange(free_count, rank)
    is_isolated = np.count_nonzero(mixing[rows], axis=1) == 1  # Columns in no dependency keep their exact coefficient.
    inverse[:, rows[is_isolated]] = mixing[rows[is_isolated]].T
    if len(coupled_rows := rows[~is_isolated]):
        coupled = mixing[coupled_rows].T
        order = np.argsort(-np.abs(coupled).max(axis=1))  # QR is stable for badly scaled rows in descending order.
        q, r, pivots = qr(coupled[order], mode="economic", pivoting=True)
        inverse[np.ix_(order, coupled_rows[pivots])] = solve_triangular(r, q.T).T
    inverse[free_columns] = np.eye(free_count, rank) - mixing[:free_count] @ inverse
    return inverse


def _needs_refinement(inverse: Array, coefficients: Array, residual_norm: float, row_count: int) -> bool:
    """Return whether any coefficient's estimated rounding error is large for its magnitude. `inverse` is that of R."""
    covariance = inverse @ inverse.T
    inflation = np.sqrt(covariance.diagonal())
    error = EPSILON * (inflation * np.linalg.norm(coefficients) + np.linalg.norm(covariance, axis=1) * residual_norm)
    # In a well-conditioned problem, a coefficient that is near zero by chance is compared with its standard error.
    is_well_conditioned = inflation.max() < MAX_WELL_CONDITIONED_INFLATION
    min_magnitude = inflation * residual_norm / np.sqrt(row_count) if is_well_conditioned else 0.0
    magnitude = np.maximum(np.abs(coefficients), min_magnitude)
    return bool((error > REFINEMENT_TOLERANCE / 4 * magnitude).any())


@dataclass(frozen=True)
class _ScaledProblem:
    """The regression of `y` on X = `(x + x_low)[:, columns] / scale`. X is formed one block of rows at a time."""

    x: Array
    x_low: Array | None
    y: Array
    columns: Array
    scale: Array

    def compute_residual_moments(self, coefficients: Pair) -> Array:
        """Return X'(y - X b) for b = `coefficients`, accumulated in double-double arithmetic."""
        coefficient_column = (coefficients[0][:, None], coefficients[1][:, None])
        total = np.zeros_like(coefficients[0])
        total_low = np.zeros_like(coefficients[0])
        for start in range(0, len(self.y), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            high = to_dense(self.x[rows])[:, self.columns] / self.scale
            low = np.zeros((1, 1)) if self.x_low is None else self.x_low[rows, self.columns] / self.scale
            fitted, fitted_low = compute_dot_product((high.T, low.T), coefficient_column)
            residual, error = two_sum(self.y[rows], -fitted)
            residual, error = two_sum(residual, error - fitted_low)
            moments, moments_low = compute_dot_product((high, low), (residual[:, None], error[:, None]))
            total, error = two_sum(total, moments)
            total_low += error + moments_low
        return total + total_low


def _refine_coefficients(problem: _ScaledProblem, factor: Array, coefficients: Array) -> Array:
    """Return `coefficients` after Newton steps on the normal equations, with R'R for X'X, where R is `factor`."""
    coefficients_low = np.zeros_like(coefficients)
    previous_decrement = np.inf
    for _ in range(MAX_REFINEMENT_ITERATIONS):
        moments = problem.compute_residual_moments((coefficients, coefficients_low))
        whitened_moments = solve_triangular(factor, moments, trans="T", check_finite=False)
        decrement = float(np.linalg.norm(whitened_moments))
        if not decrement < previous_decrement:
            break
        step = solve_triangular(factor, whitened_moments, check_finite=False)
        coefficients, coefficients_low = two_sum(coefficients, coefficients_low + step)
        previous_decrement = decrement
        if (np.abs(step) <= REFINEMENT_TOLERANCE * np.abs(coefficients)).all():
            break
    return coefficients
