"""The arguments of `Forecaster` and `fit`: their validation, and the horizon after a gap."""

import pytest
from synthetic import compute_relative_error, make_promoted_sales, make_seasonal_panel, split_horizon

from lagwise import DataError, Forecaster, ParameterError

HISTORY = make_promoted_sales(2, 100).assign(negative=-1)
REVERSED_RANGE = ("2021-03-01", "2021-02-01")


def test_gap_starts_horizon_on_next_day():
    df = make_seasonal_panel(2, 24 * 40, "h", period=24).assign(x=lambda df: df.index % 3)
    history, future, truth = split_horizon(df, 24 + 14)
    is_next_day = future["ds"] >= "2021-02-12"
    model = Forecaster("1d", gap="14h", known=["x"]).fit(history)
    for table in (future, future[is_next_day]):
        forecast = model.predict(table)
        assert forecast["ds"].tolist() == future["ds"][is_next_day].tolist()
        assert compute_relative_error(forecast, truth[is_next_day]) < 0.035


@pytest.mark.parametrize(
    ("options", "parameter", "value"),
    [
        ({"terms": ["lags"]}, "terms", "lags"),
        ({"solver": "ols"}, "solver", "ols"),
        ({"terms": [], "solver": "magic"}, "solver", "magic"),
    ],
)
def test_constructor_rejects_invalid_terms_or_solver(options, parameter, value):
    with pytest.raises(ParameterError) as error:
        Forecaster(2, **options)
    assert (error.value.parameter, error.value.value) == (parameter, value)


@pytest.mark.parametrize(
    ("options", "error_type", "parameter", "value", "pattern"),
    [
        ({"bounds": {"prize": (None, 0)}}, ParameterError, "bounds", "prize", "'prize'"),
        ({"bounds": {"y": (5, 1)}}, ParameterError, "bounds", "y", r"\(5, 1\)"),
        ({"known": ["promo"], "bounds": {"promo": (1, 2)}}, ParameterError, "bounds", "promo", r"\(None, 0\)"),
        ({"static": ["promo"]}, DataError, "static", "promo", "'s00'"),
        ({"static": ["aisle"]}, DataError, "static", "aisle", "'aisle'"),
        ({"past": ["visits"]}, DataError, "past", "visits", "past="),
        ({"known": ["promo"], "past": ["promo"]}, ParameterError, "past", "promo", "known="),
        ({"gap": -2}, ParameterError, "gap", -2, "gap=-2"),
    ],
)
def test_fit_rejects_invalid_model_argument(options, error_type, parameter, value, pattern):
    with pytest.raises(error_type, match=pattern) as error:
        Forecaster(7, **options).fit(HISTORY)
    assert (error.value.parameter, error.value.value) == (parameter, value)


@pytest.mark.parametrize(
    ("arguments", "error_type", "parameter", "value", "pattern"),
    [
        ({"weight_col": "negative"}, DataError, "df", -1, r"'negative'.* row 1\b"),
        ({"exclude": "out"}, DataError, "exclude", "out", "'out'"),
        ({"exclude": REVERSED_RANGE}, ParameterError, "exclude", REVERSED_RANGE, "2021-03-01"),
    ],
)
def test_fit_rejects_invalid_reader_argument(arguments, error_type, parameter, value, pattern):
    with pytest.raises(error_type, match=pattern) as error:
        Forecaster(7).fit(HISTORY, **arguments)
    assert (error.value.parameter, error.value.value) == (parameter, value)
