"""Read the keys and covariates of a future, archive or update file as those of the history were read."""

from dataclasses import replace

import polars as pl

from lagwise.exceptions import DataError, format_values
from lagwise.io import dates, values
from lagwise.io.inputs import ForecastInputs
from lagwise.io.layouts import reshape_table
from lagwise.io.layouts.state import LayoutState
from lagwise.io.table import SERIAL_DATE_RANGE, Table
from lagwise.io.workbook import pad_decimals


def align_table(
    inputs: ForecastInputs, table: Table, time_format: str | None, other_names: list[str], wide: bool = False
) -> LayoutState:
    """Reshape `table` to the layout of the history of `inputs`, and give its columns the history's names.

    Args:
        inputs: The history, its column roles and its file options.
        table: The table of another file.
        time_format: The time format that the user passed.
        other_names: The names of further columns that have a role, which the history need not have.
        wide: Whether each numeric column of `table` is a series.
    """
    names = [*other_names, *inputs.history.columns, *inputs.key_cols]
    renames = {column_name: name for name in names if (column_name := table.match_column(name))}
    renames = {old: new for old, new in renames.items() if old == new or new not in table.cells.columns}
    table = replace(
        table,
        cells=table.cells.rename(renames),
        defaults=inputs.file_options,
        convert_to_utc=table.convert_to_utc or _get_timezone(inputs) is not None,
    )
    has_time_col = inputs.time_col in table.cells.columns
    state = LayoutState(
        table=table,
        schema=inputs.schema,
        time_col=inputs.time_col if has_time_col else None,
        target_col=inputs.target_col,
        id_cols=[name for name in inputs.id_cols if name in table.cells.columns],
        assigned=[name for name in names if name != inputs.time_col],
        wide=wide,
        time_format=time_format,
    )
    state = reshape_table(state)
    if state.layouts and state.date_col and inputs.time_col not in state.table.cells.columns:
        state = state.replace_columns([state.date_col], state.table.cells[state.date_col].alias(inputs.time_col))
    state.table.require_column(inputs.time_col)
    return state


def parse_aligned_times(inputs: ForecastInputs, table: Table, name: str, time_format: str | None) -> pl.Series:
    """Parse column `name` of `table` as times of the same kind as the history's."""
    if not inputs.has_dates:
        time_format = time_format or "steps"
    elif not (time_format or table.defaults.time_format) and table.is_numeric(name):
        # The history has dates, so numbers in this range are not steps.
        time_format = "excel" if table.parse_numbers_or_null(name).is_between(*SERIAL_DATE_RANGE).all() else None
    times, _ = table.parse_times(name, time_format)
    timezone = _get_timezone(inputs)
    is_naive = times.dtype == pl.Date or (isinstance(times.dtype, pl.Datetime) and not times.dtype.time_zone)
    if timezone and is_naive and inputs.schema.timezone in (None, timezone):
        times = times.cast(pl.Datetime("us")).dt.replace_time_zone(timezone, ambiguous="null", non_existent="null")
        hint = f"A DST transition skips or repeats that time in {timezone}. Write the times with their UTC offset."
        table.validate_cells(name, times.is_null(), hint)
    return times


def parse_aligned_ids(inputs: ForecastInputs, table: Table, name: str) -> pl.Series:
    """Parse column `name` of `table` as ids of the history's dtype, if they have it.

    Raises:
        DataError: An id is new, but differs from one of the history only as a spreadsheet would have changed it.
    """
    ids = table.parse_ids(name)
    stored_ids = inputs.history[name].unique()
    unique_ids = ids.unique()
    if stored_ids.dtype in (pl.String, pl.Categorical, pl.Enum):
        converted = _match_text_ids(table, unique_ids.cast(pl.String), stored_ids.cast(pl.String))
    else:
        converted = _convert_ids(table, unique_ids, stored_ids.dtype)
    if converted.has_nulls() or (converted.dtype == ids.dtype and converted.equals(unique_ids)):
        return ids
    return ids.replace_strict(unique_ids, converted, return_dtype=converted.dtype)


def parse_aligned_covariate(inputs: ForecastInputs, table: Table, name: str) -> pl.Series:
    """Parse column `name` of `table` by its dtype in the history: a few rows of a category may all look numeric."""
    dtype = inputs.history[name].dtype
    if dtype.is_numeric():
        return table.parse_numbers(name)
    return table.parse_inferring_dtype(name) if dtype == pl.Boolean else values.parse_categories(table.cells[name])


def _get_timezone(inputs: ForecastInputs) -> str | None:
    """Return the time zone of the history's time column, or None if it is naive."""
    dtype = inputs.history.schema.get(inputs.time_col)
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def _convert_ids(table: Table, ids: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Return `ids` as numbers, booleans or times of `dtype`, with null for those that are not."""
    if ids.dtype == dtype:
        return ids
    text = ids.cast(pl.String)
    if dtype == pl.Boolean:
        return values.parse_booleans(text)
    if dtype in (pl.Date, pl.Datetime):
        times, _ = dates.parse_inferring_format(text, table.source, table.defaults.field_order, convert_to_utc=True)
        return times.cast(dtype)
    if dtype.is_float():
        return text.str.replace(",", ".").cast(dtype, strict=False)
    return text.str.replace(r"\.0+$", "").cast(dtype, strict=False) if dtype.is_integer() else ids


def _match_text_ids(table: Table, ids: pl.Series, stored_ids: pl.Series) -> pl.Series:
    """Return each of `ids` as `stored_ids` spells it. Reading a file strips and normalizes text."""
    is_new = ~ids.is_in(stored_ids.implode())
    if not is_new.any():
        return ids
    absent_ids = stored_ids.filter(~stored_ids.is_in(ids.implode())).sort()
    normalized = absent_ids.str.strip_chars().str.normalize("NFC")
    spellings = dict(zip([*pad_decimals(normalized), *normalized], [*absent_ids, *absent_ids], strict=True))
    ids_by_number = dict(zip(_normalize_numbers(absent_ids), absent_ids, strict=True))
    new_ids = ids.filter(is_new).sort()
    changed_ids = {
        ids_by_number[number]: new_id
        for new_id, number in zip(new_ids, _normalize_numbers(new_ids), strict=True)
        if new_id not in spellings and number in ids_by_number
    }
    if originals := sorted(changed_ids):
        raise DataError(
            f"{ids.name!r} has {format_values(map(changed_ids.get, originals))} in {table.source}, but "
            f"{format_values(originals)} in the history. Write the ids as in the history. "
            "In a spreadsheet, format the column as text to keep its zeros.",
            parameter=table.parameter,
            value=originals[0],
        )
    return ids.replace({new_id: spellings[new_id] for new_id in new_ids if new_id in spellings})


def _normalize_numbers(ids: pl.Series) -> pl.Series:
    """Remove the leading zeros and the trailing decimal zeros from the `ids` that are numbers."""
    return ids.str.replace(r"^\+?0*(\d+(?:\.\d+)?)$", "${1}").str.replace(r"^(\d+)(?:\.0+|(\.\d*?)0+)$", "${1}${2}")
