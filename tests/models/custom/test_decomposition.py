"""Custom models with a `Decomposition()`, whose seasons depend on the length of the fitted history."""

import numpy as np
import pytest
from synthetic import compute_relative_error, make_sales, make_seasonal_panel, split_horizon

from lagwise import Forecaster, backtest
from lagwise.models.common.season_terms import MIN_YEARLY_DAYS
from lagwise.terms import Decomposition

HISTORY, _, TRUTH = split_horizon(make_sales(3, MIN_YEARLY_DAYS + 107), 7)


def fit_decomposition(history):
    return Forecaster(7, terms=[Decomposition()]).fit(history)


def get_column_names(model):
    """Return the columns of the design matrix, and those of `explain`."""
    return list(model.design().X.columns), list(model.explain().columns)


def test_decomposition_forecasts_season_of_each_series():
    history, _, truth = split_horizon(make_seasonal_panel(3, 24 * 40, "h", period=24), 24)
    assert compute_relative_error(Forecaster(24, terms=[Decomposition()]).fit(history).predict(), truth) < 0.03


@pytest.mark.parametrize("day_count", [200, 50], ids=["too short for yearly", "too short for monthly"])
def test_apply_keeps_fitted_columns_for_shorter_history(day_count):
    short_history = HISTORY.groupby("unique_id").tail(day_count)
    model = fit_decomposition(HISTORY)
    assert "decomposed yearly" in model.design().X.columns
    assert "decomposed yearly" not in fit_decomposition(short_history).design().X.columns
    applied = model.apply(short_history)
    assert get_column_names(applied) == get_column_names(model)
    np.testing.assert_array_equal(applied.coefficients()["estimate"], model.coefficients()["estimate"])
    assert compute_relative_error(applied.predict(), TRUTH) < 0.04


def test_update_keeps_fitted_columns_past_yearly_threshold():
    is_old = HISTORY.groupby("unique_id").cumcount() < MIN_YEARLY_DAYS - 20
    model = fit_decomposition(HISTORY[is_old])
    expected_names = get_column_names(model)
    expected_estimates = model.coefficients()["estimate"]
    assert "decomposed yearly" not in model.design().X.columns
    assert "decomposed yearly" in fit_decomposition(HISTORY).design().X.columns
    model.update(HISTORY[~is_old])
    assert len(model.history()) == len(HISTORY)
    assert get_column_names(model) == expected_names
    np.testing.assert_array_equal(model.coefficients()["estimate"], expected_estimates)
    assert compute_relative_error(model.predict(), TRUTH) < 0.04


@pytest.mark.parametrize("length", [30, 150, 900])
def test_default_decomposition_keeps_seasons_in_apply(length):
    model = Forecaster(7, terms=[Decomposition()]).fit(make_sales(2, 450))
    assert list(model.apply(make_sales(1, length)).explain().columns) == list(model.explain().columns)
    assert backtest(model, make_sales(2, 450), n_windows=3, step=40, refit=False).forecasts["yhat"].notna().all()
