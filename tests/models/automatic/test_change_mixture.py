"""The forecast of a series that ends in an unconfirmed change lies between the levels before and after it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from planted import LEVEL, compute_level_ratios, compute_seasonal_mean, make_series, scale_days, scale_rows
from strategies import assert_causes_sum_to_yhat
from synthetic import assert_forecasts_close, get_forecast_matrix

from lagwise import Forecaster

PROBABILITIES = [0.005, 0.1, 0.3, 0.5, 0.7, 0.9, 0.995]
parametrize_factors = pytest.mark.parametrize("factor", [1 / 3, 2.5], ids=["drop", "rise"])


@cache
def fit_change(factor, duration=7):
    model = Forecaster(28).fit(scale_rows(make_series(), -duration, None, factor))
    assert model.get_events()["kind"].tolist() == ["unconfirmed_change"]
    return model


def compute_remaining_fractions(factor, duration=7):
    """Return the fraction of the change that the mean keeps at each step."""
    return (compute_level_ratios(fit_change(factor, duration).predict()).to_numpy() - 1) / (factor - 1)


@parametrize_factors
def test_mean_is_between_levels_and_reverts_with_distance(factor):
    fractions = compute_remaining_fractions(factor)
    assert ((fractions > 0.05) & (fractions < 0.95)).all()
    assert (np.diff(fractions.reshape(4, 7).mean(1)) < 0).all()


@parametrize_factors
def test_mean_keeps_more_of_longer_change(factor):
    fractions = [compute_remaining_fractions(factor, duration).mean() for duration in (1, 4, 7, 10, 13)]
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.1
    assert fractions[-1] > 0.7


@parametrize_factors
def test_quantiles_are_ordered_and_span_both_levels(factor):
    forecast = fit_change(factor).predict(quantiles=PROBABILITIES)
    quantiles = get_forecast_matrix(forecast)[:, 1:] / compute_seasonal_mean(forecast["ds"])[:, None]
    assert (np.diff(quantiles) >= 0).all()
    np.testing.assert_array_less(quantiles[:, 0], 1.05 * min(factor, 1))
    np.testing.assert_array_less(0.95 * max(factor, 1), quantiles[:, -1])
    assert_forecasts_close(forecast[["yhat"]], fit_change(factor).predict())


@parametrize_factors
def test_simulate_and_totals_agree_with_predict(factor):
    model = fit_change(factor)
    forecast = model.predict()
    paths = model.simulate(n_paths=1000).filter(like="path-").to_numpy()
    np.testing.assert_allclose(paths.mean(1), forecast["yhat"], rtol=0.06)
    (total,) = model.totals(level=[90]).to_dict("records")
    assert total["yhat"] == pytest.approx(forecast["yhat"].sum(), rel=1e-6)
    assert total["yhat-lo-90"] < total["yhat"] < total["yhat-hi-90"]


@parametrize_factors
def test_totals_interval_keeps_spread_of_hypotheses(factor):
    """A change that has ended does not resume, so the steps of one path are strongly correlated."""
    model = fit_change(factor)
    total_width, summed_width = (
        (frame["yhat-hi-80"] - frame["yhat-lo-80"]).sum() for frame in (model.totals(), model.predict(level=[80]))
    )
    assert total_width > 0.6 * summed_width


@parametrize_factors
def test_explain_attributes_change_to_recent(factor):
    causes = fit_change(factor).explain()
    assert_causes_sum_to_yhat(causes)
    assert_forecasts_close(causes, fit_change(factor).predict())
    np.testing.assert_allclose(causes["level"], LEVEL, rtol=0.06)
    assert (np.sign(causes["recent"]) == np.sign(factor - 1)).all()


def test_mixture_applies_only_to_its_series_in_mixed_panel():
    def is_sunday(times):
        return times.day_of_week == 6

    counts = np.random.default_rng(0).poisson(0.7, 300)
    parts = [
        make_series(label="clean", seed=1),
        scale_days(scale_rows(make_series(label="closed", seed=2), -6, None, 0.3), is_sunday, 0),
        make_series(label="counts").assign(y=counts * (np.arange(300) < 240)),
        scale_rows(make_series(label="signed", seed=3), -6, None, 2).eval("y = y - 100"),
        scale_rows(make_series(label="zeros", seed=4), -6, None, 0),
    ]
    model = Forecaster(14, bounds={"y": (None, 125)}).fit(pd.concat(parts))
    assert model.get_events()["unique_id"].tolist() == ["closed", "counts", "signed", "zeros"]
    forecast = model.predict(quantiles=PROBABILITIES).set_index("unique_id")
    assert (np.diff(get_forecast_matrix(forecast)[:, 1:]) >= 0).all()
    assert (get_forecast_matrix(forecast.drop(index="signed")) >= 0).all()
    assert (get_forecast_matrix(forecast.loc["counts"])[:, 1:] % 1 == 0).all()
    assert not get_forecast_matrix(forecast[is_sunday(forecast["ds"].dt)].loc["closed"]).any()
    np.testing.assert_allclose(compute_level_ratios(forecast.loc["clean"]), 1, rtol=0.08)
    assert_causes_sum_to_yhat(model.explain())
    assert_forecasts_close(model.only(["signed"]).predict(quantiles=PROBABILITIES), forecast.loc["signed"], 1e-5)
