"""The terms that a `Decomposition` rejects."""

import pytest
from synthetic import make_flat_panel

from lagwise import Forecaster
from lagwise.exceptions import ParameterError
from lagwise.terms import ByTimeOfDay, Decomposition, Weekday


def test_decomposition_rejects_nested_by_time_of_day():
    nested = ByTimeOfDay(ByTimeOfDay(Weekday(), 1), 2)
    with pytest.raises(ParameterError) as error:
        Forecaster(2, terms=[Decomposition(nested)]).fit(make_flat_panel(1, 24 * 20, "h"))
    assert (error.value.parameter, error.value.value) == ("terms", nested)
