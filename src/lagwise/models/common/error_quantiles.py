"""The shape of an error distribution, as a table of quantiles at fixed normal scores."""

from statistics import NormalDist

import numpy as np

from lagwise.numerics.arrays import Array

TABLE_SCORES = np.linspace(-2.8, 2.8, 29)  # Beyond these, a table is extrapolated linearly.
TABLE_PROBABILITIES = np.array([NormalDist().cdf(score) for score in TABLE_SCORES])
# Logistic, with a mean absolute value of one.
DEFAULT_QUANTILES = np.log(TABLE_PROBABILITIES / (1 - TABLE_PROBABILITIES)) / np.log(4)
DEFAULT_QUANTILES_WEIGHT = 100  # The default counts as this many independent errors.


def compute_normal_scores(probabilities: Array) -> Array:
    """Return the standard normal quantile of each probability."""
    return np.array([NormalDist().inv_cdf(probability) for probability in probabilities])


def compute_normal_weights(scores: Array) -> Array:
    """Return the weights, which sum to one, of an expectation over evenly spaced normal `scores`."""
    density: Array = np.exp(-(scores**2) / 2)
    return density / density.sum()


def tabulate_quantiles(errors: Array) -> Array:
    """Return the empirical quantiles of `errors` at `TABLE_SCORES`."""
    ranks = TABLE_PROBABILITIES * (len(errors) + 1) - 1
    return np.interp(ranks, np.arange(len(errors)), np.sort(errors))


def interpolate_quantiles(table: Array, scores: Array, rows: Array) -> Array:
    """Return the errors at the normal `scores`, from the `rows` of `table` [rows, scores] that broadcast with them."""
    position = (scores - TABLE_SCORES[0]) / (TABLE_SCORES[1] - TABLE_SCORES[0])
    left = np.floor(position).clip(0, len(TABLE_SCORES) - 2).astype(int)
    return table[rows, left] + (position - left) * np.diff(table)[rows, left]
