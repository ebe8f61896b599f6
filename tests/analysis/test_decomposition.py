"""`lagwise.decompose` against planted components, and against the MSTL of statsmodels."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.seasonal import MSTL
from synthetic import drop_random_rows, make_sales, trim_series_ends

from lagwise import ParameterError, decompose

WEEK_COUNT = 20


def make_hourly_series(is_modulated):
    """Return a history and its planted components. `is_modulated` varies the amplitude of the daily season."""
    hour = np.arange(168 * WEEK_COUNT)
    amplitude = 1 + is_modulated * 0.4 * np.sin(hour / 600)
    components = {
        "trend": 100 + hour / 200 + 5 * np.sin(hour / 300),
        "daily": amplitude * (10 * np.sin(hour * np.pi / 12) + 4 * np.cos(hour * np.pi / 4)),
        "weekly": 8 * ((hour % 168 >= 120) - 2 / 7),
    }
    y = sum(components.values()) + np.random.default_rng(0).normal(0, 2, len(hour))
    history = pd.DataFrame({"ds": pd.date_range("2022-01-03", periods=len(hour), freq="h"), "y": y})
    return history, pd.DataFrame(components)


def compute_rmse(estimates, components):
    """Return the root mean squared error of `estimates` for each column of `components`."""
    return ((estimates[components.columns] - components) ** 2).mean() ** 0.5


@pytest.mark.parametrize("is_modulated", [False, True])
def test_decompose_is_at_least_as_accurate_as_mstl(is_modulated):
    df, components = make_hourly_series(is_modulated)
    mstl = MSTL(df["y"].to_numpy(), periods=(24, 168)).fit()
    reference = pd.DataFrame({"trend": mstl.trend, "daily": mstl.seasonal[:, 0], "weekly": mstl.seasonal[:, 1]})
    assert (compute_rmse(decompose(df), components) <= compute_rmse(reference, components)).all()


def test_decompose_estimates_components_in_gaps():
    df, components = make_hourly_series(is_modulated=False)
    is_present = (np.random.default_rng(1).random(len(df)) > 0.3) & ~df.index.isin(range(1000, 1200))
    is_present[[0, -1]] = True
    decomposition = decompose(df[is_present])
    assert decomposition["remainder"].isna().tolist() == (~is_present).tolist()
    assert (compute_rmse(decomposition, components) < 1).all()


def test_decompose_sums_to_target_in_ragged_panel():
    df = drop_random_rows(trim_series_ends(make_sales(4, 1200)))
    decomposition = decompose(df).dropna()
    assert list(decomposition.columns) == ["unique_id", "ds", "y", "trend", "weekly", "yearly", "remainder"]
    np.testing.assert_allclose(decomposition.iloc[:, 3:].sum(axis=1), decomposition["y"])
    assert decomposition["remainder"].std() < 0.035 * 300


@pytest.mark.parametrize("length", [2, 3, 15])
def test_decompose_accepts_short_series(length):
    assert decompose(make_sales(1, length)).notna().all(axis=None)


def test_decompose_rejects_period_above_half_of_history():
    with pytest.raises(ParameterError) as error:
        decompose(make_sales(1, 100), periods=[7, 365])
    assert (error.value.parameter, error.value.value) == ("periods", 365)
