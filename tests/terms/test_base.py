"""Column selection by name, and the errors of invalid terms."""

import numpy as np
import pytest
from synthetic import make_flat_panel

from lagwise import Forecaster, terms
from lagwise.exceptions import ModelFileError, ParameterError
from lagwise.terms import ByTimeOfDay, Fourier
from lagwise.terms.base import select_columns

COLUMNS = {"a": np.zeros(2), "b": np.ones(2), "c": np.arange(2)}


@pytest.mark.parametrize("names", [["a", "b", "c"], ["c", "a", "b"], ["b"], []], ids=str)
def test_select_columns_follows_order_of_names(names):
    for column, name in zip(select_columns(COLUMNS, names), names, strict=True):
        assert column is COLUMNS[name]


def test_select_columns_rejects_unknown_name():
    with pytest.raises(ModelFileError, match="'d'") as error:
        select_columns(COLUMNS, ["a", "d", "e"])
    assert error.value.value == "d"


@pytest.mark.parametrize(
    ("make_term", "parameter", "value"),
    [
        (lambda: terms.Lags(0), "sizes", (0,)),
        (lambda: terms.Fourier("fortnight"), "period", "fortnight"),
        (lambda: terms.Fourier("day"), "period", "day"),
        (lambda: terms.Fourier(7, -1), "order", -1),
        (lambda: terms.SamePhaseMean(0), "period", 0),
        (lambda: terms.SamePhaseMean(1000, 1000), "cycles", 1000),
        (lambda: terms.Trend(-1), "changepoints", -1),
        (lambda: terms.Trend(["1999-01-01"]), "changepoints", ["1999-01-01"]),
        (lambda: terms.Weekday((7,)), "days", (7,)),
        (lambda: terms.Holidays("US", 0.5), "offsets", 0.5),
        (lambda: terms.Holidays("US", names=("Boxing Day",)), "names", ("Boxing Day",)),
        (lambda: terms.Covariate("price", lag=-1), "lag", -1),
        (lambda: terms.Covariate("sky"), "name", "sky"),
        (lambda: terms.Category("price"), "name", "price"),
        (lambda: terms.Spline("price", 101), "knots", 101),
        (lambda: terms.Weekday() * 2, "terms", 2),
        (lambda: terms.ByTimeOfDay(terms.Weekday()), "terms", terms.ByTimeOfDay(terms.Weekday())),
        (lambda: terms.Decomposition(terms.Lags(1)), "terms", None),
    ],
)
def test_invalid_term_raises_parameter_error(make_term, parameter, value):
    history = make_flat_panel(1, 60).assign(price=np.arange(60.0), sky=["sun", "rain"] * 30)
    with pytest.raises(ParameterError) as error:
        Forecaster(2, terms=[make_term()]).fit(history)
    assert (error.value.parameter, error.value.value) == (parameter, value)


def test_by_time_of_day_multiplies_penalties():
    term = ByTimeOfDay(Fourier("year", 1, penalty=2), order=1, penalty=5)
    assert term.get_penalties(6).tolist() == [10] * 6
