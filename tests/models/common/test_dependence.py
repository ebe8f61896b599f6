"""The factorization of the error correlations."""

import numpy as np
import pytest

from lagwise.models.common.dependence import ErrorDependence


@pytest.mark.parametrize("step_count", [1, 2, 30])
def test_compute_factors_reproduces_correlations(step_count):
    steps = np.arange(step_count)
    correlations = 0.8 ** np.abs(steps[:, None] - steps)
    dependence = ErrorDependence(within_series=correlations[0], between_series=0.3 * correlations[0])
    common, specific = dependence.compute_factors(step_count)
    np.testing.assert_allclose(common @ common.T, 0.3 * correlations, atol=1e-3)
    np.testing.assert_allclose(common @ common.T + specific @ specific.T, correlations, atol=1e-3)
