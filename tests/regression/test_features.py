"""The values, names and input validation of the feature maps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from lagwise import DataError, LimitError, ParameterError
from lagwise.regression import FourierFeatures, PolynomialFeatures, RadialBasisFeatures, RandomFeatures, SplineFeatures

X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.fixture(params=[PolynomialFeatures, SplineFeatures, RadialBasisFeatures, FourierFeatures, RandomFeatures])
def feature_map(request):
    """Return each feature map with its default parameters."""
    return request.param()


def test_feature_map_passes_scikit_learn_checks(feature_map):
    results = check_estimator(feature_map, on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


@pytest.mark.parametrize("scale", [1, 1000])
def test_feature_map_fits_nonlinear_function_at_any_scale(feature_map, scale):
    x = scale * X[:, :1]
    y = np.exp(X[:, 0]) + 2 * X[:, 0] ** 2
    pipeline = make_pipeline(feature_map, Ridge(1e-4)).fit(x[:150], y[:150])
    assert pipeline.score(x[150:], y[150:]) > 0.99


def test_feature_map_has_unique_names_and_does_not_alias_intercept(feature_map):
    features = feature_map.set_output(transform="pandas").fit_transform(FRAME)
    assert features.columns.is_unique
    assert features.std().min() > 0
    assert features.sum(axis=1).std() > 1e-6


def test_fourier_features_match_their_names():
    features = FourierFeatures(7, order=2).set_output(transform="pandas").fit_transform(FRAME)
    assert_allclose(features["b_sin2"], np.sin(4 * np.pi * X[:, 1] / 7), atol=1e-12)


def test_random_features_approximate_gaussian_kernel():
    features = RandomFeatures(5000, width=2).fit_transform(X)
    assert_allclose(features @ features.T, rbf_kernel(X / X.std(0), gamma=1 / 8), atol=0.06)


def test_fit_rejects_nan(feature_map):
    with pytest.raises(DataError, match="row 3") as error:
        feature_map.fit([[0.0], [1.0], [np.nan]])
    assert error.value.parameter == "X"


@pytest.mark.parametrize(
    ("map_class", "parameter", "value"),
    [(PolynomialFeatures, "degree", 1.5), (SplineFeatures, "n_knots", 1), (RandomFeatures, "n_components", 0)],
)
def test_fit_rejects_invalid_integer(map_class, parameter, value):
    with pytest.raises(ParameterError, match=f"{parameter}={value}") as error:
        map_class(value).fit(X)
    assert (error.value.parameter, error.value.value) == (parameter, value)


def test_fit_rejects_negative_period():
    with pytest.raises(ParameterError) as error:
        FourierFeatures(-7).fit(X)
    assert (error.value.parameter, error.value.value) == ("period", -7)


@pytest.mark.parametrize(("column_count", "degree"), [(1, 10**9), (30, 12)])
def test_polynomial_features_rejects_huge_expansion(column_count, degree):
    with pytest.raises(LimitError) as error:
        PolynomialFeatures(degree).fit(np.ones((5, column_count)))
    assert (error.value.parameter, error.value.value) == ("degree", degree)
