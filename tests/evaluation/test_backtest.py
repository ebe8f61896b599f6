"""`lagwise.backtest`: no leakage, archived covariate forecasts, and invalid arguments."""

import numpy as np
import pandas as pd
import pytest
from synthetic import (
    assert_forecasts_close,
    drop_random_rows,
    make_archived_weather,
    make_promoted_sales,
    make_sales,
    split_horizon,
    trim_series_ends,
)

from lagwise import DataError, Forecaster, ParameterError, backtest
from lagwise.terms import Category, Covariate, Decomposition, Lags

MODEL_OPTIONS = {
    "automatic": {"known": ["promo", "sky"], "holidays": "US"},
    "custom": {"terms": [Lags(1), Decomposition(), Covariate("promo"), Category("sky")]},
}
WEATHER_HISTORY, ARCHIVE = make_archived_weather()


@pytest.mark.parametrize("refit", [None, True, 2])
@pytest.mark.parametrize("options", MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def test_backtest_ignores_data_after_cutoff(options, refit):
    df = drop_random_rows(trim_series_ends(make_promoted_sales(3, 300)))
    df["sky"] = np.where(df.index % 4, "sun", "rain")
    cutoffs = pd.to_datetime(["2021-09-01", "2021-09-15", "2021-10-01"])
    is_after_cutoff = df["ds"] > cutoffs[1]
    is_after_horizon = df["ds"] > "2021-09-22"
    modified = df.assign(
        y=df["y"].mask(is_after_cutoff, -7 * df["y"]),
        promo=df["promo"].mask(is_after_horizon, 5),
        sky=df["sky"].mask(is_after_horizon, "fog"),
    )

    def forecast_first_windows(history):
        forecasts = backtest(Forecaster(7, **options), history, cutoffs=cutoffs, refit=refit).forecasts
        return forecasts[forecasts["cutoff"] <= cutoffs[1]]

    assert_forecasts_close(forecast_first_windows(df), forecast_first_windows(modified), rtol=1e-12)


def test_backtest_window_equals_fit_at_cutoff(as_frame):
    df = make_promoted_sales()
    history, future, truth = split_horizon(df, 7)
    forecasts = backtest(Forecaster(7, known=["promo"]), as_frame(df), 1).forecasts
    assert_forecasts_close(forecasts, Forecaster(7, known=["promo"]).fit(history).predict(future, level=[80]))
    np.testing.assert_array_equal(forecasts["y"], truth)


def test_backtest_uses_archive_and_widens_intervals():
    model = Forecaster(7, known=["heat"])
    with_observed = backtest(model, WEATHER_HISTORY, 15)
    with_archive = backtest(model, WEATHER_HISTORY, 15, archive=ARCHIVE)
    assert with_observed.observed == ("heat",)
    assert "observed 'heat'" in repr(with_observed)
    assert not with_archive.observed
    assert with_archive.scores["mae"][0] > 3 * with_observed.scores["mae"][0]
    assert 0.7 < with_archive.scores["coverage-80"][0] < 0.92


def test_backtest_uses_archive_of_fitted_model():
    assert not backtest(Forecaster(7, known=["heat"]).fit(WEATHER_HISTORY, archive=ARCHIVE)).observed


@pytest.mark.parametrize(
    ("archive", "column"),
    [(ARCHIVE[:700], "heat"), (ARCHIVE.drop(columns="cutoff"), "cutoff")],
    ids=["missing rows", "missing column"],
)
def test_backtest_rejects_incomplete_archive(archive, column):
    with pytest.raises(DataError) as error:
        backtest(Forecaster(7, known=["heat"]), WEATHER_HISTORY, archive=archive)
    assert (error.value.parameter, error.value.value) == ("archive", column)


@pytest.mark.parametrize(
    ("arguments", "parameter", "value"),
    [
        ({"n_windows": 80}, "n_windows", 80),
        ({"n_windows": 0}, "n_windows", 0),
        ({"cutoffs": ["2030-01-01"]}, "cutoffs", "2030-01-01"),
        ({"cutoffs": ["2021-03-01"], "step": 2}, "cutoffs", ["2021-03-01"]),
        ({"refit": "yes"}, "refit", "yes"),
        ({"gap": -1}, "gap", -1),
    ],
)
def test_backtest_rejects_invalid_argument(arguments, parameter, value):
    with pytest.raises(ParameterError) as error:
        backtest(Forecaster(7, known=["heat"]), WEATHER_HISTORY, **arguments)
    assert (error.value.parameter, error.value.value) == (parameter, value)


@pytest.mark.parametrize("target_col", ["yhat", "cutoff"])
def test_backtest_rejects_target_named_like_result_column(target_col):
    df = make_sales(2, 100)
    model = Forecaster(7).fit(df.rename(columns={"y": target_col}), target_col=target_col)
    assert_forecasts_close(model.predict(), Forecaster(7).fit(df).predict())
    with pytest.raises(DataError) as error:
        backtest(model)
    assert (error.value.parameter, error.value.value) == ("target_col", target_col)
