"""An id identifies the same series and keeps its type across frame libraries, saving and updating."""

from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from synthetic import assert_forecasts_close, make_flat_panel, make_promoted_sales, split_horizon

from lagwise import Forecaster, load
from lagwise.data import frames

IDS_BY_TYPE = {
    "integers as objects": pd.Series([9, 10, 100], dtype=object),
    "integers as categories": pd.Series([9, 10, 100], dtype="category"),
    "floats": pd.Series([1.0, 2.5, 10.0]),
    "booleans": pd.Series([False, True]),
    "dates": pd.Series([date(2020, 1, day) for day in (1, 2, 3)]),
    "timestamps": pd.Series([datetime(2020, 1, 1), datetime(2020, 1, 1, 12), datetime(2020, 1, 2)]),
}
OBJECT_IDS = {"decimals": [Decimal("1.5"), Decimal(2)], "uuids": [UUID(int=1), UUID(int=2)], "mixed": [1, "a"]}


def make_history_and_update(ids):
    table = make_flat_panel(len(ids), 60)
    table["unique_id"] = ids.take(table["unique_id"].factorize()[0]).set_axis(table.index)
    is_new = table["ds"] > table["ds"].max() - pd.Timedelta(days=3)
    return table[~is_new], table[is_new]


@pytest.mark.parametrize("ids", IDS_BY_TYPE.values(), ids=IDS_BY_TYPE)
def test_ids_keep_order_after_save_and_update(ids, tmp_path):
    history, new_rows = make_history_and_update(ids)
    Forecaster(3).fit(history[history["unique_id"] != ids.iloc[-1]]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.predict()["unique_id"].unique().tolist() == ids.tolist()[:-1]
    model.update(new_rows)
    assert model.predict()["unique_id"].unique().tolist() == ids.tolist()
    assert len(model.fitted(ids=[ids.iloc[0]])["unique_id"].unique()) == 1


@pytest.mark.parametrize("id_type", ["floats", "booleans", "dates", "timestamps"])
def test_ids_from_pandas_match_in_polars(id_type, tmp_path):
    history, new_rows = make_history_and_update(IDS_BY_TYPE[id_type])
    model = Forecaster(3).fit(history)
    model.save(tmp_path / "m")
    polars_model = load(tmp_path / "m", backend="polars")
    polars_model.update(pl.from_pandas(new_rows))
    model.update(new_rows)
    assert polars_model.predict()["unique_id"].unique(maintain_order=True).to_list() == IDS_BY_TYPE[id_type].tolist()
    assert_forecasts_close(polars_model.predict(), model.predict())


@pytest.mark.parametrize("ids", OBJECT_IDS.values(), ids=OBJECT_IDS)
def test_object_ids_are_saved_as_text(ids, tmp_path):
    history, new_rows = make_history_and_update(pd.Series(ids))
    model = Forecaster(3).fit(history)
    model.save(tmp_path / "m")
    forecast = load(tmp_path / "m").predict(new_rows.drop(columns="y"))
    assert forecast["unique_id"].unique().tolist() == list(map(str, ids))
    assert_forecasts_close(forecast, model.predict())


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Boolean, pl.Date, pl.Datetime])
def test_encode_column_join_matches_lookup(dtype, monkeypatch):
    integers = pl.Series([10, 0, 0, None, 9, 10])
    column = nw.from_native(
        (integers.cast(pl.String) if dtype == pl.Categorical else integers).cast(dtype), series_only=True
    )
    codes, labels = frames.encode_column(column)
    monkeypatch.setattr(frames, "MAX_LOOKUP_RUN_COUNT", 0)
    joined_codes, joined_labels = frames.encode_column(column)
    assert (joined_codes.tolist(), joined_labels) == (codes.tolist(), labels)


def test_multiple_id_columns_identify_series(as_frame):
    history, future, actuals = split_horizon(make_promoted_sales(4, 120), 7)

    def split_id_column(df):
        series = df["unique_id"].str[1:].astype(int)
        df = df.drop(columns="unique_id")
        return as_frame(df.assign(store=np.where(series < 2, "a/b", "c"), item=series % 2 * 8 + 2))

    model = Forecaster(7, known=["promo"]).fit(split_id_column(history), id_col=["store", "item"])
    forecast = model.predict(split_id_column(future[::-1]))
    assert list(forecast.columns) == ["store", "item", "ds", "yhat"]
    assert list(forecast["item"][::7]) == [2, 10, 2, 10]
    np.testing.assert_allclose(forecast["yhat"], actuals, rtol=0.15)
