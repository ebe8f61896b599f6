"""Least squares on a centered problem, with a lower and an upper bound on each slope."""

import numpy as np
from scipy.optimize import Bounds, lsq_linear, minimize

from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import EPSILON, solve_least_squares
from lagwise.regression.solvers.centered import ITERATIVE_TOLERANCE, CenteredProblem
from lagwise.regression.solvers.scaling import replace_zero_scales

type SlopeBounds = tuple[Array, Array]  # The lower and the upper bounds, each [columns].

BVLS_TOLERANCE = 1e-14
BVLS_ITERATIONS_PER_COLUMN = 10
ACTIVE_BOUND_TOLERANCE = 4 * EPSILON  # A slope within this relative distance of a bound is set to the bound.


def solve_bounded(problem: CenteredProblem, bounds: SlopeBounds, l1: float, l2: float) -> Array:
    """Return the slopes [columns] within `bounds` that minimize `squared error + 2 l1 |slopes|₁ + l2 |slopes|²`.

    Equal lower and upper bounds fix a slope.
    """
    if l1 or problem.is_sparse:
        return _solve_lbfgsb(problem, bounds, l1, l2)
    lower, upper = bounds
    x = problem.x
    y = problem.y
    if l2:
        x = np.vstack([x, np.sqrt(l2) * np.eye(len(lower))])
        y = np.concatenate([y, np.zeros(len(lower))])
    free_mask = lower < upper
    slopes = np.where(free_mask, 0.0, lower)
    if free_mask.any():
        free_bounds = (lower[free_mask], upper[free_mask])
        max_iterations = BVLS_ITERATIONS_PER_COLUMN * len(slopes)
        slopes[free_mask] = _solve_bvls(x[:, free_mask], y - x @ slopes, free_bounds, max_iterations)
    return slopes


def _solve_bvls(x: Array, y: Array, bounds: SlopeBounds, max_iterations: int) -> Array:
    """Return the slopes [columns] by bounded-variable least squares, unless the unbounded solution is feasible."""
    lower, upper = bounds
    slopes = solve_least_squares(x, y).coefficients
    if ((slopes < lower) | (slopes > upper)).any():
        y_norm = np.linalg.norm(y) or 1.0
        scale = replace_zero_scales(np.linalg.norm(x, axis=0)) / y_norm
        result = lsq_linear(
            x / (scale * y_norm),
            y / y_norm,
            (lower * scale, upper * scale),
            method="bvls",
            tol=BVLS_TOLERANCE,
            max_iter=max_iterations,
        )
        slopes = np.select([result.active_mask < 0, result.active_mask > 0], [lower, upper], result.x / scale)
    return np.clip(slopes, lower, upper)


def _solve_lbfgsb(problem: CenteredProblem, bounds: SlopeBounds, l1: float, l2: float) -> Array:
    """Return the slopes [columns] by L-BFGS-B.

    Each slope is the difference of two non-negative variables, which makes the L1 penalty linear.
    """
    target = problem.weighted_y
    target_norm = float(np.linalg.norm(target)) or 1.0
    column_norms = np.sqrt(problem.compute_squared_column_norms() + l2)
    scale = target_norm / replace_zero_scales(column_norms)

    def compute_loss_and_gradient(variables: Array) -> tuple[float, Array]:
        positive, negative = variables.reshape(2, -1) * scale
        slopes = positive - negative
        residuals = problem.apply_design(slopes) - target
        smooth_gradient = problem.apply_transposed_design(residuals) + l2 * slopes
        loss = (residuals @ residuals + l2 * slopes @ slopes) / 2 + l1 * (positive + negative).sum()
        gradient = np.concatenate([(l1 + smooth_gradient) * scale, (l1 - smooth_gradient) * scale])
        return loss / target_norm**2, gradient / target_norm**2

    lower, upper = bounds
    min_variables = np.maximum(np.concatenate([lower / scale, -upper / scale]), 0)
    max_variables = np.maximum(np.concatenate([upper / scale, -lower / scale]), 0)
    result = minimize(
        compute_loss_and_gradient,
        min_variables,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(min_variables, max_variables),
        options={"ftol": EPSILON, "gtol": ITERATIVE_TOLERANCE},
    )
    positive, negative = result.x.reshape(2, -1)
    slopes = (positive - negative) * scale
    tolerance = ACTIVE_BOUND_TOLERANCE * abs(slopes)
    return np.select([slopes <= lower + tolerance, slopes >= upper - tolerance], [lower, upper], slopes)
