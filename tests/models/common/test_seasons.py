"""The detection of seasons that are not on the calendar."""

import numpy as np
import pytest
from synthetic import compute_relative_error, make_flat_panel, make_seasonal_panel, split_horizon

from lagwise import Forecaster


@pytest.mark.parametrize("period", [5, 12, 24, 60])
def test_season_is_detected_in_step_numbers(period):
    df = make_seasonal_panel(1, 12 * period, period=period).assign(ds=np.arange(12 * period))
    history, _, truth = split_horizon(df, period)
    model = Forecaster(period).fit(history)
    assert f"season {period}" in model.explain().columns
    assert compute_relative_error(model.predict(), truth) < 0.045


def test_season_of_ten_days_is_detected_in_daily_data():
    history, _, truth = split_horizon(make_seasonal_panel(2, 300, period=10), 20)
    model = Forecaster(20).fit(history)
    assert np.ptp(model.explain().query("unique_id == 's00'")["season 10"]) == pytest.approx(57, rel=0.15)
    assert compute_relative_error(model.predict(), truth) < 0.04


@pytest.mark.parametrize("seed", range(10))
def test_season_is_not_detected_in_random_walk(seed):
    random_walk = make_flat_panel(1, 500).assign(y=200 + np.random.default_rng(seed).normal(size=500).cumsum())
    for history in (random_walk, random_walk.assign(ds=np.arange(500))):
        assert not Forecaster(5).fit(history).explain().filter(like="season").size
