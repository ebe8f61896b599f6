"""Matching a future table to the fitted horizon, and skipping the series that cannot be forecast."""

import numpy as np
import pandas as pd
import pytest
from synthetic import assert_forecasts_close, make_promoted_sales, make_sales, split_horizon

from lagwise import Forecaster, LagwiseWarning
from lagwise.exceptions import DataError, ParameterError

HISTORY, FUTURE, _ = split_horizon(make_promoted_sales(3, 107), 7)  # `FUTURE` is from 2021-04-14 to 2021-04-20.
ROW_MASK = (FUTURE["unique_id"] == "s01") & (FUTURE["ds"] == "2021-04-16")

# The future table, the error's value, and substrings of its message.
INVALID_FUTURE_TABLES = {
    "no rows": (FUTURE.iloc[:0], None, []),
    "no id column": (FUTURE.drop(columns="unique_id"), "unique_id", ["unique_id"]),
    "no time column": (FUTURE.drop(columns="ds"), "ds", ["ds"]),
    "no known column": (FUTURE.drop(columns="promo"), "promo", ["promo"]),
    "missing row": (FUTURE[~ROW_MASK], "s01", ["s01", "2021-04-16"]),
    "missing series": (FUTURE[FUTURE["unique_id"] != "s01"], "s01", ["s01"]),
    "unknown series": (pd.concat([FUTURE, FUTURE.iloc[:7].assign(unique_id="s99")]), "s99", ["s99"]),
    "duplicate keys": (pd.concat([FUTURE, FUTURE[ROW_MASK]]), "s01", ["s01", "2021-04-16"]),
    "too short": (FUTURE[FUTURE["ds"] < "2021-04-20"], "s00", ["2021-04-20"]),
    "too late": (FUTURE.assign(ds=FUTURE["ds"] + pd.Timedelta(days=7)), "s00", ["2021-04-"]),
    "misaligned times": (FUTURE.assign(ds=FUTURE["ds"] + pd.Timedelta(hours=5)), "s00", ["2021-04-14"]),
    "null time": (FUTURE.assign(ds=FUTURE["ds"].mask(ROW_MASK)), "ds", ["row 10"]),
    "null known value": (FUTURE.assign(promo=FUTURE["promo"].mask(ROW_MASK)), "s01", ["promo", "s01", "2021-04-16"]),
    "unparsable known value": (FUTURE.assign(promo="maybe"), "maybe", ["promo"]),
    "varying column without a role": (FUTURE.assign(discount=np.arange(len(FUTURE))), "discount", ["discount"]),
}


@pytest.fixture(scope="module")
def model():
    return Forecaster(7, known=["promo"]).fit(HISTORY)


@pytest.mark.parametrize("method", ["predict", "explain"])
@pytest.mark.parametrize(("future", "value", "substrings"), INVALID_FUTURE_TABLES.values(), ids=INVALID_FUTURE_TABLES)
def test_forecast_rejects_invalid_future_table(as_frame, model, method, future, value, substrings):
    with pytest.raises(DataError) as error:
        getattr(model, method)(as_frame(future))
    assert (error.value.parameter, error.value.value) == ("future", value)
    assert [substring for substring in substrings if substring not in str(error.value)] == []


@pytest.mark.parametrize("method", ["predict", "explain"])
def test_known_columns_require_future_table(model, method):
    with pytest.raises(ParameterError, match="promo") as error:
        getattr(model, method)()
    assert error.value.parameter == "future"


def test_constant_future_column_needs_no_role(model):
    assert_forecasts_close(model.predict(FUTURE.assign(region="north")), model.predict(FUTURE))


def test_incomplete_series_are_rejected_or_skipped():
    history, future, _ = split_horizon(make_promoted_sales(5, 100), 7)
    history.loc[history["unique_id"] == "s04", "y"] = np.nan
    with pytest.raises(DataError, match=r"'s04'.*skip=True") as error:
        Forecaster(7, known=["promo"]).fit(history)
    assert (error.value.parameter, error.value.value) == ("df", "s04")
    model = Forecaster(7, known=["promo"]).fit(history.dropna())
    complete_forecast = model.predict(future[:28])
    with pytest.raises(DataError, match=r"'s00'.*skip=True") as error:
        model.predict(future[1:28])
    assert (error.value.parameter, error.value.value) == ("future", "s00")
    with pytest.warns(LagwiseWarning) as caught:
        forecast = model.predict(future[1:].drop(index=range(14, 21)), skip=True)
    assert {(warning.message.parameter, warning.message.value) for warning in caught} == {
        ("skip", "s00"),
        ("skip", "s04"),
    }
    assert sorted(model.skipped) == ["s00", "s02", "s04"]
    assert_forecasts_close(forecast, complete_forecast.query("unique_id in ['s01', 's03']"))


def test_discontinued_series_is_reported_or_skipped():
    history = make_sales(3, 100).drop(index=range(150, 200))
    with pytest.warns(LagwiseWarning, match=r"'s01'.*skip=True"):
        assert Forecaster(7).fit(history).predict()["ds"][7] == pd.Timestamp("2021-02-23")
    model = Forecaster(7).fit(history, skip=True)
    with pytest.warns(LagwiseWarning, match="discontinued"):
        assert set(model.predict()["unique_id"]) == {"s00", "s02"}
    assert model.skipped == {"s01": "discontinued"}


def make_plan(history, start, periods, freq="D"):
    times = pd.DataFrame({"ds": pd.date_range(start, periods=periods, freq=freq)})
    plan = history[["unique_id"]].drop_duplicates().merge(times, how="cross")
    return plan.assign(promo=(plan["ds"].dt.day % 3 == 0).astype(float))


def test_predict_ignores_rows_outside_horizon(as_frame, model):
    later = make_plan(HISTORY, "2021-04-21", 20).assign(promo=np.nan)
    future = pd.concat([later, later, HISTORY.drop(columns="y"), FUTURE])
    assert_forecasts_close(model.predict(as_frame(future)), model.predict(FUTURE))


@pytest.mark.parametrize("date", ["2021-04-14", "2021-04-16", "2021-04-20"])
@pytest.mark.parametrize("start", ["2021-03-01", "2021-04-14"])
def test_predict_names_row_missing_from_longer_table(model, start, date):
    future = make_plan(HISTORY, start, 90)
    with pytest.raises(DataError, match=date) as error:
        model.predict(future[(future["ds"] != date) | (future["unique_id"] != "s02")])
    assert error.value.value == "s02"


@pytest.mark.parametrize("day_count", [-1, 1])
def test_predict_rejects_shifted_table(model, day_count):
    with pytest.raises(DataError):
        model.predict(FUTURE.assign(ds=FUTURE["ds"] + pd.Timedelta(days=day_count)))


def test_predict_rejects_table_of_higher_frequency(model):
    with pytest.raises(DataError, match="2021-04-14 06:00"):
        model.predict(make_plan(HISTORY, "2021-04-14", 40, "6h"))


def test_predict_ignores_closed_periods():
    model = Forecaster(7, known=["promo"]).fit(HISTORY[HISTORY["ds"].dt.day_of_week < 5])
    future = make_plan(HISTORY, "2021-04-14", 12)
    pd.testing.assert_frame_equal(model.predict(future), model.predict(future[future["ds"].dt.day_of_week < 5]))


def test_predict_warns_about_remarks(as_frame, model):
    with pytest.warns(LagwiseWarning, match="remarks"):
        forecast = model.predict(as_frame(FUTURE.assign(remarks=np.where(ROW_MASK, "check stock", None))))
    assert_forecasts_close(forecast, model.predict(FUTURE))


@pytest.mark.parametrize("start", ["2021-04-10", "2021-04-12", "2021-04-14"])
def test_predict_starts_after_absent_rows_of_one_series(start):
    history = HISTORY[(HISTORY["unique_id"] != "s01") | (HISTORY["ds"] < "2021-04-10")]
    future = pd.concat([FUTURE[FUTURE["unique_id"] != "s01"], make_plan(history.query("unique_id == 's01'"), start, 7)])
    forecast = Forecaster(7, known=["promo"]).fit(history).predict(future)
    assert forecast.query("unique_id == 's01'")["ds"].tolist() == pd.date_range(start, periods=7).tolist()


@pytest.mark.parametrize("missing", ["gap", "zero"])
def test_predict_starts_after_recurring_gap(missing):
    history = HISTORY[~HISTORY["ds"].dt.day.isin([14, 15])]
    model = Forecaster(7, known=["promo"]).fit(history, missing=missing)
    with pytest.warns(LagwiseWarning, match="skips 2 periods"):
        assert model.predict(make_plan(history, "2021-04-16", 7))["ds"].min() == pd.Timestamp("2021-04-16")
    with pytest.raises(DataError, match="2021-04-14"):
        model.predict(make_plan(history, "2021-04-17", 7))


def test_null_category_requires_nulls_in_history(as_frame):
    history = HISTORY.assign(promo=np.where(HISTORY["promo"], "flyer", "none"))
    future = make_plan(history, "2021-04-14", 9)
    future["promo"] = np.where(future["ds"] == "2021-04-17", None, "flyer")
    with pytest.raises(DataError, match="2021-04-17"):
        Forecaster(7, known=["promo"]).fit(history).predict(as_frame(future))
    history["promo"] = history["promo"].replace("none", None)
    assert len(Forecaster(7, known=["promo"]).fit(history).predict(as_frame(future))) == 21
