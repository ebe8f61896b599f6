"""The sums and peaks of `Forecaster.totals`."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from synthetic import add_regions, make_flat_panel, make_keys, make_sales, make_seasonal_panel

from lagwise import Forecaster
from lagwise.exceptions import LimitError

AUTOCORRELATION = 0.8
INNOVATION_STD = 3
NORMAL_QUANTILE_90 = 1.2816


def make_correlated_panel(series_count, length, common_fraction):
    """Return AR(1) series around 100, which have `common_fraction` of their variance in common."""
    normals = np.random.default_rng(0).normal(size=(series_count + 1, length))
    innovations = normals[1:] * (1 - common_fraction) ** 0.5 + normals[0] * common_fraction**0.5
    errors = lfilter([INNOVATION_STD], [1, -AUTOCORRELATION], innovations)
    return make_keys(series_count, length).assign(y=100 + errors.ravel())


@pytest.mark.parametrize("common_fraction", [0, 0.6])
def test_totals_interval_follows_error_dependence(common_fraction):
    model = Forecaster(14).fit(make_correlated_panel(20, 900, common_fraction))
    # The weight of each step's innovation in the sum over the horizon.
    weights = (1 - AUTOCORRELATION ** np.arange(14, 0, -1)) / (1 - AUTOCORRELATION)
    series_half_width = NORMAL_QUANTILE_90 * INNOVATION_STD * np.linalg.norm(weights)
    panel_half_width = series_half_width * np.sqrt(20 * (1 - common_fraction) + 400 * common_fraction)
    for by, expected in ((None, series_half_width), ([], panel_half_width)):
        totals = model.totals(by=by)
        half_width = ((totals["yhat-hi-80"] - totals["yhat-lo-80"]) / 2).mean()
        # A fitted model has somewhat larger errors than the true process.
        assert half_width / expected == pytest.approx(1.1, abs=0.25)


def test_totals_agrees_with_forecasts_and_paths():
    model = Forecaster(14, static=["region"]).fit(add_regions(make_sales(4, 200)))
    forecast = add_regions(model.predict())
    weekly = model.totals(by=["region"], over="1w", n_paths=501)
    assert weekly["periods"].tolist() == [3, 7, 4] * 2
    keys = ["region", pd.Grouper(key="ds", freq="W")]
    np.testing.assert_allclose(weekly["yhat"], forecast.groupby(keys)["yhat"].sum())
    assert model.totals(by=[])["yhat"].item() == pytest.approx(forecast["yhat"].sum())
    paths = add_regions(model.simulate(n_paths=501)).drop(columns="unique_id").groupby(keys).sum()
    np.testing.assert_allclose(weekly["yhat-hi-80"], paths.quantile(0.9, axis=1), rtol=1e-5)
    assert model.totals(over=10)["periods"].tolist() == [10, 4] * 4


def test_totals_peak_exceeds_highest_mean():
    model = Forecaster(48).fit(make_seasonal_panel(2, 24 * 40, "h", period=24))
    peaks = model.totals(by=[], over="1d", peak=True)["yhat"]
    highest_means = model.predict().groupby("ds")["yhat"].sum().resample("D").max().to_numpy()
    assert ((peaks > highest_means) & (peaks < 1.05 * highest_means)).tolist() == [True, True]


@pytest.mark.parametrize("start", ["2021-01-04", "2021-02-01", "2021-03-01"])
@pytest.mark.parametrize(
    ("freq", "over", "expected"), [("W-MON", "4w", [4, 4, 2]), ("W-SUN", "3W", [3, 3, 3, 1]), ("MS", "5mo", [5, 5])]
)
def test_totals_count_multiples_from_first_period(start, freq, over, expected):
    model = Forecaster(10).fit(make_flat_panel(1, 41, freq=freq, start=start))
    assert model.totals(over=over)["periods"].tolist() == expected


def test_totals_reject_excessive_path_count():
    with pytest.raises(LimitError) as error:
        Forecaster(3).fit(make_flat_panel(1, 40)).totals(n_paths=10**9)
    assert error.value.parameter == "n_paths"
