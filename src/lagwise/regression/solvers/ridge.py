"""Ridge regression on a centered problem: slopes, covariance and effective degrees of freedom."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import solve_least_squares
from lagwise.regression.solvers.centered import ITERATIVE_TOLERANCE, CenteredProblem
from lagwise.regression.solvers.scaling import replace_zero_scales

TRACE_PROBE_COUNT = 8  # The number of random vectors in Hutchinson's trace estimator.


def iterate_ridge_path(problem: CenteredProblem, l2_values: Array) -> Iterator[Array]:
    """Yield the slopes [columns] that minimize `squared error + l2 |slopes|²`, for each l2 in `l2_values`."""
    if problem.is_sparse:
        operator = LinearOperator(problem.x.shape, problem.apply_design, problem.apply_transposed_design, dtype=float)
        stopping_criteria = {"atol": ITERATIVE_TOLERANCE, "btol": ITERATIVE_TOLERANCE, "conlim": 0}
        for l2 in l2_values:
            yield lsqr(operator, problem.weighted_y, damp=np.sqrt(l2), **stopping_criteria)[0]
    else:
        u, singular_values, vt = np.linalg.svd(problem.x, full_matrices=False)
        projections = singular_values * (problem.y @ u)
        for l2 in l2_values:
            yield (projections / (singular_values**2 + l2)) @ vt


def compute_slope_covariance(problem: CenteredProblem, free_mask: Array, l2: float) -> tuple[Array, float]:
    """Return the covariance of the slopes for unit noise, and their effective degrees of freedom.

    Args:
        problem: A dense problem.
        free_mask: [columns], False for a slope that a bound or an L1 penalty fixes.
        l2: The weight of the L2 penalty.

    Returns:
        A [columns, columns] matrix that is `pinv(X'X + l2 I)` over the free columns and 0 elsewhere, and the
        effective number of free columns.
    """
    covariance = np.zeros((len(free_mask), len(free_mask)))
    if not free_mask.any():
        return covariance, 0.0
    x = problem.x[:, free_mask]
    if l2:
        _, singular_values, vt = np.linalg.svd(x, full_matrices=len(x) < x.shape[1])
        eigenvalues = np.pad(singular_values**2, (0, len(vt) - len(singular_values)))
        free_covariance = (vt.T / (eigenvalues + l2)) @ vt
        degrees_of_freedom = (eigenvalues / (eigenvalues + l2)).sum()
    else:
        solution = solve_least_squares(x, problem.y)
        free_covariance = solution.covariance
        degrees_of_freedom = solution.rank
    covariance[np.ix_(free_mask, free_mask)] = free_covariance
    return covariance, float(degrees_of_freedom)


def estimate_degrees_of_freedom(problem: CenteredProblem, free_mask: Array, l2: float) -> float:
    """Return the trace of `X (X'X + l2 I)⁻¹ X'` over the free columns, estimated from seeded random probes."""
    if not l2 or not free_mask.any():
        return float(min(free_mask.sum(), np.count_nonzero(problem.sqrt_weights)))
    offset = problem.offset[free_mask]
    free_problem = replace(problem, x=problem.x[:, free_mask], offset=offset, x_mean=offset, y_mean=0.0)
    trace_estimates = []
    for probe in np.random.default_rng(0).choice([-1.0, 1.0], (TRACE_PROBE_COUNT, len(problem.y))):
        probe_problem = replace(free_problem, y=probe / replace_zero_scales(problem.sqrt_weights))
        slopes = next(iterate_ridge_path(probe_problem, np.array([l2])))
        trace_estimates.append(probe @ probe_problem.apply_design(slopes))
    return float(np.mean(trace_estimates))
