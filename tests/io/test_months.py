"""Month names in other languages."""

from datetime import date

import pytest
from babel.dates import format_date

import lagwise
from lagwise.io.months import find_months

MONTHS = [date(year, month, 1) for year in (2022, 2023) for month in range(1, 13)]


@pytest.mark.parametrize("locale", ["de", "fr", "es", "pt", "it", "nl", "pl", "ru", "tr", "fi", "cs", "hr"])
@pytest.mark.parametrize("pattern", ["LLLL y", "d MMMM y"])
def test_read_translates_month_names(write_csv, locale, pattern):
    rows = [(format_date(month, pattern, locale), 2.5) for month in MONTHS]
    assert lagwise.read(write_csv("when,sold", rows))["ds"].to_list() == MONTHS


def test_find_months_omits_word_that_languages_disagree_on():
    assert find_months(["listopad"]) == {}


@pytest.mark.parametrize("word", ["Market", "Set"])
def test_read_keeps_ids_that_resemble_months(write_csv, word):
    rows = [(f"{word} {number}", month, 2.5) for number in (11, 12) for month in MONTHS]
    assert set(lagwise.read(write_csv("shop,when,sold", rows))["unique_id"]) == {f"{word} 11", f"{word} 12"}
