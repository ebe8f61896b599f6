"""Read the files that name times of a history: an event table for `holidays`, and the time ranges for `keep`."""

from datetime import datetime
from pathlib import Path

import polars as pl

from lagwise.exceptions import Argument, DataError
from lagwise.io import dates
from lagwise.io.inputs import ForecastInputs
from lagwise.io.table import Table, read_table
from lagwise.io.write import unescape_formulas

RANGE_COLUMNS = ("start", "end")
WINDOW_COLUMNS = ("lower_window", "upper_window")

_NAIVE_TIME_PATTERN = r"[T ][\d:.]+$"


def read_event_table(
    inputs: ForecastInputs, path: Path, time_format: str | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Return the event table at `path`, with the column names of `inputs`. A null id stands for every series.

    `time_format` and `encoding` are as in `lagwise.read`.
    """
    table = read_table(path, encoding=encoding, parameter="holidays")
    hint = t"{Argument('holidays')} requires the columns 'holiday' for the name and 'ds' for the date."
    name_column = table.require_column("holiday", hint)
    time_column = table.match_column(inputs.time_col) or table.require_column("ds", hint)
    names = _parse_text(table, name_column)
    table.validate_cells(name_column, names.is_null(), t"Every event of {Argument('holidays')} requires a name.")
    times = _parse_dates(inputs, table, time_column, time_format)
    windows = [
        table.parse_numbers(column_name).alias(name)
        for name in WINDOW_COLUMNS
        if (column_name := table.match_column(name))
    ]
    return pl.DataFrame([names.alias("holiday"), times.alias(inputs.time_col), *windows, *_parse_ids(inputs, table)])


def read_kept_ranges(
    inputs: ForecastInputs, path: Path, time_format: str | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Return the `RANGE_COLUMNS` of the table at `path`, and its id columns if it has them, all as text.

    The table may have no rows. A null id stands for every series. The other parameters are as in `read_event_table`.
    """
    convert_to_utc = inputs.schema.timezone is not None
    table = read_table(path, encoding=encoding, convert_to_utc=convert_to_utc, parameter="keep", allow_empty=True)
    if table.cells.is_empty():
        return pl.DataFrame(schema=dict.fromkeys(RANGE_COLUMNS, pl.String))
    hint = t"{Argument('keep')} requires the columns 'start' and 'end'."
    endpoints = [
        _parse_endpoints(inputs, table, table.require_column(name, hint), time_format).alias(name)
        for name in RANGE_COLUMNS
    ]
    return pl.DataFrame([*endpoints, *_parse_ids(inputs, table)])


def is_valid_time(text: str, has_dates: bool) -> bool:
    """Return whether `text` is an ISO 8601 time or, if not `has_dates`, a step number."""
    try:
        (datetime.fromisoformat if has_dates else int)(text)
    except ValueError:
        return False
    return True


def _parse_text(table: Table, name: str) -> pl.Series:
    """Return column `name` as stripped text, with null for a blank cell."""
    cells = table.cells[name]
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
        raise table.make_dtype_error(name, t"{Argument(table.parameter)} requires text, numbers or times.")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def _parse_endpoints(inputs: ForecastInputs, table: Table, name: str, time_format: str | None) -> pl.Series:
    """Return column `name` as ISO 8601 text or step numbers. A date stays a date, which includes its entire day."""
    text = _parse_text(table, name)
    is_valid = pl.Series([is_valid_time(cell or "", inputs.has_dates) for cell in text])
    if not inputs.has_dates:
        table.validate_cells(name, ~is_valid, t"{Argument('keep')} requires step numbers, as the history has.")
    if not is_valid.all():
        text = _parse_dates(inputs, table, name, time_format).cast(pl.String)
    # With `utc`, the history and its table of events have naive times in UTC, but a naive time in `keep` is local.
    return text.str.replace(_NAIVE_TIME_PATTERN, "${0}+00:00") if inputs.schema.utc else text


def _parse_dates(inputs: ForecastInputs, table: Table, name: str, time_format: str | None) -> pl.Series:
    """Parse column `name` with the history's `time_format` if that fits every cell, and else with an inferred one."""
    times = table.cells[name]
    if times.dtype not in (pl.Date, pl.Datetime):
        text = _parse_text(table, name)
        times = dates.parse_with_format(text, time_format) if time_format else text.clear(len(text))
        if times.has_nulls():
            times = _infer_dates(table, text, inputs.file_options.field_order or "")
    hint = t"{Argument(table.parameter)} requires times in one format, such as 2024-03-31."
    table.validate_cells(name, times.is_null(), hint)
    return times


def _infer_dates(table: Table, text: pl.Series, field_order: str) -> pl.Series:
    """Parse `text`, a column of `table`. Ambiguous dates get the history's `field_order`, if that fits them."""
    try:
        return dates.parse_inferring_format(text, table.source, field_order, table.convert_to_utc)[0]
    except DataError as error:  # Its message suggests a `time_format`, which would apply to the history too.
        raise DataError(
            t"{text.name!r} in {table.source} has ambiguous dates, such as {error.value!r}. "
            t"Write the dates of {Argument(table.parameter)} like 2024-03-31.",
            parameter=table.parameter,
            value=error.value,
        ) from None


def _parse_ids(inputs: ForecastInputs, table: Table) -> list[pl.Series]:
    """Return the history's id columns from `table` as text: all of them, or none. A row has all ids, or none."""
    if not any(map(table.match_column, inputs.id_cols)):
        return []
    hint = t"{Argument(table.parameter)} requires all of the history's ids, or none to select every series."
    column_names = [table.require_column(name, hint) for name in inputs.id_cols]
    ids = pl.DataFrame([unescape_formulas(_parse_text(table, name)).str.normalize("NFC") for name in column_names])
    has_id = ids.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    for column in ids:
        table.validate_cells(column.name, has_id & column.is_null(), hint)
    return [column.alias(name) for name, column in zip(inputs.id_cols, ids, strict=True)]
