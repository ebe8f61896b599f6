"""Scale factors that are safe to divide by."""

import numpy as np

from lagwise.numerics.arrays import Array


def replace_zero_scales(scales: Array) -> Array:
    """Return the non-negative `scales`, with 1 in place of each 0."""
    return np.where(scales > 0, scales, 1.0)
