"""Locate the header and the data rows in a grid of text cells, which may also have titles, units and a footer."""

import re
import unicodedata
from collections import Counter
from statistics import median_high

import polars as pl

from lagwise.exceptions import DataError, emit_warning, format_values
from lagwise.io import dates
from lagwise.io.delimited import PREFIX_ROW_COUNT
from lagwise.io.write import unescape_formulas

MAX_FOOTER_ROWS = 10

YEAR_PATTERN = r"(?:1[89]|2[01])\d\d"
COMPACT_DATE_PATTERN = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?"  # 202403 or 20240331.
TOTAL_LABEL_PATTERN = r"(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt|gesamtergebnis|totaal|totale|total général):?"

_NUMERIC_PATTERN = re.compile(r"[-+\u2212($€£.]*\d[\d\W]*(e[-+]?\d+)?", re.IGNORECASE)
_SUMMARY_LABEL_PATTERN = re.compile(rf"{TOTAL_LABEL_PATTERN}|(average|mean|median):?", re.IGNORECASE)
_TOTAL_PATTERN = re.compile(r"(grand )?(totals?|sum)\b", re.IGNORECASE)
_UNIT_PATTERN = re.compile(r"[(\[].*[)\]]|[-\u2013%$€£]")

type Row = list[str]


def normalize_column_name(name: str) -> str:
    """Return the column `name` without whitespace, underscores or letter case, for comparison with other names."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def extract_table(grid: pl.DataFrame, source: str) -> tuple[pl.DataFrame, pl.Series]:
    """Extract the data rows of `grid`, and name the columns after its header.

    Args:
        grid: Every row of a file, as String columns.
        source: The name of the file, for messages.

    Returns:
        The data rows, and the 1-based number of each in `grid`, as a spreadsheet shows it.
    """
    row_numbers = pl.int_range(1, grid.height + 1, eager=True, dtype=pl.UInt32)
    if not grid.is_empty():
        grid, row_numbers = _drop_empty_rows(grid, row_numbers)
    if grid.height < 2:
        return pl.DataFrame(), row_numbers
    prefix = _normalize_rows(grid.head(PREFIX_ROW_COUNT))
    indicator_index, is_data_row = _classify_rows(prefix)
    header_index = _find_header_index(prefix, is_data_row, source)
    header = unescape_formulas(pl.Series(prefix[header_index])).to_list()
    start = header_index + 1
    if start < len(prefix) - 1 and not _count_numeric_cells(prefix[start]) and not is_data_row[start]:
        _validate_single_header_row(header, prefix[start], row_numbers[header_index : start + 1], source)
        if prefix[start][indicator_index] in ("", "-") or _is_unit_row(prefix[start]):  # Units need not be in brackets.
            start += 1
    last_rows = _normalize_rows(grid.slice(start + 1).tail(MAX_FOOTER_ROWS))
    end = grid.height - _count_footer_rows(grid, last_rows, indicator_index)
    if end < grid.height:
        emit_warning(
            f"{source} has totals or notes from row {row_numbers[end]} onward. They are ignored.", value=source
        )
    row_numbers = row_numbers[start:end]
    return _assign_column_names(grid[start:end], header, row_numbers, source), row_numbers


def _drop_empty_rows(grid: pl.DataFrame, row_numbers: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """Return `grid` and `row_numbers` without the rows in which every cell is null or whitespace."""
    # Only a row whose first cell sorts before "!" can be empty, which avoids stripping every cell.
    empty_indices = (grid.to_series() < "!").fill_null(True).arg_true()
    if len(empty_indices):
        is_empty = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        empty_indices = empty_indices.filter(grid[empty_indices].select(is_empty).to_series())
    if empty_indices.is_empty():
        return grid, row_numbers
    row_mask = pl.repeat(True, grid.height, eager=True).scatter(empty_indices, False)
    return grid.filter(row_mask), row_numbers.filter(row_mask)


def _normalize_rows(grid: pl.DataFrame) -> list[Row]:
    """Return the rows of `grid`, with whitespace collapsed and nulls as empty strings."""
    return [[" ".join((cell or "").split()) for cell in row] for row in grid.rows()]


def _count_nonempty_cells(row: Row) -> int:
    return sum(map(bool, row))


def _count_numeric_cells(row: Row) -> int:
    return sum(bool(_NUMERIC_PATTERN.fullmatch(cell)) for cell in row)


def _is_unit_row(row: Row) -> bool:
    """Return whether `row` has only units, or several dashes for the columns that have none."""
    return row.count("-") > 1 or all(_UNIT_PATTERN.fullmatch(cell) for cell in row if cell)


def _classify_rows(rows: list[Row]) -> tuple[int, list[bool]]:
    """Classify `rows` as data or text by an indicator column: the first of dates, or else the first of numbers.

    Returns:
        The index of the indicator column, and for each row whether that column has a date or a number.
    """
    cells = pl.Series([cell for row in rows for cell in row])
    is_date = dates.match_dates(cells).to_numpy().reshape(len(rows), -1)  # [rows, columns]
    is_value = is_date | [[bool(_NUMERIC_PATTERN.fullmatch(cell)) for cell in row] for row in rows]
    midpoint = len(rows) // 2  # The second half is unlikely to contain titles.
    scores = 2 * (is_date[midpoint:].mean(0) > 0.5) + (is_value[midpoint:].mean(0) > 0.5)
    indicator_index = int(scores.argmax())
    is_data_row = is_value[:, indicator_index].tolist()
    if any(is_data_row) and scores[indicator_index] < 2:
        index = is_data_row.index(True)
        is_data_row[index] = not _is_period_header(rows, index, is_date[index].tolist())
    return indicator_index, is_data_row


def _is_period_header(rows: list[Row], index: int, is_date: list[bool]) -> bool:
    """Return whether row `index`, whose dates `is_date` marks, names periods although it appears to be data."""
    row = rows[index]
    if index == len(rows) - 1 or (index and _count_nonempty_cells(rows[index - 1]) >= _count_nonempty_cells(row)):
        return False
    years = [int(cell) for cell in row if re.fullmatch(YEAR_PATTERN, cell)]
    if len(years) == _count_numeric_cells(row) > 0 and max(years) - min(years) == len(years) - 1:
        return not any(re.fullmatch(YEAR_PATTERN, cell) for cell in rows[index + 1]) or len(years) > 2
    compact_dates = [cell for cell in row if re.fullmatch(COMPACT_DATE_PATTERN, cell)]
    if len(compact_dates) == _count_numeric_cells(row) > 0:
        return not any(re.fullmatch(COMPACT_DATE_PATTERN, cell) for cell in rows[index + 1])
    return any(is_date)


def _find_header_candidates(rows: list[Row], is_data_row: list[bool]) -> list[int]:
    """Return the indices of the text rows before the data. An isolated metadata row with a value is skipped."""
    data_width = median_high(map(_count_nonempty_cells, rows[len(rows) // 2 :]))
    candidates: list[int] = []
    has_full_width_candidate = False
    for index, row in enumerate(rows):
        width = _count_nonempty_cells(row)
        if not is_data_row[index]:
            candidates.append(index)
            has_full_width_candidate |= width + (not row[0]) >= data_width  # The first column may be unnamed.
        elif has_full_width_candidate or (index and is_data_row[index - 1]) or (not candidates and width >= data_width):
            break
    return candidates


def _find_header_index(rows: list[Row], is_data_row: list[bool], source: str) -> int:
    """Return the index of the candidate with the most non-empty cells, then the fewest numbers, then the last."""
    candidates = _find_header_candidates(rows, is_data_row)
    if not candidates:
        raise DataError(
            f"{source} has no header: its first row is {format_values(rows[0], 4)}. Add a row of column names.",
            value=source,
        )
    candidates = [index for index in candidates if not _is_unit_row(rows[index])] or candidates
    if not any(is_data_row):
        return max(candidates, key=lambda index: _count_nonempty_cells(rows[index]))
    return max(
        candidates, key=lambda index: (_count_nonempty_cells(rows[index]), -_count_numeric_cells(rows[index]), index)
    )


def _validate_single_header_row(header: Row, next_row: Row, row_numbers: pl.Series, source: str) -> None:
    """Raise `DataError` if `next_row` names a column that `header` does not. `row_numbers` locates both rows."""
    if any(cell and not name for name, cell in zip(header, next_row, strict=True)):
        raise DataError(
            f"The header of {source} spans two rows, {row_numbers[0]} and {row_numbers[1]}. "
            "Save it as a plain table, with one header row and the time on every row.",
            value=source,
        )


def _count_footer_rows(grid: pl.DataFrame, last_rows: list[Row], indicator_index: int) -> int:
    """Return the number of totals and notes in `last_rows`, the end of `grid`, or 0 if no data row precedes them."""
    for footer_count, row in enumerate(reversed(last_rows)):
        indicator = row[indicator_index]
        if dates.match_dates(pl.Series([indicator]))[0]:
            return footer_count
        if _has_summary_label(grid, row):
            continue
        if re.match(r"\d", indicator):
            return footer_count
        is_note = _count_nonempty_cells(row) == 1 and bool(re.search(r" |^\W+$", row[0]))
        if not (is_note or any(map(_TOTAL_PATTERN.match, row))):
            return footer_count
    return 0


def _has_summary_label(grid: pl.DataFrame, row: Row) -> bool:
    """Return whether `row` has a label such as "Total" that no other row of `grid` has, unlike the id of a series."""
    return any(
        _SUMMARY_LABEL_PATTERN.fullmatch(cell) and (column.str.strip_chars() == cell).sum() == 1
        for cell, column in zip(row, grid, strict=True)
    )


def _assign_column_names(cells: pl.DataFrame, header: Row, row_numbers: pl.Series, source: str) -> pl.DataFrame:
    """Return `cells` with the names in `header`. An unnamed column is dropped if empty, and otherwise numbered."""
    last_named_index = max((index for index, name in enumerate(header) if name), default=0)
    columns = []
    for index, (name, column) in enumerate(zip(header, cells, strict=True)):
        if not name:
            nonempty_indices = (column.str.strip_chars() != "").arg_true()
            if nonempty_indices.is_empty():
                continue
            if index > last_named_index:
                raise DataError(
                    f"Row {row_numbers[nonempty_indices[0]]} of {source} has more cells than the header has names. "
                    "Name every column, and quote the values that contain the separator.",
                    value=column[nonempty_indices[0]],
                )
        columns.append(column.alias(name or f"column {index + 1}"))
    name_counts = Counter(column.name for column in columns)
    if duplicates := [name for name, count in name_counts.items() if count > 1]:
        raise DataError(
            f"The header of {source} repeats {format_values(duplicates)}. Give each column a unique name.",
            value=duplicates[0],
        )
    return pl.DataFrame(columns)
