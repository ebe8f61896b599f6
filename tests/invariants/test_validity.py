"""Invariant 4: every series gets a finite forecast with ordered quantiles, and non-negative data stays so."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    EXTREME_TARGETS,
    QUANTILES,
    TERM_CASES,
    assert_valid_forecast,
    draw_scenarios,
    make_forecaster_strategy,
    make_settings,
    predict_quantiles,
)
from synthetic import get_forecast_matrix

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")


def assert_non_negative_series_stay_so(forecast, history):
    is_non_negative = history.groupby("unique_id")["y"].min() >= 0
    assert (get_forecast_matrix(forecast[forecast["unique_id"].map(is_non_negative)]) >= 0).all()


def assert_scenario_has_valid_forecast(scenario):
    history = scenario.make_history()
    model = scenario.fit_model(history)
    forecast = model.predict(scenario.make_future(model), level=[80, 99], quantiles=QUANTILES)
    assert_valid_forecast(forecast, len(scenario.series), scenario.horizon)
    assert set(forecast["unique_id"]) == set(history["unique_id"])
    interval_bounds = forecast[["yhat-lo-99", "yhat-lo-80", "yhat-q-50", "yhat-hi-80", "yhat-hi-99"]].to_numpy()
    assert (np.diff(interval_bounds, axis=1) >= 0).all()
    assert_non_negative_series_stay_so(forecast, history)


@make_settings(22)
@given(scenario=make_forecaster_strategy())
def test_forecast_is_valid(scenario):
    assert_scenario_has_valid_forecast(scenario)


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data())
def test_term_forecast_is_valid(term_name, data):
    assert_scenario_has_valid_forecast(data.draw(draw_scenarios(term_name)))


def test_example_forecast_is_finite_and_ordered(panel, panel_forecast):
    assert_valid_forecast(panel_forecast, panel["unique_id"].nunique())


def test_example_forecast_of_non_negative_series_is_non_negative(panel, panel_forecast):
    assert_non_negative_series_stay_so(panel_forecast, panel)


@pytest.mark.parametrize("target_name", EXTREME_TARGETS)
def test_forecast_of_single_extreme_series_is_valid(target_name):
    y = EXTREME_TARGETS[target_name]
    y = y if len(y) > 1 else np.repeat(y, 2)  # One row has no frequency.
    forecast = predict_quantiles(pd.DataFrame({"ds": pd.date_range("2021-01-04", periods=len(y)), "y": y}))
    assert_valid_forecast(forecast, 1)
    assert y.min() < 0 or get_forecast_matrix(forecast).min() >= 0
