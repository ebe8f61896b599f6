"""Terms that are invalid, that would have no effect, or that the history cannot support."""

import pytest
from synthetic import make_flat_panel

from lagwise import DataError, Forecaster, ParameterError
from lagwise.terms import Decomposition, Fourier, Holidays, Lags, Spline, Trend, Weekday


@pytest.mark.parametrize(
    ("make_term", "parameter", "value", "pattern"),
    [
        (lambda: Lags(0), "sizes", (0,), "from 1"),
        (lambda: Fourier("fortnight"), "period", "fortnight", "day, week"),
        (lambda: Weekday() * 2, "terms", 2, "Weekday"),
    ],
    ids=["zero lag", "unknown period", "product with number"],
)
def test_term_rejects_invalid_argument_before_fit(make_term, parameter, value, pattern):
    with pytest.raises(ParameterError, match=pattern) as error:
        make_term()
    assert (error.value.parameter, error.value.value) == (parameter, value)


INVALID_TERMS = {
    "duplicate column": (lambda: [Lags(1), Lags(1)], "terms", "lag 1", "'lag 1'"),
    "lags in decomposition": (lambda: [Decomposition(Lags(1))], "terms", None, "Decomposition"),
    "two decompositions": (lambda: [Decomposition(7), Decomposition(30)], "terms", None, "Decomposition"),
    "early changepoint": (lambda: [Trend(["1999-01-01"])], "changepoints", ["1999-01-01"], "Trend"),
    "penalty at top level": (lambda: [Weekday(penalty=9)], "terms", Weekday(penalty=9), "penalty="),
    "fractional offset": (lambda: [Holidays("US", 0.5)], "offsets", 0.5, "integers"),
}


@pytest.mark.parametrize(("make_terms", "parameter", "value", "pattern"), INVALID_TERMS.values(), ids=INVALID_TERMS)
def test_fit_rejects_invalid_terms(make_terms, parameter, value, pattern):
    with pytest.raises(ParameterError, match=pattern) as error:
        Forecaster(2, terms=make_terms()).fit(make_flat_panel())
    assert (error.value.parameter, error.value.value) == (parameter, value)


def test_fit_rejects_interaction_with_decomposition():
    with pytest.raises(ParameterError) as error:
        Forecaster(2, terms=[Decomposition(7) * Weekday()]).fit(make_flat_panel())
    assert error.value.parameter == "terms"
    assert (error.value.value.first, error.value.value.second) == (Decomposition(7), Weekday())


@pytest.mark.parametrize(
    ("term", "parameter", "value"),
    [(Lags(500), "df", 0), (Spline("heat"), "known", "heat")],
    ids=["no complete row", "missing column"],
)
def test_fit_rejects_history_insufficient_for_term(term, parameter, value):
    with pytest.raises(DataError) as error:
        Forecaster(2, terms=[term]).fit(make_flat_panel())
    assert (error.value.parameter, error.value.value) == (parameter, value)
