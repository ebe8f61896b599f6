"""`keep=` and `detect_events=False` overrule event detection in every entry point."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import compute_level_ratios, list_events, make_series, scale_days, scale_rows, set_rows
from sklearn.base import clone
from synthetic import assert_forecasts_close

from lagwise import DataError, Forecaster, ParameterError, backtest, load

# Outliers on 2021-04-14 and 2021-07-23, in the rows 100 and 200.
HISTORY = scale_rows(scale_rows(make_series(), 100, 101, 6), 200, 201, 6)
PANEL = pd.concat([HISTORY, HISTORY.assign(unique_id="b")], ignore_index=True)
KEEP_TABLE = pd.DataFrame({"start": pd.to_datetime(["2021-07-20"]), "end": pd.to_datetime(["2021-07-25"])})
# Each leaves the outlier in row 200 as it is.
OPTIONS = {
    "text": {"keep": "2021-07-23"},
    "date": {"keep": date(2021, 7, 23)},
    "timestamp": {"keep": pd.Timestamp("2021-07-23")},
    "datetime64": {"keep": np.datetime64("2021-07-23")},
    "pair": {"keep": ("2021-07-01", "2021-07-23")},
    "list": {"keep": ["2020-01-01", (date(2021, 7, 23), "2030-01-01")]},
    "pandas table": {"keep": KEEP_TABLE},
    "polars table": {"keep": pl.from_pandas(KEEP_TABLE)},
    "no detection": {"detect_events": False},
}
parametrize_options = pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)


def assert_second_outlier_is_kept(model):
    assert list_events(model, HISTORY) == ([("outlier", 100, 100)] if model.detect_events else [])


@parametrize_options
def test_keep_applies_to_fit_clone_and_loaded_model(options, tmp_path):
    model = clone(Forecaster(7, **options)).fit(HISTORY)
    assert_second_outlier_is_kept(model)
    model.save(tmp_path / "model.lagwise")
    loaded = load(tmp_path / "model.lagwise")
    assert_forecasts_close(loaded.predict(), model.predict())
    assert_second_outlier_is_kept(clone(loaded).fit(HISTORY))


@parametrize_options
def test_keep_applies_to_update_of_loaded_model(options, tmp_path):
    Forecaster(7, **options).fit(HISTORY[:195]).save(tmp_path / "model.lagwise")
    assert_second_outlier_is_kept(load(tmp_path / "model.lagwise").update(HISTORY[195:210]))


@pytest.mark.parametrize("options", [{"keep": ("2021-10-01", "2021-12-31")}, {"detect_events": False}], ids=str)
def test_keep_applies_to_backtest(options):
    df = scale_rows(make_series(), 288, None, 3)
    forecasts = backtest(Forecaster(7, **options), df, n_windows=2, step=1).forecasts
    expected = Forecaster(7, **options).fit(df[:292]).predict()
    assert_forecasts_close(forecasts[forecasts["cutoff"] == df["ds"][291]][["yhat"]], expected)
    assert not np.allclose(expected["yhat"], Forecaster(7).fit(df[:292]).predict()["yhat"], rtol=0.05)


def test_keep_list_of_two_times_is_not_range():
    assert len(Forecaster(7, keep=["2021-04-01", "2021-08-01"]).fit(HISTORY).get_events()) == 2


@pytest.mark.parametrize("id_cols", [["unique_id"], ["unique_id", "item"]])
def test_keep_rows_of_get_events_apply_to_their_series(as_frame, id_cols):
    df = as_frame(PANEL.assign(item=3))
    events = Forecaster(7).fit(df, id_col=id_cols).get_events()
    remaining = Forecaster(7, keep=events[:3]).fit(df, id_col=id_cols).get_events()
    assert list(zip(remaining["unique_id"], remaining["start"], strict=True)) == [("b", HISTORY["ds"][200])]


def test_keep_table_without_ids_applies_to_all_series():
    assert Forecaster(7, keep=KEEP_TABLE).fit(PANEL).get_events()["start"].tolist() == [HISTORY["ds"][100]] * 2


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2021-03-01", periods=300, freq="h", tz="Europe/Berlin"),
        pd.date_range("2021-01-01", periods=300, freq="D", tz="Asia/Tokyo"),
        pd.date_range("2021-01-01", periods=300, freq="B"),
        pd.date_range("2015-01-01", periods=300, freq="W-SUN"),
        pd.date_range("2000-01-01", periods=300, freq="ME"),
        10 * np.arange(300),
    ],
    ids=["zoned hours", "zoned days", "business days", "weeks", "month ends", "steps"],
)
def test_keep_all_rows_of_get_events_leaves_none(as_frame, times):
    df = pd.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(100, 3, 300)})
    df = as_frame(scale_rows(set_rows(scale_rows(df, 60, 61, 10), 100, 101, -9999), 150, 160, 0))
    events = Forecaster(3).fit(df).get_events()
    assert len(events) == 3
    assert len(Forecaster(3, keep=events).fit(df).get_events()) == 0


@pytest.mark.parametrize(("end", "factor"), [(None, 2), (280, 0.4), (None, 0), (270, 0)])
def test_keep_row_of_change_leaves_no_event(end, factor):
    df = scale_rows(make_series(), 260, end, factor)
    events = Forecaster(7).fit(df).get_events()
    assert len(events) == 1
    assert Forecaster(7, keep=events).fit(df).get_events().empty


def test_keep_date_includes_its_hours():
    df = scale_rows(make_series(24 * 30, "h"), 24 * 20 + 23, 24 * 21, 6)
    assert Forecaster(3, keep="2021-01-24").fit(df).get_events().empty
    assert len(Forecaster(3, keep="2021-01-24 22:00").fit(df).get_events()) == 1


def test_keep_one_of_two_sentinels():
    df = set_rows(set_rows(make_series(), 100, 101, 9999), 200, 201, 9999)
    assert list_events(Forecaster(7, keep="2021-07-23").fit(df), df) == [("sentinel", 100, 100)]


def test_keep_empty_table_changes_nothing(as_frame, tmp_path):
    empty = Forecaster(7).fit(as_frame(make_series())).get_events()
    for keep in (empty, []):
        model = Forecaster(7, keep=keep).fit(HISTORY)
        model.save(tmp_path / "model.lagwise")
        assert len(load(tmp_path / "model.lagwise").get_events()) == 2


@pytest.mark.parametrize(
    ("keep", "error_type"),
    [
        ("yesterday", ParameterError),
        (5, ParameterError),
        (True, ParameterError),
        ({"start": "2021-02-01"}, ParameterError),
        (("2021-03-01", "2021-02-01"), ParameterError),
        (("2021-01-01", "2021-02-01", "2021-03-01"), ParameterError),
        (("2021-01-01", None), ParameterError),
        (KEEP_TABLE.assign(end=pd.NaT), ParameterError),
        (KEEP_TABLE.drop(columns="end"), DataError),
    ],
    ids=["text", "number", "bool", "dict", "reversed", "triple", "open", "null end", "no end"],
)
def test_keep_invalid_value_raises(keep, error_type):
    with pytest.raises(error_type) as error:
        Forecaster(7, keep=keep).fit(HISTORY)
    assert error.value.parameter == "keep"


@pytest.mark.parametrize("value", [None, 0, "no"])
def test_detect_events_invalid_value_raises(value):
    with pytest.raises(ParameterError) as error:
        Forecaster(7, detect_events=value)
    assert (error.value.parameter, error.value.value) == ("detect_events", value)


def test_detect_events_false_still_learns_calendar_effects():
    df = scale_days(make_series(end="2023-03-25"), lambda times: times.day == 1, 2)
    model = Forecaster(7, detect_events=False).fit(df)
    assert model.summary().facts["Events"] == "not detected"
    assert compute_level_ratios(model.predict())["2023-04-01"] == pytest.approx(2, rel=0.1)


def test_keep_does_not_alias_list_argument():
    keep = ["2021-07-23"]
    model = Forecaster(7, keep=keep)
    keep.clear()
    model.keep.clear()
    model.get_params()["keep"].clear()
    assert model.keep == ["2021-07-23"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"detect_events": False}, "detect_events=False"),
        ({"keep": ("2021-07-01", "2021-07-23")}, "keep=('2021-07-01', '2021-07-23')"),
        ({"keep": KEEP_TABLE}, "keep=<table>"),
    ],
)
def test_repr_shows_detection_options(options, expected, tmp_path):
    model = Forecaster(7, **options)
    assert repr(model) == f"Forecaster(horizon=7, {expected})"
    model.fit(HISTORY).save(tmp_path / "model.lagwise")
    assert repr(load(tmp_path / "model.lagwise")).startswith(f"Forecaster(horizon=7, {expected})\n")
