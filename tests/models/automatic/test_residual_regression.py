"""The optimized Gram matrix of the gate regression, against a direct computation."""

import numpy as np

from lagwise.models.automatic.residual_regression import compute_kronecker_gram


def test_compute_kronecker_gram_equals_gram_of_products():
    components = np.random.default_rng(4).normal(size=(4, 60))
    gates = np.random.default_rng(3).normal(size=(3, 60))
    products = np.array([gate * component for gate in gates for component in components])
    np.testing.assert_allclose(compute_kronecker_gram(components, gates), products @ products.T, atol=1e-4)
