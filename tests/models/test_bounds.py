"""`bounds`: the signs of covariate effects, and the limits of the target."""

import numpy as np
import pytest
from synthetic import get_planted_level, make_priced_sales, make_sales, make_seasonal_panel, split_horizon

from lagwise import Forecaster


@pytest.mark.parametrize("seed", range(3))
def test_sign_bound_makes_forecast_monotonic_in_price(seed):
    history, future, _ = split_horizon(make_priced_sales([1.0, 0.0, -0.1, -2]), 14)
    model = Forecaster(14, known=["price", "promo"], bounds={"price": (None, 0), "y": (None, 450)}).fit(history)
    rng = np.random.default_rng(seed)
    future["price"] *= rng.uniform(0.5, 1.5, len(future))
    increase = rng.exponential(0.3, len(future)) * (rng.random(len(future)) < 0.4)
    change = (
        model.predict(future.assign(price=future["price"] * (1 + increase)))["yhat"] - model.predict(future)["yhat"]
    )
    assert change.max() <= 1e-9 < -change.min()


def test_limit_column_bounds_means_quantiles_and_paths():
    df = make_seasonal_panel(2, 24 * 30, "h", period=24).assign(spaces=lambda df: 1.2 * get_planted_level(df))
    model = Forecaster(24, bounds={"y": (None, "spaces")}).fit(df.assign(y=np.minimum(df["y"], df["spaces"])))
    limits = np.repeat([120, 240], 24)
    causes = model.explain()
    assert (model.predict(level=[99]).iloc[:, 2:] <= limits[:, None]).all(axis=None)
    assert (model.simulate().iloc[:, 2:].max(axis=1) <= limits).all()
    assert causes["yhat"].max() > 235
    np.testing.assert_allclose(causes.iloc[:, 3:].sum(axis=1), causes["yhat"])


def test_constant_limit_gives_mean_of_paths_and_bounds_fitted_values():
    model = Forecaster(7, bounds={"y": (None, 100)}).fit(make_sales(1, 200, noise=0.1))
    path_means = model.simulate(n_paths=5000).iloc[:, 2:].mean(axis=1)
    np.testing.assert_allclose(path_means, model.predict()["yhat"], rtol=0.006)
    assert model.fitted(level=[80])["yhat-hi-80"].max() == 100
    assert model.totals(over="7d")["periods"].tolist() == [7]
