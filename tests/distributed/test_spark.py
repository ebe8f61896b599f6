"""A partitioned history on Spark gives the same results as the history in memory."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from synthetic import KEYS, assert_forecasts_close, make_promoted_sales, make_seasonal_panel

import lagwise
from lagwise import DataError, Forecaster, ParameterError

pyspark = pytest.importorskip("pyspark")
pyspark_sql = pytest.importorskip("pyspark.sql")
pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark requires Java")

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
PARTITION_ROW_COUNT_PATH = "lagwise.distributed.spark.PARTITION_ROW_COUNT"
SESSION_OPTIONS = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "3", "spark.driver.host": "127.0.0.1"}


@pytest.fixture(scope="module")
def session():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
        monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        master = os.environ.get("SPARK_MASTER", "local[2,3]")  # Two threads, and three attempts for each task.
        with pyspark_sql.SparkSession.builder.master(master).config(map=SESSION_OPTIONS).getOrCreate() as session:
            yield session


def to_spark(session, table):
    return session.createDataFrame(table.to_arrow(compat_level=pl.CompatLevel.oldest()))


def collect_sorted(result):
    """Return the Spark DataFrame `result` as a polars frame that is sorted by its keys."""
    return pl.DataFrame(result.toArrow()).sort(KEYS)


@pytest.mark.parametrize(("row_count", "input_partition_count"), [(2500, 5), (10**6, 1)])
def test_predict_is_independent_of_partitioning(
    session, fit_model, history, future, monkeypatch, row_count, input_partition_count
):
    monkeypatch.setattr(PARTITION_ROW_COUNT_PATH, row_count)
    model = fit_model(to_spark(session, history).repartition(input_partition_count))
    forecast = collect_sorted(model.predict(to_spark(session, future), level=[80]))
    expected = fit_model(history).predict(future, level=[80])
    assert forecast.select(KEYS).equals(expected.select(KEYS))
    assert_forecasts_close(forecast, expected, rtol=1e-4)


def test_documented_example_runs(session, tmp_path):
    table = pl.from_pandas(make_promoted_sales(3, 128)).cast({"ds": pl.Date})
    is_future = pl.col("ds") > pl.col("ds").max() - pl.duration(days=28)
    table.filter(~is_future).write_parquet(tmp_path / "sales" / "0.parquet", mkdir=True)
    table.filter(is_future).drop("y").write_parquet(tmp_path / "plan" / "0.parquet", mkdir=True)
    page = (DOCS_DIRECTORY / "production.md").read_text(encoding="utf-8")
    example = page.split("```text\n")[1].split("```")[0]
    exec(re.sub(r'"(\w+/)"', rf'"{tmp_path.as_posix()}/\1"', example), {"lagwise": lagwise, "spark": session})
    assert pl.read_parquet(tmp_path / "forecast" / "*.parquet")["yhat"].is_finite().sum() == 3 * 28


def test_explain_is_correct_after_task_retry(session, fit_model, history, future, tmp_path):
    marker_path = tmp_path / "failed"

    def fail_first_attempt(batches):
        context = pyspark.TaskContext.get()
        if context.partitionId() == context.attemptNumber() == 0:
            marker_path.touch()
            raise OSError("Simulated disk failure")
        yield from batches

    spark_history = to_spark(session, history)
    model = fit_model(spark_history.mapInArrow(fail_first_attempt, spark_history.schema))
    causes = collect_sorted(model.explain(to_spark(session, future)))
    expected = fit_model(history).explain(future).drop(KEYS)
    assert marker_path.exists()
    np.testing.assert_allclose(causes.select(expected.columns), expected, atol=0.05)


def test_make_future_frame_and_horizon_equal_local_results(session, monkeypatch):
    monkeypatch.setattr(PARTITION_ROW_COUNT_PATH, 150)
    history = pl.from_pandas(make_promoted_sales(4, 100)).cast({"ds": pl.Date})
    model = Forecaster(7, known=["promo"]).fit(to_spark(session, history))
    local_model = Forecaster(7, known=["promo"]).fit(history)
    keys = model.make_future_frame()
    first_keys = model.make_future_frame(horizon=3)
    local_first_keys = local_model.make_future_frame(horizon=3)
    assert_frame_equal(collect_sorted(keys), local_model.make_future_frame())
    assert_frame_equal(collect_sorted(first_keys), local_first_keys)

    local_future = local_model.make_future_frame().with_columns(promo=1)
    forecast = collect_sorted(model.predict(keys.selectExpr("*", "1 AS promo"), horizon=3, level=[80]))
    expected = local_first_keys.join(local_model.predict(local_future, level=[80]), on=KEYS).sort(KEYS)
    assert_frame_equal(forecast, expected, rel_tol=1e-4)
    causes = collect_sorted(model.explain(first_keys.selectExpr("*", "1 AS promo"), horizon=3))
    expected_causes = local_first_keys.join(local_model.explain(local_future), on=KEYS).sort(KEYS)
    assert_frame_equal(causes.select(expected_causes.columns), expected_causes, abs_tol=0.05)

    for method in (model.make_future_frame, model.predict, model.explain):
        with pytest.raises(ParameterError) as error:  # Raised on the driver, before the result is computed.
            method(horizon=8)
        assert (error.value.parameter, error.value.value) == ("horizon", 8)


def test_predict_keeps_timestamps_in_session_timezone(session):
    history = pl.from_pandas(make_seasonal_panel(2, 24 * 20, "h", period=24))
    history = history.with_columns(pl.col("ds").dt.cast_time_unit("us").dt.replace_time_zone("Asia/Tokyo"))
    session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    forecast = collect_sorted(Forecaster(6).fit(to_spark(session, history)).predict())
    expected = Forecaster(6).fit(history).predict()
    assert forecast["ds"].dt.epoch().equals(expected["ds"].dt.epoch())
    np.testing.assert_allclose(forecast["yhat"], expected["yhat"], rtol=1e-4)


def test_fit_raises_executor_error_on_driver(session, history):
    with pytest.raises(DataError) as error:
        Forecaster(7, known=["discount"]).fit(to_spark(session, history))
    assert (error.value.parameter, error.value.value) == ("known", "discount")
