"""Conversion of pandas, polars and pyarrow columns to arrays, with errors that name the row.

A `table_name` argument is the table's name in messages, such as "history". A `parameter` argument is the public
parameter that an error carries.
"""

import difflib
from collections.abc import Iterable
from datetime import date
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from lagwise.exceptions import DataError, Message, ParameterError, format_remainder, format_values, make_read_error
from lagwise.numerics.arrays import Array, find_run_starts

type Frame = Any  # The caller's pandas, polars or pyarrow table.
type Table = nw.DataFrame[Any]
type Column = nw.Series[Any]

HISTORY = "history"
FUTURE_TABLE = "future table"
ARCHIVE = "archive"
EVENT_TABLE = "event table"
KEEP_TABLE = "table of kept ranges"
# The public parameter through which each table is passed.
TABLE_PARAMETERS = {
    HISTORY: "df",
    FUTURE_TABLE: "future",
    ARCHIVE: "archive",
    EVENT_TABLE: "holidays",
    KEEP_TABLE: "keep",
}

MAX_MAGNITUDE = 1e30
MAX_STEP_MAGNITUDE = 2**62
MAX_LOOKUP_RUN_COUNT = 200_000  # Up to this many runs of equal values, Python dict lookups are faster than a join.
MAX_LISTED_COLUMNS = 20
# Text is converted to lower case before it is compared with these two.
MISSING_MARKERS = ["", "n/a", "#n/a", "na", "nan", "null", "none", "-", "\u2013", "\u2014"]
BOOLEAN_LITERALS = {"true": True, "false": False}
TEXT_DTYPES = (nw.String, nw.Categorical, nw.Enum, nw.Object)


def to_table(frame: Frame, table_name: str, allow_empty: bool = False) -> Table:
    """Return `frame` as an eager narwhals table with a default index. By default it must have a row."""
    table = _collect_frame(frame, table_name)
    if not len(table) and not allow_empty:
        raise DataError(
            f"The {table_name} has no rows. Check the file or the filter that produced it.",
            parameter=TABLE_PARAMETERS.get(table_name),
        )
    if table.implementation.is_pandas():  # Columns are aligned by position. `reset_index` would copy all of them.
        shallow_copy = table.to_native().copy(deep=False)
        shallow_copy.index = range(len(shallow_copy))
        return nw.from_native(shallow_copy, eager_only=True)
    return table


def _collect_frame(frame: Frame, table_name: str) -> Table:
    """Return `frame` as a narwhals table, collected if it is lazy."""
    parameter = TABLE_PARAMETERS.get(table_name)
    try:
        table = nw.from_native(frame)
    except TypeError:
        table = None
    except nw.exceptions.DuplicateError as error:
        message = f"The {table_name} has a duplicate column name. Rename or drop one of the columns. {error}"
        raise DataError(message, parameter=parameter) from None
    if isinstance(table, nw.LazyFrame):
        try:
            table = table.collect()
        except (OSError, nw.exceptions.NarwhalsError) as error:
            read_error = make_read_error(f"the {table_name}", error)
            read_error.parameter = parameter
            raise read_error from error
    if not isinstance(table, nw.DataFrame):
        message = f"The {table_name} has the type {type(frame).__name__}. Pass a pandas, polars or pyarrow table."
        raise ParameterError(message, parameter=parameter)
    return table


def get_column(table: Table, name: str, table_name: str, fix: Message, parameter: str | None = None) -> Column:
    """Return the column `name`, or raise a `DataError` that ends with `fix`.

    The error carries `parameter`, which defaults to the table's own.
    """
    if name not in table.columns:
        close_matches = difflib.get_close_matches(str(name), map(str, table.columns), 1)
        suggestion = f" Did you mean {close_matches[0]!r}?" if close_matches else ""
        raise DataError(
            t"The {table_name} has no column {name!r}; it has {format_values(table.columns, MAX_LISTED_COLUMNS)}."
            t"{suggestion} {fix}",
            parameter=parameter or TABLE_PARAMETERS.get(table_name),
            value=name,
        )
    return table.get_column(name)


def validate_rows(invalid_mask: Array, column: Column, fix: Message, parameter: str | None = "df") -> None:
    """Raise a `DataError` that names the first row in the [rows] `invalid_mask`, if any, and ends with `fix`.

    The error's `value` is that row's cell, or the name of `column` if the cell is empty.
    """
    if not invalid_mask.any():
        return
    row = int(invalid_mask.argmax())
    is_empty = column.is_null()[row]
    value = column.name if is_empty else column[row : row + 1].to_list()[0]
    problem = "is empty" if is_empty else f"holds {value!r}"
    raise DataError(
        t"{column.name!r} {problem} in row {row + 1}{format_remainder(int(invalid_mask.sum()))}. {fix}",
        parameter=parameter,
        value=value,
    )


def to_float_array(column: Column, parameter: str | None = "df") -> Array:
    """Return `column` as [rows] floats, with NaN for missing values."""
    if column.dtype in TEXT_DTYPES:
        values = _parse_number_column(column, parameter)
    elif column.dtype.is_temporal() or column.dtype.is_nested():
        message = f"{column.name!r} has the type {column.dtype}. It must be numeric."
        raise DataError(message, parameter=parameter, value=column.name)
    elif not column.dtype.is_float():
        values = column.cast(nw.Float64).to_numpy()
    else:  # A pandas column is copied, so that mutating the caller's frame cannot change a model.
        values = np.array(column.to_numpy(), copy=column.implementation.is_pandas() or None)
    if values.dtype == np.float16:  # Its sums overflow at 65,504.
        values = values.astype(np.float32)
    if np.fmax.reduce(values, initial=0) > MAX_MAGNITUDE or np.fmin.reduce(values, initial=0) < -MAX_MAGNITUDE:
        fix = f"Use a finite number of magnitude below {MAX_MAGNITUDE:g}, or leave the cell empty."
        validate_rows(np.abs(values) > MAX_MAGNITUDE, column, fix, parameter)
    return np.asarray(values)


def _parse_number_column(column: Column, parameter: str | None) -> Array:
    """Return a text column as [rows] floats. Each distinct text is parsed once."""
    codes, labels = encode_column(column)
    numbers = [_parse_number(label) for label in labels]
    is_invalid = np.array([number is None for number in numbers] + [False])  # The last entry is for the code -1.
    validate_rows(is_invalid[codes], column, "Use a number, or leave the cell empty.", parameter)
    return np.array([*numbers, np.nan], float)[codes]


def _parse_number(text: str) -> float | None:
    """Return `text` as a float: NaN for one of `MISSING_MARKERS`, and None if it is not a number or a boolean."""
    text = text.strip().lower()
    try:
        return np.nan if text in MISSING_MARKERS else float(BOOLEAN_LITERALS.get(text, text))
    except ValueError:
        return None


def encode_column(column: Column) -> tuple[Array, list[str]]:
    """Return the [rows] codes of `column` (-1 for null), and each code's label. Codes follow the values' sort order."""
    if column.dtype.is_numeric() or column.dtype == nw.Object:
        return _encode_values(column)
    if column.implementation.is_pandas():
        indices, distinct_values = column.to_native().factorize()
        codes, labels = _encode_values(nw.from_native(distinct_values.to_series(), series_only=True))
        return np.append(codes, np.int32(-1))[indices], labels
    return _encode_runs(column)


def _encode_runs(column: Column) -> tuple[Array, list[str]]:
    """Return the result of `encode_column`. The rows of a series are usually adjacent, so a run is encoded once."""
    run_starts = np.flatnonzero((column != column.shift(1)).fill_null(True).to_numpy())
    run_values = column[run_starts] if len(run_starts) < len(column) else column
    if len(run_values) <= MAX_LOOKUP_RUN_COUNT:
        codes, labels = _encode_values(run_values)
    else:
        run_values = run_values.cast(nw.String) if run_values.dtype in TEXT_DTYPES else run_values
        distinct_values = run_values.unique()
        codes, labels = _encode_values(distinct_values)
        codes = run_values.replace_strict(distinct_values.to_list(), codes.tolist(), return_dtype=nw.Int32).to_numpy()
    return np.repeat(codes, np.diff(run_starts, append=len(column))), labels


def _encode_values(column: Column) -> tuple[Array, list[str]]:
    """Return the result of `encode_column`, with one Python lookup per row unless `column` is numeric."""
    null_mask = column.is_null().to_numpy()
    if null_mask.any():
        codes = np.full(len(column), -1)
        if null_mask.all():
            return codes, []
        codes[~null_mask], labels = _encode_values(column.drop_nulls())
        return codes, labels
    if column.dtype.is_numeric():
        codes, distinct_values = encode_numbers(column.to_numpy())
        return codes, list(map(format_label, distinct_values.tolist()))
    items = column.to_list()
    texts = items if set(map(type, items)) <= {str} else list(map(format_label, items))
    labels = sorted(dict.fromkeys(texts), key=_parse_number if _are_numbers(items) else None)  # type: ignore[arg-type]
    code_by_label = {label: code for code, label in enumerate(labels)}
    return np.fromiter(map(code_by_label.get, texts), np.int32, len(texts)), labels


def format_label(value: object) -> str:
    """Return the label of an id or a category level. It is independent of the frame library and of the dtype."""
    text = str(value)
    return text if isinstance(value, str) else text.removesuffix(" 00:00:00" if isinstance(value, date) else ".0")


def _are_numbers(items: Iterable[object]) -> bool:
    """Return whether every item is a Python number."""
    return all(isinstance(item, Number) for item in items)


def encode_numbers(values: Array) -> tuple[Array, Array]:
    """Return the [rows] codes of `values`, and the sorted, distinct values. A run of equal values is encoded once."""
    run_starts = find_run_starts(values)
    distinct_values, codes = np.unique(values[run_starts], return_inverse=True)
    return np.repeat(codes.astype(np.int32), np.diff(run_starts, append=len(values))), distinct_values


def find_distinct_times(timestamps: Array, table: Table) -> Array:
    """Return the sorted, distinct values of the [rows] `timestamps`, using the library of `table` to deduplicate.

    Most series repeat the timestamps of the preceding series, and those rows bypass the hash table.
    """
    is_increasing = timestamps[1:] > timestamps[:-1]
    if is_increasing.all():
        return timestamps
    run_length = int(is_increasing.argmin()) + 1
    new_timestamps = timestamps[run_length:][timestamps[run_length:] != timestamps[:-run_length]]
    if not len(new_timestamps):
        return timestamps[:run_length]
    candidates = nw.new_series("", np.r_[timestamps[:run_length], new_timestamps], backend=table.implementation)
    return np.sort(candidates.unique().to_numpy())


def unify_types(items: list[Any]) -> list[Any]:
    """Return `items` in a type that any library can store: unchanged if all text, numbers or dates, else as labels."""
    non_null_items = [item for item in items if item is not None]
    if any(all(isinstance(item, kind) for item in non_null_items) for kind in (str, int | float, date)):
        return items
    return [item if item is None else format_label(item) for item in items]


def concatenate_columns(first: Column, second: Column, backend: nw.Implementation) -> Column:
    """Return `first` followed by `second`, in the type of `first`; as text if their types are incompatible."""
    values = unify_types(first.to_list() + second.to_list())
    column = nw.new_series(first.name, values, backend=backend)  # type: ignore[arg-type]
    return column.cast(nw.Categorical) if first.dtype in (nw.Categorical, nw.Enum) else column


def mask_rows(column: Column, row_mask: Array) -> Column:
    """Return the text `column` as labels, with null in the [rows] `row_mask`."""
    codes, labels = encode_column(column)
    values = np.array([*labels, None], object)[np.where(row_mask, -1, codes)]
    return nw.new_series(column.name, values.tolist(), backend=column.implementation)


def is_category(column: Column) -> bool:
    """Return whether `column` is text. An object column of numbers, as pandas uses for booleans with nulls, is not."""
    if column.dtype == nw.Object:
        return not _are_numbers(column.drop_nulls())
    return column.dtype in TEXT_DTYPES


def to_timestamps(column: Column, parameter: str | None = "df") -> tuple[Array, nw.dtypes.DType]:
    """Return a time column as [rows] timestamps (see `time_grid`), and the dtype that times have in results."""
    validate_rows(column.is_null().to_numpy(), column, "Every row requires a time.", parameter)
    native_dtype = getattr(column.to_native(), "dtype", None)
    if type(native_dtype).__name__ == "PeriodDtype":  # A pandas period is labeled by its start.
        column = nw.from_native(column.to_native().dt.start_time.rename(column.name), series_only=True)
    dtype = column.dtype
    if type(getattr(native_dtype, "tz", None)).__module__.startswith("dateutil"):
        message = f"{column.name!r} has a dateutil time zone. Use an IANA name, as in tz_convert('Europe/Berlin')."
        raise DataError(message, parameter=parameter, value=column.name)
    if dtype.is_numeric():
        steps = column.to_numpy()
        invalid_mask = ~(np.abs(steps) < MAX_STEP_MAGNITUDE) | (steps % 1 != 0)
        validate_rows(invalid_mask, column, "Times must be dates or integers.", parameter)
        return steps.astype(np.int64), dtype if dtype.is_float() else nw.Int64()
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Date):
        return column.to_numpy().astype("datetime64[us]", copy=False).view(np.int64), dtype
    return _parse_time_column(column, parameter), nw.Datetime("us")


def _parse_time_column(column: Column, parameter: str | None) -> Array:
    """Return a column of ISO text as [rows] timestamps. Each distinct text is parsed once."""
    codes, labels = encode_column(column)
    times = np.array([_parse_iso_time(label) for label in labels], "datetime64[us]")
    fix = "Convert the column to dates, or use the format 2024-12-31 23:00."
    validate_rows(np.isnat(times)[codes], column, fix, parameter)
    return times.view(np.int64)[codes]


def _parse_iso_time(text: str) -> np.datetime64:
    """Return the ISO time `text`; NaT if it is invalid or has a UTC offset."""
    is_naive_iso = text[4:5] == "-" and not set(text[10:]) & set("+-Z")
    try:
        return np.datetime64(text if is_naive_iso else "NaT", "us")
    except ValueError:
        return np.datetime64("NaT", "us")


def get_timezone(dtype: nw.dtypes.DType) -> str | None:
    """Return the name of the time zone of `dtype`, or None."""
    return dtype.time_zone if isinstance(dtype, nw.Datetime) else None
