"""`LinearModel` against statsmodels, SciPy and scikit-learn."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import lsq_linear
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, LinearRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lagwise import DataError, LagwiseWarning, ParameterError, UnsupportedOperationError
from lagwise.regression import LinearModel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 4)) * [1, 2, 0.5, 1] + [0, 5, 1, -2]
Y = X @ [2, -1, 0, 0.5] + 3 + RNG.normal(size=80)
WEIGHTS = RNG.uniform(0.5, 3, 80)
WIDE_X = sparse.random_array((150, 2500), density=0.02, random_state=RNG, format="csr")
WIDE_Y = WIDE_X[:, :20] @ np.full(20, 5.0) + 1 + RNG.normal(size=150) / 10
STRICT_CONVERGENCE = {"tol": 1e-12, "max_iter": 100_000}
REFERENCE_ESTIMATORS = [
    ({}, LinearRegression(tol=1e-12)),
    ({"penalty": "ridge", "alpha": 3}, Ridge(3)),
    ({"penalty": "lasso", "alpha": 0.02}, Lasso(0.02, **STRICT_CONVERGENCE)),
    ({"penalty": "elastic_net", "alpha": 0.02, "l1_ratio": 0.4}, ElasticNet(0.02, l1_ratio=0.4, **STRICT_CONVERGENCE)),
]


def get_coefficients(model):
    return np.r_[model.intercept_, model.coef_]


def get_standard_errors(model):
    return np.r_[model.intercept_stderr_, model.stderr_]


def replace_seventh_row(values, value):
    values = values.copy()
    values[6] = value
    return values


@pytest.mark.parametrize("weights", [np.ones(80), WEIGHTS])
def test_statistics_match_statsmodels(weights):
    model = LinearModel().fit(X, Y, weights)
    reference = sm.WLS(Y, sm.add_constant(X), weights).fit()
    assert_allclose(get_coefficients(model), reference.params, rtol=1e-10)
    assert_allclose(get_standard_errors(model), reference.bse, rtol=1e-10)
    assert_allclose(
        [model.noise_std_**2, model.log_likelihood_, model.aic_, model.r2_],
        [reference.scale, reference.llf, reference.aic, reference.rsquared],
    )
    expected = reference.get_prediction(sm.add_constant(X), weights=weights).conf_int(obs=True, alpha=0.2)
    assert_allclose(model.predict_interval(X, 80, sample_weight=weights), expected.T)
    assert f"{reference.pvalues[3]:.2g}" in model.summary()


def test_fit_with_sigma_does_not_rescale_errors():
    model = LinearModel().fit(X, Y, sigma=WEIGHTS)
    reference = sm.WLS(Y, sm.add_constant(X), WEIGHTS**-2).fit(cov_type="fixed scale")
    assert_allclose(get_standard_errors(model), reference.bse)
    lower, upper = model.predict_interval(X, sigma=1000)
    assert_allclose(upper - lower, 2 * 1959.964, rtol=1e-5)


def test_fit_excludes_rows_of_zero_weight():
    model = LinearModel().fit(X, Y, np.arange(80) < 50)
    reference = LinearModel().fit(X[:50], Y[:50])
    assert_allclose(get_standard_errors(model), get_standard_errors(reference))
    assert_allclose(model.aic_, reference.aic_)


def test_fit_warns_about_aliased_columns():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "sum": X[:, 0] + X[:, 1], "constant": 0.1})
    with pytest.warns(LagwiseWarning, match="'sum', 'constant'"):
        model = LinearModel().fit(frame, Y)
    assert model.aliased_ == ["sum", "constant"]
    assert_allclose(get_coefficients(model), get_coefficients(LinearRegression().fit(frame, Y)), atol=1e-10)


def test_bounded_fit_matches_scipy():
    lower = [0, -0.5, 0.2, -np.inf]
    upper = [1, 0, np.inf, np.inf]
    model = LinearModel(bounds=(lower, upper)).fit(X, Y)
    reference = lsq_linear(sm.add_constant(X), Y, ([-np.inf, *lower], [np.inf, *upper]), method="bvls")
    assert_allclose(get_coefficients(model), reference.x)
    assert list(np.isnan(model.stderr_)) == list(reference.active_mask[1:] != 0)


def test_equal_bounds_fix_named_coefficient():
    model = LinearModel(bounds={"x0": (2, 2)}).fit(X, Y)
    reference = LinearModel().fit(X[:, 1:], Y - 2 * X[:, 0])
    assert_allclose([model.coef_[1:], model.stderr_[1:]], [reference.coef_, reference.stderr_])


@pytest.mark.parametrize(("penalty", "reference_class"), [("lasso", Lasso), ("ridge", Ridge)])
def test_bounded_penalized_fit_matches_scikit_learn(penalty, reference_class):
    model = LinearModel(penalty, alpha=0.1, bounds=(0, None)).fit(X, Y)
    reference = reference_class(0.1, positive=True, **STRICT_CONVERGENCE).fit(X, Y)
    assert_allclose(model.coef_, reference.coef_, atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("parameters", "reference"), REFERENCE_ESTIMATORS)
@pytest.mark.parametrize(
    ("x", "y"), [(X, Y), (sparse.csr_matrix(X), Y), (WIDE_X, WIDE_Y)], ids=["dense", "tall_sparse", "wide_sparse"]
)
def test_penalized_fit_matches_scikit_learn(x, y, parameters, reference, fit_intercept):
    weights = np.resize(WEIGHTS, len(y))
    model = LinearModel(**parameters, fit_intercept=fit_intercept).fit(x, y, weights)
    reference.set_params(fit_intercept=fit_intercept).fit(sparse.csr_array(x).toarray(), y, weights)
    assert_allclose(get_coefficients(model), get_coefficients(reference), atol=1e-5)


@pytest.mark.parametrize("cv", [KFold(5), TimeSeriesSplit(3)])
def test_cv_error_is_minimum_test_error(cv):
    def compute_test_error(alpha):
        return -cross_val_score(Ridge(alpha), X, Y, cv=cv, scoring="neg_mean_squared_error").mean()

    model = LinearModel("ridge", cv=cv).fit(X, Y)
    assert model.cv_error_ == pytest.approx(compute_test_error(model.alpha_))
    assert model.cv_error_ < 1.001 * min(map(compute_test_error, [0.01, 1, 10, 100]))


def test_lasso_cv_error_is_no_worse_than_scikit_learn():
    reference_error = LassoCV().fit(X, Y).mse_path_.mean(axis=1).min()
    assert LinearModel("lasso").fit(X, Y).cv_error_ < 1.005 * reference_error


def test_fit_does_not_densify_wide_sparse_input():
    x = sparse.hstack([X, sparse.random_array((80, 100_000), density=2e-4, random_state=1)], format="csr")
    dense_bytes = 80 * 100_000 * 8
    tracemalloc.start()
    model = LinearModel("elastic_net", l1_ratio=0.9, cv=2).fit(x, Y)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < dense_bytes / 2
    assert_allclose(model.coef_[:2], [2, -1], atol=0.4)
    assert len(model.summary().splitlines()) < 70


def test_to_torch_reproduces_pipeline_predictions():
    pipeline = make_pipeline(StandardScaler(), LinearModel("elastic_net")).fit(X, Y)
    state = pipeline[-1].to_torch()
    assert (state["weight"].shape, state["bias"].shape) == ((1, 4), (1,))
    assert_allclose(pipeline[0].transform(X) @ state["weight"][0] + state["bias"], pipeline.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("parameter", "argument", "value", "pattern"),
    [
        ("X", replace_seventh_row(X, np.nan), np.nan, "NaN.*row 7, column 1"),
        ("X", sparse.csc_array(replace_seventh_row(X, np.inf)), np.inf, "inf.*row 7"),
        ("X", pd.DataFrame({"price": replace_seventh_row(list(Y), "free")}), "free", "'price'.*row 7"),
        ("y", replace_seventh_row(Y, -np.inf), -np.inf, "-inf.*row 7"),
        ("y", Y[:-1], None, "row 80"),
        ("sample_weight", replace_seventh_row(WEIGHTS, -1), -1, "-1.*row 7"),
        ("sigma", replace_seventh_row(WEIGHTS, 0), 0, "0.*row 7"),
    ],
)
def test_fit_rejects_invalid_data(parameter, argument, value, pattern):
    with pytest.raises(DataError, match=pattern) as error:
        LinearModel().fit(**{"X": X, "y": Y, parameter: argument})
    assert error.value.parameter == parameter
    np.testing.assert_equal(error.value.value, value)


@pytest.mark.parametrize(
    ("parameter", "argument", "value", "pattern"),
    [
        ("penalty", "l2", "l2", "'ridge'"),
        ("bounds", (1, 0), "x0", r"\(1, 0\)"),
        ("bounds", ([0, 0], 1), ([0, 0], 1), "4 numbers"),
        ("bounds", {"price": (0, 1)}, "price", "'price'"),
    ],
)
def test_fit_rejects_invalid_parameter(parameter, argument, value, pattern):
    with pytest.raises(ParameterError, match=pattern) as error:
        LinearModel(**{parameter: argument}).fit(X, Y)
    assert (error.value.parameter, error.value.value) == (parameter, value)


def test_fit_rejects_sample_weight_with_sigma():
    with pytest.raises(ParameterError, match="sigma=") as error:
        LinearModel().fit(X, Y, sample_weight=WEIGHTS, sigma=WEIGHTS)
    assert error.value.parameter == "sample_weight"


def test_fit_warns_about_alpha_without_penalty():
    with pytest.warns(LagwiseWarning, match="penalty=") as records:
        model = LinearModel(alpha=1).fit(X, Y)
    assert (records[0].message.parameter, records[0].message.value) == ("alpha", 1)
    assert model.alpha_ == 0


def test_predict_interval_requires_residual_degrees_of_freedom():
    model = LinearModel().fit(X[:5], Y[:5])
    with pytest.raises(UnsupportedOperationError) as error:
        model.predict_interval(X)
    assert error.value.parameter == "sigma"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "parameters", [{}, {"penalty": "ridge"}, {"penalty": "lasso"}, {"bounds": (-100, 100)}], ids=str
)
def test_estimator_passes_scikit_learn_checks(parameters):
    results = check_estimator(LinearModel(**parameters), on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
