"""The values of `solver=`, as functions from a design matrix and a target to coefficients."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from lagwise.exceptions import Argument, ParameterError, format_values
from lagwise.numerics.arrays import Array
lazy from lagwise.numerics.least_squares import solve_least_squares
lazy from lagwise.regression import LinearModel

PENALTIES = ("ridge", "lasso", "elastic_net")
LINEARITY_CHECK_ROW_COUNT = 100
UNSAVED_SOLVER = "an estimator that was not saved"  # Stored in model files in place of an estimator.

type Solver = Callable[[Array, Array], Array]  # The first column of the matrix is the intercept's.


def solve_ordinary(x: Array, y: Array) -> Array:
    solution = solve_least_squares(x, y)
    if not solution.aliased:
        return solution.coefficients
    # Aliased columns share their effect in a way that must not depend on their units.
    scale = np.abs(x).max(0).clip(np.finfo(float).tiny)
    return solve_least_squares(x / scale, y, free=1).coefficients / scale


def resolve_solver(solver: Any) -> Solver:
    """Return the function for `solver`: None, a name, or a linear estimator with scikit-learn's interface."""
    if solver is None or (isinstance(solver, str) and solver == "ols"):
        return solve_ordinary
    if isinstance(solver, str) and solver == UNSAVED_SOLVER:
        raise ParameterError(
            t"{Argument('solver')} was an estimator, which a model file does not store. "
            t"To fit again, first call set_params(solver=estimator).",
            value=solver,
        )
    is_named = isinstance(solver, str) and solver in PENALTIES
    estimator = LinearModel(penalty=solver) if is_named else solver
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise ParameterError(
            t"{Argument('solver', solver)} is invalid. Pass {format_values(['ols', *PENALTIES])} or a linear estimator."
        )

    def solve_with_estimator(x: Array, y: Array) -> Array:
        if x.shape[1] == 1:
            return solve_ordinary(x, y)
        columns = x[:, 1:]
        # A named penalty is independent of the units of the columns and of the target.
        scale = np.where(np.ptp(columns, axis=0) > 0, columns.std(0), 1) if is_named else 1
        target_scale = (y.std() or 1) if is_named else 1
        fitted = deepcopy(estimator).fit(columns / scale, y / target_scale)
        slopes = np.ravel(getattr(fitted, "coef_", columns[0] * np.nan)) / scale
        coefficients: Array = target_scale * np.r_[getattr(fitted, "intercept_", 0), slopes]
        rows = slice(LINEARITY_CHECK_ROW_COUNT)
        tolerance = 1e-6 * np.abs(y).max()
        if not np.allclose(
            target_scale * fitted.predict(columns[rows] / scale), x[rows] @ coefficients, atol=tolerance
        ):
            raise ParameterError(
                t"{Argument('solver', solver)} does not predict intercept_ + X @ coef_. Pass a linear estimator."
            )
        return coefficients

    return solve_with_estimator
