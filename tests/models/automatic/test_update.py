"""The adaptation of the automatic model's effects and intervals in `Forecaster.update`."""

import numpy as np
import pandas as pd
from synthetic import make_promoted_sales, make_sales, make_seasonal_panel

from lagwise import Forecaster


def get_promo_percent(model):
    return model.coefficients().query("term == 'promo'")["percent"]


def compute_interval_widths(model):
    forecast = model.predict(level=[80])
    return forecast["yhat-hi-80"] - forecast["yhat-lo-80"]


def test_update_tracks_changed_effect():
    df = make_promoted_sales(2, 700, lift=0.1)
    is_after_change = df["ds"] >= "2021-11-01"
    df["y"] *= 1 + 0.3 * df["promo"] * is_after_change
    model = Forecaster(7, known=["promo"]).fit(df[~is_after_change])
    for _, rows in df[is_after_change].groupby(pd.Grouper(key="ds", freq="W")):
        model.update(rows)
    refitted = Forecaster(7, known=["promo"]).fit(df)
    np.testing.assert_allclose(get_promo_percent(model), get_promo_percent(refitted), atol=5)


def test_update_restores_coverage_two_weeks_after_level_shift():
    df = make_sales(40, 440)
    is_after_shift = df["ds"] >= "2022-02-08"
    df["y"] *= np.where(is_after_shift, 1.3, 1)
    model = Forecaster(1).fit(df[~is_after_shift])
    daily_coverage = []
    for _, rows in df[is_after_shift].groupby("ds"):
        forecast = model.predict(level=[80])
        truth = rows["y"].to_numpy()
        daily_coverage.append(((forecast["yhat-lo-80"] <= truth) & (truth <= forecast["yhat-hi-80"])).mean())
        model.update(rows)
    assert np.mean(daily_coverage[13:20]) > 0.7


def test_update_keeps_interval_width_after_long_gap():
    series = make_seasonal_panel(6, 707, "D", period=7).groupby("unique_id")
    model = Forecaster(1).fit(series.head(300))
    widths_before = compute_interval_widths(model)
    widths_after = compute_interval_widths(model.update(series.tail(7)))
    assert (widths_after / widths_before).median() > 0.8
