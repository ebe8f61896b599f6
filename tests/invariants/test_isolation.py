"""Invariant 6: one extreme, constant or tiny series does not degrade the forecasts of the others."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    EXTREME_TARGETS,
    HORIZON,
    QUANTILES,
    TERM_CASES,
    assert_causes_sum_to_yhat,
    assert_close_by_series,
    assert_valid_forecast,
    draw_scenarios,
    make_series_strategy,
    make_settings,
)
from synthetic import compute_relative_error, make_sales, split_horizon

from lagwise import Forecaster

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")

# Pooling lets any series change the others, so the test limits the loss of accuracy: a measure may double, plus a
# margin for the sampling error of a few rows. The margin is the standard deviation of the ordinary series' noise.
MAX_LOSS_RATIO = 2.0
LOSS_MARGINS = {"mae": 3.0, "quantile_loss": 1.0}  # A pinball loss at 10% and 90% is about a third of the MAE.
ORDINARY_SERIES_COUNT = 3
DECOMPOSITION_TOLERANCE = 0.25  # `apply` pools each series' decomposition with the others of the new history.


@st.composite
def draw_scenario_pairs(draw, model_kind):
    """Draw a scenario of ordinary series, and the same with one more series of any kind, length and scale."""
    scenario = draw(draw_scenarios(model_kind, min_length=60, kinds=("seasonal",), scales=(1.0,)))
    max_step = scenario.gap + scenario.horizon
    spec = scenario.series[0]
    spec = replace(spec, length=spec.length + max_step, gap_fraction=min(spec.gap_fraction, 0.1))
    scenario = replace(scenario, series=(spec,) * ORDINARY_SERIES_COUNT)
    extreme_spec = draw(make_series_strategy(scenario.frequency))
    return scenario, scenario.add_series(replace(extreme_spec, end_offset=extreme_spec.end_offset + max_step))


def compute_losses(scenario):
    """Return the measures of the last horizon. The extreme series ends by the cutoff, so it has no scored rows."""
    cutoff = scenario.make_times(scenario.gap + scenario.horizon + 1)[0]
    return scenario.run_backtest(scenario.make_history(), [cutoff]).scores.iloc[0]


@make_settings(9)
@given(pair=draw_scenario_pairs("automatic"))
def test_automatic_accuracy_is_robust_to_extreme_series(pair):
    scenario, extended_scenario = pair
    expected = compute_losses(scenario)
    actual = compute_losses(extended_scenario)
    for measure, margin in LOSS_MARGINS.items():
        assert actual[measure] <= MAX_LOSS_RATIO * expected[measure] + margin


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data())
def test_applied_term_is_independent_of_extreme_series(term_name, data):
    """A custom model pools untransformed targets by design, so the invariant holds only for fixed coefficients."""
    scenario, extended_scenario = data.draw(draw_scenario_pairs(term_name))
    history = scenario.make_history()
    model = scenario.fit_model(history)
    future = scenario.make_future(model)
    expected = model.apply(history).predict(future, quantiles=QUANTILES)
    extended_model = model.apply(extended_scenario.make_history())
    actual = extended_model.only(history["unique_id"].unique()).predict(future, quantiles=QUANTILES)
    assert_close_by_series(actual, expected, history, DECOMPOSITION_TOLERANCE if term_name == "Decomposition" else 1e-6)


@pytest.mark.parametrize("target_name", EXTREME_TARGETS)
def test_example_accuracy_is_robust_to_extreme_series(target_name):
    history, _, actual_values = split_horizon(make_sales(4, 200 + HORIZON), HORIZON)
    y = EXTREME_TARGETS[target_name]
    extreme_rows = pd.DataFrame({"unique_id": "odd", "ds": history["ds"].iloc[-len(y) :], "y": y})
    model = Forecaster(HORIZON).fit(pd.concat([history, extreme_rows], ignore_index=True))
    forecast = model.predict(quantiles=QUANTILES)
    assert_valid_forecast(forecast, 5)
    assert_causes_sum_to_yhat(model.explain())

    others = forecast[forecast["unique_id"] != "odd"]
    assert compute_relative_error(others, actual_values) < 0.05  # The noise alone gives 0.024.
    width = (others["yhat-q-90"] - others["yhat-q-10"]) / others["yhat"]
    assert 0.04 < width.mean() < 0.16  # The noise alone gives 0.077.
