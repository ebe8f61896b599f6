"""Returns do not make a series signed, and real negative values do."""

import numpy as np
import pytest
from synthetic import make_single_series

from lagwise import Forecaster
from lagwise.models.preprocessing.returns import detect_signed_series
from lagwise.terms import Lags

RNG = np.random.default_rng(5)
HOURS = np.arange(2000)


def insert_returns(values, indices, size):
    values = np.array(values, float)
    values[indices] = -size
    return values


DEMANDS = {
    "sparse counts": insert_returns(RNG.poisson(0.5, 300), [40], 1),
    "frequent returns": insert_returns(RNG.poisson(0.8, 300), np.arange(7, 300, 23), 2),
    "latest value": insert_returns(RNG.poisson(0.5, 300), [299], 1),
    "revenue": insert_returns(RNG.gamma(3, 40, 300), [100, 250], 60),
    "short": insert_returns(RNG.poisson(9, 24), [21], 30),
}
SIGNED_SERIES = {
    "net load": 5 + 7 * np.sin(HOURS * np.pi / 12) + RNG.normal(0, 1, 2000),
    "rare negative prices": insert_returns(RNG.normal(60, 15, 2000), [500, 501, 502, 503, 1400, 1401, 1402], 8),
    "decline": np.linspace(50, -0.5, 80),
    "profit": RNG.normal(10, 8, 200),
    "cost": -RNG.poisson(0.05, 300).astype(float),
    "tiny": np.array([3.0, -1, 2, 5]),
}


@pytest.mark.parametrize("values", SIGNED_SERIES.values(), ids=SIGNED_SERIES)
def test_detect_signed_series_keeps_real_negative_values(values):
    assert detect_signed_series(values[None]).all()


@pytest.mark.parametrize("terms", [None, [Lags(1)]], ids=["automatic", "custom"])
@pytest.mark.parametrize("values", DEMANDS.values(), ids=DEMANDS)
def test_forecast_with_returns_is_not_negative(values, terms):
    forecast = Forecaster(7, terms=terms).fit(make_single_series(values)).predict(level=[99])
    assert (forecast["yhat-lo-99"] >= 0).all()
    assert forecast["yhat"].mean() == pytest.approx(values.clip(0).mean(), rel=0.5)


def test_return_is_listed_and_can_be_kept():
    history = make_single_series(DEMANDS["sparse counts"])
    model = Forecaster(7).fit(history)
    assert history["ds"][40] in model.get_events()["start"].tolist()
    assert (model.predict(level=[80])["yhat-hi-80"] % 1 == 0).all()
    assert (Forecaster(7, detect_events=False).fit(history).predict(level=[99])["yhat-lo-99"] < 0).any()


def test_update_masks_return():
    history = make_single_series(insert_returns(np.random.default_rng(0).normal(40, 12, 300), [298], 5))
    model = Forecaster(3).fit(history[:295]).update(history[295:])
    assert history["ds"][298] in model.get_events()["start"].tolist()
    np.testing.assert_allclose(model.predict()["yhat"], 40, rtol=0.2)
