"""Quantiles of the negative binomial distribution."""

import numpy as np
lazy from scipy.special import nbdtrik  # Slow to import, and needed only for large counts.

from lagwise.numerics.arrays import Array

MAX_SUMMED_COUNT = 64  # Quantiles up to this come from summing the mass function, which is much faster than a search.


def compute_negative_binomial_quantiles(mean: Array, dispersion: Array, probabilities: Array) -> Array:
    """Return integer-valued quantiles [rows, probabilities].

    Args:
        mean: [rows].
        dispersion: The ratio [rows] of the variance to the mean. It must exceed 1.
        probabilities: The cumulative probability of each quantile.
    """
    size = np.maximum(mean, 1e-12) / (dispersion - 1)
    success_probability = 1 / dispersion
    quantiles = np.zeros((len(mean), len(probabilities)))
    if not len(probabilities):
        return quantiles
    rows = np.arange(len(mean))
    mass = success_probability**size
    cumulative_mass = mass
    for count in range(MAX_SUMMED_COUNT):
        is_active = cumulative_mass < probabilities.max()
        rows = rows[is_active]
        if not len(rows):
            return quantiles
        cumulative_mass = cumulative_mass[is_active]
        quantiles[rows] += cumulative_mass[:, None] < probabilities
        mass = mass[is_active] * (count + size[rows]) / (count + 1) * (1 - success_probability[rows])
        cumulative_mass = cumulative_mass + mass
    searched = np.ceil(nbdtrik(probabilities, size[rows, None], success_probability[rows, None]))
    is_truncated = quantiles[rows] == MAX_SUMMED_COUNT
    quantiles[rows] = np.where(is_truncated, np.fmax(searched, MAX_SUMMED_COUNT), quantiles[rows])
    return quantiles
