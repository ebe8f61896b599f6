"""The penalized solvers and the estimators that `solver` accepts."""

import pytest
from sklearn.linear_model import Ridge
from synthetic import compute_relative_error, make_sales, split_horizon

from lagwise import Forecaster
from lagwise.terms import Lags, SamePhaseMean


@pytest.mark.parametrize("solver", ["ridge", "lasso", "elastic_net", Ridge(1e-3)], ids=str)
def test_solver_gives_accurate_forecast(solver):
    history, _, truth = split_horizon(make_sales(2, 200), 2)
    model = Forecaster(2, terms=[SamePhaseMean(7), Lags(1, 2)], solver=solver).fit(history)
    assert compute_relative_error(model.predict(), truth) < 0.05
