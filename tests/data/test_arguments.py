"""Validation of the horizon, the interval levels and the quantiles."""

import pytest
from synthetic import make_sales

from lagwise import Forecaster
from lagwise.exceptions import ParameterError


@pytest.fixture(scope="module")
def model():
    return Forecaster(7).fit(make_sales())


@pytest.mark.parametrize("horizon", [0, -3, 2.5, "soon", "0d"])
def test_validate_horizon_rejects_invalid_value(horizon):
    with pytest.raises(ParameterError, match=f"horizon={horizon!r}") as error:
        Forecaster(horizon).fit(make_sales())
    assert (error.value.parameter, error.value.value) == ("horizon", horizon)


@pytest.mark.parametrize("horizon", [100_001, "900y"])
def test_validate_horizon_rejects_value_above_maximum(horizon):
    with pytest.raises(ParameterError, match="100,000") as error:
        Forecaster(horizon).fit(make_sales(1, 9))
    assert error.value.parameter == "horizon"


@pytest.mark.parametrize(
    ("parameter", "value"), [("level", 0), ("level", 100), ("level", -5), ("quantiles", 0), ("quantiles", 90)]
)
def test_predict_rejects_probability_out_of_range(model, parameter, value):
    with pytest.raises(ParameterError, match=str(value)) as error:
        model.predict(**{parameter: [value]})
    assert (error.value.parameter, error.value.value) == (parameter, value)


def test_predict_rejects_level_as_fraction(model):
    with pytest.raises(ParameterError, match=r"\b80\b") as error:  # The message suggests a percentage.
        model.predict(level=[0.8])
    assert (error.value.parameter, error.value.value) == ("level", 0.8)
