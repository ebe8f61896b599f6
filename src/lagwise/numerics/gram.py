"""Ridge regression from Gram matrices. Columns must be scaled: X'X has the square of X's condition number."""

from dataclasses import dataclass

import numpy as np

from lagwise.numerics.arrays import Array
from lagwise.numerics.cholesky import CholeskyFactors

SIGN_CONSTRAINT_ITERATIONS = 60
MIN_PENALTY = 1e-9  # Added to every penalty, so that a column of zeros does not make the system singular.


def multiply_vectors(matrices: Array, vectors: Array) -> Array:
    """Return the products [n, ..., p] of `matrices` [n or 1, ..., p, q] and `vectors` [n, ..., q]."""
    vectors = vectors.astype(matrices.dtype, copy=False)
    if len(matrices) == 1:
        return np.moveaxis(matrices[0] @ np.moveaxis(vectors, 0, -1), -1, 0)
    return np.asarray((matrices @ vectors[..., None])[..., 0])


@dataclass(frozen=True)
class NormalEquations:
    """X'WX and X'Wy for a stack of n regressions. The first axis of `xx` has length 1 if they all share it."""

    xx: Array  # [n or 1, ..., p, p]
    xy: Array  # [n, ..., p]

    def __add__(self, other: NormalEquations) -> NormalEquations:
        return NormalEquations(xx=self.xx + other.xx, xy=self.xy + other.xy)

    def pool_equations(self, weights: Array) -> NormalEquations:
        """Return the single regression that is the sum of all n under `weights` [n]."""
        gram_weights = weights.sum(keepdims=True) if len(self.xx) == 1 else weights
        xx = np.tensordot(gram_weights.astype(self.xx.dtype), self.xx, 1)
        xy = np.tensordot(weights, self.xy, 1)
        return NormalEquations(xx=xx[None].astype(np.float64), xy=xy[None])

    def eliminate_leading(self, penalty_matrix: Array) -> NormalEquations:
        """Return the Schur complement of the first k columns, which have the penalty `penalty_matrix` [k, k].

        The remaining columns have the same coefficients as in the full system.
        """
        k = len(penalty_matrix)
        cross_products = self.xx[..., k:, :k]
        inverse = np.linalg.inv(self.xx[..., :k, :k] + penalty_matrix)
        projection = cross_products @ inverse.astype(cross_products.dtype)
        explained = projection @ self.xx[..., :k, k:]
        return NormalEquations(
            xx=np.subtract(self.xx[..., k:, k:], explained, out=explained),
            xy=self.xy[..., k:] - multiply_vectors(projection, self.xy[..., :k]),
        )

    def solve_ridge(self, penalty: Array, prior: Array | float = 0.0, signs: Array | None = None) -> Array:
        """Return the ridge coefficients [n, ..., p].

        Args:
            penalty: Each column's ridge penalty [p].
            prior: The values that the coefficients are shrunk toward. It broadcasts to [n, ..., p].
            signs: Each coefficient's required sign [p]: 1, -1, or 0 for no constraint.
        """
        factors = self.factorize_penalized(penalty)
        coefficients = factors.solve(self.xy + penalty * prior)
        if signs is None or not (coefficients * signs < 0).any():
            return coefficients
        return _enforce_signs(factors, coefficients, signs, self.xy.shape)

    def factorize_penalized(self, penalty: Array) -> CholeskyFactors:
        """Return the Cholesky factors of `xx` with `penalty` [p] added to its diagonal."""
        return CholeskyFactors(self.xx, penalty + MIN_PENALTY)

    def compute_penalty_gradients(
        self, penalty: Array, prior: Array, validation: NormalEquations, leading_penalty_matrix: Array
    ) -> Array:
        """Return the gradient [n, ..., p] of the ridge solution's squared validation error by `log(penalty)`.

        Args:
            penalty: Each column's ridge penalty [p].
            prior: The values that the coefficients are shrunk toward.
            validation: The equations of the validation rows. They have k extra leading columns, which are fitted to
                those rows.
            leading_penalty_matrix: The penalty [k, k] of the extra columns.
        """
        k = len(leading_penalty_matrix)
        factors = self.factorize_penalized(penalty)
        coefficients = factors.solve(self.xy + penalty * prior)
        error_moments = multiply_vectors(validation.xx[..., k:], coefficients) - validation.xy
        leading_factors = CholeskyFactors(validation.xx[..., :k, :k] + leading_penalty_matrix)
        leading_coefficients = leading_factors.solve(error_moments[..., :k])
        gradient = error_moments[..., k:] - multiply_vectors(validation.xx[..., k:, :k], leading_coefficients)
        return -2 * penalty * (coefficients - prior) * factors.solve(gradient)


def _enforce_signs(factors: CholeskyFactors, coefficients: Array, signs: Array, xy_shape: tuple[int, ...]) -> Array:
    """Return the solution under the constraints `signs` [p], overwriting the unconstrained `coefficients` [n, ..., p].

    Hildreth's method updates one Lagrange multiplier at a time, and all coefficients with it.
    """
    constrained_columns = np.flatnonzero(signs)
    identity = np.eye(len(signs))
    directions = [factors.solve(np.broadcast_to(identity[j] * signs[j], xy_shape)) for j in constrained_columns]
    multipliers = np.zeros((len(constrained_columns), *coefficients.shape[:-1]))
    for _ in range(SIGN_CONSTRAINT_ITERATIONS):
        for i, j in enumerate(constrained_columns):
            step = np.maximum(-coefficients[..., j] / directions[i][..., j], -multipliers[i])
            multipliers[i] += step
            coefficients += step[..., None] * directions[i]
    return np.where(coefficients * signs < 0, 0, coefficients)
