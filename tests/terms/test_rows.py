"""The cache and the covariate look-up of `Rows`."""

from dataclasses import replace

import numpy as np
import pytest

from lagwise.data.time_grid import TimeGrid
from lagwise.exceptions import ParameterError
from lagwise.terms import Rows


@pytest.fixture
def rows():
    return Rows(time_grid=TimeGrid("steps", 1), period=np.arange(3))


def test_get_cached_computes_once_per_key(rows):
    assert rows.get_cached("a", lambda: 1) == 1
    assert rows.get_cached("a", lambda: 2) == 1
    assert rows.get_cached("b", lambda: 3) == 3


def test_get_cached_is_empty_after_replace(rows):
    rows.get_cached("a", lambda: 1)
    assert replace(rows, period=np.arange(5)).get_cached("a", lambda: 2) == 2
    assert rows.get_cached("a", lambda: 3) == 1


def test_covariate_rejects_unknown_name(rows):
    with pytest.raises(ParameterError) as error:
        rows.covariate("price")
    assert (error.value.parameter, error.value.value) == ("known", "price")
