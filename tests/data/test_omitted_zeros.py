"""Sales that omit their zero rows are rejected, and measurements with gaps are not."""

import numpy as np
import pandas as pd
import pytest
from synthetic import make_single_series

from lagwise.data.history import read_panel
from lagwise.data.schema import InputSchema
from lagwise.exceptions import DataError

LENGTH = 500
RNG = np.random.default_rng(3)
COUNTS = RNG.poisson(0.7, LENGTH)
SALES = {
    "units": COUNTS * 1.0,
    "one price": COUNTS * 4.35,
    "price below one": COUNTS * 0.49,
    "float32": (COUNTS * 1249.99).astype(np.float32),
    "discounts": (COUNTS * RNG.choice([12.5, 11.2, 9.99], LENGTH)).round(2),
    "baskets": np.array([RNG.lognormal(3, 0.6, count).sum() for count in COUNTS]).round(2),
    "one return": np.where(np.arange(LENGTH) == 70, -1.0, COUNTS),
}
MEASUREMENTS = {
    "noisy level": RNG.normal(20, 5, LENGTH).round(1),
    "signed": RNG.normal(0, 3, LENGTH).round(),
    "smooth and skewed": np.exp(np.convolve(RNG.normal(0, 0.3, LENGTH), np.ones(9), "same")).round(2),
    "constant": np.full(LENGTH, 20.5),
    "large counts": RNG.poisson(60, LENGTH) * 1.0,
    "counts with zeros": COUNTS * 1.0,
    "revenue with zeros": COUNTS * 4.35,
}


@pytest.mark.parametrize("zero_count", [0, 3])
@pytest.mark.parametrize("values", SALES.values(), ids=SALES)
def test_read_panel_rejects_omitted_zeros(values, zero_count):
    history = make_single_series(values)
    history = history[(values != 0) | ((values == 0).cumsum() <= zero_count)]
    with pytest.raises(DataError) as error:
        read_panel(history)
    assert error.value.parameter == "missing"
    assert read_panel(history, InputSchema(missing="zero")).y.mean() == pytest.approx(values.mean(), rel=0.02)


def test_read_panel_rejects_omitted_zeros_at_several_prices():
    history = pd.concat(make_single_series(COUNTS[:25] * price).assign(unique_id=price) for price in (3.49, 7.2))
    with pytest.raises(DataError) as error:
        read_panel(history[history["y"] > 0])
    assert error.value.parameter == "missing"


@pytest.mark.parametrize("values", MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_read_panel_accepts_random_gaps(values):
    history = make_single_series(values).sample(frac=0.6, random_state=0)
    assert len(read_panel(history).y) == len(history)


def test_read_panel_accepts_long_outage_of_skewed_measurements():
    history = make_single_series(np.random.default_rng(0).gamma(2, 3, LENGTH).round(1) + 0.1).drop(range(100, 300))
    assert len(read_panel(history).y) == 300
