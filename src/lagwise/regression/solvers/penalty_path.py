"""Regularization paths for ridge, the lasso and the elastic net. `alpha` is scaled as in scikit-learn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import ElasticNet, enet_path

from lagwise.numerics.arrays import Array
from lagwise.regression.solvers.bounded import SlopeBounds, solve_bounded
from lagwise.regression.solvers.centered import CenteredProblem
from lagwise.regression.solvers.ridge import iterate_ridge_path

FINAL_TOLERANCE = 1e-8  # The coordinate descent tolerance of the fit that is returned.
MAX_ITERATIONS = 10_000  # Of coordinate descent.
MIN_WORKING_SET_GROWTH = 200  # One iteration may add this many columns to the working set, or double it.


@dataclass(frozen=True)
class Penalty:
    """The strength and the type of a penalty.

    `l1_ratio` is None for ridge, whose `alpha` is relative to the sum of the squared errors and not to their mean.
    """

    alpha: float
    l1_ratio: float | None

    def compute_weights(self, total_weight: float) -> tuple[float, float]:
        """Return l1 and l2 in `squared error + 2 l1 |slopes|₁ + l2 |slopes|²`, for rows of `total_weight`."""
        if self.l1_ratio is None:
            return 0.0, self.alpha
        return total_weight * self.alpha * self.l1_ratio, total_weight * self.alpha * (1 - self.l1_ratio)


def solve_penalized(problem: CenteredProblem, penalty: Penalty, bounds: SlopeBounds | None) -> Array:
    """Return the slopes [columns] under `penalty` and `bounds`."""
    return next(iterate_penalty_path(problem, np.array([penalty.alpha]), penalty.l1_ratio, bounds, FINAL_TOLERANCE))


def iterate_penalty_path(
    problem: CenteredProblem, alphas: Array, l1_ratio: float | None, bounds: SlopeBounds | None, tolerance: float
) -> Iterator[Array]:
    """Yield the slopes [columns] for each of `alphas`, which are in descending order.

    `tolerance` applies to coordinate descent, which solves unbounded problems with an L1 penalty.
    """
    l1, l2 = Penalty(alpha=1.0, l1_ratio=l1_ratio).compute_weights(problem.total_weight)
    if bounds is not None:
        yield from (solve_bounded(problem, bounds, alpha * l1, alpha * l2) for alpha in alphas)
    elif not l1 or not alphas.any():
        yield from iterate_ridge_path(problem, alphas * l2)
    elif problem.is_sparse:
        yield from _iterate_sparse_path(problem, alphas, l1_ratio or 0.0, tolerance)
    else:
        # `enet_path` divides the squared error by the row count of the R factor, not by `total_weight`.
        scaled_alphas = alphas * problem.total_weight / len(problem.y)
        path = enet_path(
            problem.x, problem.y, l1_ratio=l1_ratio, alphas=scaled_alphas, tol=tolerance, max_iter=MAX_ITERATIONS
        )
        yield from path[1].T


def _iterate_sparse_path(problem: CenteredProblem, alphas: Array, l1_ratio: float, tolerance: float) -> Iterator[Array]:
    """Yield the elastic net's slopes [columns] for each of `alphas`, by a working set method.

    The working set grows until a slope of 0 is optimal for every other column. This avoids scikit-learn's setup cost
    with an intercept, which is O(rows × columns) per fit however sparse the input is.
    """
    estimator = ElasticNet(
        l1_ratio=l1_ratio,
        fit_intercept=bool(problem.offset.any()),
        warm_start=True,
        tol=tolerance,
        max_iter=MAX_ITERATIONS,
    )
    slopes = np.zeros(problem.x.shape[1])
    for alpha in alphas:
        working_mask = slopes != 0
        is_solved = not slopes.any()
        while True:
            new_columns = _select_new_columns(problem, slopes, working_mask, alpha * l1_ratio * problem.total_weight)
            if is_solved and not len(new_columns):
                break
            working_mask[new_columns] = True
            estimator.coef_ = slopes[working_mask]
            estimator.set_params(alpha=alpha).fit(problem.x[:, working_mask], problem.y, problem.sqrt_weights**2)
            slopes[working_mask] = estimator.coef_
            is_solved = True
        yield slopes.copy()


def _select_new_columns(problem: CenteredProblem, slopes: Array, working_mask: Array, l1: float) -> Array:
    """Return the indices of the columns to add to the working set: those whose absolute gradient most exceeds `l1`."""
    residuals = problem.compute_residuals(slopes)
    absolute_gradients = np.abs(problem.apply_transposed_design(residuals))
    candidates = np.flatnonzero(~working_mask & (absolute_gradients > l1))
    max_count = max(MIN_WORKING_SET_GROWTH, working_mask.sum())
    return candidates[np.argsort(-absolute_gradients[candidates])[:max_count]]
