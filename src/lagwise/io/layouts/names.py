"""The words by which a header names a part of a time."""

import re

PART_WORDS = {
    "year": {"year", "yr", "yyyy", "jahr", "année", "annee", "año", "ano", "anno", "jaar", "rok", "år", "год", "年"},
    "quarter": {"quarter", "qtr", "quartal", "trimestre", "kwartaal", "квартал"},
    "month": {"month", "mnth", "mon", "mo", "monat", "mois", "mes", "mês", "mese", "maand", "miesiąc", "месяц", "月"},
    "week": {"week", "wk", "woche", "kalenderwoche", "semaine", "semana", "settimana", "неделя"},
    "day": {"day", "dy", "dd", "tag", "jour", "día", "dia", "giorno", "dag", "dzień", "день", "日"},
    "hour": {"hour", "hr", "he", "hh", "hourending", "stunde", "heure", "hora", "ora", "uur", "godzina", "час"},
    "minute": {"minute", "minuto"},
    "period": {"period", "settlementperiod", "sp", "interval", "halfhour", "periode", "période", "periodo"},
}
START_WORDS = {"start", "starting", "begin", "beginning", "from", "von", "beginn", "début", "inicio", "van"}
END_WORDS = {"end", "ending", "ended", "to", "until", "bis", "ende", "fin", "tot"}
INTERVAL_END_WORDS = {"end", "ending", "ended", "he", "hourending"}

_PARTS_BY_WORD = {word: part for part, words in PART_WORDS.items() for word in words}
# The first two parts that a header may name, as in "day of month". A "day of week" is not a day of the month.
_NESTED_PARTS = [
    *(["day", "month"], ["month", "year"], ["week", "year"], ["quarter", "year"], ["hour", "day"], ["period", "day"]),
]


def split_words(name: str) -> list[str]:
    """Return the lowercase words of the column `name`, which may be in camel case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def get_time_part(name: str) -> str | None:
    """Return the key of `PART_WORDS` that the column `name` denotes, or None."""
    words = split_words(name)
    parts = [_PARTS_BY_WORD[word] for word in words if word in _PARTS_BY_WORD]
    if not parts or "per" in words or (len(parts) > 1 and parts[:2] not in _NESTED_PARTS):
        return None
    return "period" if parts[0] == "hour" and {"half", "quarter"}.intersection(words) else parts[0]


def has_word(name: str, words: set[str]) -> bool:
    """Return whether the column `name` contains one of `words`."""
    return not words.isdisjoint(split_words(name))
