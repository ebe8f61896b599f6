"""The least-squares solver against certified values, exact arithmetic and the pseudo-inverse."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lagwise.numerics.least_squares import solve_least_squares

NIST_DIRECTORY = Path(__file__).parents[3] / "shared" / "nist"
NIST_DATASETS = ["Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius", *(f"Wampler{k}" for k in range(1, 6))]


def load_nist_problem(name):
    """Return the design matrix, its low-order parts, the target and the certified coefficients."""
    text = (NIST_DIRECTORY / f"{name}.dat").read_text()
    certified = {int(k): float(value) for k, value in re.findall(r"^\s*B(\d+)\s+(\S+)\s+\S+\s*$", text, re.MULTILINE)}
    data = np.loadtxt(text.splitlines()[60:])
    if name == "Longley":
        exact = [[Fraction(value) for value in (1.0, *row[1:])] for row in data]
    else:
        exact = [[Fraction(value) ** k for k in certified] for value in data[:, 1]]
    x_low = np.array([[float(value - Fraction(float(value))) for value in row] for row in exact])
    return np.array(exact, dtype=float), x_low, data[:, 0], np.array(list(certified.values()))


@pytest.mark.skipif(not NIST_DIRECTORY.exists(), reason="the NIST files are not beside the checkout")
@pytest.mark.parametrize("name", NIST_DATASETS)
def test_solve_least_squares_matches_nist_to_ten_digits(name):
    x, x_low, y, certified = load_nist_problem(name)
    assert_allclose(solve_least_squares(x, y, x_low=x_low).coefficients, certified, rtol=1e-10)


def test_solve_least_squares_refines_exact_polynomial_across_blocks():
    x = np.vander(np.arange(5000.0) % 25, 10)
    assert_allclose(solve_least_squares(x, x.sum(axis=1)).coefficients, 1, rtol=1e-12)


@pytest.mark.parametrize(("n", "p"), [(1, 1), (1, 3), (5, 5), (6, 20), (40, 4), (5000, 7)])
def test_solve_least_squares_matches_pseudo_inverse(n, p):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, p))
    y = rng.normal(size=n)
    solution = solve_least_squares(x, y)
    inverse = np.linalg.pinv(x)
    assert solution.rank == min(n, p)
    assert_allclose(solution.coefficients, inverse @ y, atol=1e-11)
    assert_allclose(solution.covariance, inverse @ inverse.T, atol=1e-10)


def test_solve_least_squares_marks_later_columns_as_aliased():
    a, b, c, y = np.random.default_rng(2).normal(size=(4, 30))
    x = np.column_stack([0 * a, a, b, 100 * a - b, c, c])
    solution = solve_least_squares(x, y)
    assert (solution.rank, solution.aliased) == (3, (0, 3, 5))
    assert_allclose(solution.coefficients, np.linalg.pinv(x) @ y, atol=1e-12)
    assert solve_least_squares(0 * x, y).rank == 0


def test_solve_least_squares_rank_is_scale_invariant():
    a, b = np.random.default_rng(3).normal(size=(2, 30))
    solution = solve_least_squares(np.column_stack([1e-12 * a, 1e12 * b, 1e12 * b]), a + b)
    assert solution.aliased == (2,)
    assert_allclose(solution.coefficients, [1e12, 0.5e-12, 0.5e-12])
