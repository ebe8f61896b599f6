"""Invariant 5: causes sum to `yhat`, and a saved model loads to the same forecasts."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    QUANTILES,
    TERM_CASES,
    RecentMaximum,
    assert_causes_sum_to_yhat,
    assert_close_by_series,
    draw_scenarios,
    make_forecaster_strategy,
    make_settings,
)
from synthetic import (
    KEYS,
    assert_forecasts_close,
    drop_random_rows,
    make_promoted_sales,
    split_horizon,
    trim_series_ends,
)

from lagwise import Forecaster, load

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")

CAUSE_TOLERANCE = 1e-6  # About 8 float32 rounding errors.


def assert_causes_sum_to_forecast(scenario):
    history = scenario.make_history()
    model = scenario.fit_model(history)
    future = scenario.make_future(model)
    expected = model.predict(future)
    explanation = model.explain(future)
    pd.testing.assert_frame_equal(explanation[KEYS], expected[KEYS])
    assert_close_by_series(explanation, expected, history, CAUSE_TOLERANCE)
    causes = explanation.drop(columns=[*KEYS, "yhat"]).to_numpy()
    assert np.isfinite(causes).all()
    assert_close_by_series(expected.assign(yhat=causes.sum(axis=1)), expected, history, CAUSE_TOLERANCE)


def assert_loaded_model_is_identical(scenario):
    model = scenario.fit_model(scenario.make_history())
    future = scenario.make_future(model)
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.lagwise")
        model.save(path)
        loaded = load(path, terms=[RecentMaximum])
    for method, arguments in (("predict", {"quantiles": QUANTILES}), ("explain", {}), ("simulate", {"n_paths": 3})):
        expected = getattr(model, method)(future, **arguments)
        pd.testing.assert_frame_equal(getattr(loaded, method)(future, **arguments), expected, check_exact=True)


@make_settings(12)
@given(scenario=make_forecaster_strategy())
def test_causes_sum_to_forecast(scenario):
    assert_causes_sum_to_forecast(scenario)


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data())
def test_term_causes_sum_to_forecast(term_name, data):
    assert_causes_sum_to_forecast(data.draw(draw_scenarios(term_name)))


@make_settings(7)
@given(scenario=make_forecaster_strategy())
def test_loaded_model_gives_identical_results(scenario):
    assert_loaded_model_is_identical(scenario)


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data())
def test_loaded_term_gives_identical_results(term_name, data):
    assert_loaded_model_is_identical(data.draw(draw_scenarios(term_name)))


def test_example_causes_sum_to_forecast(panel_model, panel_forecast):
    causes = panel_model.explain()
    pd.testing.assert_frame_equal(causes[[*KEYS, "yhat"]], panel_forecast[[*KEYS, "yhat"]], rtol=1e-6)
    assert_causes_sum_to_yhat(causes)


@pytest.mark.parametrize("seed", range(3))
def test_causes_sum_with_covariates_holidays_and_closures(seed):
    df = trim_series_ends(make_promoted_sales(seed=seed), seed)
    price = np.random.default_rng(seed).uniform(2, 3, len(df))
    df = df.assign(price=price, y=df["y"] / price * (df["ds"].dt.day_of_week != 6))
    history, future, _ = split_horizon(df, 21)
    model = Forecaster(21, holidays="US", known=["promo", "price"]).fit(drop_random_rows(history, seed=seed))
    causes = model.explain(future)
    assert_forecasts_close(causes, model.predict(future))
    assert_causes_sum_to_yhat(causes)
