"""Results have the caller's frame library, column names and dtypes."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from synthetic import KEYS, assert_forecasts_close, make_promoted_sales, make_sales, make_seasonal_panel, split_horizon

from lagwise import Forecaster, backtest, load
from lagwise.exceptions import DataError

METHODS = ["predict", "explain"]
TIMEZONES = ["UTC", "Europe/Berlin", "Asia/Kolkata", "America/New_York"]


def fit_and_predict(df, horizon=3, **column_names):
    return Forecaster(horizon).fit(df, **column_names).predict()


@pytest.fixture(scope="module")
def df():
    return make_sales(3, 60)


@pytest.fixture(scope="module")
def expected(df):
    return fit_and_predict(df)


@pytest.mark.parametrize("method", METHODS)
def test_result_keeps_library_and_column_names(as_frame, df, expected, method):
    table = as_frame(df.set_axis(["store", "day", "units sold"], axis=1))
    model = Forecaster(3).fit(table, id_col="store", time_col="day", target_col="units sold")
    result = getattr(model, method)()
    assert type(result) is type(table)
    assert list(result.columns)[:3] == ["store", "day", "yhat"]
    assert_forecasts_close(result, expected)


def test_predict_returns_only_keys_and_forecasts(as_frame):
    history, future, _ = split_horizon(make_promoted_sales(), 7)
    result = Forecaster(7, known=["promo"]).fit(as_frame(history)).predict(as_frame(future))
    assert list(result.columns) == [*KEYS, "yhat"]


@pytest.mark.parametrize("method", METHODS)
def test_history_without_id_is_one_series(as_frame, method):
    history = make_sales(1, 60)
    result = getattr(Forecaster(3).fit(as_frame(history[["ds", "y"]])), method)()
    assert list(result.columns)[:2] == ["ds", "yhat"]
    assert "unique_id" not in result.columns
    assert_forecasts_close(result, fit_and_predict(history))


def test_future_table_of_one_series_needs_no_id(as_frame):
    history, future, _ = split_horizon(make_promoted_sales(1), 7)
    model = Forecaster(7, known=["promo"]).fit(as_frame(history.drop(columns="unique_id")))
    result = model.predict(as_frame(future.drop(columns="unique_id")))
    assert list(result.columns) == ["ds", "yhat"]
    assert list(result["ds"]) == list(future["ds"])


@pytest.mark.parametrize("dtype", ["int64", "int16", "uint32", "Int64", "object", "string", "category"])
def test_result_keeps_pandas_id_dtype(df, dtype):
    ids = df["unique_id"].str[1:].astype(int) if "int" in dtype.lower() else df["unique_id"]
    table = df.assign(unique_id=ids.astype(dtype))
    result = fit_and_predict(table)
    assert result["unique_id"].dtype == table["unique_id"].dtype
    assert list(result["unique_id"]) == list(ids.drop_duplicates().repeat(3))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt8, pl.String, pl.Categorical, pl.Enum(["0", "1", "2"])], ids=str)
def test_result_keeps_polars_id_dtype(df, dtype):
    table = pl.from_pandas(df).with_columns(pl.col("unique_id").str.slice(2).cast(dtype))
    result = fit_and_predict(table)
    assert result.schema["unique_id"] == table.schema["unique_id"]
    assert result["unique_id"].cast(pl.String).to_list() == list("000111222")


def test_unused_id_categories_are_not_series(df, expected):
    dtype = pd.CategoricalDtype(["gone", "s00", "s01", "s02", "unopened"])
    result = fit_and_predict(df.astype({"unique_id": dtype}))
    assert result["unique_id"].dtype == dtype
    assert_forecasts_close(result, expected)


def test_id_category_order_keeps_series(df, expected):
    result = fit_and_predict(df.astype({"unique_id": pd.CategoricalDtype(["s02", "s00", "s01"])}))
    assert_forecasts_close(result.astype({"unique_id": str}).sort_values(KEYS), expected)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_result_keeps_time_unit(as_frame, df, expected, unit):
    table = as_frame(df.assign(ds=df["ds"].dt.as_unit(unit)))
    result = fit_and_predict(table)
    assert result["ds"].dtype == table["ds"].dtype
    assert list(result["ds"]) == list(expected["ds"])


def test_result_keeps_polars_date_dtype(df, expected):
    result = fit_and_predict(pl.from_pandas(df).cast({"ds": pl.Date}))
    assert result.schema["ds"] == pl.Date
    assert result["ds"].to_list() == list(expected["ds"].dt.date)
    assert_forecasts_close(result, expected)


@pytest.mark.parametrize("timezone", TIMEZONES)
@pytest.mark.parametrize(("freq", "length", "horizon"), [("h", 480, 48), ("D", 14, 14)], ids=["hours", "days"])
def test_result_keeps_timezone_across_dst(as_frame, timezone, freq, length, horizon):
    # New York's DST transition is on 14 March, in the history; Berlin's is on the 28th, in the forecast.
    start = pd.Timestamp("2021-03-07", tz=timezone)
    history, future, _ = split_horizon(make_seasonal_panel(2, length + horizon, freq, start=start), horizon)
    table = as_frame(history)
    result = fit_and_predict(table, horizon)
    assert result["ds"].dtype == table["ds"].dtype
    assert list(result["ds"]) == list(as_frame(future)["ds"])


def test_repeated_dst_hour_is_not_duplicate(as_frame):
    start = pd.Timestamp("2021-10-20", tz="Europe/Berlin")
    history, future, _ = split_horizon(make_seasonal_panel(1, 400, "h", 24, start=start), 24)
    assert list(fit_and_predict(as_frame(history), 24)["ds"]) == list(future["ds"])


@pytest.mark.parametrize("dtype", ["int32", "int64", "Int64", "float32", "Float64"])
def test_forecast_is_independent_of_target_dtype(df, dtype):
    rounded = df.assign(y=df["y"].round())
    assert_forecasts_close(fit_and_predict(rounded.astype({"y": dtype})), fit_and_predict(rounded))


@pytest.mark.parametrize(("ids", "sorted_ids"), [([10, 9, 100], [9, 10, 100]), (["b", "c", "a"], ["a", "b", "c"])])
def test_result_is_sorted_by_id_then_time(as_frame, df, expected, ids, sorted_ids):
    renamed = df.assign(unique_id=df["unique_id"].map(dict(zip(["s00", "s01", "s02"], ids, strict=True))))
    result = fit_and_predict(as_frame(renamed.sample(frac=1, random_state=0)))
    assert list(result["unique_id"]) == [name for name in sorted_ids for _ in range(3)]
    assert list(result["ds"]) == list(expected["ds"])


@pytest.mark.parametrize("method", METHODS)
def test_future_table_accepts_any_row_order(as_frame, method):
    history, future, _ = split_horizon(make_promoted_sales(), 7)
    call_method = getattr(Forecaster(7, known=["promo"]).fit(as_frame(history)), method)
    result = call_method(as_frame(future.sample(frac=1, random_state=0)))
    assert [list(result[key]) for key in KEYS] == [list(future[key]) for key in KEYS]
    assert_forecasts_close(result, call_method(as_frame(future)))


def test_future_table_accepts_other_time_unit(as_frame):
    history, future, _ = split_horizon(make_promoted_sales(), 7)
    model = Forecaster(7, known=["promo"]).fit(as_frame(history))
    assert_forecasts_close(
        model.predict(as_frame(future.assign(ds=future["ds"].dt.as_unit("ms")))), model.predict(as_frame(future))
    )


def test_pandas_index_is_ignored(df, expected):
    result = fit_and_predict(df.set_axis([5] * len(df)))
    assert list(result.index) == list(range(9))
    assert_forecasts_close(result, expected)


def test_input_frames_are_not_mutated():
    history, future = (part.sample(frac=1, random_state=0) for part in split_horizon(make_promoted_sales(), 7)[:2])
    history_before = history.copy()
    future_before = future.copy()
    model = Forecaster(7, known=["promo"]).fit(history)
    model.predict(future)
    model.explain(future)
    pd.testing.assert_frame_equal(history, history_before)
    pd.testing.assert_frame_equal(future, future_before)


def test_column_without_role_is_listed_as_unused(as_frame, df, expected):
    model = Forecaster(3).fit(as_frame(df.assign(revenue=df["y"] * 2, note="checked")))
    assert sorted(model.summary().unused) == ["note", "revenue"]
    assert "revenue" in str(model.summary())
    assert_forecasts_close(model.predict(), expected)


def test_column_with_role_is_not_listed_as_unused():
    assert Forecaster(7, known=["promo"]).fit(make_promoted_sales()).summary().unused == ()


def test_model_is_unaffected_by_frame_mutation():
    history, _, _ = split_horizon(make_promoted_sales(2, 80).astype({"promo": float}), 3)
    history.index += 5
    model = Forecaster(3, known=["promo"]).fit(history)
    before = model.history().copy()
    history.loc[:, ["y", "promo"]] = 0.0
    pd.testing.assert_frame_equal(model.history(), before)
    assert history.index[0] == 5


def test_decimal_covariate_is_numeric():
    table = make_promoted_sales(1, 100)
    table["promo"] = (np.arange(100) % 9 / 4).tolist()
    decimal_table = table.assign(promo=table["promo"].map(Decimal))
    actual, expected = (
        Forecaster(3, known=["promo"]).fit(t[:97]).predict(t[97:].drop(columns="y")) for t in (decimal_table, table)
    )
    assert_forecasts_close(actual, expected)


def test_to_timestamps_rejects_dateutil_timezone():
    table = pd.DataFrame({"ds": pd.date_range("2024", periods=9, tz="dateutil/UTC"), "y": 1.0})
    with pytest.raises(DataError, match="dateutil") as error:
        Forecaster(3).fit(table)
    assert (error.value.parameter, error.value.value) == ("df", "ds")


def test_float16_columns_match_float32():
    history = make_promoted_sales(2, 200).eval("y = 100 * y").astype({"y": "float16", "promo": "float16"})
    histories = history, history.astype({"y": "float32", "promo": "float32"})
    assert_forecasts_close(*(Forecaster(5, past=["promo"]).fit(table).predict() for table in histories))


@pytest.mark.parametrize("freq", ["h", "D", "W", "W-WED", "M", "Q-NOV", "Y"])
def test_pandas_periods_are_labeled_by_start(freq):
    periods = pd.period_range("2001-02-03", periods=44, freq=freq)
    table = pd.DataFrame({"ds": periods, "y": np.linspace(5, 9, 44), "price": np.arange(44) % 5})
    model = Forecaster(3, known=["price"]).fit(table[:40]).update(table[40:41])
    assert model.predict(table[41:])["ds"].tolist() == periods[41:].start_time.tolist()


def test_pyarrow_table_matches_pandas(tmp_path):
    table = make_promoted_sales(2, 110).assign(
        sky=lambda rows: np.where(rows["ds"].dt.day % 3, "sun", "rain"), region="north"
    )
    history = table[table["ds"] < "2021-04-10"]
    results = []
    for convert in (pd.DataFrame.copy, pa.Table.from_pandas):
        model = Forecaster(5, known=["promo", "sky"], static=["region"]).fit(convert(history))
        model.update(convert(table[table["ds"] == "2021-04-10"])).save(tmp_path / "model.lagwise")
        future = convert(table)
        results.append(
            [
                model.predict(future, level=[80]),
                model.explain(future),
                model.totals(future, by=["region"]),
                model.simulate(future, 3),
                model.fitted(),
                model.coefficients(),
                backtest(model, convert(history), n_windows=1).forecasts,
            ]
        )
        assert len(load(tmp_path / "model.lagwise").predict(future)) == 10
    for expected, actual in zip(*results, strict=True):
        pd.testing.assert_frame_equal(actual.to_pandas(), expected, check_dtype=False)
