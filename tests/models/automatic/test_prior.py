"""The stored prior: its feature names, and the forecasts of short single series, which depend on it."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from synthetic import compute_relative_error, make_flat_panel

from lagwise import Forecaster
from lagwise.forecaster import get_fitted_state
from lagwise.models.automatic.prior import load_prior_array, select_prior_family

FAMILY_FREQUENCIES = {1: "YS", 4: "QS", 7: "D", 12: "MS", 24: "h", 52: "W"}


def test_prior_has_only_tested_families():
    with (files("lagwise.models.automatic") / "prior.npz").open("rb") as stream:
        keys = np.load(stream).files
    assert {int(key.partition("/")[0]) for key in keys} == set(FAMILY_FREQUENCIES)


@pytest.mark.parametrize(("family", "freq"), FAMILY_FREQUENCIES.items())
def test_prior_feature_names_are_computed(family, freq):
    """Detect a renamed feature, which would get a prior weight of zero. To fix it, run scripts/learn_prior.py."""
    model = Forecaster(4).fit(make_flat_panel(1, 200, freq, "1850-01-01"))
    parameters = get_fitted_state(model).model.parameters
    assert select_prior_family(parameters.structure) == family
    for kind, computed_names in vars(parameters.feature_names).items():
        stored_names = set(load_prior_array(family, f"{kind}_names").tolist())
        assert stored_names
        assert stored_names - set(computed_names) == set(), kind


def test_prior_gives_short_series_trend_season_and_conservative_intervals():
    rng = np.random.default_rng(0)
    month = np.arange(42)
    times = pd.date_range("2020", periods=42, freq="MS")
    errors = []
    is_covered = []
    scaled_errors = []  # In half-widths of the interval.
    for _ in range(25):
        level = 100 + 1.5 * month + rng.normal(0, 1, 42).cumsum()
        y = level * (1 + 0.2 * np.sin(month * np.pi / 6)) + rng.normal(0, 3, 42)
        forecast = Forecaster(6).fit(pd.DataFrame({"ds": times, "y": y})[:36]).predict(level=[80])
        truth = y[36:]
        half_width = (forecast["yhat-hi-80"] - forecast["yhat-lo-80"]) / 2
        errors.append(compute_relative_error(forecast, truth))
        is_covered.append((forecast["yhat-lo-80"] <= truth) & (truth <= forecast["yhat-hi-80"]))
        scaled_errors.append(np.abs(forecast["yhat"] - truth) / half_width)
    assert np.mean(errors) < 0.04
    assert np.mean(is_covered) > 0.7
    assert np.quantile(scaled_errors, 0.8) > 0.5  # At most twice the calibrated width: see docs/limits.md.
