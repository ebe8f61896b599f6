"""Infer the time, id and target columns from dtypes and structure. An ambiguous role raises `DataError`.

In every function, `assigned` contains the names of the columns that already have a role.
"""

from collections.abc import Callable, Collection
from itertools import combinations

import polars as pl

from lagwise.exceptions import Argument, DataError, Message, format_values
from lagwise.io import dates, values
from lagwise.io.table import MAX_LISTED_COLUMNS, Table

# Below this fraction of duplicate times, a duplicate is as likely a repeated row as a second series.
DUPLICATE_FRACTION_THRESHOLD = 0.1

# A numeric or composite id may have at most this many distinct values per row of the most frequent time.
MAX_SERIES_RATIO = 3

MAX_ID_COLUMNS = 3
MAX_COMBINED_CANDIDATES = 12  # Combinations of id columns are drawn from this many candidates.

# In a table with more rows, ids are inferred from the rows of a sample of times, and steps from the first rows.
MAX_INFERENCE_ROWS = 200_000
SAMPLED_TIME_COUNT = 16

FORMAT_MATCH_THRESHOLD = 0.9  # A column matches `time_format` if more than this fraction of its cells parse.

TABLE_FORMATS_HINT = t"""Two table formats are supported. Long, with a row per series and time:
    store,date,sales
    A,2024-03-31,12
Or wide, with a column per series, with {Argument("wide", True)}:
    date,A,B
    2024-03-31,12,7"""


def get_unassigned_columns(table: Table, assigned: Collection[str]) -> list[str]:
    """Return the column names of `table` that are not in `assigned`."""
    return [name for name in table.cells.columns if name not in assigned]


def find_date_columns(table: Table, assigned: Collection[str], time_format: str | None) -> list[str]:
    """Return the names of the unassigned columns of dates. A constant one counts only if no other varies."""
    names = get_unassigned_columns(table, assigned)
    candidates = [name for name in names if table.is_temporal(name)]
    time_format = time_format or table.defaults.time_format
    if time_format and time_format not in (*dates.NUMERIC_FORMATS, "steps"):
        candidates = [name for name in names if _matches_format(table.samples[name], time_format)] or candidates
    return [name for name in candidates if table.samples[name].n_unique() > 1] or candidates


def infer_time_column(table: Table, assigned: Collection[str], date_cols: list[str]) -> str:
    """Return the only one of `date_cols` or, if there is none, the name of the integer column that counts steps."""
    names = get_unassigned_columns(table, assigned)
    candidates = date_cols
    # Text with a year in every cell is dates in an unsupported format, so an integer column is then not the time.
    if not candidates and not any(_is_text_with_years(table, name) for name in names):
        candidates = [name for name in names if is_step_column(table, name)]
    if not candidates:
        raise DataError(
            t"No time column was found in {table.source}. Its columns are {format_values(table.cells.columns)}. "
            t"If one has times, pass {Argument('time_col')} and {Argument('time_format')}. {TABLE_FORMATS_HINT}",
            parameter="time_col",
        )
    _validate_unambiguous(table, candidates, "time", "time_col")
    return candidates[0]


def infer_id_columns(table: Table, times: pl.Series, assigned: Collection[str]) -> list[str]:
    """Return the fewest columns that distinguish the rows with equal `times`.

    The result is empty if no columns do. Fitting then reports the duplicate times.
    """
    names = [name for name in get_unassigned_columns(table, assigned) if not table.cells[name].dtype.is_nested()]
    if not names:
        return []
    cells, timestamps = _sample_rows_by_time(table.cells.select(names), times.to_physical())
    duplicate_count = len(timestamps) - timestamps.n_unique()
    if duplicate_count < DUPLICATE_FRACTION_THRESHOLD * len(timestamps):
        return []
    max_rows_per_time = _count_mode(timestamps)
    names = [name for name in names if _is_id_candidate(table, cells[name], max_rows_per_time)]
    cells = cells.with_columns(timestamps)
    # A few duplicate rows must not disqualify an id: with it, the forecaster can report them.
    tolerance = DUPLICATE_FRACTION_THRESHOLD * duplicate_count
    for column_count in range(1, MAX_ID_COLUMNS + 1):
        duplicate_counts = {
            group: len(timestamps) - cells.n_unique([*group, timestamps.name])
            for group in combinations(names if column_count == 1 else names[:MAX_COMBINED_CANDIDATES], column_count)
            if column_count == 1 or cells.n_unique(group) <= MAX_SERIES_RATIO * max_rows_per_time
        }
        min_count = min(duplicate_counts.values(), default=0)
        groups = [group for group, count in duplicate_counts.items() if count == min_count < tolerance]
        groups = [group for group in groups if not any(map(table.is_numeric, group))] or groups
        if groups:
            _validate_unambiguous(table, [" and ".join(group) for group in groups], "series id", "id_col")
            return list(groups[0])
    return []


def infer_target_column(
    table: Table, assigned: Collection[str], count_blank_horizons: Callable[[pl.Series], float]
) -> str:
    """Return the name of the only unassigned numeric column or, of several, the one that is blank for the horizon.

    `count_blank_horizons` returns the length of a column's trailing blanks in horizons. A column that is blank for
    longer than one may be a discontinued series, so it is the target only if the other columns are flags.
    """
    candidates = [name for name in get_unassigned_columns(table, assigned) if table.is_numeric(name)]
    if not candidates:
        raise DataError(
            f"{table.source} has no numeric column left to forecast. Its columns are {table.format_column_names()}. "
            "It requires a time column and a target column.",
            parameter="target_col",
        )
    if len(candidates) > 1:
        counts = {name: count_blank_horizons(values.normalize_missing(table.cells[name])) for name in candidates}
        are_flags = all(table.samples[name].n_unique() <= 2 for name, count in counts.items() if not count)
        matches = [name for name, count in counts.items() if count]
        if matches and (are_flags or all(counts[name] == 1 for name in matches)):
            candidates = matches
    hint = t" If each column is a series, pass {Argument('wide', True)}."
    _validate_unambiguous(table, candidates, "target", "target_col", hint)
    return candidates[0]


def find_categorical_columns(table: Table, assigned: Collection[str]) -> list[str]:
    """Return the names of the unassigned categorical columns with several values, any of which could be an id."""
    names = get_unassigned_columns(table, assigned)
    return [name for name in names if is_categorical(table, name) and table.samples[name].n_unique() > 1]


def is_categorical(table: Table, name: str) -> bool:
    """Return whether column `name` has non-numeric text whose values occur at least twice on average."""
    sample = table.samples[name]
    is_text = sample.dtype in (pl.String, pl.Categorical, pl.Enum) and not table.is_numeric(name)
    return is_text and 0 < 2 * sample.n_unique() <= len(sample)


def _validate_unambiguous(table: Table, candidates: list[str], role: str, parameter: str, hint: Message = "") -> None:
    """Raise `DataError` if `role` has several `candidates`. The user selects one with `parameter`."""
    if len(candidates) > 1:
        raise DataError(
            t"The {role} in {table.source} could be any of {format_values(candidates, MAX_LISTED_COLUMNS)}. "
            t"Select one with {Argument(parameter)}.{hint}",
            parameter=parameter,
            value=candidates,
        )


def _sample_rows_by_time(cells: pl.DataFrame, timestamps: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """Return `cells` and `timestamps`, reduced to the rows of a few times if they exceed `MAX_INFERENCE_ROWS`."""
    if len(timestamps) <= MAX_INFERENCE_ROWS:
        return cells, timestamps
    row_mask = timestamps.is_in(timestamps.sample(SAMPLED_TIME_COUNT, seed=0, with_replacement=True).implode())
    return cells.filter(row_mask), timestamps.filter(row_mask)


def _count_mode(column: pl.Series) -> int:
    """Return the number of occurrences of the most frequent value in `column`."""
    return int(column.unique_counts().sort()[-1])


def _matches_format(cells: pl.Series, time_format: str) -> bool:
    """Return whether nearly all `cells` parse with `time_format`."""
    if cells.dtype != pl.String and not cells.dtype.is_integer():
        return False
    return dates.parse_with_format(cells, time_format).count() > FORMAT_MATCH_THRESHOLD * len(cells)


def _is_text_with_years(table: Table, name: str) -> bool:
    """Return whether column `name` has non-numeric text, and every sampled cell contains a year."""
    sample = table.samples[name]
    if sample.dtype != pl.String or sample.is_empty() or table.is_numeric(name):
        return False
    return sample.str.contains(r"(19|20)\d\d").all()


def is_step_column(table: Table, name: str) -> bool:
    """Return whether column `name` has integers, and most of their nonzero differences are equal."""
    if table.cells[name].has_nulls() or not table.is_numeric(name):
        return False
    numbers = values.parse_numbers(table.cells[name].head(MAX_INFERENCE_ROWS)).cast(pl.Float64)
    differences = numbers.diff().drop_nulls()
    differences = differences.filter(differences != 0)
    if differences.is_empty() or (numbers % 1 != 0).any():
        return False
    return 2 * _count_mode(differences) > len(differences)


def _is_id_candidate(table: Table, cells: pl.Series, max_rows_per_time: int) -> bool:
    """Return whether the column `cells` of `table` has a plausible dtype and number of distinct values for an id."""
    unique_count = cells.n_unique()
    if cells.dtype.is_temporal() or unique_count < 2 or 2 * unique_count > len(cells):
        return False
    if not table.is_numeric(cells.name):
        return True
    if values.parse_numbers(table.samples[cells.name]).dtype.is_float():
        return unique_count == max_rows_per_time
    return unique_count <= MAX_SERIES_RATIO * max_rows_per_time
