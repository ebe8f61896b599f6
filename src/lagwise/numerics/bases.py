"""Basis functions."""

from itertools import accumulate
from operator import mul

import numpy as np

from lagwise.numerics.arrays import Array


def make_fourier_basis(cycles: Array, order: int) -> list[Array]:
    """Return [sin 1, cos 1, ..., sin `order`, cos `order`], evaluated at positions that are measured in `cycles`."""
    fundamental = np.exp(2j * np.pi * (cycles % 1))
    harmonics = accumulate([fundamental] * order, mul)
    return [component for harmonic in harmonics for component in (harmonic.imag, harmonic.real)]


def make_hat_basis(points: Array, knots: Array) -> Array:
    """Return the piecewise linear basis [knots, points], which is constant beyond the first and last of `knots`."""
    knot_indices = np.arange(len(knots))
    positions = np.interp(points, knots, knot_indices)
    return np.maximum(1 - np.abs(positions - knot_indices[:, None]), 0)


def compute_hinge(values: Array, knot: float) -> Array:
    """Return `values - knot` on the side of `knot` away from zero, and 0 elsewhere. Every hinge is 0 at zero."""
    bounds = (0, np.inf) if knot >= 0 else (-np.inf, 0)
    return np.asarray((values - knot).clip(*bounds))
