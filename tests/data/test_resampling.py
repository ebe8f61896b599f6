"""Aggregation of transactions, duplicate rows, omitted zeros, and series of very different lengths."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from synthetic import assert_forecasts_close, make_flat_panel, make_sales

from lagwise import Forecaster, LagwiseWarning
from lagwise.exceptions import DataError


def make_daily_counts(rate=0.6, series_count=3):
    """Return Poisson counts that are 1 on each series' first and last day."""
    df = make_flat_panel(series_count, 200)
    counts = np.random.default_rng(0).poisson(rate, len(df))
    return df.assign(y=np.where(df["ds"].isin([df["ds"].min(), df["ds"].max()]), 1, counts))


def test_summed_transactions_equal_daily_table_with_zeros():
    daily = make_daily_counts()
    transactions = daily.loc[daily.index.repeat(daily["y"])].assign(y=1)
    seconds = np.random.default_rng(0).integers(9 * 3600, 18 * 3600, len(transactions))
    transactions["ds"] += pd.to_timedelta(seconds, unit="s")
    with pytest.raises(DataError, match=r"freq=.*aggregate=") as error:
        Forecaster(7).fit(transactions)
    assert error.value.parameter == "freq"
    forecast = Forecaster(7).fit(transactions, freq="1d", aggregate="sum").predict()
    assert_forecasts_close(forecast, Forecaster(7).fit(daily).predict())


def test_sum_omits_incomplete_last_period():
    with pytest.warns(LagwiseWarning, match="2021-07-19") as caught:
        forecast = Forecaster(2).fit(make_flat_panel(1, 198), freq="1w", aggregate="sum").predict()
    assert (caught[0].message.parameter, caught[0].message.value) == ("df", "2021-07-19")
    assert forecast["ds"][0] == pd.Timestamp("2021-07-19")
    np.testing.assert_allclose(forecast["yhat"], 700, rtol=0.03)


@pytest.mark.parametrize(
    ("freq", "first_time"), [("W-SUN", "2022-01-09"), ("MS", "2022-01-01"), ("ME", "2022-01-31"), ("QE", "2022-03-31")]
)
@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")
def test_aggregation_matches_pandas_periods(freq, first_time):
    daily = make_flat_panel(1, 1096 + 2 * (freq == "W-SUN"), start="2019-01-01")
    daily["y"] += np.arange(len(daily))
    forecast = Forecaster(2).fit(daily, freq=freq, aggregate="mean").predict()
    assert forecast["ds"][0] == pd.Timestamp(first_time)
    resampled = daily.groupby(["unique_id", pd.Grouper(key="ds", freq=freq)]).mean().reset_index()
    assert_forecasts_close(forecast, Forecaster(2).fit(resampled).predict())


@pytest.mark.parametrize("missing", [None, "gap"])
def test_sum_does_not_treat_nulls_as_zeros(missing):
    daily = make_flat_panel(1, 140, noise=0).assign(y=lambda df: df["y"].mask(df.index >= 134))
    forecast = Forecaster(2).fit(daily, freq="W", aggregate="sum", missing=missing).predict()
    np.testing.assert_allclose(forecast["yhat"], 700)


def test_sum_omits_partial_period_of_series_that_ends_early():
    daily = make_flat_panel(2, 140, noise=0)[:-6]
    forecast = Forecaster(2).fit(daily, freq="W", aggregate="sum", missing="gap").predict()
    np.testing.assert_allclose(forecast["yhat"], [700, 700, 1400, 1400])


def test_omitted_zeros_require_missing_argument():
    daily = make_daily_counts()
    nonzero = daily[daily["y"] > 0]
    with pytest.raises(DataError, match=r"missing='zero'.*missing='gap'") as error:
        Forecaster(7).fit(nonzero)
    assert (error.value.parameter, error.value.value) == ("missing", "s00")
    assert_forecasts_close(Forecaster(7).fit(nonzero, missing="zero").predict(), Forecaster(7).fit(daily).predict())
    assert Forecaster(7).fit(nonzero, missing="gap").predict()["yhat"].min() > 1


def test_omitted_zeros_are_detected_with_pack_size():
    daily = make_daily_counts().assign(y=lambda df: 6 * df["y"])
    with pytest.raises(DataError, match="missing='zero'") as error:
        Forecaster(7).fit(daily[daily["y"] > 0])
    assert error.value.parameter == "missing"


def test_identical_rows_are_deduplicated_unless_summed():
    df = make_sales(2, 100)
    expected = Forecaster(7).fit(df).predict()
    assert_forecasts_close(Forecaster(7).fit(pd.concat([df, df[::3]])).predict(), expected)
    summed = Forecaster(7).fit(pd.concat([df, df]), aggregate="sum").predict()
    assert_forecasts_close(summed, expected.assign(yhat=2 * expected["yhat"]))


def test_conflicting_rows_error_names_rows_and_arguments():
    with pytest.raises(DataError, match=r"2021-01-04.*row 1 .*row 51 .*id_col=.*aggregate=") as error:
        Forecaster(7).fit(make_sales(2, 50).drop(columns="unique_id"))
    assert (error.value.parameter, error.value.value) == ("df", "2021-01-04")


def test_short_series_are_not_padded_to_longest():
    long_series = make_flat_panel(1, 20_000, start="1966-04-15").assign(unique_id="long")
    history = pl.from_pandas(pd.concat([long_series, make_flat_panel(3000, 14)]))
    tracemalloc.start()
    Forecaster(7).fit(history).predict()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 3000 * 20_000 * 4 * 0.75
