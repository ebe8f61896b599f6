"""Solver selection for `LinearModel`: from training data to coefficients and their covariance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import solve_least_squares
from lagwise.regression.cross_validation import Split, make_folds, select_penalty
from lagwise.regression.solvers.bounded import SlopeBounds
from lagwise.regression.solvers.centered import CenteredProblem
from lagwise.regression.solvers.penalty_path import Penalty, solve_penalized
from lagwise.regression.solvers.ridge import compute_slope_covariance, estimate_degrees_of_freedom
from lagwise.regression.training_data import TrainingData

# Up to these column counts, sparse input is factorized in blocks of rows, which gives standard errors.
MAX_FACTORIZED_COLUMNS = 2000
MAX_PENALIZED_FACTORIZED_COLUMNS = 500


@dataclass(frozen=True)
class LinearFit:
    """The coefficients of a `LinearModel`, and the inputs of its statistics."""

    slopes: Array  # [columns]
    intercept: float
    x_mean: Array  # [columns]: where the fitted value is uncorrelated with the slopes. 0 without an intercept.
    covariance: Array | None  # [columns, columns]: of the slopes, for unit noise. None if it is too large to store.
    has_stderr: Array  # [columns]
    degrees_of_freedom: float  # The effective number of coefficients, including the intercept.
    aliased_indices: tuple[int, ...] = ()
    penalty: Penalty | None = None
    cv_error: float | None = None


def fit_least_squares(data: TrainingData) -> LinearFit:
    """Return the fit of `data` without bounds or a penalty."""
    if data.requires_iterative_solver(MAX_FACTORIZED_COLUMNS):
        return fit_regularized(data, alpha=0.0, l1_ratios=[None], bounds=None, splits=None)
    intercept_count = int(data.fit_intercept)
    column_count = data.x.shape[1]
    solution = solve_least_squares(*data.make_weighted_system(), free=intercept_count)
    return LinearFit(
        slopes=solution.coefficients[intercept_count:],
        intercept=float(solution.coefficients[0]) if data.fit_intercept else 0.0,
        x_mean=data.weights @ data.x / data.weights.sum() if data.fit_intercept else np.zeros(column_count),
        covariance=solution.covariance[intercept_count:, intercept_count:],
        has_stderr=np.ones(column_count, dtype=bool),
        degrees_of_freedom=solution.rank,
        aliased_indices=tuple(index - intercept_count for index in solution.aliased),
    )


def fit_regularized(
    data: TrainingData,
    alpha: float | None,
    l1_ratios: Sequence[float | None],
    bounds: SlopeBounds | None,
    splits: Iterable[Split] | None,
) -> LinearFit:
    """Return the fit of `data` with bounds, a penalty or both.

    Args:
        data: The training rows.
        alpha: The strength of the penalty, or None to search for it.
        l1_ratios: The candidates for `l1_ratio`.
        bounds: The bounds of the slopes, or None.
        splits: The splits that cross-validate the penalty, or None to use `alpha` and the first of `l1_ratios`.
    """
    max_factorized_columns = MAX_FACTORIZED_COLUMNS if alpha == 0 else MAX_PENALIZED_FACTORIZED_COLUMNS
    if splits is None:
        problem = data.make_centered_problem(max_factorized_columns)
        return _fit_with_penalty(
            problem, Penalty(alpha=alpha or 0.0, l1_ratio=l1_ratios[0]), bounds, data.fit_intercept
        )
    problem, folds = make_folds(data, splits, max_factorized_columns)
    penalty, cv_error = select_penalty(problem, folds, alpha, l1_ratios, bounds)
    return replace(_fit_with_penalty(problem, penalty, bounds, data.fit_intercept), cv_error=cv_error)


def _fit_with_penalty(
    problem: CenteredProblem, penalty: Penalty, bounds: SlopeBounds | None, fit_intercept: bool
) -> LinearFit:
    """Return the fit of `problem` under `penalty` and `bounds`."""
    slopes = solve_penalized(problem, penalty, bounds)
    l1, l2 = penalty.compute_weights(problem.total_weight)
    free_mask = slopes != 0 if l1 else np.ones(len(slopes), dtype=bool)
    if bounds is not None:
        lower, upper = bounds
        free_mask &= (lower < slopes) & (slopes < upper)
    covariance = None
    aliased_indices: tuple[int, ...] = ()
    if problem.is_sparse or len(slopes) > MAX_FACTORIZED_COLUMNS:
        degrees_of_freedom = estimate_degrees_of_freedom(problem, free_mask, l2)
    else:
        covariance, degrees_of_freedom = compute_slope_covariance(problem, free_mask, l2)
        if not penalty.alpha:
            aliased_indices = solve_least_squares(problem.x, problem.y).aliased
    return LinearFit(
        slopes=slopes,
        intercept=problem.compute_intercept(slopes),
        x_mean=problem.x_mean,
        covariance=covariance,
        has_stderr=free_mask & (covariance is not None and not l1),
        degrees_of_freedom=degrees_of_freedom + fit_intercept,
        aliased_indices=aliased_indices,
        penalty=penalty,
    )
