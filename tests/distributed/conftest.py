"""A heterogeneous panel and its model, for comparing partitioned fits with fits in memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from synthetic import drop_random_rows, make_promoted_sales, make_sparse_counts, trim_series_ends

from lagwise import Forecaster
from lagwise.distributed import lazy_frames
from lagwise.models.automatic import series_selection


@pytest.fixture(scope="session")
def mixed_tables():
    """Return the history and the 7-day future table of 30 series of sales and 12 of sparse counts.

    The history is ragged and has gaps. Only s07 has the category "fog", s29 has a closed weekday, and s03 is short.
    """
    rng = np.random.default_rng(0)
    counts = make_sparse_counts(12, 450).assign(promo=0, unique_id=lambda df: "c" + df["unique_id"])
    df = pd.concat([make_promoted_sales(30, 450), counts], ignore_index=True)
    sky = np.where((df["unique_id"] == "s07") & (df.index % 3 == 0), "fog", rng.choice(["sun", "rain"], len(df)))
    df = df.assign(price=rng.uniform(2, 3, len(df)), sky=sky, ds=df["ds"].dt.date)
    df.loc[(df["unique_id"] == "s29") & (df.index % 7 == 0), "y"] = 0
    is_future = df["ds"] > df["ds"].max() - pd.Timedelta(days=7)
    history = drop_random_rows(trim_series_ends(df[~is_future]), 0.03)
    history = history[(history["unique_id"] != "s03") | (history.index % 400 > 300)]
    return pl.from_pandas(history), pl.from_pandas(df[is_future].drop(columns="y"))


@pytest.fixture
def history(mixed_tables):
    return mixed_tables[0]


@pytest.fixture
def future(mixed_tables):
    return mixed_tables[1]


@pytest.fixture
def fit_model():
    """Return a function that fits a new model, with holidays and every covariate of `history`, to a table."""
    return lambda df: Forecaster(7, holidays="US", known=["promo", "price", "sky"]).fit(df)


@pytest.fixture
def forced_partitioning(monkeypatch):
    """Partition every lazy frame, whatever its size."""
    monkeypatch.setattr(lazy_frames, "MAX_IN_MEMORY_ROW_COUNT", 0)


@pytest.fixture
def local_model(monkeypatch, fit_model, history):
    """Return the model fitted in memory. For the whole test, most series are outside the training sample."""
    monkeypatch.setattr(series_selection, "SAMPLE_SERIES_RANGE", (10, 10))
    return fit_model(history)
