"""Fixtures shared by the tests of `lagwise.numerics`."""

import numpy as np
import pytest


@pytest.fixture(params=[(fraction, dtype) for fraction in (0, 0.02, 0.6) for dtype in ("f4", "f8")], ids=str)
def values(request):
    """Return a [40, 12] array with some fraction of NaN. Row 3 is all NaN, or constant if that fraction is 0."""
    missing_fraction, dtype = request.param
    rng = np.random.default_rng(0)
    grid = rng.normal(size=(40, 12)).astype(dtype)
    grid[rng.random(grid.shape) < missing_fraction] = np.nan
    grid[3] = np.nan if missing_fraction else 1
    return grid
