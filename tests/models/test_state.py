"""`only`, `apply` and `update`, which derive one fitted state from another, for both kinds of model."""

import pandas as pd
import pytest
from synthetic import (
    assert_forecasts_close,
    compute_relative_error,
    make_gap_mask,
    make_promoted_sales,
    make_sales,
    make_seasonal_panel,
    split_horizon,
)

from lagwise import DataError, Forecaster
from lagwise.terms import Covariate, Decomposition, SamePhaseMean, SamePhaseMedian

MODEL_OPTIONS = {
    "automatic": {"known": ["promo"], "holidays": "US"},
    "custom": {"terms": [SamePhaseMean(7), Covariate("promo")]},
}
HISTORY, FUTURE, _ = split_horizon(make_promoted_sales(3, 700), 7)
OLD_ROWS = HISTORY[HISTORY["ds"] < "2022-10-01"]
NEW_ROWS = HISTORY[HISTORY["ds"] >= "2022-10-01"]


@pytest.mark.parametrize(
    "options",
    [{}, {"terms": [SamePhaseMedian(7, 5)]}, {"terms": [Decomposition()]}],
    ids=["automatic", "custom", "decomposition"],
)
def test_only_keeps_forecasts_of_selected_series(options):
    model = Forecaster(7, **options).fit(make_sales(5, 200))
    expected = model.predict(level=[80]).query("unique_id in ['s01', 's03']")
    assert_forecasts_close(model.only(["s03", "s01"]).predict(level=[80]), expected)


@pytest.mark.parametrize(
    ("options", "lift"), [({"known": ["promo"]}, 0.2), ({"terms": [SamePhaseMean(7)]}, 0)], ids=["automatic", "custom"]
)
def test_apply_forecasts_other_series(options, lift):
    history, future, truth = split_horizon(make_promoted_sales(6, 200, lift=lift), 7)
    model = Forecaster(7, **options).fit(history[history["unique_id"] < "s04"])
    future = future[["unique_id", "ds", *model.known]]
    applied = model.apply(history[history["unique_id"] >= "s04"].groupby("unique_id").tail(30))
    assert compute_relative_error(applied.predict(future[28:]), truth[28:]) < 0.04
    assert len(model.predict(future[:28])) == 28
    with pytest.raises(DataError) as error:  # These times are not on the fitted time grid.
        model.apply(history.assign(ds=history["ds"] + pd.Timedelta(hours=1)))
    assert (error.value.parameter, error.value.value) == ("df", "2021-01-04 01:00:00")


@pytest.mark.parametrize("options", MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def test_update_by_day_with_gaps_approximates_refit(options, as_frame):
    new_rows = NEW_ROWS[~make_gap_mask(NEW_ROWS)]
    model = Forecaster(7, **options).fit(as_frame(OLD_ROWS))
    for _, rows in new_rows.groupby("ds"):
        model.update(as_frame(rows))
    expected = Forecaster(7, **options).fit(pd.concat([OLD_ROWS, new_rows])).predict(FUTURE, level=[80])
    assert_forecasts_close(model.predict(FUTURE, level=[80]), expected, rtol=0.04)


@pytest.mark.parametrize("options", MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def test_update_is_idempotent(options):
    model = Forecaster(7, **options).fit(OLD_ROWS).update(NEW_ROWS)
    expected = model.predict(FUTURE, level=[80])
    for rows in (NEW_ROWS, NEW_ROWS[::2], NEW_ROWS.tail(3)):
        assert_forecasts_close(model.update(rows).predict(FUTURE, level=[80]), expected, rtol=0)


def test_update_retains_bounded_history():
    df = make_seasonal_panel(1, 24 * 200, "h", period=24)
    model = Forecaster(24).fit(df[:2400])
    assert len(model.update(df[2400:2500]).history()) == len(model.update(df[2500:]).history()) < 1500
