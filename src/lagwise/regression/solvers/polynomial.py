"""Polynomial least squares with uncertainties and bounds. Coefficients are in descending order of power."""

from dataclasses import dataclass

import numpy as np

# SciPy's optimizers are slow to import, and only bounded and Poisson fits use them.
lazy from scipy.optimize import brentq

from lagwise.numerics.arrays import Array
from lagwise.numerics.double_double import Pair, two_product, two_sum
from lagwise.numerics.least_squares import LeastSquaresSolution, compute_r_factor, solve_least_squares
lazy from lagwise.regression.solvers.bounded import solve_bounded
lazy from lagwise.regression.solvers.centered import CenteredProblem

MIN_POISSON_VARIANCE = 1e-3  # In counts. It keeps a weight finite where the fitted value reaches 0.
REWEIGHTING_TOLERANCE = 1e-7  # A smaller step, in standard errors, ends the reweighting.
LARGE_COUNT_TOLERANCE_SCALE = 1e-6  # Relaxes the tolerance for large counts, whose rounding error would exceed it.
MAX_REWEIGHTING_ITERATIONS = 500


def make_design_matrix(x: Array, degree: int, sigma: Array) -> Pair:
    """Return the columns `x**k / sigma` in double-double precision, as two [points, degree + 1] arrays.

    Rounding the powers to double precision can alone cost an ill-conditioned fit half its digits.
    """
    columns = [(1 / sigma, np.zeros(len(x)))]
    for _ in range(degree):
        previous_high, previous_low = columns[-1]
        product, error = two_product(previous_high, x)
        columns.append(two_sum(product, error + previous_low * x))
    high, low = np.moveaxis(np.array(columns[::-1]), 0, -1)
    return high, low


@dataclass(frozen=True)
class PolynomialProblem:
    """The points to fit, and the bounds of the polynomial's coefficients."""

    x: Array  # [points]
    y: Array  # [points]
    lower: Array  # [degree + 1]
    upper: Array  # [degree + 1]

    def solve_weighted(self, sigma: Array) -> LeastSquaresSolution:
        """Return the solution for the uncertainties `sigma` [points].

        A coefficient at its bound is treated as fixed: it adds nothing to the rank or the covariance.
        """
        high, low = make_design_matrix(self.x, len(self.lower) - 1, sigma)
        target = self.y / sigma
        coefficients = self._find_active_bounds(high, target)
        free_mask = np.isnan(coefficients)
        covariance = np.zeros((len(free_mask), len(free_mask)))
        if not free_mask.any():
            return LeastSquaresSolution(coefficients=coefficients, covariance=covariance, rank=0, aliased=())
        free_target = target - high[:, ~free_mask] @ coefficients[~free_mask]
        solution = solve_least_squares(high[:, free_mask], free_target, low[:, free_mask])
        coefficients[free_mask] = solution.coefficients
        covariance[np.ix_(free_mask, free_mask)] = solution.covariance
        free_indices = np.flatnonzero(free_mask)
        return LeastSquaresSolution(
            coefficients=np.clip(coefficients, self.lower, self.upper),
            covariance=covariance,
            rank=solution.rank,
            aliased=tuple(int(free_indices[index]) for index in solution.aliased),
        )

    def estimate_poisson_sigma(self) -> tuple[Array, bool]:
        """Return the uncertainties [points] of the Poisson maximum-likelihood fit, and whether that fit converged.

        The uncertainties are the square roots of the fitted counts, from iteratively reweighted least squares.
        """
        fitted = self._compute_fitted_values(np.sqrt(self.y + 1))
        for _ in range(MAX_REWEIGHTING_ITERATIONS):
            sigma = np.sqrt(np.maximum(fitted, MIN_POISSON_VARIANCE))
            step = self._compute_fitted_values(sigma) - fitted
            tolerance = REWEIGHTING_TOLERANCE * max(1, LARGE_COUNT_TOLERANCE_SCALE * float(np.linalg.norm(sigma)))
            if np.linalg.norm(step / sigma) < tolerance:
                return sigma, True
            fitted = fitted + self._find_step_length(fitted, step) * step
        return sigma, False

    def _find_active_bounds(self, design: Array, target: Array) -> Array:
        """Return the active bound of each coefficient [degree + 1], or NaN for a coefficient within its bounds."""
        if not (np.isfinite(self.lower).any() or np.isfinite(self.upper).any()):
            return np.full(len(self.lower), np.nan)
        problem = CenteredProblem.from_r_factor(compute_r_factor(design, target), len(target), fit_intercept=False)
        coefficients = solve_bounded(problem, (self.lower, self.upper), l1=0.0, l2=0.0)
        return np.where((self.lower < coefficients) & (coefficients < self.upper), np.nan, coefficients)

    def _compute_fitted_values(self, sigma: Array) -> Array:
        """Return the values [points] of the polynomial that is fitted with the uncertainties `sigma`."""
        return np.polyval(self.solve_weighted(sigma).coefficients, self.x)

    def _find_step_length(self, fitted: Array, step: Array) -> float:
        """Return the fraction of `step` that maximizes the likelihood. Full steps can cycle when `fitted` is near 0."""

        def compute_derivative(step_length: float) -> float:
            mean = fitted + step_length * step
            return float(step @ ((self.y - mean) / np.maximum(mean, MIN_POISSON_VARIANCE)))

        if compute_derivative(0) > 0 > compute_derivative(1):
            return float(brentq(compute_derivative, 0, 1))
        return 1.0
