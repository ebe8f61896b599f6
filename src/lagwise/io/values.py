"""Parse text cells as numbers, booleans, categories and ids. A cell that does not parse becomes null."""

import polars as pl

from lagwise.data import frames

SAMPLE_SIZE = 2_000

SPREADSHEET_ERRORS = [
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!", "#n/a!"),
    *("#nv", "#n/d", "#n/b", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#¡div/0!", "#¡valor!", "#valore!"),
]
MISSING_MARKERS = [
    *frames.MISSING_MARKERS,
    *SPREADSHEET_ERRORS,
    *("nd", "n/d", "n.d.", "n.a.", "<na>", "\\n", "missing", "no data", "?", ".", "..", "...", "…", ":", "--", "---"),
]
# Among categories, "NA" and "ND" are more likely regions than missing values.
CATEGORY_MISSING_MARKERS = ["", "n/a", "#n/a", *SPREADSHEET_ERRORS]

_LEADING_ZERO_PATTERN = r"^0\d"

# For each decimal mark, the pattern of a number with thousands separators.
_GROUPED_NUMBER_PATTERNS = {
    ".": r"^[+-]?[1-9]\d{0,2}(([, ']\d{3})+|(,\d\d)+,\d{3})(\.\d*)?$",
    ",": r"^[+-]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?$",
}


def sample_cells(cells: pl.Series) -> pl.Series:
    """Return a deterministic random sample of at most `SAMPLE_SIZE` non-null `cells`, for type inference."""
    cells = cells.drop_nulls()
    return cells.sample(SAMPLE_SIZE, seed=0, with_replacement=True) if len(cells) > SAMPLE_SIZE else cells


def normalize_missing(cells: pl.Series, missing_markers: list[str] = MISSING_MARKERS) -> pl.Series:
    """Return `cells` with text stripped, and with NaN and the case-insensitive `missing_markers` as null."""
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if cells.dtype != pl.String:
        return cells
    text = cells.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(missing_markers).fill_null(False), None)


def parse_categories(cells: pl.Series) -> pl.Series:
    """Return `cells` with text stripped, and with `CATEGORY_MISSING_MARKERS` as null."""
    return normalize_missing(cells, CATEGORY_MISSING_MARKERS)


def parse_numbers(cells: pl.Series, decimal: str = ".") -> pl.Series:
    """Parse `cells` with the mark `decimal`, as integers if every number is written as one and otherwise as floats."""
    if cells.dtype != pl.String:
        return cells if cells.dtype.is_integer() else normalize_missing(cells).cast(pl.Float64, strict=False)
    floats = cells.cast(pl.Float64, strict=False)
    if decimal != "." or floats.null_count() > cells.null_count():
        cells = _strip_number_formatting(normalize_missing(cells), decimal)
        floats = cells.cast(pl.Float64, strict=False)
    if not sample_cells(cells).str.contains(".", literal=True).any():
        integers = cells.cast(pl.Int64, strict=False)
        if integers.null_count() == floats.null_count():
            return integers
    return floats.fill_nan(None)


def _strip_number_formatting(text: pl.Series, decimal: str) -> pl.Series:
    """Remove currency signs, percent signs and thousands separators; rewrite `(1)` and `1-` as `-1`."""
    text = (
        text.str.normalize("NFKC")
        .str.replace_many(["\u2212", "\u2019"], ["-", "'"])
        .str.replace(r" ?[\p{Sc}%] ?", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )
    is_grouped = text.str.contains(_GROUPED_NUMBER_PATTERNS[decimal]).fill_null(False)
    text = text.str.replace_all("[, ']" if decimal == "." else "[. ']", "").zip_with(is_grouped, text)
    # With a decimal comma, a remaining point becomes "?" so that the cell does not parse.
    return text if decimal == "." else text.str.replace_many([".", ","], ["?", "."])


def score_decimal_point(cells: pl.Series) -> int:
    """Return the number of `cells` that parse with a decimal point, minus the number that parse with a comma."""
    return parse_numbers(cells, ".").count() - parse_numbers(cells, ",").count()


def has_inconsistent_trailing_zeros(cells: pl.Series) -> bool:
    """Return whether `cells` has both an integer such as 987 and a number such as 1.230.

    The point is then probably a thousands separator: a format that keeps trailing zeros would have written 987.000.
    """
    return cells.str.contains(r"^\d+$").any() and cells.str.contains(r"\.\d\d0$").any()


def parse_booleans(cells: pl.Series) -> pl.Series:
    """Parse `cells` as the case-insensitive `frames.BOOLEAN_LITERALS`."""
    text = normalize_missing(cells).str.to_lowercase()
    return text.replace_strict(frames.BOOLEAN_LITERALS, default=None, return_dtype=pl.Boolean)


def parse_ids(unique_cells: pl.Series) -> pl.Series:
    """Return the ids as written, or as integers (which sort numerically) if that conversion is lossless."""
    text = unique_cells.str.strip_chars("\0").str.strip_chars().str.normalize("NFC")
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).equals(text) else text


def compute_numeric_fraction(cells: pl.Series) -> float:
    """Return the fraction of the distinct `cells` that are numbers, or 0 if any is a code such as 007."""
    if cells.dtype != pl.String:
        return float(cells.dtype.is_numeric() and cells.count() > 0)
    if len(cells) and cells.cast(pl.Float64, strict=False).is_finite().sum() == len(cells):  # The common case.
        return float(not cells.str.contains(_LEADING_ZERO_PATTERN).any())
    unique_cells = normalize_missing(cells.unique()).drop_nulls()
    if unique_cells.is_empty() or unique_cells.str.contains(_LEADING_ZERO_PATTERN).any():
        return 0
    is_number = parse_numbers(unique_cells).is_not_null() | parse_numbers(unique_cells, ",").is_not_null()
    return int(is_number.sum()) / len(unique_cells)
