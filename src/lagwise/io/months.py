"""Translate month names to English, with the Unicode CLDR data of Babel."""

import unicodedata
from collections.abc import Collection
from functools import cache

import polars as pl
lazy from babel import Locale

MONTH_ABBREVIATIONS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ENGLISH_MONTH_PATTERN = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)

# Loading every locale of Babel would take half a second.
LOCALES = [
    *("en", "af", "ar", "bg", "ca", "cs", "da", "de", "de_AT", "el", "es", "et", "fi", "fr", "he", "hi", "hr", "hu"),
    *("id", "is", "it", "lt", "lv", "ms", "nb", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sr", "sr_Latn", "sv", "tr"),
    "uk",
]
MIN_PREFIX_LENGTH = 3

# A word with a day before it and a year after it, or with a year before it. The day may be absent or follow the word.
_WORD = r"[\p{L}\p{M}]{3,}"
_NAMED_DATE_PATTERN = (
    rf"^(?<prefix>(?:\d\d?(?:er|º)?[-/. ]*(?:de )?)?)(?<word>{_WORD})\.?(?: del?)?"
    r"(?<suffix>[-/., ]+(?:\d\d?,? )?(?:\d{4}|\d\d))(?: ?\p{L}\.)?$"
)
_YEAR_FIRST_PATTERN = rf"^(?<prefix>\d{{4}}[-/. ]+)(?<word>{_WORD})(?<suffix>[-/. ]*(?:\d\d?\.?)?)$"


def translate_dates(text: pl.Series, is_date_column: bool) -> pl.Series:
    """Return the lowercase dates `text` with English month names. Other cells are unchanged.

    Unless `is_date_column`, one word with a short number is not translated: "set 12" is more likely an id.
    """
    for pattern in (_NAMED_DATE_PATTERN, _YEAR_FIRST_PATTERN):
        parts = text.str.extract_groups(pattern).struct.unnest()
        words = parts["word"].drop_nulls().unique()
        if words.str.contains(f"^(?:{ENGLISH_MONTH_PATTERN})$").all():
            continue
        has_year = (parts["prefix"] + " " + parts["suffix"]).str.contains(r"\d{4}|\d\D+\d").any()
        if is_date_column or has_year or len(words) > 1:
            names = {word: MONTH_ABBREVIATIONS[month - 1] for word, month in find_months(words.to_list()).items()}
            months = parts["word"].replace_strict(names, default=None, return_dtype=pl.String)
            day_or_year = parts["prefix"].str.replace_all(r"\D", "")
            text = (day_or_year + "-" + months + parts["suffix"]).fill_null(text).alias(text.name)
    return text


def find_months(words: Collection[str]) -> dict[str, int]:
    """Return the month, from 1 to 12, of each of `words` in the language that has the most of them.

    A word is omitted if equally good languages disagree: "listopad" is October in Croatian and November in Polish.
    """
    keys = {word: _normalize_name(word) for word in words}
    translations = [
        {word: months[key] for word, key in keys.items() if key in months} for months in map(_load_months, LOCALES)
    ]
    max_count = max(map(len, translations))
    best, *others = [translation for translation in translations if len(translation) == max_count]
    return {word: month for word, month in best.items() if all(other.get(word, month) == month for other in others)}


@cache
def _load_months(locale: str) -> dict[str, int]:
    """Return the month of each normalized name in `locale`, and of each three-letter prefix that is unambiguous."""
    months = {
        _normalize_name(name): month
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for month, name in Locale.parse(locale).months[context][width].items()
    }
    prefixes: dict[str, set[int]] = {}
    for name, month in months.items():
        prefixes.setdefault(name[:MIN_PREFIX_LENGTH], set()).add(month)
    if locale.startswith("de"):  # Windows and Excel abbreviate März differently from CLDR.
        months["mrz"] = 3
    return {prefix: min(matches) for prefix, matches in prefixes.items() if len(matches) == 1} | months


def _normalize_name(name: str) -> str:
    """Return `name` in lowercase, without accents, periods or a Catalan preposition."""
    name = name.casefold().strip().removeprefix("de ").removeprefix("d\u2019")
    return "".join(character for character in unicodedata.normalize("NFKD", name) if character.isalnum())
