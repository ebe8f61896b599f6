"""The blocked and the batched Cholesky solver, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lagwise.numerics.cholesky import CholeskyFactors


@pytest.mark.parametrize(("matrix_count", "size"), [(1, 30), (3, 30), (150, 30), (150, 1), (150, 0), (101, 130)])
def test_solve_matches_numpy(matrix_count, size):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(matrix_count, 2, size, 200))
    vectors = rng.normal(size=(max(matrix_count, 3), 2, size))
    diagonal = rng.random(size)
    matrices = x @ x.mT
    expected = np.linalg.solve(matrices + np.diag(diagonal), vectors[..., None])[..., 0]
    assert_allclose(CholeskyFactors(matrices, diagonal).solve(vectors), expected, atol=1e-12)
    assert_allclose(CholeskyFactors(matrices.astype("f4"), diagonal).solve(vectors), expected, atol=1e-7)


@pytest.mark.parametrize("matrix_count", [2, 150])
def test_solve_accepts_singular_matrices(matrix_count):
    matrices = np.ones((matrix_count, 3, 3), "f4")
    vectors = np.ones((matrix_count, 3))
    assert_allclose(CholeskyFactors(matrices).solve(vectors).sum(1), 1, atol=1e-3)


def test_solve_is_accurate_for_many_nearly_singular_matrices():
    x = np.random.default_rng(0).normal(0, 10, (100, 20, 60)).astype("f4")
    matrices = x.mT @ x
    vectors = x.sum(1)
    solutions = CholeskyFactors(matrices, 1e-4).solve(vectors)
    assert_allclose(solutions[..., None, :] @ matrices, vectors[:, None], atol=0.1)
