"""The property tests cover every public term class."""

import pytest
from strategies import TERM_ALIASES, TERM_CASES, RecentMaximum

from lagwise import terms


def test_term_cases_cover_public_names():
    assert {*TERM_CASES, *TERM_ALIASES} == set(terms.__all__)
    assert set(TERM_ALIASES.values()) <= set(TERM_CASES)


@pytest.mark.parametrize("term_name", TERM_CASES)
def test_term_case_has_instances_of_named_class(term_name):
    expected_type = RecentMaximum if term_name == "Term" else getattr(terms, term_name)
    assert {type(instance) for instance in TERM_CASES[term_name].instances} == {expected_type}
