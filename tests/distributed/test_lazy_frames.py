"""A partitioned history in a polars LazyFrame gives the same results as the history in memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import make_series, scale_days, scale_rows
from polars.testing import assert_frame_equal
from synthetic import KEYS, assert_forecasts_close, make_promoted_sales, split_horizon

from lagwise import (
    FileError,
    Forecaster,
    LagwiseWarning,
    ParameterError,
    UnsupportedOperationError,
    backtest,
    read,
)
from lagwise.distributed import lazy_frames
from lagwise.terms import Lags

pytestmark = pytest.mark.usefixtures("forced_partitioning")


def make_small_tables():
    """Return the history and the 7-day future table of 3 series with 100 rows each."""
    history, future, _ = split_horizon(make_promoted_sales(3, 107), 7)
    return pl.from_pandas(history), pl.from_pandas(future)


def select_first_steps(frame, step_count):
    return frame.filter(pl.int_range(pl.len()).over("unique_id") < step_count)


@pytest.mark.parametrize("row_count", [1500, 7000])
def test_partitioned_fit_equals_local_fit(fit_model, local_model, history, future, monkeypatch, row_count):
    monkeypatch.setattr(lazy_frames, "PARTITION_ROW_COUNT", row_count)
    model = fit_model(history.lazy())
    assert_forecasts_close(model.predict(future, level=[80]), local_model.predict(future, level=[80]), rtol=1e-4)
    expected_causes = local_model.explain(future).drop(KEYS)
    np.testing.assert_allclose(model.explain(future).select(expected_causes.columns), expected_causes, atol=0.05)
    with pytest.raises(UnsupportedOperationError, match="predict, explain"):
        model.simulate(future)


def test_partitioned_model_is_fitted_and_keeps_schema(history):
    history = history.rename({"y": "sold"})
    model = Forecaster(7).fit(history.lazy(), target_col="sold", missing="gap")
    assert model.is_fitted
    assert "partitioned history" in repr(model)
    assert "partitioned history" in model._repr_html_()
    assert "sold" in backtest(model, history, n_windows=1).forecasts.columns


@pytest.mark.parametrize(
    ("options", "fit_arguments", "parameter"),
    [
        ({"terms": [Lags(1)]}, {}, "terms"),
        ({"static": ["sky"]}, {}, "static"),
        ({}, {"weight_col": "price"}, "weight_col"),
        ({}, {"holiday_col": "sky"}, "holiday_col"),
        ({}, {"missing": "zero"}, "missing"),
        ({}, {"skip": True}, "skip"),
        ({}, {"aggregate": "mean"}, "aggregate"),
        ({}, {"archive": make_small_tables()[1]}, "archive"),
    ],
)
def test_partitioned_fit_rejects_in_memory_argument(history, options, fit_arguments, parameter):
    with pytest.raises(UnsupportedOperationError) as error:
        Forecaster(7, **options).fit(history.lazy(), **fit_arguments)
    assert error.value.parameter == parameter


def test_skip_is_independent_of_partition_boundaries(monkeypatch):
    monkeypatch.setattr(lazy_frames, "PARTITION_ROW_COUNT", 100)
    history, future = make_small_tables()
    forecasts = []
    for table in (history.lazy(), history):
        model = Forecaster(7, known=["promo"]).fit(table)
        with pytest.warns(LagwiseWarning, match=r"\b1 series.*'s00'"):
            forecasts.append(model.predict(future.tail(14), skip=True))
    assert_forecasts_close(*forecasts, rtol=1e-4)


@pytest.mark.parametrize(("horizon", "step_count"), [(None, 7), (3, 3), ("2d", 2)])
def test_make_future_frame_equals_local_keys(history, monkeypatch, horizon, step_count):
    monkeypatch.setattr(lazy_frames, "PARTITION_ROW_COUNT", 7000)
    keys = Forecaster(7).fit(history.lazy()).make_future_frame(horizon=horizon)
    assert_frame_equal(keys, Forecaster(7).fit(history).make_future_frame(horizon=horizon))
    assert keys.height == step_count * history["unique_id"].n_unique()


@pytest.mark.parametrize("known", [[], ["promo"]], ids=["no covariates", "known covariate"])
@pytest.mark.parametrize("method", ["predict", "explain"])
def test_horizon_selects_first_steps_of_full_result(monkeypatch, method, known):
    monkeypatch.setattr(lazy_frames, "PARTITION_ROW_COUNT", 100)
    history, future = make_small_tables()
    compute_result = getattr(Forecaster(7, known=known).fit(history.lazy()), method)
    tables = [future, select_first_steps(future, 3).lazy()] if known else [None]
    expected = select_first_steps(compute_result(tables[0]), 3)
    for table in tables:
        assert_frame_equal(compute_result(table, horizon=3), expected, rel_tol=1e-6, abs_tol=1e-4)


@pytest.mark.parametrize("method", ["predict", "explain", "make_future_frame"])
def test_horizon_rejects_value_above_fitted_horizon(method):
    model = Forecaster(7).fit(make_small_tables()[0].lazy())
    with pytest.raises(ParameterError) as error:
        getattr(model, method)(horizon=8)
    assert (error.value.parameter, error.value.value) == ("horizon", 8)


def test_fit_reports_missing_parquet_file(tmp_path):
    with pytest.raises(FileError, match=r"absent\.parquet"):
        Forecaster(7).fit(pl.scan_parquet(tmp_path / "absent.parquet"))


def test_read_reports_reason_for_invalid_parquet_directory(tmp_path):
    (tmp_path / "sales.parquet").write_text("unique_id,ds,y")
    with pytest.raises(FileError, match=r"Parquet: \w") as error:
        read(tmp_path)
    assert str(tmp_path) in str(error.value.value)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"detect_events": False},
        {"keep": ("2023-03-01", "2023-03-25")},
        {"keep": pl.DataFrame({"unique_id": ["1"], "start": ["2023-03-01"], "end": ["2023-03-25"]})},
        {"holidays": ["US", "FR", pl.DataFrame({"holiday": "fair", "ds": ["2022-05-05", "2023-03-28"]})]},
    ],
    ids=["default", "no detection", "kept range", "kept table", "holidays list"],
)
def test_partitioned_fit_with_events_equals_local_fit(options, monkeypatch):
    monkeypatch.setattr(lazy_frames, "PARTITION_ROW_COUNT", 900)
    parts = [make_series(end="2023-03-25", seed=seed, label=str(seed)) for seed in range(4)]
    parts[1] = scale_rows(parts[1], -5, None, 0.3)
    parts[2] = scale_rows(parts[2], -5, None, 3)
    parts[3] = scale_days(parts[3], lambda times: times.day == 1, 2)
    history = pl.from_pandas(pd.concat(parts))
    model = Forecaster(7, **options).fit(history.lazy())
    expected = Forecaster(7, **options).fit(history)
    assert_forecasts_close(model.predict(level=[80]), expected.predict(level=[80]), rtol=1e-4)
    expected_causes = expected.explain().drop(KEYS)
    np.testing.assert_allclose(model.explain().select(expected_causes.columns), expected_causes, atol=0.05)
    with pytest.raises(UnsupportedOperationError):
        model.get_events()
