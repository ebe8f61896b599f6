"""Limiting the fitted horizon with `horizon=`, and the keys that `make_future_frame` returns."""

import numpy as np
import pandas as pd
import pytest
from synthetic import KEYS, make_promoted_sales, make_sales, split_horizon, trim_series_ends

from lagwise import LagwiseWarning
from lagwise.data.history import read_panel
from lagwise.data.horizon import HorizonSpec
from lagwise.data.roles import ColumnRoles
from lagwise.data.schema import InputSchema
from lagwise.exceptions import DataError, ParameterError

BERLIN = "Europe/Berlin"
SPRING_DST_DAY = "2024-03-31"  # It has 23 hours.
AUTUMN_DST_DAY = "2024-10-27"  # It has 25 hours.
HISTORY, FUTURE, _ = split_horizon(make_promoted_sales(3, 107), 7)  # `FUTURE` is from 2021-04-14 to 2021-04-20.


def make_spec(history, horizon, gap=0, known=(), **options):
    """Return the `HorizonSpec` that a fit to `history` would have."""
    panel = read_panel(history, InputSchema(**options), ColumnRoles(known=known))
    is_duration = isinstance(horizon, str)
    return HorizonSpec(
        key_schema=panel.key_schema,
        time_grid=panel.time_grid,
        labels=panel.labels,
        origin_timestamps=panel.origin_timestamps,
        end_timestamp=panel.end_timestamp,
        horizon=panel.time_grid.count_periods(horizon, "horizon") if is_duration else horizon,
        is_duration=is_duration,
        known=known,
        categories=panel.categories,
        gap=gap,
    )


def make_history(times):
    return pd.DataFrame({"ds": times, "y": 100.0})


def make_local_times(day, freq="h"):
    """Return the Berlin times of the 10 days before `day`, and those of the 5 days from it."""
    midnight = pd.Timestamp(day, tz=BERLIN)
    times = pd.date_range(midnight - pd.DateOffset(days=10), midnight + pd.DateOffset(days=5), freq=freq)
    return times[times < midnight], times[times >= midnight]


def resolve_frame(spec, future, horizon, skip=False):
    """Return the keys and the covariates of the resolved index as a frame."""
    index = spec.resolve_index(future, skip, horizon)
    return index.to_frame(spec.key_schema, index.covariates)


def select_first_rows(df, row_count):
    return df.groupby("unique_id").head(row_count).reset_index(drop=True)


def assert_times_resolved(spec, horizon, expected_times):
    """Assert the times for `horizon` without a table, and with tables from that length to the fitted one."""
    expected_times = list(expected_times)
    assert spec.make_future_frame(horizon)["ds"].tolist() == expected_times
    assert resolve_frame(spec, None, horizon)["ds"].tolist() == expected_times
    fitted_future = spec.make_future_frame()
    for row_count in (len(expected_times), len(expected_times) + 1, len(fitted_future)):
        assert resolve_frame(spec, fitted_future[:row_count], horizon)["ds"].tolist() == expected_times


@pytest.fixture(scope="module")
def spec():
    return make_spec(HISTORY, 7, known=("promo",))


@pytest.mark.parametrize("horizon", [3, "3", "3d", np.int64(3)], ids=repr)
@pytest.mark.parametrize("row_count", [3, 5, 7])
def test_resolve_index_limits_steps_to_horizon(as_frame, spec, horizon, row_count):
    future = select_first_rows(FUTURE, row_count).sample(frac=1, random_state=0)
    index = spec.resolve_index(as_frame(future), horizon=horizon)
    assert index.timestamps.shape == index.periods.shape == index.row_mask.shape == (3, 3)
    actual = index.to_frame(spec.key_schema, index.covariates)
    pd.testing.assert_frame_equal(actual, select_first_rows(FUTURE, 3).astype({"promo": float}))


@pytest.mark.parametrize("horizon", [7, "1w"])
def test_resolve_index_accepts_fitted_horizon(spec, horizon):
    pd.testing.assert_frame_equal(resolve_frame(spec, FUTURE, horizon), resolve_frame(spec, FUTURE, None))


@pytest.mark.parametrize("horizon", [8, "8d", "2w", "900000y", 100_001, 0, -1, 2.5, True, "soon", "36h"], ids=repr)
def test_horizon_rejects_invalid_or_longer_value(spec, horizon):
    with pytest.raises(ParameterError) as error:
        spec.resolve_index(FUTURE, horizon=horizon)
    assert (error.value.parameter, error.value.value) == ("horizon", horizon)
    with pytest.raises(ParameterError) as error:
        spec.make_future_frame(horizon)
    assert (error.value.parameter, error.value.value) == ("horizon", horizon)


def test_resolve_index_ignores_values_after_horizon(spec):
    is_after = FUTURE["ds"] > "2021-04-16"
    future = FUTURE.assign(promo=FUTURE["promo"].mask(is_after), note=is_after).drop(index=[4, 13])
    pd.testing.assert_frame_equal(resolve_frame(spec, future, 3), resolve_frame(spec, FUTURE, 3))


@pytest.mark.parametrize(
    ("future", "time"),
    [
        (FUTURE.drop(index=9), "2021-04-16"),
        (FUTURE.assign(promo=FUTURE["promo"].mask(FUTURE.index == 9)), "2021-04-16"),
        (pd.concat([FUTURE, FUTURE[9:10]]), "2021-04-16"),
        (pd.concat([FUTURE, FUTURE[9:10].assign(ds=pd.Timestamp("2021-04-15 05:00"))]), "2021-04-15 05:00"),
    ],
    ids=["missing row", "null value", "duplicate row", "misaligned time"],
)
def test_resolve_index_with_horizon_rejects_invalid_table(spec, future, time):
    with pytest.raises(DataError, match=time) as error:
        spec.resolve_index(future, horizon=3)
    assert (error.value.parameter, error.value.value) == ("future", "s01")


def test_resolve_index_skips_only_series_incomplete_within_horizon(spec):
    with pytest.warns(LagwiseWarning, match="'s00'"):
        index = spec.resolve_index(FUTURE.drop(index=[1, 12]), skip=True, horizon=3)
    assert list(index.skipped) == ["s00"]
    assert index.row_mask.sum(1).tolist() == [0, 3, 3]


def test_resolve_index_judges_discontinued_series_by_fitted_horizon():
    history = make_sales(3, 100).drop(index=[*range(196, 200), *range(280, 300)])
    with pytest.warns(LagwiseWarning, match="'s02'"):
        index = make_spec(history, 7).resolve_index(None, skip=True, horizon=2)
    assert index.skipped == {"s02": "discontinued"}


def test_resolve_index_with_horizon_accepts_table_from_latest_origin():
    history, future, _ = split_horizon(make_sales(5), 7)
    actual = resolve_frame(make_spec(trim_series_ends(history), 7), future, 2)
    pd.testing.assert_frame_equal(actual, select_first_rows(future, 2))


@pytest.mark.parametrize("future", [7, np.int64(7)], ids=repr)
def test_resolve_index_suggests_horizon_for_integer_future(spec, future):
    with pytest.raises(ParameterError, match="horizon=7") as error:
        spec.resolve_index(future)
    assert (error.value.parameter, error.value.value) == ("future", 7)


@pytest.mark.parametrize("first_row", [0, 1, 2])
def test_horizon_starts_after_gap(first_row):
    spec = make_spec(HISTORY, 5, gap=2, known=("promo",))
    future = FUTURE[FUTURE.groupby("unique_id").cumcount() >= first_row]
    expected = FUTURE[FUTURE["ds"].between("2021-04-16", "2021-04-17")].reset_index(drop=True)
    pd.testing.assert_frame_equal(resolve_frame(spec, future, 2), expected.astype({"promo": float}))
    pd.testing.assert_frame_equal(spec.make_future_frame(2), expected[KEYS])


@pytest.mark.parametrize(("horizon", "row_count"), [(3, 3), ("1w", 5)])
def test_horizon_skips_closed_days(horizon, row_count):
    times = pd.bdate_range("2024-01-01", periods=120)
    assert_times_resolved(make_spec(make_history(times[:103]), "2w"), horizon, times[103:][:row_count])


@pytest.mark.parametrize("fitted_horizon", [30, "4d"])
@pytest.mark.parametrize(("horizon", "row_count"), [(6, 6), ("1d", 4), ("2d", 13)])
def test_horizon_skips_closed_hours(fitted_horizon, horizon, row_count):
    times = pd.date_range("2024-01-01", "2024-04-30", freq="h")
    times = times[(times.hour >= 9) & (times.hour < np.where(times.day_of_week == 5, 13, 18)) & (times.day_of_week < 6)]
    is_history = times < "2024-04-06"  # A Saturday, which has 4 of the 9 opening hours.
    spec = make_spec(make_history(times[is_history]), fitted_horizon)
    assert_times_resolved(spec, horizon, times[~is_history][:row_count])


@pytest.mark.parametrize("is_naive", [False, True], ids=["aware", "naive"])
@pytest.mark.parametrize("fitted_horizon", [72, "3d"])
@pytest.mark.parametrize(
    ("day", "horizon", "row_count"),
    [(SPRING_DST_DAY, "1d", 23), (SPRING_DST_DAY, 24, 24), (AUTUMN_DST_DAY, "1d", 25), (AUTUMN_DST_DAY, 24, 24)],
)
def test_horizon_across_dst(is_naive, fitted_horizon, day, horizon, row_count):
    past_times, future_times = (times.tz_localize(None) if is_naive else times for times in make_local_times(day))
    spec = make_spec(make_history(past_times), fitted_horizon, timezone=BERLIN)
    assert_times_resolved(spec, horizon, future_times[:row_count])


@pytest.mark.parametrize(("fitted_horizon", "horizon", "first_row"), [("2d", 3, 25), (48, "3h", 24)])
def test_horizon_keeps_fitted_gap_across_dst(fitted_horizon, horizon, first_row):
    past_times, future_times = make_local_times(AUTUMN_DST_DAY)
    spec = make_spec(make_history(past_times), fitted_horizon, gap=24)
    assert_times_resolved(spec, horizon, future_times[first_row:][:3])


@pytest.mark.parametrize(
    ("day", "fitted_horizon", "horizon", "row_count"), [(AUTUMN_DST_DAY, "1d", 25, 25), (SPRING_DST_DAY, 23, "1d", 23)]
)
def test_horizon_accepts_all_fitted_steps_on_dst_day(day, fitted_horizon, horizon, row_count):
    past_times, future_times = make_local_times(day)
    assert_times_resolved(make_spec(make_history(past_times), fitted_horizon), horizon, future_times[:row_count])


@pytest.mark.parametrize(("day", "fitted_horizon", "horizon"), [(AUTUMN_DST_DAY, 24, "1d"), (SPRING_DST_DAY, "1d", 24)])
def test_horizon_rejects_step_beyond_fitted_on_dst_day(day, fitted_horizon, horizon):
    spec = make_spec(make_history(make_local_times(day)[0]), fitted_horizon)
    with pytest.raises(ParameterError) as error:
        spec.resolve_index(None, horizon=horizon)
    assert (error.value.parameter, error.value.value) == ("horizon", horizon)


@pytest.mark.parametrize(
    ("day", "horizon", "row_count"),
    [
        (SPRING_DST_DAY, "1d", 23),
        (SPRING_DST_DAY, 24, 24),
        (SPRING_DST_DAY, 2, 2),
        (AUTUMN_DST_DAY, "1d", 25),
        (AUTUMN_DST_DAY, 24, 24),
        (AUTUMN_DST_DAY, 2, 2),
    ],
)
def test_horizon_across_dst_without_timezone(day, horizon, row_count):
    past_times, future_times = (times.tz_localize(None) for times in make_local_times(day))
    spec = make_spec(make_history(past_times).assign(price=1.0), "3d", known=("price",))
    future = pd.DataFrame({"ds": future_times, "price": np.arange(len(future_times), dtype=float)})
    for table_length in (row_count, row_count + 1, 40, 71, 80):
        pd.testing.assert_frame_equal(resolve_frame(spec, future[:table_length], horizon), future[:row_count])


def test_make_future_frame_returns_keys_in_caller_library(as_frame):
    history = as_frame(HISTORY.rename(columns={"unique_id": "store", "ds": "day"}))
    future = make_spec(history, 7, known=("promo",), id_col="store", time_col="day").make_future_frame()
    assert type(future) is type(history)
    assert list(future.columns) == ["store", "day"]
    assert [future[name].dtype for name in future.columns] == [history[name].dtype for name in future.columns]
    assert [list(future[name]) for name in future.columns] == [list(FUTURE[name]) for name in KEYS]


def test_make_future_frame_for_step_numbers_without_id():
    future = make_spec(make_history(np.arange(0, 100, 5)), 4).make_future_frame(2)
    assert future.to_dict("list") == {"ds": [100, 105]}


@pytest.mark.filterwarnings("error::lagwise.LagwiseWarning")
@pytest.mark.parametrize("horizon", [None, 2])
@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize("null_count", [0, 1, 5])
def test_make_future_frame_round_trips_with_ragged_ends(horizon, gap, null_count):
    history = make_sales(3, 100).drop(index=[198, 199, *range(270, 300)])
    history["y"] = history["y"].mask(history["ds"] > history["ds"].max() - pd.Timedelta(days=null_count))
    spec = make_spec(history, 7, gap)
    future = spec.make_future_frame(horizon)
    assert future.groupby("unique_id").size().tolist() == [horizon or 7] * 3
    pd.testing.assert_frame_equal(resolve_frame(spec, future, horizon), future)


@pytest.mark.parametrize("gap", [0, 2])
@pytest.mark.parametrize("added_count", range(7, 17))
def test_make_future_frame_round_trips_from_repeated_dst_hour(gap, added_count):
    past_times, future_times = make_local_times(AUTUMN_DST_DAY, "15min")
    history = make_history(past_times.append(future_times[:added_count]).tz_localize(None))
    spec = make_spec(history, 12, gap, timezone=BERLIN)
    expected_times = future_times[added_count + gap :]
    for horizon in (3, 12):
        index = spec.resolve_index(spec.make_future_frame(horizon), horizon=horizon)
        assert index.timestamps[0].tolist() == expected_times[:horizon].as_unit("us").asi8.tolist()
