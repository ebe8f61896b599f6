"""The table of `get_events`, and how the other views of the history show events."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import EVENT_COLUMNS, compute_level_ratios, make_series, scale_days, scale_rows, set_rows

from lagwise import DataError, Forecaster, NotFittedError, load
from lagwise.terms import Lags

# An outlier in row 100, and a shift to twice the level from row 250.
HISTORY = scale_rows(scale_rows(make_series(), 100, 101, 6), 250, None, 2)
TIME_COLUMNS = {
    "naive": HISTORY["ds"],
    "zoned": HISTORY["ds"].dt.tz_localize("America/New_York"),
    "dates": HISTORY["ds"].dt.date,
    "steps": 1000 + 5 * HISTORY.index,
}


@pytest.fixture(scope="module")
def panel_model():
    """Return the model of a clean series "b" between two that have events. "c" is short, so it has its own batch."""
    short = set_rows(make_series(80, start="2021-08-12", seed=2, label="c"), 50, 51, -999)
    return Forecaster(7).fit(pd.concat([short, make_series(seed=1, label="b"), HISTORY]))


@pytest.mark.parametrize("time_type", TIME_COLUMNS)
def test_get_events_has_types_of_history(as_frame, time_type):
    df = as_frame(HISTORY.assign(ds=TIME_COLUMNS[time_type]))
    model = Forecaster(7).fit(df)
    events = model.get_events()
    times = model.history()["ds"]
    assert type(events) is type(df)
    assert list(events.columns) == ["unique_id", *EVENT_COLUMNS]
    assert list(events["kind"]) == ["outlier", "level_shift"]
    for name in ("start", "end"):
        assert events[name].dtype == times.dtype
        assert list(events[name]) == [times[100], times[250]]


@pytest.mark.parametrize("id_cols", [[], ["store", "item"]], ids=["no id", "two ids"])
def test_get_events_uses_column_names_of_history(as_frame, id_cols):
    df = HISTORY.rename(columns={"ds": "day", "y": "sold"}).assign(store="x", item=3)[[*id_cols, "day", "sold"]]
    model = Forecaster(7).fit(as_frame(df), id_col=id_cols or None, time_col="day", target_col="sold")
    events = model.get_events()
    assert list(events.columns) == [*id_cols, *EVENT_COLUMNS]
    assert list(events["column"]) == ["sold", "sold"]


@pytest.mark.parametrize("id_col", ["size", "kind", "start"])
def test_get_events_rejects_id_named_like_its_column(id_col):
    model = Forecaster(7).fit(HISTORY.rename(columns={"unique_id": id_col}), id_col=id_col)
    with pytest.raises(DataError):
        model.get_events()


def test_get_events_across_daylight_saving_change(as_frame):
    df = make_series(24 * 40, "h", start="2021-10-01")
    df["ds"] = pd.date_range("2021-10-01", periods=len(df), freq="h", tz="Europe/Berlin")
    events = Forecaster(24).fit(as_frame(set_rows(df, 700, 760, 0))).get_events()
    assert list(zip(events["kind"], events["start"], events["end"], strict=True)) == [
        ("outage", df["ds"][700], df["ds"][759])
    ]


@pytest.mark.parametrize("options", [{}, {"terms": [Lags(1)]}], ids=["automatic", "custom"])
def test_get_events_without_events_is_empty_with_same_types(as_frame, options):
    events = Forecaster(7, **options).fit(as_frame(make_series())).get_events()
    expected = Forecaster(7).fit(as_frame(HISTORY)).get_events()
    assert len(events) == 0
    assert list(events.columns) == list(expected.columns)
    assert list(events.dtypes) == list(expected.dtypes)


def test_get_events_before_fit_raises_not_fitted_error():
    with pytest.raises(NotFittedError):
        Forecaster(7).get_events()


def test_get_events_is_sorted_by_series_and_time(panel_model):
    rows = panel_model.get_events()[["unique_id", "kind"]].to_numpy().tolist()
    assert rows == [["a", "outlier"], ["a", "level_shift"], ["c", "sentinel"]]


@pytest.mark.parametrize("ids", [["b"], ["c"], ["a", "c"]])
def test_get_events_after_only(panel_model, ids):
    expected = panel_model.get_events().query("unique_id in @ids").reset_index(drop=True)
    pd.testing.assert_frame_equal(panel_model.only(ids).get_events(), expected)


def test_get_events_after_apply(panel_model):
    events = panel_model.apply(HISTORY.assign(unique_id="z")).get_events()
    assert events[["unique_id", "kind"]].to_numpy().tolist() == [["z", "outlier"], ["z", "level_shift"]]


def test_get_events_after_update_with_new_first_series(panel_model):
    expected = panel_model.get_events()
    model = panel_model.only(["a", "b", "c"]).update(make_series(seed=5, label="A"))
    pd.testing.assert_frame_equal(model.get_events(), expected)


def test_get_events_after_load_includes_events_before_stored_rows(tmp_path):
    model = Forecaster(7).fit(pl.from_pandas(scale_rows(make_series(2600), 50, 51, 6)))
    model.save(tmp_path / "model.lagwise")
    loaded = load(tmp_path / "model.lagwise")
    assert loaded.history()["ds"].min() > model.get_events()["end"].item()
    assert loaded.get_events().equals(model.get_events())
    assert loaded.anomalies().is_empty()


def test_history_keeps_raw_values():
    df = set_rows(HISTORY, 30, 31, -999)
    np.testing.assert_allclose(Forecaster(7).fit(df).history()["y"], df["y"], rtol=1e-6)


def test_summary_counts_events(panel_model):
    assert set(panel_model.summary().facts["Events"].split(", ")) == {"1 outlier", "1 level_shift", "1 sentinel"}
    assert panel_model.only(["b"]).summary().facts["Events"] == "none"


@pytest.mark.parametrize(
    "length",
    [
        300,
        800,
    ],
)
def test_anomalies_flags_two_week_undercount(length):
    df = scale_rows(make_series(length), 200, 214, 0.6)
    anomalies = Forecaster(7).fit(df).anomalies()
    assert anomalies["ds"].tolist() == df["ds"][200:214].tolist()
    assert set(anomalies["kind"]) == {"low"}
    np.testing.assert_allclose(compute_level_ratios(anomalies), 1, rtol=0.06)


def test_anomalies_flags_each_event_of_selected_series(panel_model):
    anomalies = panel_model.anomalies(level=99.9)
    assert anomalies[["unique_id", "kind"]].to_numpy().tolist() == [["a", "high"], ["a", "high"], ["c", "low"]]
    assert anomalies["ds"].tolist() == panel_model.get_events()["start"].tolist()
    assert panel_model.anomalies(ids=["c"], level=99.9)["y"].tolist() == [-999]
    assert panel_model.anomalies(ids=["a"], since="2021-06-01")["ds"].tolist() == [HISTORY["ds"][250]]


def test_anomalies_omits_covariate_sentinel():
    df = make_series().assign(temperature=np.random.default_rng(1).normal(15, 5, 300))
    model = Forecaster(7, known=["temperature"]).fit(set_rows(df, 200, 201, 9999, "temperature"))
    assert len(model.get_events()) == 1
    assert model.anomalies().empty


def test_anomalies_omits_closed_days_inside_event():
    df = scale_days(scale_rows(make_series(), 200, 214, 0.5), lambda times: times.day_of_week == 6, 0)
    anomalies = Forecaster(7).fit(df).anomalies()
    assert anomalies["ds"].tolist() == df[200:214].query("y > 0")["ds"].tolist()


def test_anomalies_omits_yearly_closure():
    df = scale_days(make_series(start="2019-01-01", end="2023-07-20"), lambda times: times.month == 8, 0)
    assert Forecaster(7).fit(df).anomalies().empty


@pytest.mark.parametrize("is_update", [False, True], ids=["fit", "update"])
def test_fitted_follows_level_on_each_side_of_shift(is_update):
    model = Forecaster(7).fit(HISTORY[:245]).update(HISTORY[245:]) if is_update else Forecaster(7).fit(HISTORY)
    fitted = model.fitted(level=[80], since=HISTORY["ds"][150])
    np.testing.assert_allclose(fitted["y"], HISTORY["y"][150:], rtol=1e-6)
    np.testing.assert_allclose(compute_level_ratios(fitted)[:100], 1, rtol=0.08)
    np.testing.assert_allclose(compute_level_ratios(fitted)[101:], 2, rtol=0.08)
    assert 0.65 < fitted["y"].between(fitted["yhat-lo-80"], fitted["yhat-hi-80"]).mean() < 0.95


def test_fitted_of_signed_series_is_at_old_level_before_shift():
    df = make_series()
    df["y"] += 60 * (df.index >= 250) - 100
    fitted = Forecaster(7).fit(df).fitted()
    errors = fitted["y"] - fitted["yhat"]
    assert errors[30:250].abs().mean() < 5
    assert errors[251:].abs().mean() < 6


def test_fitted_includes_calendar_effects():
    model = Forecaster(7).fit(scale_days(make_series(800), lambda times: times.day == 1, 2))
    ratios = compute_level_ratios(model.fitted())[30:]
    np.testing.assert_allclose(ratios, np.where(ratios.index.day == 1, 2, 1), rtol=0.1)
    assert model.anomalies().empty
