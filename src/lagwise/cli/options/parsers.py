"""Parsers for option values that are more than a number or a name."""

import re
from pathlib import Path

from lagwise.exceptions import ParameterError

type Bound = float | str | None  # A number, a column name, or None for no limit.
type Bounds = dict[str, tuple[Bound, ...]]  # The lower and upper bound, by column or term.

BOUND_SEPARATOR = ":"
RANGE_SEPARATOR = ".."


def parse_periods(text: str) -> int | str:
    """Return `text` as a number of periods, or unchanged as a duration that the library validates."""
    try:
        return int(text)
    except ValueError:
        return text


def parse_exclusion(text: str) -> str | tuple[str, ...]:
    """Return a value of `--exclude` as a column name, or as the endpoints of the time range `FROM..TO`."""
    return tuple(text.split(RANGE_SEPARATOR)) if RANGE_SEPARATOR in text else text


def is_table_path(text: str) -> bool:
    """Return whether a value of `--holidays` or `--keep` is a path: it has a file extension, or a slash and exists."""
    return bool(re.search(r"\.[a-z]+$", text, re.IGNORECASE)) or ("/" in text and Path(text).exists())


def parse_bounds(texts: list[str] | None, syntax: str) -> Bounds:
    """Return the bounds given by each `--bounds NAME=LOW:HIGH`.

    Args:
        texts: The option's values, or None if it was not given.
        syntax: The expected syntax and an example, for the error message.
    """
    bounds = {}
    for text in texts or ():
        name, _, interval = text.rpartition("=")
        if not name or interval.count(BOUND_SEPARATOR) != 1:
            raise ParameterError(f"Cannot parse --bounds {text!r}. Expected {syntax}.", parameter="bounds", value=text)
        bounds[name] = tuple(map(_parse_bound, interval.split(BOUND_SEPARATOR)))
    return bounds


def find_non_numeric_bounds(bounds: Bounds) -> list[str]:
    """Return the lower and upper bounds in `bounds` that are strings."""
    return [bound for interval in bounds.values() for bound in interval if isinstance(bound, str)]


def _parse_bound(text: str) -> Bound:
    """Return `text` as a number, as None if it is empty, or else unchanged."""
    try:
        return float(text)
    except ValueError:
        return text or None
