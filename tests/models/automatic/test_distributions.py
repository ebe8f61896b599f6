"""Quantiles of continuous and count forecasts: their names, order, sign and calibration."""

import numpy as np
import pandas as pd
import pytest
from synthetic import (
    KEYS,
    get_forecast_matrix,
    make_flat_panel,
    make_keys,
    make_sales,
    make_sparse_counts,
    split_horizon,
)

from lagwise import Forecaster

HORIZON = 14
PROBABILITIES = [0.001, 0.025, 0.1, 0.333, 0.5, 0.75, 0.9, 0.975, 0.999]
HISTORY, _, TRUTH = split_horizon(make_sales(60, 300, noise=0.1), HORIZON)


def predict_quantiles(model, probabilities=PROBABILITIES):
    """Return the quantiles as [rows, probabilities]."""
    return model.predict(quantiles=probabilities).filter(like="yhat-q-").to_numpy()


def compute_interval_widths(model):
    """Return the widths of the 80% intervals as [series, steps]."""
    return np.diff(predict_quantiles(model, [0.1, 0.9])).reshape(-1, HORIZON)


@pytest.fixture(scope="module")
def model():
    return Forecaster(HORIZON).fit(HISTORY)


@pytest.mark.parametrize(
    ("arguments", "suffixes"),
    [
        ({}, []),
        ({"level": [80, 95]}, ["lo-80", "hi-80", "lo-95", "hi-95"]),
        ({"level": [80.0, 99.5]}, ["lo-80", "hi-80", "lo-99.5", "hi-99.5"]),
        ({"quantiles": [0.025, 0.1, 0.5]}, ["q-2.5", "q-10", "q-50"]),
        ({"quantiles": [0.07, 0.29, 0.999]}, ["q-7", "q-29", "q-99.9"]),  # 100 * 0.07 is not exactly 7.
        ({"level": [80], "quantiles": [0.5]}, ["lo-80", "hi-80", "q-50"]),
    ],
)
def test_predict_names_columns_by_level_and_quantile(model, arguments, suffixes):
    columns = list(model.predict(**arguments).columns)
    assert columns[:3] == [*KEYS, "yhat"]
    assert sorted(columns[3:]) == sorted(f"yhat-{suffix}" for suffix in suffixes)


def test_interval_equals_pair_of_quantiles(model):
    interval = model.predict(level=[80])[["yhat-lo-80", "yhat-hi-80"]]
    np.testing.assert_allclose(interval, predict_quantiles(model, [0.1, 0.9]), rtol=1e-6)


def test_quantile_is_independent_of_other_requested_columns(model):
    expected = model.predict(quantiles=[0.9])
    forecast = model.predict(quantiles=[0.99, 0.2, 0.9, 0.5], level=[50])
    pd.testing.assert_frame_equal(forecast[expected.columns], expected, rtol=1e-6)


def test_quantiles_increase_with_probability(model):
    assert (np.diff(predict_quantiles(model), axis=1) > 0).all()


@pytest.mark.parametrize(("level", "tolerance"), [(50, 0.08), (80, 0.06), (95, 0.035)])
def test_interval_coverage_matches_level(model, level, tolerance):
    forecast = model.predict(level=[level])
    is_covered = pd.Series(TRUTH).between(forecast[f"yhat-lo-{level}"], forecast[f"yhat-hi-{level}"])
    assert is_covered.mean() == pytest.approx(level / 100, abs=tolerance)


def test_intervals_are_wider_for_noisier_series():
    df = pd.concat(
        [make_sales(1, noise=0.02), make_sales(1, noise=0.2, seed=1).assign(unique_id="s01")], ignore_index=True
    )
    low_noise_width, high_noise_width = compute_interval_widths(Forecaster(HORIZON).fit(df)).mean(axis=1)
    assert high_noise_width > 4 * low_noise_width


def test_intervals_widen_with_step_for_random_walk():
    increments = np.random.default_rng(0).normal(size=(20, 300))
    model = Forecaster(HORIZON).fit(make_keys(20, 300).assign(y=200 + increments.cumsum(axis=1).ravel()))
    widths = compute_interval_widths(model).mean(axis=0)
    assert widths[-1] > 2 * widths[0]  # The theoretical ratio is the square root of 14.


def test_yhat_is_mean_not_median_of_skewed_data():
    df = make_keys(30, 300)
    df = df.assign(y=np.random.default_rng(0).exponential(100, len(df)))
    forecast = Forecaster(HORIZON).fit(df).predict(quantiles=[0.5])
    assert forecast["yhat"].mean() == pytest.approx(100, rel=0.1)
    assert forecast["yhat-q-50"].mean() == pytest.approx(100 * np.log(2), rel=0.15)


def test_quantiles_of_declining_series_are_nonnegative():
    df = make_flat_panel(1, 200, noise=0.1)
    model = Forecaster(60).fit(df.assign(y=df["y"] * np.linspace(1, 0.01, 200)))
    assert get_forecast_matrix(model.predict(quantiles=PROBABILITIES)).min() >= 0


def test_nonnegativity_is_inferred_per_series():
    df = make_keys(3, 200)
    noise = np.random.default_rng(0).normal(0, 5, len(df))
    df = df.assign(y=np.where(df["unique_id"] == "s00", noise, np.abs(noise)))
    forecast = Forecaster(HORIZON).fit(df).predict(quantiles=PROBABILITIES)
    is_signed = forecast["unique_id"] == "s00"
    assert (forecast.loc[is_signed, "yhat-q-10"] < 0).all()
    assert get_forecast_matrix(forecast[~is_signed]).min() >= 0


def test_constant_series_has_constant_mean_and_interval():
    forecast = Forecaster(HORIZON).fit(make_keys(1, 100).assign(y=42.5)).predict(level=[80])
    np.testing.assert_allclose(get_forecast_matrix(forecast), 42.5, rtol=0.01)


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_sparse_counts_have_calibrated_integer_quantiles(rate, dtype):
    history, _, truth = split_horizon(make_sparse_counts(40, rate=rate).astype({"y": dtype}), HORIZON)
    model = Forecaster(HORIZON).fit(history)
    quantiles = predict_quantiles(model)
    np.testing.assert_array_equal(quantiles, quantiles.round())
    assert (quantiles[:, :3] == 0).all()
    assert (np.diff(quantiles, axis=1) >= 0).all()
    assert model.predict()["yhat"].mean() == pytest.approx(rate, rel=0.2)

    upper = predict_quantiles(model, [0.95])[:, 0]
    assert (truth <= upper).mean() > 0.92
    assert (truth < upper).mean() < 0.97  # The quantile is minimal: one unit less does not exceed its probability.


def test_sparse_counts_are_detected_per_series():
    df = pd.concat([make_sparse_counts(3), make_sales(1).assign(unique_id="smooth")], ignore_index=True)
    quantiles = predict_quantiles(Forecaster(HORIZON).fit(df), [0.1, 0.5, 0.9])
    is_integer = quantiles == quantiles.round()
    assert is_integer[:-HORIZON].all()
    assert not is_integer[-HORIZON:].any()
