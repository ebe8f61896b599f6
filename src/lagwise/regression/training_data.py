"""The validated training rows of a `LinearModel`, and their reduction to a centered problem."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import compute_r_factor
from lagwise.regression.solvers.centered import CenteredProblem


@dataclass(frozen=True)
class TrainingData:
    """The rows of a weighted regression."""

    x: Any  # [rows, columns]: an array or a CSR array.
    y: Array  # [rows]
    weights: Array  # [rows]
    fit_intercept: bool

    def select_rows(self, indices: Array) -> Self:
        """Return the rows at `indices`."""
        return replace(self, x=self.x[indices], y=self.y[indices], weights=self.weights[indices])

    def requires_iterative_solver(self, max_factorized_columns: int) -> bool:
        """Return whether `x` is sparse and has more than `max_factorized_columns` columns."""
        return sparse.issparse(self.x) and self.x.shape[1] > max_factorized_columns

    def make_weighted_system(self) -> tuple[Any, Array]:
        """Return the design matrix and the response [rows], both multiplied by the square roots of the weights.

        The design matrix is [rows, columns], or [rows, 1 + columns] with the intercept's column first.
        """
        sqrt_weights = np.sqrt(self.weights)
        if sparse.issparse(self.x):
            design = sparse.diags_array(sqrt_weights) @ self.x
            if self.fit_intercept:
                design = sparse.hstack([sqrt_weights[:, None], design])
            return design.tocsr(), sqrt_weights * self.y
        intercept_count = int(self.fit_intercept)
        design = np.empty((len(sqrt_weights), intercept_count + self.x.shape[1]))
        design[:, :intercept_count] = sqrt_weights[:, None]
        np.multiply(self.x, sqrt_weights[:, None], out=design[:, intercept_count:])
        return design, sqrt_weights * self.y

    def compute_r_factor(self) -> Array:
        """Return the R factor of the weighted matrix [design | response]."""
        return compute_r_factor(*self.make_weighted_system())

    def make_centered_problem(self, max_factorized_columns: int) -> CenteredProblem:
        """Return the problem as a small R factor, or as a sparse matrix if it requires the iterative solvers."""
        if self.requires_iterative_solver(max_factorized_columns):
            return CenteredProblem.from_sparse(self.x, self.y, self.weights, self.fit_intercept)
        return CenteredProblem.from_r_factor(self.compute_r_factor(), self.weights.sum(), self.fit_intercept)
