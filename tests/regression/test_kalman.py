"""`KalmanRegression` against the filters of statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from lagwise import ParameterError
from lagwise.regression import KalmanRegression

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))
Y = 1 + X @ [2, -1] + RNG.normal(0, 0.3, 200)
DESIGN = sm.add_constant(X)


@pytest.mark.parametrize("drift", [0, 0.01])
def test_estimator_passes_scikit_learn_checks(drift):
    results = check_estimator(KalmanRegression(drift), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


def test_path_without_drift_matches_recursive_least_squares():
    model = KalmanRegression(keep_path=True).fit(X, Y)
    reference = sm.RecursiveLS(Y, DESIGN).fit()
    assert np.isnan(model.path_[:2]).all()
    assert_allclose(model.path_[2:], reference.recursive_coefficients.filtered.T[2:], rtol=1e-9)
    assert_allclose(model.covariance_, reference.cov_params(), rtol=1e-9)


def test_path_with_drift_matches_state_space_model():
    drift = np.array([0.1, 0.05, 0])
    state_space = sm.tsa.statespace.MLEModel(Y, k_states=3, initialization="diffuse")
    state_space["design"] = DESIGN.T[None]
    state_space["obs_cov"] = [[0.09]]
    state_space["transition"] = np.eye(3)
    state_space["selection"] = np.eye(3)
    state_space["state_cov"] = np.diag(0.09 * drift**2)
    reference = state_space.filter([])

    model = KalmanRegression(drift, noise_std=0.3, keep_path=True).fit(X, Y)
    assert_allclose(model.path_[2:], reference.filtered_state.T[2:], rtol=1e-9)
    assert_allclose(model.covariance_, reference.filtered_state_cov[..., -1], rtol=1e-9)
    _, forecast_std = KalmanRegression(drift, noise_std=0.3).fit(X[:-1], Y[:-1]).predict(X[-1:], return_std=True)
    assert forecast_std**2 == pytest.approx(reference.forecasts_error_cov[0, 0, -1])


@pytest.mark.parametrize("drift", [0, 0.1])
def test_partial_fit_is_invariant_to_batch_size(drift):
    model = KalmanRegression(drift)
    for indices in np.split(np.arange(200), [1, 2, 50]):
        model.partial_fit(X[indices], Y[indices])
    assert_allclose(model.predict_interval(X), KalmanRegression(drift).fit(X, Y).predict_interval(X))


def test_fit_with_drift_tracks_slope_change():
    y = Y + 3 * X[:, 0] * (np.arange(200) > 100)
    assert KalmanRegression(0.2).fit(X, y).coef_[0] == pytest.approx(5, abs=0.3)


def test_predict_interval_is_invariant_to_duplicate_column():
    duplicated_x = X[:, [0, 1, 1]]
    expected = KalmanRegression().fit(X, Y).predict_interval(X)
    assert_allclose(KalmanRegression().fit(duplicated_x, Y).predict_interval(duplicated_x), expected)


@pytest.mark.parametrize("drift", [-1, [0.1, 0.1], "fast"])
def test_fit_rejects_invalid_drift(drift):
    with pytest.raises(ParameterError, match="drift") as error:
        KalmanRegression(drift).fit(X, Y)
    assert (error.value.parameter, error.value.value) == ("drift", drift)
