"""The placement of a backtest's cutoffs."""

import pandas as pd
import pytest
from synthetic import make_flat_panel, make_sales, make_seasonal_panel

from lagwise import Forecaster, backtest


def test_cutoffs_count_periods_not_rows():
    df = make_sales(1, 200).drop(index=range(180, 186))
    result = backtest(Forecaster(7), df, 3, step="10d", gap=2)
    forecasts = result.forecasts
    assert forecasts["cutoff"].unique().tolist() == list(df["ds"].max() - pd.to_timedelta([29, 19, 9], "D"))
    assert set((forecasts["ds"] - forecasts["cutoff"]).dt.days) == set(result.by_horizon["step"]) == set(range(3, 10))


@pytest.mark.parametrize(
    ("cutoff", "expected_day"), [("2021-02-20 06:00", 19), ("2021-02-20 23:59", 20), ("2021-02-20", 20)]
)
def test_cutoff_inside_period_excludes_that_period(cutoff, expected_day):
    result = backtest(Forecaster(2), make_flat_panel(1, 1440, "h"), cutoffs=[cutoff], freq="1d", aggregate="sum")
    assert result.forecasts["cutoff"][0].day == expected_day


def test_cutoffs_with_gap_have_time_of_day_of_last_value():
    df = make_seasonal_panel(1, 24 * 30 + 10, "h", period=24)
    forecasts = backtest(Forecaster("1d", gap="14h"), df, 3).forecasts
    assert set(forecasts["cutoff"].dt.hour) == {9}
