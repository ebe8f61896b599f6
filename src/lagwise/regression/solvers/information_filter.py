"""The Kalman filter for regression, in square-root information form.

The state is an upper triangular matrix [R | z] of shape [coefficients + 1, coefficients + 1]. The least-squares
problem `R b = z` has the same solution, covariance and residual norm as all the processed rows. The initial state is
zero, which is an exact diffuse prior, so no large prior variance is needed.
"""

import numpy as np
from scipy.linalg import solve_triangular

from lagwise.numerics.arrays import Array

PIVOT_TOLERANCE = 1e-12  # A smaller pivot, relative to the largest entry of its column, is rounding error.


def update_state(state: Array, rows: Array, drift: Array) -> Array:
    """Return the state after processing `rows`.

    Args:
        state: [coefficients + 1, coefficients + 1], the current state.
        rows: [rows, coefficients + 1], the matrix [x | y].
        drift: [coefficients], the standard deviation of the random step that each coefficient takes before each row,
            as a multiple of the noise's.
    """
    drifting_indices = np.flatnonzero(drift)
    drifting_count = len(drifting_indices)
    if not drifting_count:
        return _triangularize_matrix(np.vstack([state, rows]))
    # The steps are additional unknowns with a unit prior. They are dropped after the QR factorization eliminates them.
    augmented = np.zeros((drifting_count + len(state) + 1, drifting_count + len(state)))
    augmented[:drifting_count, :drifting_count] = np.eye(drifting_count)
    for row in rows:
        augmented[drifting_count:-1, :drifting_count] = -state[:, drifting_indices] * drift[drifting_indices]
        augmented[drifting_count:-1, drifting_count:] = state
        augmented[-1, drifting_count:] = row
        state = _triangularize_matrix(augmented)[drifting_count:, drifting_count:]
    return state


def update_state_with_path(state: Array, rows: Array, drift: Array) -> tuple[Array, Array]:
    """Return the result of `update_state`, and the coefficients after each row, as [rows, coefficients].

    The coefficients are NaN until the rows determine them.
    """
    path = np.full((len(rows), len(drift)), np.nan)
    for index, row in enumerate(rows):
        state = update_state(state, row[None], drift)
        r_factor = state[:-1, :-1]
        magnitudes = np.abs(r_factor)
        if (magnitudes.diagonal() > PIVOT_TOLERANCE * magnitudes.max(0)).all():
            path[index] = solve_triangular(r_factor, state[:-1, -1], check_finite=False)
    return state, path


def _triangularize_matrix(matrix: Array) -> Array:
    """Return R from the QR factorization of `matrix`."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))
