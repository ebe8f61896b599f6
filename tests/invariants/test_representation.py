"""Invariant 2: the representation of a table and its partitioning change no forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    HORIZON,
    QUANTILES,
    TERM_CASES,
    assert_close_by_series,
    draw_scenarios,
    make_forecaster_strategy,
    make_settings,
    predict_quantiles,
)
from synthetic import (
    KEYS,
    assert_forecasts_close,
    drop_random_rows,
    get_forecast_matrix,
    make_promoted_sales,
    make_sales,
    make_seasonal_panel,
    split_horizon,
    trim_series_ends,
)

from lagwise import Forecaster
from lagwise.distributed import lazy_frames
from lagwise.exceptions import UnsupportedOperationError
from lagwise.models.automatic import series_selection, training

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")

REPRESENTATION_TOLERANCE = 1e-5  # The id type changes the order of the series, and so of float32 sums.
BATCH_TOLERANCE = 1e-4  # docs/production.md promises it. Batches change the order of float32 sums.

EXAMPLE_CONVERSIONS = {
    "row_order": lambda df: df.sample(frac=1, random_state=0),
    "column_order": lambda df: df[df.columns[::-1]],
    "polars": pl.from_pandas,
    "categorical_ids": lambda df: df.astype({"unique_id": "category"}),
    "time_unit": lambda df: df.assign(ds=df["ds"].dt.as_unit("ms")),
}
REPRESENTATIONS = st.fixed_dictionaries(
    {
        "row_order": st.sampled_from(["shuffled", "by_time", "reversed", "original"]),
        "reverses_columns": st.sampled_from([True, False]),
        "id_type": st.sampled_from(["int64", "uint8", "category", "object", "str"]),
        "time_unit": st.sampled_from(["ns", "ms", "s", "us"]),
        "library": st.sampled_from(["polars", "lazy_polars", "pandas", "nullable_pandas"]),
    }
)


def convert_table(df, *, row_order, reverses_columns, id_type, time_unit, library):
    """Return the pandas frame `df` in another representation."""
    if df is None:
        return None
    if row_order == "shuffled":
        df = df.sample(frac=1, random_state=0)
    elif row_order == "by_time":
        df = df.sort_values("ds")
    elif row_order == "reversed":
        df = df[::-1]
    if reverses_columns:
        df = df[df.columns[::-1]]
    if id_type == "category":  # With an unused level, and not in sorted order.
        id_type = pd.CategoricalDtype(["unused", *sorted(set(df["unique_id"]), reverse=True)])
    df = df.astype({"unique_id": id_type})
    if df["ds"].dtype.kind == "M":
        df = df.assign(ds=df["ds"].dt.as_unit(time_unit))
    if library == "nullable_pandas":
        return df.astype(dict.fromkeys(df.select_dtypes(float), "Float64"))
    if library == "pandas":
        return df
    return pl.from_pandas(df).lazy() if library == "lazy_polars" else pl.from_pandas(df)


def normalize_forecast(forecast, expected):
    """Return `forecast` as a pandas frame with the key types of `expected`, sorted by id as text."""
    forecast = forecast.to_pandas() if isinstance(forecast, pl.DataFrame) else forecast
    forecast = forecast.astype(expected[KEYS].dtypes.to_dict()).sort_values(KEYS, ignore_index=True)
    pd.testing.assert_frame_equal(forecast[KEYS], expected[KEYS])
    return forecast


def assert_representation_is_irrelevant(scenario, representation):
    history = scenario.make_history()
    model = scenario.fit_model(history)
    future = scenario.make_future(model)
    expected = model.predict(future, quantiles=QUANTILES)
    converted_model = scenario.fit_model(convert_table(history, **representation))
    actual = converted_model.predict(convert_table(future, **representation), quantiles=QUANTILES)
    actual = normalize_forecast(actual, expected)
    assert_close_by_series(actual, expected, history, REPRESENTATION_TOLERANCE, is_pooled=bool(scenario.terms))


@make_settings(9)
@given(scenario=make_forecaster_strategy(min_series_count=2), representation=REPRESENTATIONS)
def test_forecast_is_independent_of_representation(scenario, representation):
    assert_representation_is_irrelevant(scenario, representation)


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data(), representation=REPRESENTATIONS)
def test_term_forecast_is_independent_of_representation(term_name, data, representation):
    assert_representation_is_irrelevant(data.draw(draw_scenarios(term_name, min_series_count=2)), representation)


@make_settings(4)
@given(scenario=make_forecaster_strategy())
def test_repeated_fit_gives_identical_results(scenario):
    history = scenario.make_history()
    first = scenario.fit_model(history)
    second = scenario.fit_model(history)
    future = scenario.make_future(first)
    for method, arguments in (("predict", {"quantiles": QUANTILES}), ("explain", {}), ("simulate", {"n_paths": 3})):
        expected = getattr(first, method)(future, **arguments)
        pd.testing.assert_frame_equal(getattr(second, method)(future, **arguments), expected, check_exact=True)


# With at most 1 series in the training sample, the others take the code path of a large panel.
SAMPLE_SERIES_RANGES = st.sampled_from([series_selection.SAMPLE_SERIES_RANGE, (1, 1)])


@make_settings(7)
@given(
    scenario=draw_scenarios("automatic", min_series_count=2),
    partition_row_count=st.sampled_from([1, 300]),
    sample_series_range=SAMPLE_SERIES_RANGES,
)
def test_forecast_is_independent_of_partitioning(scenario, partition_row_count, sample_series_range):
    scenario = replace(scenario, static=())  # A partitioned history does not support `static` or `terms`.
    history = scenario.make_history()
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(series_selection, "SAMPLE_SERIES_RANGE", sample_series_range)
        model = scenario.fit_model(history)
        monkeypatch.setattr(lazy_frames, "MAX_IN_MEMORY_ROW_COUNT", 0)
        monkeypatch.setattr(lazy_frames, "PARTITION_ROW_COUNT", partition_row_count)
        partitioned_model = scenario.fit_model(pl.from_pandas(history).lazy())
    with pytest.raises(UnsupportedOperationError):  # It shows that the history was partitioned.
        partitioned_model.history()
    future = scenario.make_future(model)
    expected = model.predict(future, quantiles=QUANTILES)
    actual = partitioned_model.predict(None if future is None else pl.from_pandas(future), quantiles=QUANTILES)
    assert_close_by_series(normalize_forecast(actual, expected), expected, history, BATCH_TOLERANCE)


@pytest.mark.parametrize("conversion", EXAMPLE_CONVERSIONS)
def test_example_forecast_is_independent_of_representation(panel, panel_forecast, conversion):
    assert_forecasts_close(predict_quantiles(EXAMPLE_CONVERSIONS[conversion](panel)), panel_forecast)


def test_sampled_training_rows_are_independent_of_id_type():
    df = make_sales(12, 1500)  # 10 sorts before 2 as text, and there are enough rows for training to sample them.
    numbered = df.assign(unique_id=df["unique_id"].str[1:].astype(int))
    from_text = predict_quantiles(numbered.astype({"unique_id": str})).astype({"unique_id": int})
    assert_forecasts_close(from_text.sort_values(KEYS), predict_quantiles(numbered))


@pytest.mark.parametrize(
    ("freq", "period", "end_offset"), [("MS", 12, pd.offsets.MonthEnd()), ("QS", 4, pd.offsets.QuarterEnd())]
)
def test_forecast_is_independent_of_period_label(freq, period, end_offset):
    df = drop_random_rows(trim_series_ends(make_seasonal_panel(3, 60, freq, period)))
    assert_forecasts_close(predict_quantiles(df.assign(ds=df["ds"] + end_offset)), predict_quantiles(df))


def test_repeated_example_fit_gives_identical_forecast(panel, panel_forecast):
    pd.testing.assert_frame_equal(predict_quantiles(panel), panel_forecast, check_exact=True)


def test_apply_is_independent_of_thread_count_and_batch_size(monkeypatch):
    history, future, _ = split_horizon(make_promoted_sales(160, 450), HORIZON)
    history = drop_random_rows(history)
    model = Forecaster(HORIZON, known=["promo"]).fit(history[history["unique_id"] < "s05"])
    expected = model.apply(history).predict(future, level=[80])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(training, "FIT_CELL_COUNT", 3000)
    actual = model.apply(history).predict(future, level=[80])
    np.testing.assert_allclose(get_forecast_matrix(actual), get_forecast_matrix(expected), rtol=1e-4)
