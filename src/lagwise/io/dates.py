"""Parse text cells as dates or datetimes, with one format per column. A cell that does not parse becomes null.

A field order is a string of strptime directives, such as "dmY" for day, month and four-digit year, or "GV" for an ISO
year and week.
"""

import re

import numpy as np
import polars as pl

from lagwise.exceptions import Argument, DataError, ParameterError
from lagwise.io.months import ENGLISH_MONTH_PATTERN, MONTH_ABBREVIATIONS, translate_dates

MICROSECONDS_PER_DAY = 86_400 * 10**6

# For each `time_format` that reads numbers: the microseconds per unit, and the number that represents 1970-01-01.
NUMERIC_FORMATS = {
    "epoch-s": (10**6, 0),
    "epoch-ms": (10**3, 0),
    "epoch-us": (1, 0),
    "excel": (MICROSECONDS_PER_DAY, 25_569),
}
TIMESTAMP_RANGE = (-62_135_596_800e6, 253_402_300_799e6)  # The years 1 to 9999, in microseconds since 1970.

# The ISO fast path accepts only times after these, in 1860 and 1843, because %Y also matches short years.
MIN_ISO_DAYS = -4e4
MIN_ISO_MICROSECONDS = -4e15

MAX_YEAR_SPAN = 60  # Two-digit years with a gap and a wider span than this belong to two centuries.
PIVOT_YEAR = 2050  # Otherwise, two-digit years from this one onward belong to the previous century.

FIELD_ORDERS = [
    *("Ymd", "dmY", "mdY", "dmy", "mdy", "ymd"),
    *("dbY", "bdY", "Ybd", "dby", "bdy"),
    *("Ym", "mY", "bY", "Yb", "by"),
    *("GV", "VG", "GVu"),
]

_TIME_OF_DAY_PATTERN = r"(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<meridiem>[ap]\.?m\.?)?"
_ZONE_PATTERN = r"(?<zone>z|utc|gmt)?(?:(?<offset_hour>[+-]\d\d):?(?<offset_minute>\d\d)?)?"
_TIMESTAMP_PATTERN = rf"^(?<date>.+?)(?:(?:t|,? +|_){_TIME_OF_DAY_PATTERN} ?{_ZONE_PATTERN})?$"
_NUMBER_PATTERN = r"^\s*[-+(]?(\d+([.,]\d+)?|\d+ \d{3})[-)]?\s*$"  # "1200,5" is a number, not May 1200.
_FIELD_PATTERNS = {
    **dict.fromkeys("YG", r"\d{4}"),
    **dict.fromkeys("md", r"\d\d?"),
    "y": r"\d\d",
    "b": f"(?:{'|'.join(MONTH_ABBREVIATIONS)})",
    "V": r"w\d\d?",
    "u": "[1-7]",
}
_DATE_PATTERNS = {order: "^" + "-".join(_FIELD_PATTERNS[field] for field in order) + "$" for order in FIELD_ORDERS}
_ISO_FORMATS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d": "%Y-%m-%d %H:%M",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+": "%Y-%m-%dT%H:%M:%S%.f",
}

# strptime rejects incomplete formats. If a format has a directive of the first class and none of the second,
# the third item is appended to the format and the fourth to each cell.
_DEFAULT_FIELDS = [
    ("[Yy]", "[mbBjUWV]", "%m", "01"),
    ("[Yy]", "[dejUWV]", "%d", "01"),
    ("V", "[uwaA]", "%u", "1"),
    ("[UW]", "[uwaA]", "%u", "1"),
    ("[HI]", "M", "%M", "00"),
]


def match_dates(cells: pl.Series) -> pl.Series:
    """Return the mask of the `cells` that match a date pattern, or have a time of day after text with a digit."""
    fields = _extract_fields(cells)
    is_date = fields["date"].str.contains("|".join(_DATE_PATTERNS.values())) & ~cells.str.contains(_NUMBER_PATTERN)
    is_datetime = fields["hour"].is_not_null() & fields["date"].str.contains(r"\d")
    return (is_date | is_datetime).fill_null(False)


def is_time_of_day(cells: pl.Series) -> bool:
    """Return whether `cells` has values, and each is a time of day without a date."""
    if cells.dtype not in (pl.String, pl.Time):
        return False
    first_cell = cells.drop_nulls().head(1).cast(pl.String)
    return first_cell.str.contains("[:\uff1a]").any() and parse_time_of_day(cells).count() == cells.count()


def parse_time_of_day(cells: pl.Series) -> pl.Series:
    """Parse times of day without a date as minutes since midnight."""
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    fields = text.str.extract_groups(f"^{_TIME_OF_DAY_PATTERN}$").struct.unnest()
    hour = pl.col("hour").cast(pl.Int64, strict=False)
    hour = (hour % 12 + 12 * pl.col("meridiem").str.starts_with("p")).fill_null(hour)
    return fields.select(hour * 60 + pl.col("minute").cast(pl.Int64, strict=False)).to_series()


def parse_inferring_format(
    cells: pl.Series, source: str, preferred_order: str | None = None, convert_to_utc: bool = False
) -> tuple[pl.Series, str]:
    """Parse `cells` with the field order that matches the most distinct values.

    Args:
        cells: A String column.
        source: The name of the file, for error messages.
        preferred_order: The field order to use if several match equally many values.
        convert_to_utc: Whether to apply UTC offsets. Otherwise times with an offset stay local, as written.

    Returns:
        The Date or Datetime column, and its field order.
    """
    if (times := _parse_iso(cells)) is not None:
        return times, "Ymd"
    unique_cells = cells.drop_nulls().unique(maintain_order=True)
    fields = _extract_fields(unique_cells, is_date_column=True)
    candidates = {order: _parse_dates(fields["date"], order) for order in FIELD_ORDERS}
    max_count = max(dates.count() for dates in candidates.values())
    candidates = {order: dates for order, dates in candidates.items() if dates.count() == max_count}
    # The order of the day and the month applies whether or not the year has its century.
    preferred = [order for order in candidates if order.lower() == (preferred_order or "").lower()]
    order = preferred[0] if preferred else _select_field_order(candidates, unique_cells, source)
    times = _add_time_of_day(fields.with_columns(date=candidates[order]), convert_to_utc)
    return cells.replace_strict(unique_cells, times, default=None, return_dtype=times.dtype), order


def parse_with_format(cells: pl.Series, time_format: str) -> pl.Series:
    """Parse `cells` with `time_format`, which is a strptime format or a key of `NUMERIC_FORMATS`."""
    text = cells.cast(pl.String).str.strip_chars()
    if time_format in NUMERIC_FORMATS:
        return _parse_numeric_times(text, time_format)
    complete_format = time_format
    for present, absent, directive, default in _DEFAULT_FIELDS:
        if re.search(f"%-?{present}", time_format) and not re.search(f"%-?{absent}", time_format):
            text = text + f"|{default}"
            complete_format += f"|{directive}"
    try:
        return _apply_strptime(text, complete_format.replace(".%f", "%.f"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ParameterError(
            t"{Argument('time_format', time_format)} is invalid. Pass a strptime format such as '%d/%m/%Y %H:%M'."
        ) from error


def get_field_order(time_format: str) -> str:
    """Return the order of the date fields in the strptime `time_format`, such as "dmY"."""
    return "".join(re.findall("%-?([Yymbd])", time_format))


def _parse_iso(cells: pl.Series) -> pl.Series | None:
    """Parse `cells` in one pass if all have the ISO format of the first. Otherwise return None."""
    for pattern, time_format in _ISO_FORMATS.items():
        if re.fullmatch(pattern, cells[0] or ""):
            times = _apply_strptime(cells, time_format)
            min_value = MIN_ISO_MICROSECONDS if "%H" in time_format else MIN_ISO_DAYS
            if not times.has_nulls() and (times.to_physical() > min_value).all():
                return times
    return None


def _parse_numeric_times(text: pl.Series, time_format: str) -> pl.Series:
    """Parse epoch times or spreadsheet serial dates. Return a Date column if every time is at midnight."""
    unit, epoch = NUMERIC_FORMATS[time_format]
    microseconds = (text.cast(pl.Float64, strict=False) - epoch) * unit
    if time_format == "excel":  # Fractions of a day are inexact, so they are rounded to seconds.
        microseconds = (microseconds / 1e6).round() * 1e6
    in_range = microseconds.is_between(*TIMESTAMP_RANGE).fill_null(False)
    microseconds = microseconds.set(~in_range, None).cast(pl.Int64)
    times = microseconds.cast(pl.Datetime("us"))
    return times if (microseconds % float(MICROSECONDS_PER_DAY) != 0).any() else times.cast(pl.Date)


def _apply_strptime(text: pl.Series, time_format: str) -> pl.Series:
    """Parse `text` as Datetime if `time_format` has a time directive, and otherwise as Date."""
    if re.search("%-?[HIklTRs+]", time_format):
        return text.str.to_datetime(time_format, time_unit="us", strict=False)
    return text.str.to_date(time_format, strict=False)


def _extract_fields(cells: pl.Series, is_date_column: bool = False) -> pl.DataFrame:
    """Return a String column per group of `_TIMESTAMP_PATTERN`, with `date` normalized to hyphen-separated fields."""
    text = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    normalized_date = (
        pl.col("date")
        .str.replace(rf"({ENGLISH_MONTH_PATTERN})", "-${1}-")
        .str.replace(r"-([a-z]{3})[a-z]+-", "-${1}-")
        .str.replace(r"(^|[^a-z])(?:week|wk|[ck]?w)[-. ]*(\d)", "${1}-w${2}")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}")
        .str.replace(r"^(\d{4})m(\d\d?)$", "${1}-${2}")
        .str.replace_all(r"[-/., 年月日]+", "-")
        .str.strip_chars("-")
        .str.replace(r"^(\d{4})-?(q[1-4])$", "${2}-${1}")
        .str.replace_many(["q1-", "q2-", "q3-", "q4-"], ["jan-", "apr-", "jul-", "oct-"])
    )
    fields = text.str.extract_groups(_TIMESTAMP_PATTERN).struct.unnest()
    date_text = fields["date"].str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", "")
    return fields.with_columns(translate_dates(date_text, is_date_column)).with_columns(normalized_date)


def _parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Parse normalized dates with the field order `order`."""
    text = text.set(~text.str.contains(_DATE_PATTERNS[order]).fill_null(False), None)
    dates = parse_with_format(text, "-".join(f"%{field}" for field in order).replace("%V", "w%V"))
    if "y" in order and dates.count():
        dates = _resolve_centuries(dates)
    return dates.set((dates.dt.year() < 1).fill_null(False), None)


def _resolve_centuries(dates: pl.Series) -> pl.Series:
    """Make `dates` with two-digit years one contiguous range.

    The years after the widest gap, or else those from `PIVOT_YEAR` onward, are moved to the previous century.
    """
    years = np.unique(dates.dt.year().drop_nulls().to_numpy())
    gaps = np.diff(years)
    spans_centuries = years[0] + MAX_YEAR_SPAN < years[-1] and gaps.max() > 1
    pivot_year = years[gaps.argmax() + 1] if spans_centuries else PIVOT_YEAR
    in_previous_century = (dates.dt.year() >= max(pivot_year, 2000)).fill_null(False)
    return dates.dt.offset_by("-100y").zip_with(in_previous_century, dates)


def _count_irregular_intervals(dates: pl.Series) -> int:
    """Return how many intervals between `dates` differ from the mode, in days or, if that gives fewer, in months."""
    dates = dates.drop_nulls().unique().sort()
    ordinals = [dates.to_physical()]
    if dates.dt.day().n_unique() == 1 or (dates == dates.dt.month_end()).all():
        ordinals.append(dates.dt.year() * 12 + dates.dt.month())
    intervals_by_unit = [np.diff(values.to_numpy()) for values in ordinals]
    return min(
        len(intervals) - int(np.unique_counts(intervals).counts.max(initial=0)) for intervals in intervals_by_unit
    )


def _select_field_order(candidates: dict[str, pl.Series], cells: pl.Series, source: str) -> str:
    """Return the field order whose dates have under half as many irregular intervals as any different result.

    Args:
        candidates: For each field order, the dates that it parses from `cells`.
        cells: The distinct cells of the column.
        source: The name of the file, for the `DataError` that is raised if the order is ambiguous.
    """
    irregular_counts = {order: _count_irregular_intervals(dates) for order, dates in candidates.items()}
    best_order, *other_orders = sorted(candidates, key=irregular_counts.__getitem__)
    for order in other_orders:
        differing_indices = (candidates[best_order] != candidates[order]).arg_true()
        if len(differing_indices) and 2 * irregular_counts[best_order] >= irregular_counts[order]:
            index = differing_indices[0]
            cell = cells[index].strip()
            raise DataError(
                t"{cells.name!r} in {source} has ambiguous dates: {cell!r} could be {candidates[best_order][index]} "
                t"or {candidates[order][index]}. Pass {Argument('time_format', _derive_format(cell, best_order))} "
                t"or {Argument('time_format', _derive_format(cell, order))}.",
                parameter="time_format",
                value=cell,
            )
    return best_order


def _derive_format(cell: str, order: str) -> str:
    """Return the strptime format of a `cell` whose date has the field order `order`."""
    meridiem = re.search("[ap]m", cell, re.IGNORECASE)
    directives = iter([*order, "I" if meridiem else "H", "M", "S"])
    time_format = re.sub(r"(?<=:\d\d)[+-]\d\d:?\d\d$", "%z", cell)
    time_format = re.sub(r"\d+", lambda _: f"%{next(directives, 'f')}", time_format)
    return time_format.replace(meridiem[0], "%p") if meridiem else time_format


def _add_time_of_day(fields: pl.DataFrame, convert_to_utc: bool) -> pl.Series:
    """Combine the parsed `date` column of `fields` with its time fields.

    If most rows have a zone or a UTC offset, the others become null, and vice versa.
    """
    if not fields["hour"].count():
        return fields["date"]
    hour, minute, second, offset_hour, offset_minute = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "offset_hour", "offset_minute")
    )
    is_24_hour = pl.col("meridiem").is_null()
    is_valid = (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second < 61) & (is_24_hour | (hour <= 12))
    hour = pl.when(is_24_hour).then(hour).otherwise(hour % 12 + 12 * pl.col("meridiem").str.starts_with("p"))
    is_negative = pl.col("offset_hour").str.starts_with("-")
    offset = offset_hour * 60 + pl.when(is_negative).then(-offset_minute).otherwise(offset_minute)
    is_utc = convert_to_utc or not fields.select((offset != 0).any()).item()
    offset *= int(is_utc)
    microseconds = (((hour * 60 + minute - offset) * 60 + second) * 1e6).round().cast(pl.Int64)
    has_zone = fields["zone"].is_not_null() | fields["offset_hour"].is_not_null()
    majority_has_zone = 2 * has_zone.sum() > len(has_zone)
    timestamp = pl.col("date").cast(pl.Datetime("us")) + pl.duration(microseconds=microseconds)
    times = fields.select(pl.when(is_valid & (has_zone == majority_has_zone)).then(timestamp)).to_series()
    return times.dt.replace_time_zone("UTC") if majority_has_zone and is_utc else times
