"""Small seeded tables with planted effects, and forecast comparisons.

Every history is a pandas frame that is sorted by id, then by time.
"""

import numpy as np
import pandas as pd

KEYS = ["unique_id", "ds"]
WEEKDAY_FACTORS = np.array([0.8, 0.85, 0.9, 1.0, 1.1, 1.3, 1.05])  # Monday first. The mean is one.


def make_keys(n_series=3, length=200, freq="D", start="2021-01-04"):
    """Return the keys of the series `s00`, `s01`, ... on one time grid."""
    ids = [f"s{index:02}" for index in range(n_series)]
    times = pd.date_range(start, periods=length, freq=freq)
    return pd.MultiIndex.from_product([ids, times], names=KEYS).to_frame(index=False)


def get_planted_level(df):
    """Return the planted level of each row's series: 100, 200, ..."""
    return 100.0 * (df["unique_id"].str[1:].astype(int) + 1)


def make_flat_panel(n_series=3, length=200, freq="D", start="2021-01-04", noise=0.03, seed=0):
    """Return constant levels with Gaussian noise, whose standard deviation is the fraction `noise` of the level."""
    df = make_keys(n_series, length, freq, start)
    relative_errors = np.random.default_rng(seed).normal(0, noise, len(df))
    return df.assign(y=get_planted_level(df) * (1 + relative_errors))


def make_seasonal_panel(n_series=3, length=200, freq="D", period=7, **options):
    """Return a flat panel times a sinusoid with an amplitude of 30% and a period of `period` rows."""
    df = make_flat_panel(n_series, length, freq, **options)
    step = df.groupby("unique_id").cumcount()
    return df.assign(y=df["y"] * (1 + 0.3 * np.sin(2 * np.pi * step / period)))


def make_sales(n_series=3, length=200, **options):
    """Return a daily flat panel times `WEEKDAY_FACTORS`."""
    df = make_flat_panel(n_series, length, **options)
    return df.assign(y=df["y"] * WEEKDAY_FACTORS[df["ds"].dt.day_of_week])


def make_promoted_sales(n_series=3, length=400, lift=0.2, run=1, seed=0):
    """Return sales that `promo` raises by the fraction `lift`, on about 25% of the days, in runs of `run` days."""
    df = make_sales(n_series, length, seed=seed)
    is_promoted_run = np.random.default_rng(seed + 1).random(len(df)) < 0.25
    promo = np.repeat(is_promoted_run, run)[: len(df)].astype(int)
    return df.assign(y=df["y"] * (1 + lift * promo), promo=promo)


def make_priced_sales(elasticities):
    """Return 500 days of promoted sales for each of `elasticities`, with a `price` that changes every 5 days."""
    length = 500
    df = make_promoted_sales(len(elasticities), length)
    relative_price = np.random.default_rng(3).uniform(0.8, 1.2, len(df)).repeat(5)[: len(df)]
    return df.assign(
        y=df["y"] * relative_price ** np.repeat(elasticities, length),
        price=relative_price * get_planted_level(df) / 50,
    )


def make_sparse_counts(n_series=20, length=200, rate=0.4, seed=0):
    """Return daily Poisson counts with the mean `rate`."""
    df = make_keys(n_series, length)
    return df.assign(y=np.random.default_rng(seed).poisson(rate, len(df)))


def make_single_series(values, freq="D", start="2022-01-03"):
    """Return the history of one series whose target is `values`. Its id, "odd", seeds the sampling of training rows."""
    times = pd.date_range(start, periods=len(values), freq=freq)
    return pd.DataFrame({"unique_id": "odd", "ds": times, "y": values})


def make_archived_weather():
    """Return a history in which `heat` has a slope of 2, and an archive of its forecasts for 1 to 7 days ahead.

    The errors of those forecasts have a standard deviation of 3.
    """
    rng = np.random.default_rng(0)
    df = make_flat_panel(1, 500, noise=0.01)
    heat = rng.normal(20, 5, 500)
    times = df["ds"].to_numpy()
    origin, offset = np.divmod(np.arange(490 * 7), 7)
    target = origin + offset + 1
    archive = {"cutoff": times[origin], "ds": times[target], "heat": heat[target] + rng.normal(0, 3, len(target))}
    return df.assign(heat=heat, y=df["y"] + 2 * heat)[:496], pd.DataFrame(archive)


def add_regions(df):
    """Return `df` with the column `region`: "north" for odd series numbers, and "south" for even ones."""
    series_number = df["unique_id"].str[1:].astype(int)
    return df.assign(region=np.where(series_number % 2, "north", "south"))


def trim_series_ends(df, seed=0):
    """Remove up to a third of the rows from the start, and 1 to 3 from the end, of each series but the first."""
    rng = np.random.default_rng(seed)
    first, *others = (rows for _, rows in df.groupby("unique_id"))
    trimmed = [rows.iloc[rng.integers(len(rows) // 3) : len(rows) - rng.integers(1, 4)] for rows in others]
    return pd.concat([first, *trimmed], ignore_index=True)


def make_gap_mask(df, share=0.1, seed=0):
    """Return a mask that selects each row with the probability `share`, except each series' first and last."""
    series = df.groupby("unique_id")
    is_interior = (series.cumcount() > 0) & (series.cumcount(ascending=False) > 0)
    return is_interior & (np.random.default_rng(seed).random(len(df)) < share)


def drop_random_rows(df, share=0.1, seed=0):
    """Return `df` without the rows that `make_gap_mask` selects."""
    return df[~make_gap_mask(df, share, seed)].reset_index(drop=True)


def split_horizon(df, horizon):
    """Return the history, the future table of each series' last `horizon` rows, and the targets of those rows."""
    is_holdout = df.groupby("unique_id").cumcount(ascending=False) < horizon
    history = df[~is_holdout].reset_index(drop=True)
    holdout = df[is_holdout].reset_index(drop=True)
    return history, holdout.drop(columns="y"), holdout["y"].to_numpy()


def get_forecast_matrix(forecast):
    """Return the `yhat` columns of a pandas or polars frame as [rows, columns]."""
    return np.column_stack([forecast[name].to_numpy() for name in forecast.columns if name.startswith("yhat")])


def assert_forecasts_close(actual, expected, rtol=1e-6):
    """Assert that the `yhat` columns of two forecasts are finite and equal within `rtol`. Keys are not compared."""
    actual_values = get_forecast_matrix(actual)
    expected_values = get_forecast_matrix(expected)
    assert np.isfinite(expected_values).all()
    atol = rtol * np.abs(expected_values).mean()
    np.testing.assert_allclose(actual_values, expected_values, rtol=rtol, atol=atol)


def compute_relative_error(forecast, truth):
    """Return the weighted absolute percentage error of `yhat` against the array `truth`, as a fraction."""
    return np.abs(forecast["yhat"].to_numpy() - truth).sum() / np.abs(truth).sum()
