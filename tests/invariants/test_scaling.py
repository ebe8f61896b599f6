"""Invariant 3: multiplying `y` by a positive constant multiplies the forecast by it, except for counts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    CONTINUOUS_KINDS,
    QUANTILES,
    TERM_CASES,
    assert_close_by_series,
    draw_scenarios,
    make_forecaster_strategy,
    make_settings,
    predict_quantiles,
)
from synthetic import KEYS, assert_forecasts_close

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")

# A factor that is not a power of two changes the rounding of the float32 target, which the regressions amplify.
SCALING_TOLERANCE = 1e-4
FACTORS = st.sampled_from([1e-4, 3.7e6, 0.3, 2.0**-40, 2.0**40, 1e-15, 1e15])
# The factor supplies the extreme scales, which together with it would exceed the limit of 1e30.
SCENARIO_OPTIONS = {"kinds": tuple(CONTINUOUS_KINDS), "scales": (1.0, 1e-3, 1e3)}


def assert_forecast_scales(scenario, factor):
    history = scenario.make_history()
    model = scenario.fit_model(history)
    future = scenario.make_future(model)
    expected = model.predict(future, quantiles=QUANTILES)
    scaled = scenario.fit_model(history.assign(y=history["y"] * factor)).predict(future, quantiles=QUANTILES)
    actual = scaled.drop(columns=KEYS) / factor
    assert_close_by_series(actual, expected, history, SCALING_TOLERANCE, is_pooled=bool(scenario.terms))


@make_settings(12)
@given(scenario=make_forecaster_strategy(**SCENARIO_OPTIONS), factor=FACTORS)
def test_forecast_scales_with_target(scenario, factor):
    assert_forecast_scales(scenario, factor)


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data(), factor=FACTORS)
def test_term_forecast_scales_with_target(term_name, data, factor):
    assert_forecast_scales(data.draw(draw_scenarios(term_name, **SCENARIO_OPTIONS)), factor)


@pytest.mark.parametrize("factor", [1e-4, 3.7e6])
def test_example_forecast_scales_with_target(panel, panel_forecast, factor):
    scaled = predict_quantiles(panel.assign(y=panel["y"] * factor))
    assert_forecasts_close(scaled.drop(columns=KEYS) / factor, panel_forecast, rtol=1e-5)
