"""`DesignGrid` matches columns to coefficients by the names that the design stores."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lagwise.data.holidays import HolidayCalendar
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import HOUR
from lagwise.exceptions import ModelFileError
from lagwise.terms import ByTimeOfDay, Weekday
from lagwise.terms.design import Design
from lagwise.terms.design_grid import DesignGrid, make_grid_rows

DAY_COUNT = 28
CAUSES = ("weekly", "holidays")
WEEKDAY = Weekday((0, 5, 6), country=HolidayCalendar("US"))


@dataclass(frozen=True)
class ReversedWeekday(Weekday):
    """`Weekday` with its columns in reverse order."""

    def columns(self, rows):
        return dict(reversed(super().columns(rows).items()))


@pytest.fixture
def rows():
    """Return four weeks of hourly rows from mid-December 2023, which include two holidays on Mondays."""
    time_grid = TimeGrid("fixed", HOUR)
    start = time_grid.to_periods(np.array([time_grid.parse_timestamp("2023-12-11")]))[0]
    return make_grid_rows(time_grid, start, 24 * DAY_COUNT, {}, np.array([""]))


@pytest.fixture(params=[None, 0, 2], ids=lambda order: f"order={order}")
def wrap_term(request):
    """Return a function that wraps a term in `ByTimeOfDay` of some order, or returns it unchanged."""
    return lambda term: term if request.param is None else ByTimeOfDay(term, request.param)


def test_design_grid_is_invariant_to_column_order(rows, wrap_term):
    design = Design.from_terms([wrap_term(WEEKDAY)], rows)
    reversed_term = wrap_term(ReversedWeekday(WEEKDAY.days, country=WEEKDAY.country))
    assert tuple(reversed_term.columns(rows)) != design.names[0]
    expected = DesignGrid(design, rows)
    actual = DesignGrid(replace(design, terms=(reversed_term,)), rows)

    rng = np.random.default_rng(0)
    coefficients = rng.normal(size=(1, 1, design.column_count))
    expected_effects = expected.compute_effects(coefficients, CAUSES)
    actual_effects = actual.compute_effects(coefficients, CAUSES)
    for cause in CAUSES:
        assert expected_effects[cause].any()
        assert_array_equal(actual_effects[cause], expected_effects[cause])

    weights = rng.random((1, 24 * DAY_COUNT))
    trend = np.ones((1, DAY_COUNT))
    moment_arguments = (weights, trend, [0, DAY_COUNT])
    assert_array_equal(actual.compute_moments(*moment_arguments), expected.compute_moments(*moment_arguments))
    gram_arguments = (weights, np.ones(DAY_COUNT), trend, [0, DAY_COUNT])
    assert_array_equal(actual.compute_gram(*gram_arguments), expected.compute_gram(*gram_arguments))


def test_total_effect_ignores_columns_that_are_not_stored(rows, wrap_term):
    term = wrap_term(WEEKDAY)
    design = Design.from_terms([term], rows)
    coefficients = np.random.default_rng(0).normal(size=(1, 1, design.column_count))
    expected = sum(c * column for c, column in zip(coefficients[0, 0], term.columns(rows).values(), strict=True))
    extended_term = wrap_term(replace(WEEKDAY, days=(3, *WEEKDAY.days)))
    actual = DesignGrid(replace(design, terms=(extended_term,)), rows).compute_total_effect(coefficients, CAUSES)
    assert_allclose(actual[0, 0], np.broadcast_to(expected, rows.period.shape)[0].T.ravel(), atol=1e-5)


def test_get_amplitudes_rejects_stored_name_that_term_lacks(rows, wrap_term):
    design = Design.from_terms([wrap_term(WEEKDAY)], rows)
    reduced_term = wrap_term(replace(WEEKDAY, days=(0, 6)))
    with pytest.raises(ModelFileError) as error:
        DesignGrid(design, rows).get_amplitudes(reduced_term, design.names[0])
    assert error.value.value == "Sat"
