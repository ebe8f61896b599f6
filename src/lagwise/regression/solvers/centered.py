"""A weighted least-squares problem with its intercept eliminated."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import EPSILON

ITERATIVE_TOLERANCE = 1e-10  # The stopping tolerance of LSQR and L-BFGS-B.
CONSTANT_COLUMN_TOLERANCE = 100 * EPSILON  # A smaller centered norm, relative to the mean's, is rounding error.


@dataclass(frozen=True)
class CenteredProblem:
    """The problem of minimizing `|sqrt_weights * (y - (x - offset) @ slopes)|`.

    Centering through `offset` lets a sparse `x` stay sparse. A dense `x` is an R factor, which has fewer rows than
    the data that it represents.
    """

    x: Any  # [rows, columns]: an array or a CSC array.
    y: Array  # [rows], centered.
    sqrt_weights: Array  # [rows]
    offset: Array  # [columns]
    x_mean: Array  # [columns]
    y_mean: float
    total_weight: float  # The sum of the weights of the original rows.

    @classmethod
    def from_r_factor(cls, r_factor: Array, total_weight: float, fit_intercept: bool) -> Self:
        """Return the dense problem for `r_factor`, the R factor of the weighted matrix [design | response].

        With `fit_intercept`, the first row of `r_factor` holds the means, and the other rows are centered.
        """
        if fit_intercept:
            means = r_factor[0, 1:] / r_factor[0, 0]
            centered = r_factor[1:, 1:]
            is_constant = np.linalg.norm(centered, axis=0) < CONSTANT_COLUMN_TOLERANCE * np.abs(r_factor[0, 1:])
            centered = np.where(is_constant, 0.0, centered) if len(centered) else np.zeros((1, len(means)))
        else:
            means = np.zeros(r_factor.shape[1])
            centered = r_factor
        return cls(
            x=centered[:, :-1],
            y=centered[:, -1],
            sqrt_weights=np.ones(len(centered)),
            offset=np.zeros(len(means) - 1),
            x_mean=means[:-1],
            y_mean=means[-1],
            total_weight=total_weight,
        )

    @classmethod
    def from_sparse(cls, x: Any, y: Array, weights: Array, fit_intercept: bool) -> Self:
        """Return the sparse problem for `x` [rows, columns], `y` [rows] and `weights` [rows]."""
        total_weight = float(weights.sum())
        x_mean = weights @ x / total_weight if fit_intercept else np.zeros(x.shape[1])
        y_mean = weights @ y / total_weight if fit_intercept else 0.0
        return cls(
            x=x.tocsc(),
            y=y - y_mean,
            sqrt_weights=np.sqrt(weights),
            offset=x_mean,
            x_mean=x_mean,
            y_mean=float(y_mean),
            total_weight=total_weight,
        )

    @property
    def is_sparse(self) -> bool:
        """Whether `x` is a sparse array, which requires the iterative solvers."""
        return sparse.issparse(self.x)

    @property
    def weighted_y(self) -> Array:
        """The response [rows], multiplied by `sqrt_weights`."""
        return self.sqrt_weights * self.y

    def compute_intercept(self, slopes: Array) -> float:
        """Return the least-squares intercept for `slopes` [columns]."""
        return float(self.y_mean - self.x_mean @ slopes)

    def apply_design(self, slopes: Array) -> Array:
        """Return the product [rows] of the weighted, centered design matrix and `slopes` [columns]."""
        return self.sqrt_weights * (self.x @ slopes - self.offset @ slopes)

    def apply_transposed_design(self, values: Array) -> Array:
        """Return the product [columns] of the transposed weighted, centered design matrix and `values` [rows]."""
        return self.x.T @ (self.sqrt_weights * values) - self.offset * (self.sqrt_weights @ values)

    def compute_residuals(self, slopes: Array) -> Array:
        """Return the weighted residuals [rows] of `slopes` [columns]."""
        return self.weighted_y - self.apply_design(slopes)

    def compute_squared_error(self, slopes: Array, intercept: float) -> float:
        """Return the weighted sum of squared residuals of any `slopes` and `intercept` on the original rows."""
        residuals = self.compute_residuals(slopes)
        return float(residuals @ residuals + self.total_weight * (self.compute_intercept(slopes) - intercept) ** 2)

    def compute_squared_column_norms(self) -> Array:
        """Return the squared norms [columns] of the weighted, centered design matrix."""
        return np.maximum(self.sqrt_weights**2 @ (self.x * self.x) - self.total_weight * self.offset**2, 0)
