"""New series, whose seasons and effects come from their `static` group."""

import numpy as np
import pandas as pd
import pytest
from synthetic import (
    WEEKDAY_FACTORS,
    add_regions,
    compute_relative_error,
    get_planted_level,
    make_priced_sales,
    make_promoted_sales,
    split_horizon,
)

from lagwise import Forecaster


@pytest.mark.parametrize(("day_count", "max_error"), [(0, 0.3), (7, 0.06)])
def test_new_series_gets_season_and_effect_of_its_group(day_count, max_error):
    df = add_regions(make_promoted_sales(9, 300, lift=0))
    north_factor = (1 + 0.5 * df["promo"]) / WEEKDAY_FACTORS[df["ds"].dt.day_of_week] ** 2
    df["y"] *= np.where(df["region"] == "north", north_factor, 1) * 100 / get_planted_level(df)
    history, future, truth = split_horizon(df, 14)
    is_before_launch = history["ds"] <= history["ds"].max() - pd.Timedelta(days=day_count)
    history.loc[(history["unique_id"] == "s01") & is_before_launch, "y"] = np.nan
    forecast = Forecaster(14, known=["promo"], static=["region"]).fit(history).predict(future, level=[80])
    assert compute_relative_error(forecast[14:28], truth[14:28]) < max_error
    assert np.corrcoef(forecast["yhat"][14:28], truth[14:28])[0, 1] > 0.95


@pytest.mark.parametrize("price", [4.0, np.nan])
def test_new_series_uses_own_price_as_reference(price):
    history, future, _ = split_horizon(add_regions(make_priced_sales([-1.5] * 3)), 7)
    history = pd.concat([history, history.tail(1).assign(unique_id="s04", y=np.nan, price=price)])
    future = pd.concat([future, future.tail(7).assign(unique_id="s04", price=4.0)])
    forecast = Forecaster(7, known=["price", "promo"], static=["region"]).fit(history).predict(future)
    group_level = np.sqrt(100 * 300)  # The geometric mean of s00 and s02.
    assert forecast["yhat"].tail(7).mean() == pytest.approx(group_level, rel=0.4)
