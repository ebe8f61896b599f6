"""The figures show the model's results, for every frame library and number of id columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import make_series, scale_days, scale_rows, set_rows
from synthetic import make_seasonal_panel

from lagwise import DataError, Forecaster, LimitError, ParameterError, UnsupportedOperationError, backtest
from lagwise.terms import Covariate, Lags

ID_COLUMNS = {"none": [], "one": ["store"], "two": ["store", "item"]}


def make_tables(id_cols, frame_type=pd.DataFrame, stores=("a", "<b>$x$")):
    """Return a history and its future table. Saturdays add 20 to `y`, and its slope on `price` is -10."""
    rng = np.random.default_rng(0)
    keys = [stores if id_cols else stores[:1], pd.date_range("2024-01-01", periods=127)]
    df = pd.MultiIndex.from_product(keys, names=["store", "ds"]).to_frame(index=False).assign(item=7)
    df["price"] = rng.uniform(1, 3, len(df))
    df["<i>sky"] = rng.choice(["sun", "<u>rain"], len(df))
    df["y"] = 100 + 20 * (df["ds"].dt.day_of_week == 5) - 10 * df["price"] + rng.normal(0, 1, len(df))
    df = df[[*id_cols, "ds", "y", "price", "<i>sky"]]
    history_mask = df["ds"] < "2024-04-30"
    history = df[history_mask]
    future = df[~history_mask].drop(columns="y")
    return frame_type(history.to_dict("list")), frame_type(future.to_dict("list"))


def get_trace_values(figure, name):
    """Return the y values of each trace called `name`, without the None separators."""
    return [[y for y in trace.y if y is not None] for trace in figure.data if trace.name == name]


@pytest.fixture(scope="module")
def six_series_model():
    history, _ = make_tables(["store"], stores=list("abcdef"))
    return Forecaster(7).fit(history, id_col="store")


@pytest.fixture(scope="module")
def custom_model():
    history, _ = make_tables(["store"])
    return Forecaster(7, terms=[Lags(7), Covariate("price")]).fit(history, id_col="store")


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize("id_cols", ID_COLUMNS.values(), ids=ID_COLUMNS)
def test_figures_match_model_and_escape_text(id_cols, frame_type):
    history, future = make_tables(id_cols, frame_type)
    model = Forecaster(7, known=["price", "<i>sky"]).fit(history, id_col=id_cols or None)
    result = backtest(model, n_windows=2)
    figures = {
        "forecast": model.plot.forecast(future),
        "causes": model.plot.causes(future),
        "seasons": model.plot.seasons(),
        "responses": model.plot.responses(future),
        "backtest": result.plot(),
    }

    yhat = model.predict(future)["yhat"].to_numpy()
    np.testing.assert_allclose(np.ravel(get_trace_values(figures["forecast"], "forecast")), yhat, rtol=1e-5)
    first_series_bars = [trace.y for trace in figures["causes"].data if trace.type == "bar" and trace.xaxis == "x"]
    np.testing.assert_allclose(np.sum(first_series_bars, 0), yhat[:7], rtol=1e-5)
    assert np.argmax(get_trace_values(figures["seasons"], "effect")[0]) == 5
    price_response = figures["responses"].data[0]
    assert np.polyfit(price_response.x, price_response.y, 1)[0] == pytest.approx(-10, abs=1.5)
    assert sorted(np.ravel(get_trace_values(figures["backtest"], "actual"))) == sorted(result.forecasts["y"])
    for figure in figures.values():
        assert not [markup for markup in ("<b>", "<i>", "<u>", "$x$") if markup in repr(figure.to_dict())]


def test_figures_default_to_first_four_series(six_series_model):
    assert "4 of 6 series" in six_series_model.plot.forecast().layout.title.text


def test_figures_follow_order_of_ids(six_series_model):
    figure = six_series_model.plot.causes(ids=["f", "b"])
    assert [annotation.text for annotation in figure.layout.annotations] == ["f", "b"]


def test_figures_reject_unknown_id(six_series_model):
    with pytest.raises(ParameterError, match="'z'") as error:
        six_series_model.plot.seasons(ids="z")
    assert (error.value.parameter, error.value.value) == ("ids", "z")


@pytest.mark.parametrize(("id_count", "error_type"), [(0, ParameterError), (51, LimitError)])
def test_figures_reject_id_count_out_of_range(six_series_model, id_count, error_type):
    with pytest.raises(error_type) as error:
        six_series_model.plot.forecast(ids=list(range(id_count)))
    assert error.value.parameter == "ids"


def test_figures_reject_future_without_selected_series(custom_model):
    _, future = make_tables(["store"])
    with pytest.raises(DataError) as error:
        custom_model.plot.forecast(future[future["store"] != "a"], ids=["a"])
    assert (error.value.parameter, error.value.value) == ("future", "a")


def test_figures_match_model_with_custom_terms(custom_model):
    _, future = make_tables(["store"])
    future = future.drop(columns="<i>sky")
    expected = custom_model.predict(future)["yhat"]
    for figure in (custom_model.plot.forecast(future), custom_model.plot.causes(future)):
        np.testing.assert_allclose(np.ravel(get_trace_values(figure, "forecast")), expected, rtol=1e-5)
    assert (np.diff(get_trace_values(custom_model.plot.responses(future), "price")) < 0).all()


def test_responses_rejects_model_without_covariates(six_series_model):
    with pytest.raises(UnsupportedOperationError) as error:
        six_series_model.plot.responses(None)
    assert error.value.parameter == "known"


def test_seasons_rejects_shared_coefficients(custom_model):
    with pytest.raises(UnsupportedOperationError) as error:
        custom_model.plot.seasons()
    assert error.value.parameter == "terms"


def test_seasons_rejects_monthly_data():
    model = Forecaster(3).fit(make_seasonal_panel(1, 60, "MS", 12))
    with pytest.raises(UnsupportedOperationError) as error:
        model.plot.seasons()
    assert error.value.parameter is None


def test_seasons_omits_sharp_calendar_effects():
    df = make_series(start="2019-01-01", end="2023-01-25")
    model = Forecaster(28).fit(scale_days(df, lambda times: (times.day == 1) | (times.strftime("%m-%d") == "02-14"), 3))
    assert {"14 Feb", "day 1 of the month"} <= set(model.coefficients()["term"])
    weekdays, months = (trace.x for trace in model.plot.seasons().data if trace.name == "effect")
    assert (len(weekdays), len(months)) == (7, 12)
    assert {"monthly", "yearly"} <= {trace.name for trace in model.plot.causes().data}


def test_forecast_shows_raw_history_with_events():
    df = scale_rows(scale_rows(make_series(), 260, None, 2), 295, None, 3)
    model = Forecaster(7).fit(df)
    assert model.get_events()["kind"].tolist() == ["level_shift", "unconfirmed_change"]
    (actual,) = get_trace_values(model.plot.forecast(), "history")
    np.testing.assert_allclose(actual, df["y"][-len(actual) :], rtol=1e-6)


def test_responses_omits_covariate_sentinel():
    df = make_series().assign(price=np.random.default_rng(1).uniform(1, 3, 300))
    model = Forecaster(7, known=["price"]).fit(set_rows(df, 100, 101, 9999, "price"))
    (trace,) = model.plot.responses(model.make_future_frame().assign(price=2.0)).data
    assert (min(trace.x), max(trace.x)) == pytest.approx((1, 3), abs=0.05)
