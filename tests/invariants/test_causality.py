"""Invariant 1: changing anything after a cutoff changes no forecast made at that cutoff."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    COVARIATES,
    HORIZON,
    QUANTILES,
    TERM_CASES,
    assert_close_by_series,
    draw_scenarios,
    make_forecaster_strategy,
    make_settings,
    predict_quantiles,
)
from synthetic import KEYS, assert_forecasts_close, make_promoted_sales, make_sales, split_horizon

from lagwise import Forecaster
from lagwise.terms import Decomposition, Term

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")

MAX_VALUE = 1e29  # Below the documented limit.
TARGET_CHANGES = {
    "shift": lambda y: (3 * y + y.abs().mean()).clip(-MAX_VALUE, MAX_VALUE),
    "negate": lambda y: -y - 0.5,
    "inflate": lambda y: (1e3 * y + 0.5).clip(-MAX_VALUE, MAX_VALUE),
    "zero": lambda y: 0 * y,
}
TARGET_CHANGE_NAMES = st.sampled_from(list(TARGET_CHANGES))


@dataclass(frozen=True)
class TargetPeriod(Term):
    """A column that identifies each row of a design matrix."""

    def columns(self, rows):
        return {"target period": rows.period}


def change_target(history, cutoff, change):
    """Return `history` with the target after `cutoff` changed. A gap stays a gap."""
    return history.assign(y=history["y"].where(history["ds"] <= cutoff, TARGET_CHANGES[change](history["y"])))


def change_covariates(frame, names, row_mask):
    """Return `frame` with new values in the columns `names`: far outside their range, or an unseen level."""
    return frame.assign(**{name: frame[name].mask(row_mask, "hail" if name == "weather" else 40) for name in names})


def assert_backtest_ignores_later_rows(scenario, change, refit, window_count):
    history = scenario.make_history()
    max_step = scenario.gap + scenario.horizon
    times = scenario.make_times(max_step + 6)
    cutoffs = list(times[3 - window_count : 3])
    cutoff = cutoffs[-1]
    changed = change_target(history, cutoff, change)
    changed = change_covariates(changed, scenario.past, changed["ds"] > cutoff)
    changed = change_covariates(changed, scenario.known_columns, changed["ds"] > times[2 + max_step])
    new_series = changed[(changed["unique_id"] == changed["unique_id"][0]) & (changed["ds"] > cutoff)]
    changed = pd.concat([changed, new_series.assign(unique_id="0")], ignore_index=True)
    expected = scenario.run_backtest(history, cutoffs, refit).forecasts.drop(columns="y")
    actual = scenario.run_backtest(changed, cutoffs, refit).forecasts.drop(columns="y")
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@make_settings(6)
@given(
    scenario=make_forecaster_strategy(min_length=45),
    change=TARGET_CHANGE_NAMES,
    refit=st.sampled_from([None, True, False]),
    window_count=st.integers(1, 2),
)
def test_backtest_ignores_rows_after_cutoff(scenario, change, refit, window_count):
    assert_backtest_ignores_later_rows(scenario, change, refit, window_count)


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data(), change=TARGET_CHANGE_NAMES)
def test_term_backtest_ignores_rows_after_cutoff(term_name, data, change):
    assert_backtest_ignores_later_rows(data.draw(draw_scenarios(term_name)), change, None, 1)


def test_decomposition_columns_ignore_season_that_starts_after_origin():
    """Its penalties are tuned on the whole history, so the columns are not exactly equal."""
    rng = np.random.default_rng(0)
    steps = np.arange(200)
    df = pd.DataFrame({"ds": steps, "y": 100 + rng.normal(0, 1, 200) + 50 * (steps >= 140) * (steps % 7 == 0)})
    season = Forecaster(1, terms=[Decomposition(7)]).fit(df).design().X["decomposed season 7"]
    assert season[:80].abs().max() < 1  # The origins of these rows are before step 140.
    assert season[-14:].max() > 5


@pytest.mark.parametrize("term_name", [name for name in TERM_CASES if name != "Decomposition"])
@make_settings(2)
@given(data=st.data(), change=TARGET_CHANGE_NAMES, later_count=st.integers(20, 35))
def test_term_columns_ignore_target_after_origin(term_name, data, change, later_count):
    """A backtest truncates the history, so only the training rows can show a term that reads past its origin."""
    scenario = data.draw(draw_scenarios(term_name))
    scenario = replace(scenario, series=scenario.series[:1], terms=(*scenario.terms, TargetPeriod()))
    history = scenario.make_history()
    cutoff = scenario.make_times(later_count + 1)[0]
    expected = scenario.fit_model(history).design(scenario.horizon).X
    actual = scenario.fit_model(change_target(history, cutoff, change)).design(scenario.horizon).X
    # The last row's target is at most the last period, so this may leave out rows, but includes no later origin.
    is_early = expected["target period"] - scenario.horizon <= expected["target period"].max() - later_count
    pd.testing.assert_frame_equal(actual[is_early], expected[is_early], check_exact=True)


@make_settings(8)
@given(scenario=make_forecaster_strategy(), data=st.data())
def test_predict_ignores_covariates_of_later_steps(scenario, data):
    scenario = replace(scenario, known=scenario.known or ("price",), horizon=max(scenario.horizon, 2))
    history = scenario.make_history()
    model = scenario.fit_model(history)
    future = scenario.make_future(model)
    is_late = future.groupby("unique_id").cumcount() >= data.draw(st.integers(1, scenario.horizon - 1))
    expected = model.predict(future, quantiles=QUANTILES)
    actual = model.predict(change_covariates(future, model.known, is_late), quantiles=QUANTILES)
    assert_close_by_series(actual[~is_late], expected[~is_late], history, 1e-6)


@make_settings(5)
@given(scenario=make_forecaster_strategy(), blank_count=st.integers(1, 30))
def test_fit_ignores_blank_rows_after_cutoff(scenario, blank_count):
    history = scenario.make_history()
    keys = replace(scenario, horizon=blank_count, gap=0, terms=None, solver=None).fit_model(history).make_future_frame()
    rng = np.random.default_rng(scenario.seed)
    blank_rows = keys.assign(**{name: COVARIATES[name](rng, len(keys)) for name in history if name in COVARIATES})
    model = scenario.fit_model(history)
    future = scenario.make_future(model)
    padded_model = scenario.fit_model(pd.concat([history, blank_rows], ignore_index=True))
    expected = model.predict(future, quantiles=QUANTILES)
    actual = padded_model.predict(future, quantiles=QUANTILES)
    pd.testing.assert_frame_equal(actual[KEYS], expected[KEYS])
    # A level that only a blank row has adds a column of zeros, which changes the rounding of float32 sums.
    assert_close_by_series(actual, expected, history, 1e-4, is_pooled=bool(scenario.terms))


def test_predict_ignores_promotions_of_later_steps():
    history, future, _ = split_horizon(make_promoted_sales(), 14)
    model = Forecaster(14, known=["promo"]).fit(history)
    is_early = future["ds"] < future["ds"].iloc[7]
    changed = future.assign(promo=future["promo"].where(is_early, 1 - future["promo"]))
    assert_forecasts_close(model.predict(changed, level=[80])[is_early], model.predict(future, level=[80])[is_early])


def test_fit_ignores_blank_targets_after_cutoff():
    df = make_sales()
    history, _, _ = split_horizon(df, 20)
    padded = df.assign(y=df["y"].where(df["ds"] <= history["ds"].max()))
    assert_forecasts_close(predict_quantiles(padded), predict_quantiles(history))


def test_predict_ignores_mutation_of_history_after_fit():
    df = make_sales()
    model = Forecaster(HORIZON).fit(df)
    df.loc[:, "y"] = 0.0
    assert_forecasts_close(model.predict(quantiles=QUANTILES), predict_quantiles(make_sales()))


def test_refit_discards_previous_history():
    history, _, _ = split_horizon(make_sales(), 30)
    refitted = Forecaster(HORIZON).fit(make_sales()).fit(history)
    assert_forecasts_close(refitted.predict(quantiles=QUANTILES), predict_quantiles(history))
