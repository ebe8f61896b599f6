"""`best_fit_line` against NIST, statsmodels and SciPy."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

from lagwise import DataError, ParameterError
from lagwise.regression import best_fit_line

NIST_DIRECTORY = Path(__file__).parents[3] / "shared" / "nist"
NIST_HEADER_LINE_COUNT = 60
X = np.linspace(0, 10, 40)
Y = np.random.default_rng(0).poisson(20 + 5 * X).astype(float)
DESIGN = np.vander(X, 2)


def read_nist_dataset(name):
    """Return x, y, and the certified coefficients and standard errors in descending order of power."""
    text = (NIST_DIRECTORY / f"{name}.dat").read_text()
    certified_rows = re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)", text, re.MULTILINE)
    coefficients, errors = np.array(certified_rows, float)[::-1].T
    y, x = np.loadtxt(text.splitlines()[NIST_HEADER_LINE_COUNT:]).T
    return x, y, coefficients, errors


@pytest.mark.skipif(not NIST_DIRECTORY.is_dir(), reason="NIST's reference files are absent")
@pytest.mark.parametrize(
    "name", ["Norris", "Pontius", "Filip", "NoInt1", "NoInt2", *(f"Wampler{number}" for number in range(1, 6))]
)
def test_coefficients_match_nist_to_ten_digits(name):
    x, y, expected_coefficients, expected_errors = read_nist_dataset(name)
    certified_count = len(expected_coefficients)
    if name.startswith("NoInt"):
        fit = best_fit_line(x, y, sigma=None, degree=certified_count, bounds={"intercept": (0, 0)})
    else:
        fit = best_fit_line(x, y, sigma=None, degree=certified_count - 1)
    assert_allclose(fit.coefficients[:certified_count], expected_coefficients, rtol=1e-10)
    assert_allclose(fit.errors[:certified_count], expected_errors, rtol=1e-5, atol=1e-12)


def test_sigma_defaults_to_square_root_of_response():
    fit = best_fit_line(X, Y)
    reference = sm.WLS(Y, DESIGN, 1 / Y).fit(cov_type="fixed scale")
    assert_allclose(fit.design_matrix, DESIGN / np.sqrt(Y)[:, None])
    assert_allclose([fit.slope, fit.intercept], reference.params, rtol=1e-12)
    assert_allclose([fit.slope_error, fit.intercept_error], reference.bse, rtol=1e-12)
    assert fit.chi_square == pytest.approx(reference.ssr)
    assert_allclose(best_fit_line(X, Y, np.sqrt(Y)).errors, fit.errors)


@pytest.mark.filterwarnings("ignore:The Identity link")
def test_poisson_fit_with_zeros_matches_maximum_likelihood():
    y = np.random.default_rng(1).poisson(1 + 0.3 * X)
    reference = sm.GLM(y, DESIGN, sm.families.Poisson(sm.families.links.Identity())).fit(tol=1e-13)
    fit = best_fit_line(X, y, "poisson")
    assert y.min() == 0
    assert_allclose([fit.coefficients, fit.errors], [reference.params, reference.bse], rtol=1e-5)


@pytest.mark.filterwarnings("error")
def test_poisson_fit_is_unbiased_for_small_counts():
    samples = np.random.default_rng(2).poisson(2 + 0.3 * X, (400, len(X)))
    mean_coefficients = np.mean([best_fit_line(X, y, "poisson").coefficients for y in samples], axis=0)
    assert_allclose(mean_coefficients, [0.3, 2], rtol=0.05)


@pytest.mark.parametrize("bounds", [([0, 0], [4, np.inf]), {"slope": (None, 4)}])
def test_bounded_fit_matches_scipy(bounds):
    fit = best_fit_line(X, Y, bounds=bounds)
    reference = lsq_linear(fit.design_matrix, np.sqrt(Y), ([0, 0], [4, np.inf]), tol=1e-14)
    assert_allclose(fit.coefficients, reference.x, rtol=1e-9)
    assert fit.slope == 4
    assert np.isnan(fit.slope_error)


@pytest.mark.parametrize(
    ("arguments", "error_type", "parameter", "value", "pattern"),
    [
        ({"response": [1, 0, 2]}, DataError, "response", 0, "row 2.*poisson.*None.*array"),
        ({"response": [1, 2, -1], "sigma": "poisson"}, DataError, "response", -1, "row 3"),
        ({"response": [1, 2]}, DataError, "response", None, "row 3"),
        ({"response": [1, "two", 4]}, DataError, "response", "two", "row 2"),
        ({"predictor": [1, np.inf, 2]}, DataError, "predictor", np.inf, "row 2"),
        ({"predictor": [1, 1, 1]}, DataError, "degree", 1, "distinct"),
        ({"sigma": [1, 1, 0]}, DataError, "sigma", 0, "row 3"),
        ({"sigma": "root"}, ParameterError, "sigma", "root", "'sqrt'"),
        ({"bounds": (1, 0)}, ParameterError, "bounds", "x", r"\(1, 0\)"),
        ({"bounds": {"slop": (0, 1)}}, ParameterError, "bounds", "slop", "'slop'"),
    ],
)
def test_best_fit_line_rejects_invalid_input(arguments, error_type, parameter, value, pattern):
    with pytest.raises(error_type, match=pattern) as error:
        best_fit_line(**{"predictor": [1, 2, 3], "response": [1, 2, 4]} | arguments)
    assert (error.value.parameter, error.value.value) == (parameter, value)


def test_best_fit_line_rejects_fractional_degree():
    with pytest.raises(ParameterError, match=r"degree=1\.5") as error:
        best_fit_line([1, 2, 3], [1, 2, 4], degree=1.5)
    assert (error.value.parameter, error.value.value) == ("degree", 1.5)


def test_plot_has_error_bars_residuals_and_escaped_labels():
    fit = best_fit_line(pl.Series("<b>t</b>", X), Y)
    figure = fit.plot()
    assert_allclose(figure.data[0].error_y.array, np.sqrt(Y))
    assert_allclose(figure.data[2].y, Y - fit.slope * X - fit.intercept)
    assert figure.layout.xaxis2.title.text == "&lt;b&gt;t&lt;/b&gt;"


def test_best_fit_line_does_not_import_slow_libraries():
    code = (
        "import sys; from lagwise.regression import best_fit_line; best_fit_line([1, 2], [1, 3]); print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numpy" in modules
    assert not modules & {"sklearn", "plotly", "scipy.optimize"}
