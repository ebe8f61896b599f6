"""Intervals that include the errors of archived covariate forecasts."""

import pytest
from synthetic import make_archived_weather, split_horizon

from lagwise import Forecaster


def test_archive_widens_intervals_by_covariate_error():
    df, archive = make_archived_weather()
    history, future, _ = split_horizon(df, 7)
    forecast = Forecaster(7, known=["heat"]).fit(history, archive=archive).predict(future, level=[80])
    error_std = 2 * 3  # The slope of `heat`, times the standard deviation of its forecast errors.
    assert (forecast["yhat-hi-80"] - forecast["yhat-lo-80"]).mean() == pytest.approx(2 * 1.28 * error_std, rel=0.2)
