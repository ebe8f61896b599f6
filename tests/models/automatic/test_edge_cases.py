"""Series with launches, outliers, level shifts, no noise or very few values."""

import numpy as np
import pandas as pd
import pytest
from synthetic import make_flat_panel, make_single_series

from lagwise import Forecaster


def make_disturbed_series(index, value):
    """Return 400 days of noise around 100, with `value` at `index`, which is an integer or a slice."""
    values = 100 + np.random.default_rng(0).normal(0, 3, 400)
    values[index] = value
    return make_single_series(values)


DISTURBED_SERIES = {
    "launched 20 days ago": make_disturbed_series(slice(380), 0),
    "launched 60 days ago": make_disturbed_series(slice(340), 0),
    "last value times 100": make_disturbed_series(-1, 1e4),
    "last value times 10": make_disturbed_series(-1, 1e3),
    "incomplete last day": make_disturbed_series(-1, 0),
    "outlier 200 days ago": make_disturbed_series(200, 1e6),
    "outlier 5 days ago": make_disturbed_series(-5, 1e4),
}


@pytest.mark.parametrize("history", DISTURBED_SERIES.values(), ids=DISTURBED_SERIES)
def test_predict_stays_near_level_after_launch_or_outlier(history):
    forecast = Forecaster(7).fit(history).predict(level=[80])
    assert forecast["yhat"].between(88, 115).all()
    assert forecast["yhat"].between(forecast["yhat-lo-80"], forecast["yhat-hi-80"]).all()


@pytest.mark.parametrize("history", DISTURBED_SERIES.values(), ids=DISTURBED_SERIES)
def test_predict_isolates_other_series_from_launch_or_outlier(history):
    panel = pd.concat([history, make_flat_panel(1, 400, start="2022-01-03")])
    forecast = Forecaster(7).fit(panel).predict(level=[80])
    assert forecast.query("unique_id == 's00'").filter(like="yhat").stack().between(92, 108).all()


def test_predict_follows_new_level():
    forecast = Forecaster(7).fit(make_disturbed_series(slice(-21, None), 150)).predict()
    assert forecast["yhat"].between(135, 165).all()


@pytest.mark.parametrize("freq", ["h", "D", "W", "MS", "YS"])
@pytest.mark.parametrize(("intercept", "slope"), [(0, 0), (7, 0), (-2.5, 0), (10, 3), (500, -2), (-40, 0.5)])
def test_predict_extrapolates_exact_line(freq, intercept, slope):
    line = intercept + slope * np.arange(106.0)
    forecast = Forecaster(6).fit(make_single_series(line[:100], freq)).predict(level=[95]).filter(like="yhat")
    np.testing.assert_allclose(forecast, np.tile(line[100:, None], 3), rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("values", [[5, 7], [5, 7, 6], [9, 5, 7, 6]], ids=str)
def test_predict_gives_bounded_mean_and_wide_intervals_for_few_values(values):
    forecast = Forecaster(7).fit(make_single_series(values)).predict(level=[80])
    assert forecast["yhat"].between(4, 10).all()
    assert (forecast["yhat-hi-80"] - forecast["yhat-lo-80"] > 2).all()


def test_predict_separates_near_zero_night_from_high_daytime_counts():
    hour = np.arange(60 * 24) % 24
    counts = np.random.default_rng(0).poisson(np.where(hour < 11, 0.3, 200))
    yhat = Forecaster(24).fit(make_single_series(counts, "h")).predict()["yhat"]
    assert yhat[:11].mean() < 1
    assert yhat[11:].mean() == pytest.approx(200, rel=0.05)


@pytest.mark.parametrize("shift_age", [3, 7, 14, 28])
@pytest.mark.parametrize("seed", range(2))
def test_explain_is_bounded_after_recent_level_shift(shift_age, seed):
    y = 100 + 10 * np.sin(np.arange(500) * 2 * np.pi / 7) + np.random.default_rng(seed).normal(0, 2, 500)
    y[-shift_age:] += 100
    causes = Forecaster(28).fit(make_single_series(y)).explain()
    assert causes["yhat"].between(90, 290).all()
    assert causes["level"].nunique() == 1


@pytest.mark.parametrize("length", [7, 14, 21, 30, 45, 60, 200])
@pytest.mark.parametrize(("constant", "last_value"), [(0, 5), (0, 5.5), (10, 15)])
def test_predict_does_not_amplify_first_change_after_constant_history(length, constant, last_value):
    forecast = Forecaster(7).fit(make_single_series([constant] * length + [last_value])).predict()
    assert forecast["yhat"].between(0.9 * constant, last_value).all()


@pytest.mark.parametrize(("length", "new_level"), [(100, 30), (180, 30), (180, 100), (700, 100)])
def test_predict_does_not_repeat_level_shift(length, new_level):
    levels = np.repeat([10, new_level], [length, 20])
    values = levels * np.random.default_rng(0).normal(1, 0.05, length + 20)
    forecast = Forecaster(28).fit(make_single_series(values)).predict(level=[80])
    assert forecast["yhat"].between(0.6 * new_level, 1.4 * new_level).all()
    assert forecast["yhat-hi-80"].max() < 4 * new_level


@pytest.mark.parametrize("length", [10, 20, 40, 200])
@pytest.mark.parametrize("freq", ["h", "D", "W", "MS"])
def test_predict_does_not_compound_recent_level_shift(length, freq):
    levels = np.repeat([1, 20], [length - 3, 3])
    values = levels * np.random.default_rng(0).normal(1, 0.05, length)
    assert Forecaster(28).fit(make_single_series(values, freq)).predict()["yhat"].max() < 15 * 20


def test_predict_follows_exponential_growth():
    values = 100 * 1.05 ** np.arange(72) * np.random.default_rng(0).normal(1, 0.01, 72)
    forecast = Forecaster(12).fit(make_single_series(values[:60], "MS")).predict()
    np.testing.assert_allclose(forecast["yhat"], values[60:], rtol=0.15)
