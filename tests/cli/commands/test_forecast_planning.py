"""The model and planning options of `lagwise forecast` match the library's arguments."""

import numpy as np
import pandas as pd
import pytest
from synthetic import assert_forecasts_close, make_promoted_sales, split_horizon

from lagwise import Forecaster

SALES = make_promoted_sales(4, 120).assign(
    region=lambda df: np.where(df["unique_id"] < "s02", "north", "south"),
    stockout=lambda df: (df.index % 9 == 0) * 1,
    visits=lambda df: np.sin(df.index),
    capacity=300,
)
HISTORY, HOLDOUT, _ = split_horizon(SALES, 7)
FUTURE = HOLDOUT[["unique_id", "ds", "promo", "region"]]
SHARED_OPTIONS = "--future future.csv --static Region -o out.csv"
RELATIVE_TOLERANCE = 1e-5


@pytest.fixture(autouse=True)
def write_inputs(working_directory):
    HISTORY.to_csv("history.csv", index=False)
    FUTURE.to_csv("future.csv", index=False)


@pytest.fixture
def run_forecast(run_command):
    """Return a function that runs `lagwise forecast` with some options, and returns its result table."""

    def compute_table(options, history_path="history.csv"):
        run_command(f"forecast {history_path} {SHARED_OPTIONS} {options}")
        return pd.read_csv("out.csv")

    return compute_table


def fit_model(horizon=7, exclude=None, **model_arguments):
    return Forecaster(horizon, known=["promo"], static=["region"], **model_arguments).fit(HISTORY, exclude=exclude)


def test_forecast_with_roles_bounds_and_exclusions_matches_library(run_forecast):
    actual = run_forecast(
        "--horizon 5 --gap 2 --past visits --bounds promo=0: --bounds y=:capacity --exclude stockout "
        "--exclude 2021-02-01..2021-02-09"
    )
    model = fit_model(
        horizon=5,
        exclude=["stockout", ("2021-02-01", "2021-02-09")],
        gap=2,
        past=["visits"],
        bounds={"promo": (0, None), "y": (None, "capacity")},
    )
    assert_forecasts_close(actual, model.predict(FUTURE, level=[80]), RELATIVE_TOLERANCE)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--total-by region --total-over 3", {"by": ["region"], "over": 3}),
        ("--total-by all --peak --paths 50 --seed 4", {"by": [], "peak": True, "n_paths": 50, "seed": 4}),
        ("--total-over horizon", {}),
    ],
)
def test_forecast_totals_match_library(run_forecast, options, arguments):
    expected = fit_model().totals(FUTURE, **arguments)
    assert_forecasts_close(run_forecast(f"--horizon 7 {options}"), expected, RELATIVE_TOLERANCE)


def test_forecast_writes_paths_and_coefficients(run_forecast):
    paths = run_forecast("--horizon 7 --paths 2 --coefficients coefficients.csv")
    assert list(paths.columns) == ["unique_id", "ds", "path-1", "path-2"]
    np.testing.assert_allclose(pd.read_csv("coefficients.csv").query("term == 'promo'")["percent"], 20, atol=3)


def test_forecast_with_training_file_matches_apply(run_forecast):
    recent_history = HISTORY.groupby("unique_id").tail(10)
    recent_history.to_csv("recent.csv", index=False)
    expected = fit_model().apply(recent_history).predict(FUTURE, level=[80])
    assert_forecasts_close(run_forecast("--horizon 7 --train history.csv", "recent.csv"), expected, RELATIVE_TOLERANCE)


@pytest.mark.parametrize(
    ("options", "expected_fragments"),
    [
        ("--bounds promo", ["COLUMN=LOW:HIGH"]),
        ("--past nothing", ["'nothing'"]),
        ("--total-by aisle", ["--total-by", "aisle"]),
    ],
)
def test_forecast_with_invalid_planning_option_exits_2(run_command, options, expected_fragments):
    stderr = run_command(f"forecast history.csv {SHARED_OPTIONS} --horizon 7 {options}", exit_code=2).stderr
    for fragment in expected_fragments:
        assert fragment in stderr
