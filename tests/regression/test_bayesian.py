"""`BayesianRegression` against the closed-form dense formulas and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.utils.estimator_checks import check_estimator

from lagwise import ParameterError
from lagwise.regression import BayesianRegression


def make_data(row_count, column_count):
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, (row_count, column_count))
    return x, 3 + x @ rng.normal(size=column_count) + rng.normal(0, 0.5, row_count)


def test_estimator_passes_scikit_learn_checks():
    results = check_estimator(BayesianRegression(), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


@pytest.mark.parametrize(("row_count", "column_count"), [(40, 3), (6, 10)])
def test_fit_matches_dense_posterior_and_evidence(row_count, column_count):
    x, y = make_data(row_count, column_count)
    model = BayesianRegression(prior_std=2, noise_std=0.5, fit_intercept=False).fit(x, y)
    expected_covariance = np.linalg.inv(x.T @ x / 0.25 + np.eye(column_count) / 4)
    marginal_distribution = multivariate_normal(cov=4 * x @ x.T + np.eye(row_count) / 4)
    assert_allclose(model.covariance_[1:, 1:], expected_covariance, atol=1e-10)
    assert_allclose(model.coef_, expected_covariance @ x.T @ y / 0.25)
    assert model.log_evidence_ == pytest.approx(marginal_distribution.logpdf(y))


def test_intercept_has_flat_prior():
    x, y = make_data(30, 3)
    model = BayesianRegression(prior_std=0.25, noise_std=0.5).fit(x, y)
    assert_allclose(model.predict(x), Ridge(4).fit(x, y).predict(x))
    design = np.column_stack([np.ones(30), x])
    precision = 4 * design.T @ design + np.diag([0, 16, 16, 16])
    assert_allclose(model.covariance_, np.linalg.inv(precision))


def test_estimated_scales_match_scikit_learn():
    x, y = make_data(100, 8)
    x = (x - x.mean(0)) / x.std(0)
    y = y - y.mean()
    model = BayesianRegression(fit_intercept=False).fit(x, y)
    reference = BayesianRidge(fit_intercept=False, tol=1e-12).fit(x, y)
    assert_allclose(model.coef_, reference.coef_, rtol=1e-5)
    assert model.noise_std_ == pytest.approx(reference.alpha_**-0.5, rel=1e-5)
    for fixed_scale in ({"noise_std": model.noise_std_}, {"prior_std": model.prior_std_}):
        constrained_model = BayesianRegression(fit_intercept=False, **fixed_scale).fit(x, y)
        assert constrained_model.log_evidence_ == pytest.approx(model.log_evidence_)


def test_predict_is_invariant_to_units():
    x, y = make_data(30, 3)
    scaled_x = x * [1e-6, 1, 1e6]
    expected = 1e9 * BayesianRegression().fit(x, y).predict(x)
    assert_allclose(BayesianRegression().fit(scaled_x, 1e9 * y).predict(scaled_x), expected, rtol=1e-5)


def test_predict_interval_covers_new_rows():
    x, y = make_data(5000, 10)
    lower, upper = BayesianRegression().fit(x[:500], y[:500]).predict_interval(x[500:], level=90)
    assert 0.87 < np.mean((lower < y[500:]) & (y[500:] < upper)) < 0.93


@pytest.mark.parametrize(("parameter", "value"), [("prior_std", 0), ("prior_std", [1, 2]), ("noise_std", -1)])
def test_fit_rejects_invalid_scale(parameter, value):
    with pytest.raises(ParameterError, match=parameter) as error:
        BayesianRegression(**{parameter: value}).fit(*make_data(10, 3))
    assert (error.value.parameter, error.value.value) == (parameter, value)
