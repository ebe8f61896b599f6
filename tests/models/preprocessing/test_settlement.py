"""An update moves a recent event from one kind to the next, and keeps the settled ones."""

import pandas as pd
import pytest
from planted import SAMPLINGS, assert_level, compute_level_ratios, list_events, make_series, scale_rows, set_rows
from synthetic import assert_forecasts_close

from lagwise import Forecaster, load

# By name: the factor, its duration and the fitted part of it in windows, the kinds before and after, the final level.
TRANSITIONS = {
    "unconfirmed to shift": (0.4, None, 1, "unconfirmed_change", "level_shift", 0.4),
    "unconfirmed to ended": (2.5, 1.5, 1, "unconfirmed_change", "temporary_regime", 1),
    "unconfirmed to outage": (0, 1.5, 1, "unconfirmed_change", "outage", 1),
    "unconfirmed to discontinued": (0, None, 1, "unconfirmed_change", "discontinued", 0),
    "shift to ended": (0.4, 3, 2.5, "level_shift", "temporary_regime", 1),
    "discontinued to resumed": (0, 4, 3, "discontinued", "outage", 1),
}


def reload_model(model, directory):
    model.save(directory / "model.lagwise")
    return load(directory / "model.lagwise")


@pytest.mark.parametrize("name", TRANSITIONS)
@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
def test_update_changes_kind_of_event(name, sampling, tmp_path):
    factor, duration, fitted_duration, first_kind, last_kind, level = TRANSITIONS[name]
    start = sampling.length - 7 * sampling.window
    end = None if duration is None else start + int(duration * sampling.window)
    split = start + round(fitted_duration * sampling.window)
    df = scale_rows(make_series(sampling.length, sampling.freq), start, end, factor)
    model = Forecaster(sampling.horizon).fit(df[:split])
    assert model.get_events()["kind"].tolist() == [first_kind]
    loaded = reload_model(model, tmp_path).update(df[split:])
    model.update(df[split:])
    last_row = start if last_kind == "level_shift" else (end or len(df)) - 1
    assert list_events(model, df) == [(last_kind, start, last_row)]
    assert compute_level_ratios(model.predict(), sampling.freq).mean() == pytest.approx(level, abs=0.05)
    pd.testing.assert_frame_equal(loaded.get_events(), model.get_events())
    assert_forecasts_close(loaded.predict(level=[80]), model.predict(level=[80]))


@pytest.mark.parametrize("name", TRANSITIONS)
def test_daily_updates_of_saved_model_change_kind_of_event(name, tmp_path):
    factor, duration, _, _, last_kind, level = TRANSITIONS[name]
    end = None if duration is None else 260 + int(7 * duration)
    df = scale_rows(make_series(), 260, end, factor)
    model = Forecaster(7).fit(df[:258])
    for row in range(258, len(df)):
        model = (model if row % 6 else reload_model(model, tmp_path)).update(df[row : row + 1])
    last_row = 260 if last_kind == "level_shift" else (end or len(df)) - 1
    assert list_events(model, df) == [(last_kind, 260, last_row)]
    assert compute_level_ratios(model.predict()).mean() == pytest.approx(level, abs=0.05)


def test_update_turns_last_value_into_outlier():
    df = scale_rows(make_series(), 290, 291, 6)
    model = Forecaster(7).fit(df[:291])
    assert list_events(model, df) == [("unconfirmed_change", 290, 290)]
    assert list_events(model.update(df[291:]), df) == [("outlier", 290, 290)]
    assert_level(model, 1, 0.05)


@pytest.mark.parametrize("value", [600, -999], ids=["outlier", "sentinel"])
def test_revision_removes_event(value):
    df = make_series()
    model = Forecaster(7).fit(set_rows(df, 297, 298, value))
    assert len(model.get_events()) == 1
    assert model.update(df[297:298]).get_events().empty


def test_updates_keep_settled_events_without_duplicates():
    df = scale_rows(set_rows(scale_rows(make_series(700), 100, 101, 6), 280, 281, -999), 270, None, 2)
    df = set_rows(df, 310, 318, df["y"][310])
    model = Forecaster(7).fit(df[:300])
    for start in range(300, 700, 20):
        model.update(df[start : start + 20])
    expected = [("outlier", 100, 100), ("level_shift", 270, 270), ("sentinel", 280, 280), ("stuck", 310, 317)]
    assert list_events(model, df) == expected
    assert_level(model, 2, 0.05)


def test_update_extends_stuck_run_across_open_windows():
    df = make_series(400)
    df = set_rows(df, 300, 310, df["y"][300])
    model = Forecaster(7).fit(df[:305])
    for start in range(305, 365, 3):
        model.update(df[start : start + 3])
    assert list_events(model, df) == [("stuck", 300, 309)]


@pytest.mark.parametrize("zero_count", [100, 400])
def test_update_resumes_series_after_long_discontinuation(zero_count, tmp_path):
    df = set_rows(make_series(320 + zero_count), 300, 300 + zero_count, 0)
    model = Forecaster(7).fit(df[:340])
    model = reload_model(model.update(df[340:-20]), tmp_path)
    assert list_events(model, df) == [("discontinued", 300, 299 + zero_count)]
    assert model.predict()["yhat"].max() < 2
    assert list_events(model.update(df[-20:]), df) == [("outage", 300, 299 + zero_count)]
    assert_level(model, 1)


def test_update_of_other_series_keeps_unconfirmed_change():
    other = make_series(310, seed=1, label="b")
    model = Forecaster(7).fit(pd.concat([scale_rows(make_series(), 294, None, 0.4), other[:300]]))
    events = model.get_events()
    forecast = model.only(["a"]).predict()
    model.update(other[300:303])
    pd.testing.assert_frame_equal(model.get_events(), events, rtol=0.02)
    assert_forecasts_close(model.only(["a"]).predict(), forecast, 0.02)
