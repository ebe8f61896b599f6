"""The Gaussian posterior of regression coefficients, with the scales that maximize the evidence.

The penalty is the noise variance divided by the prior variance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from lagwise.numerics.arrays import Array

# Offsets from the logarithm of the initial penalty. The evidence can have several local maxima, so a grid search
# precedes the local search.
LOG_PENALTY_OFFSETS = np.linspace(-50, 25, 151)
LOG_PENALTY_TOLERANCE = 1e-9
MIN_NOISE_VARIANCE = 1e-150  # Keeps the logarithm finite when the response is constant.


@dataclass(frozen=True)
class Posterior:
    """The posterior distribution of the coefficients, and the scales that it is conditional on."""

    mean: Array  # [columns]
    covariance: Array  # [columns, columns]
    prior_std: float
    noise_std: float
    log_evidence: float


def compute_posterior(
    x: Array, y: Array, degrees_of_freedom: int, prior_std: float | None, noise_std: float | None
) -> Posterior:
    """Return the posterior of b in `y = x b + noise`, for the prior `b ~ N(0, prior_std² I)`.

    Args:
        x: [rows, columns].
        y: [rows].
        degrees_of_freedom: The row count, minus 1 if the rows are centered.
        prior_std: The prior's standard deviation, or None to maximize the evidence over it.
        noise_std: The noise's standard deviation, or None to maximize the evidence over it.
    """
    u, singular_values, vt = np.linalg.svd(x, full_matrices=False)
    projections = u.T @ y
    eigenvalues = singular_values**2
    unpenalized_rss = float(np.sum((y - u @ projections) ** 2))

    def evaluate_penalty(log_penalty: float) -> tuple[float, float]:
        """Return the negative log evidence and the noise variance."""
        penalty = np.exp(log_penalty)
        penalized_rss = unpenalized_rss + np.sum(projections**2 * penalty / (eigenvalues + penalty))
        if noise_std is not None:
            variance = noise_std**2
        elif prior_std is not None:
            variance = penalty * prior_std**2
        else:
            variance = max(penalized_rss / degrees_of_freedom, MIN_NOISE_VARIANCE)
        log_determinant = degrees_of_freedom * np.log(2 * np.pi * variance) + np.log1p(eigenvalues / penalty).sum()
        return float(log_determinant + penalized_rss / variance) / 2, float(variance)

    if prior_std is not None and noise_std is not None:
        log_penalty = 2 * float(np.log(noise_std / prior_std))
    else:
        initial_penalty = eigenvalues[0] if prior_std is None else y @ y / degrees_of_freedom / prior_std**2
        log_penalty = _optimize_log_penalty(lambda candidate: evaluate_penalty(candidate)[0], initial_penalty or 1)

    penalty = np.exp(log_penalty)
    negative_log_evidence, noise_variance = evaluate_penalty(log_penalty)
    return Posterior(
        mean=vt.T @ (singular_values * projections / (eigenvalues + penalty)),
        covariance=noise_variance * _invert_penalized_gram(eigenvalues, vt, penalty),
        prior_std=float(np.sqrt(noise_variance / penalty)),
        noise_std=float(np.sqrt(noise_variance)),
        log_evidence=-negative_log_evidence,
    )


def _optimize_log_penalty(compute_loss: Callable[[float], float], initial_penalty: float) -> float:
    """Return the logarithm of the penalty that minimizes `compute_loss`, which takes that logarithm."""
    grid = LOG_PENALTY_OFFSETS + np.log(initial_penalty)
    best_index = int(np.argmin([compute_loss(candidate) for candidate in grid]))
    bracket = (grid[max(best_index - 1, 0)], grid[min(best_index + 1, len(grid) - 1)])
    return minimize_scalar(compute_loss, bounds=bracket, options={"xatol": LOG_PENALTY_TOLERANCE}).x


def _invert_penalized_gram(eigenvalues: Array, vt: Array, penalty: float) -> Array:
    """Return `(X'X + penalty I)⁻¹` [columns, columns], from the eigenvalues of X'X and its eigenvectors `vt`."""
    inverse = (vt.T / (eigenvalues + penalty)) @ vt
    vector_count, column_count = vt.shape
    if vector_count < column_count:  # The null space of X keeps its prior variance.
        inverse += (np.eye(column_count) - vt.T @ vt) / penalty
    return inverse
