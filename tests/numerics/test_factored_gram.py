"""Gram matrices of factored columns, against the explicit sum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lagwise.numerics.factored_gram import compute_shared_gram


@pytest.mark.parametrize("series_count", [1, 30])
def test_shared_gram_applies_weights_of_each_series(series_count):
    rng = np.random.default_rng(2)
    columns = rng.normal(size=(9, 50))
    weights = rng.random((series_count, 1, 50))
    gram = compute_shared_gram(columns, np.ones((1, 1)), [(9, 1)], weights, [slice(20), slice(20, 50)])
    assert_allclose(gram.sum(1), np.einsum("it,jt,nt->nij", columns, columns, weights[:, 0]))
