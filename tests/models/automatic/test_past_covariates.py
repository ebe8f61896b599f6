"""Covariates of which only the history is known."""

import numpy as np
from synthetic import assert_forecasts_close, compute_relative_error, make_sales, split_horizon

from lagwise import Forecaster


def test_leading_indicator_halves_error():
    df = make_sales(4, 400)
    orders = np.random.default_rng(5).normal(size=1610)
    history, _, truth = split_horizon(df.assign(y=df["y"] * (1 + 0.15 * orders[:1600]), orders=orders[10:]), 7)
    model = Forecaster(7, past=["orders"]).fit(history)
    baseline_error = compute_relative_error(Forecaster(7).fit(history).predict(), truth)
    assert compute_relative_error(model.predict(), truth) < 0.5 * baseline_error
    causes = model.explain()
    assert causes["orders"].std() > 10
    np.testing.assert_allclose(causes.iloc[:, 3:].sum(axis=1), causes["yhat"])


def test_past_copy_of_target_does_not_leak():
    history, future, truth = split_horizon(make_sales(4, 300).assign(copy=lambda df: df["y"]), 7)
    model = Forecaster(7, past=["copy"]).fit(history)
    assert_forecasts_close(model.predict(future, level=[80]), model.predict(level=[80]))
    assert 0.015 < compute_relative_error(model.predict(), truth) < 0.035
