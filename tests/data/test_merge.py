"""The merge of new rows into a fitted history by `Forecaster.update`."""

import numpy as np
import pandas as pd
import pytest
from synthetic import assert_forecasts_close, compute_relative_error, make_promoted_sales, make_sales, split_horizon

from lagwise import DataError, Forecaster, LagwiseWarning, ParameterError

HISTORY, FUTURE, TRUTH = split_horizon(make_promoted_sales(3, 700), 7)
OLD_ROWS = HISTORY[HISTORY["ds"] < "2022-10-01"]
NEW_ROWS = HISTORY[HISTORY["ds"] >= "2022-10-01"]


def test_update_accepts_recent_revision_and_rejects_old_revision():
    incorrect_rows = NEW_ROWS.assign(y=NEW_ROWS["y"].mask(NEW_ROWS["ds"] == NEW_ROWS["ds"].max(), 5))
    model = Forecaster(7, known=["promo"]).fit(OLD_ROWS).update(incorrect_rows)
    expected = Forecaster(7, known=["promo"]).fit(OLD_ROWS).update(NEW_ROWS).predict(FUTURE)
    revised = model.update(NEW_ROWS.groupby("unique_id").tail(1)).predict(FUTURE)
    assert_forecasts_close(revised, expected, rtol=2e-3)
    with pytest.raises(DataError, match=r"'s00'.* 7 periods") as error:
        model.update(NEW_ROWS.assign(y=NEW_ROWS["y"] + 1))
    assert (error.value.parameter, error.value.value) == ("df", "2022-10-01")
    assert_forecasts_close(model.predict(FUTURE), revised, rtol=0)


def test_update_inserts_new_series_in_id_order(as_frame):
    model = Forecaster(7, known=["promo"]).fit(as_frame(OLD_ROWS[OLD_ROWS["unique_id"] != "s01"]))
    forecast = model.update(as_frame(NEW_ROWS)).predict(FUTURE)
    assert list(forecast["unique_id"]) == list(FUTURE["unique_id"])
    assert compute_relative_error(forecast, TRUTH) < 0.04


def test_update_fills_zeros_and_accepts_negative_value():
    df = make_sales(2, 400)
    last_time = df["ds"].max()
    model = Forecaster(2).fit(df, missing="zero")
    model.update(
        pd.DataFrame({"unique_id": ["s00"], "ds": [last_time + pd.Timedelta(days=3)], "y": [-4.0]}), complete=True
    )
    assert model.history().query("ds > @last_time")["y"].tolist() == [0, 0, -4, 0, 0, 0]
    assert np.isfinite(model.predict()["yhat"]).all()


def test_update_treats_null_target_as_gap():
    rows = NEW_ROWS[NEW_ROWS["ds"] == NEW_ROWS["ds"].min()]
    model = Forecaster(7).fit(OLD_ROWS).update(rows.assign(y=[np.nan, *rows["y"][1:]]))
    assert_forecasts_close(model.predict(), Forecaster(7).fit(OLD_ROWS).update(rows[1:]).predict(), rtol=0)


@pytest.mark.parametrize("time", ["2022-10-01 03:00:00", "2132-04-07"], ids=["off the grid", "40,000 days late"])
def test_update_rejects_invalid_time(time):
    with pytest.raises(DataError) as error:
        Forecaster(7).fit(OLD_ROWS).update(NEW_ROWS.head(1).assign(ds=pd.Timestamp(time)))
    assert (error.value.parameter, error.value.value) == ("df", time)


@pytest.mark.parametrize("series_id", ["s00", "new"])
def test_update_rejects_mistyped_year_and_keeps_history(series_id):
    model = Forecaster(7).fit(OLD_ROWS.tail(600).assign(unique_id="s00"))
    row = NEW_ROWS.head(1).assign(unique_id=series_id)
    with pytest.raises(DataError, match=repr(series_id)) as error:
        model.update(row.assign(ds=row["ds"] + pd.Timedelta(days=730)))
    assert (error.value.parameter, error.value.value) == ("df", "2024-09-30")
    assert len(model.update(row).history()) > 100


@pytest.mark.parametrize("series_id", [1.5, "x"])
def test_update_rejects_id_of_other_type(series_id):
    model = Forecaster(7).fit(OLD_ROWS.assign(unique_id=OLD_ROWS["unique_id"].factorize()[0]))
    with pytest.raises(DataError, match="integer") as error:
        model.update(NEW_ROWS.head(1).assign(unique_id=series_id))
    assert (error.value.parameter, error.value.value) == ("df", "unique_id")


def test_update_rejects_id_for_model_without_ids():
    model = Forecaster(7).fit(OLD_ROWS.query("unique_id == 's00'").drop(columns="unique_id"))
    with pytest.raises(DataError) as error:
        model.update(NEW_ROWS.query("unique_id == 's00'"))
    assert (error.value.parameter, error.value.value) == ("df", "unique_id")


def test_update_rejects_text_in_numeric_covariate():
    model = Forecaster(7, known=["sky"]).fit(OLD_ROWS.assign(sky=OLD_ROWS.index % 3))
    with pytest.raises(DataError) as error:
        model.update(NEW_ROWS.assign(sky="sun"))
    assert (error.value.parameter, error.value.value) == ("df", "sky")


def make_transactions(day_count, quantity=None, seed=0):
    """Return about 12 sales a day, which have only a date."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2024-01-01", periods=day_count).repeat(rng.poisson(10, day_count) + 2)
    return pd.DataFrame({"ds": days, "y": quantity or rng.uniform(1, 50, len(days))})


def test_fit_rejects_equal_transactions_without_aggregate():
    with pytest.raises(DataError, match="aggregate"):
        Forecaster(3).fit(make_transactions(40, quantity=1.0))


def test_fit_drops_copies_of_overlapping_exports():
    df = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=60), "y": [1.0] * 50 + [2.0] * 10})
    assert Forecaster(3).fit(pd.concat([df[:40], df[30:]])).history()["y"].tolist() == df["y"].tolist()


def test_update_rejects_ambiguous_transactions_until_mode_is_given():
    df = make_transactions(40, quantity=1.0)
    late_row = df.tail(1)
    last_total = (df["ds"] == df["ds"].max()).sum()
    model = Forecaster(3).fit(df, freq="1d", aggregate="sum")
    with pytest.raises(DataError) as caught:
        model.update(late_row)
    assert caught.value.parameter == "mode"
    assert model.update(late_row, mode="add").history()["y"].iloc[-1] == last_total + 1
    assert model.update(late_row, mode="replace").history()["y"].iloc[-1] == 1


def test_update_accepts_cumulative_export_of_transactions():
    df = make_transactions(40)
    model = Forecaster(3).fit(df[:-2], freq="1d", aggregate="sum").update(df[df["ds"] >= "2024-02-07"])
    np.testing.assert_allclose(model.history()["y"], df.groupby("ds")["y"].sum(), rtol=1e-6)


def test_update_revises_one_row_of_sum():
    df = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=24 * 30, freq="h"), "y": 1.0})
    model = Forecaster(3).fit(df, freq="1d", aggregate="sum").update(df.iloc[[-30]].assign(y=11.0))
    assert model.history()["y"].tolist()[-3:] == [24, 34, 24]


@pytest.mark.parametrize("mode", ["append", "add"])
def test_update_rejects_invalid_mode(mode):
    with pytest.raises(ParameterError) as caught:
        Forecaster(7).fit(OLD_ROWS).update(NEW_ROWS, mode=mode)
    assert caught.value.parameter == "mode"


def test_update_leaves_absent_series_unchanged():
    model = Forecaster(7).fit(OLD_ROWS, missing="zero")
    expected = model.only(["s01"]).predict(level=[80])
    with pytest.warns(LagwiseWarning, match="complete"):
        model.update(NEW_ROWS.query("unique_id == 's00'"))
    assert_forecasts_close(model.only(["s01"]).predict(level=[80]), expected, rtol=1e-5)


def test_update_removes_value_that_is_revised_to_blank():
    last_rows = OLD_ROWS.groupby("unique_id").tail(2)
    model = Forecaster(7).fit(OLD_ROWS).update(last_rows.assign(y=np.nan))
    assert model.predict()["ds"].min() == last_rows["ds"].min()


def test_update_excludes_row_whose_weight_is_revised_to_zero():
    model = Forecaster(7).fit(OLD_ROWS.assign(weight=2), weight_col="weight")
    assert np.isnan(model.update(OLD_ROWS.tail(1).assign(weight=0)).history()["y"].iloc[-1])


def test_update_moves_series_to_another_group():
    model = Forecaster(7, static=["region"]).fit(OLD_ROWS.assign(region="north"))
    model.update(OLD_ROWS.tail(1).assign(region="south"))
    assert model.totals(by=["region"], n_paths=10)["region"].tolist() == ["north", "south"]


def test_update_ignores_rows_of_full_export_that_model_no_longer_keeps():
    df = make_sales(1, 1000).assign(ds=np.arange(1000))
    model = Forecaster(7).fit(df[:-5])
    with pytest.warns(LagwiseWarning, match="older"):
        model.update(df)
    assert_forecasts_close(model.predict(), Forecaster(7).fit(df[:-5]).update(df[-5:]).predict())


def test_update_skips_new_series_without_values():
    rows = NEW_ROWS.head(1).assign(unique_id="empty", y=np.nan)
    with pytest.warns(LagwiseWarning) as caught:
        model = Forecaster(7).fit(OLD_ROWS).update(pd.concat([rows, NEW_ROWS]))
    assert caught[0].message.value == "empty"
    assert_forecasts_close(model.predict(), Forecaster(7).fit(OLD_ROWS).update(NEW_ROWS).predict())


def test_update_replaces_only_the_days_that_it_spans():
    df = make_sales(1, 400).assign(y=10.0)
    model = Forecaster(2).fit(df, freq="W", aggregate="sum")
    row = df[df["ds"].dt.day_of_week == 2].iloc[[-3]]
    assert model.update(row.assign(y=3.0), mode="replace").history()["y"].min() == 63


@pytest.mark.parametrize("day_count", range(43, 50))
def test_update_accepts_rolling_export_that_starts_within_a_period(day_count):
    df = make_sales(1, 400)
    model = Forecaster(2).fit(df.head(393), freq="W", aggregate="sum").update(df.tail(day_count))
    expected = Forecaster(2).fit(df, freq="W", aggregate="sum").history()
    np.testing.assert_allclose(model.history()["y"].tail(9), expected["y"].tail(9), rtol=1e-6)


@pytest.mark.parametrize("freq", ["1h", "30min"])
def test_update_keeps_both_passes_of_a_repeated_hour(freq):
    times = pd.date_range("2023-10-01", "2023-10-29 05:00", freq=freq, tz="Europe/Berlin").tz_localize(None)
    df = pd.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(100, 10, len(times))})
    model = Forecaster(2).fit(df[:-12], timezone="Europe/Berlin")
    for index in range(len(df) - 12, len(df)):
        model.update(df.iloc[[index]]).update(df.iloc[[index]])
    expected = Forecaster(2).fit(df, timezone="Europe/Berlin").history()
    np.testing.assert_allclose(model.history()["y"].tail(12), expected["y"].tail(12), rtol=1e-6)


def test_update_adds_a_transaction_in_the_minute_of_another():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60 * 1440, 2400), "min")
    df = pd.DataFrame({"ds": times, "y": rng.lognormal(3, 1, len(times))})
    row = pd.DataFrame({"ds": [pd.Timestamp("2024-03-01 23:59")]})
    model = Forecaster(2).fit(df, freq="1d", aggregate="sum").update(row.assign(y=50.0)).update(row.assign(y=20.0))
    assert model.history()["y"].iloc[-1] == 70
