"""One-step forecasts of the history, and their selection with `since` and `ids`."""

import numpy as np
import pytest
from synthetic import assert_forecasts_close, make_gap_mask, make_sales

from lagwise import DataError, Forecaster, ParameterError
from lagwise.terms import Decomposition, SamePhaseMedian

MODEL_OPTIONS = {
    "automatic": {},
    "custom": {"terms": [SamePhaseMedian(7, 5)]},
    "decomposition": {"terms": [Decomposition()]},
}


@pytest.mark.parametrize("options", MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def test_fitted_forecasts_missing_periods(options):
    df = make_sales(3, 300)
    is_missing = make_gap_mask(df)
    one_step = Forecaster(7, **options).fit(df[~is_missing]).fitted(level=[80])
    assert one_step["y"].isna().tolist() == is_missing.tolist()
    is_late = df["ds"] > "2021-05-01"
    np.testing.assert_allclose(one_step["yhat"][is_missing & is_late], df["y"][is_missing & is_late], rtol=0.13)
    assert 0.72 < df["y"].between(one_step["yhat-lo-80"], one_step["yhat-hi-80"])[is_late].mean() < 0.93


def test_fitted_rejects_target_named_like_result_column():
    df = make_sales(2, 100)
    model = Forecaster(7).fit(df.rename(columns={"y": "yhat"}), target_col="yhat")
    assert_forecasts_close(model.predict(), Forecaster(7).fit(df).predict())
    with pytest.raises(DataError) as error:
        model.fitted()
    assert (error.value.parameter, error.value.value) == ("target_col", "yhat")


@pytest.mark.parametrize("options", MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def test_since_selects_last_rows_of_full_result(options):
    df = make_sales(3, 200)
    df.loc[[50, 190], "y"] *= 3
    model = Forecaster(7, **options).fit(df[(df["unique_id"] != "s01") | (df["ds"] < "2021-03-01")])
    expected = model.fitted(level=[80]).query("ds >= '2021-06-01'")
    assert_forecasts_close(model.fitted(level=[80], since="2021-06-01"), expected)
    assert model.anomalies(since="2021-06-01").query("kind == 'high'")["ds"].tolist() == [df["ds"][190]]
    assert model.anomalies(since="2021-06-01", ids=["s01"]).empty
    with pytest.raises(ParameterError, match="2021-07-22") as error:  # The end of the history.
        model.anomalies(since="2022-01-01")
    assert (error.value.parameter, error.value.value) == ("since", "2022-01-01")
