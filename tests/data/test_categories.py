"""Translation of category codes between lists of levels."""

import narwhals as nw
import numpy as np
import polars as pl
import pytest
from synthetic import make_sales, split_horizon

from lagwise import Forecaster, LagwiseWarning
from lagwise.data.categories import UNSEEN_CATEGORY, read_covariate, recode_categories


def test_recode_categories_keeps_nan_and_unseen_codes():
    covariates = {"sky": np.array([0, 1, 2, np.nan, UNSEEN_CATEGORY], np.float32), "price": np.arange(5.0)}
    recoded = recode_categories(covariates, {"sky": ["hail", "rain", "sun"]}, {"sky": ["rain", "sun"]})
    expected = np.array([UNSEEN_CATEGORY, 0, 1, np.nan, UNSEEN_CATEGORY], np.float32)
    np.testing.assert_array_equal(recoded["sky"], expected, strict=True)
    assert recoded["price"] is covariates["price"]


def test_read_covariate_uses_history_levels():
    column = nw.from_native(pl.Series("sky", ["sun", "hail", None, "rain"]), series_only=True)
    with pytest.warns(LagwiseWarning, match="'hail'") as caught:
        codes = read_covariate(column, ["fog", "rain", "sun"], "archive")
    assert codes.tolist() == [2, UNSEEN_CATEGORY, UNSEEN_CATEGORY, 1]
    assert (caught[0].message.parameter, caught[0].message.value) == ("archive", "sky")


def test_unseen_level_has_no_effect():
    df = make_sales(1, 100)
    history, future, _ = split_horizon(df.assign(sky=np.where(df.index % 5, "sun", "rain")), 7)
    model = Forecaster(7, known=["sky"]).fit(history)
    with pytest.warns(LagwiseWarning, match="'hail'"):
        assert (model.explain(future.assign(sky="hail"))["sky"] == 0).all()
