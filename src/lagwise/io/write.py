"""Write tables and other files atomically."""

import io
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import polars as pl
import polars.selectors as cs
lazy from filelock import FileLock
lazy from xlsxwriter import Workbook

from lagwise.exceptions import FileError, LimitError

MAX_EXCEL_ROWS = 1_048_575  # Excluding the header.
MAX_EXCEL_DIGITS = 15
EXCEL_COLUMN_WIDTH = 19  # The length of a formatted datetime.

HTML_SUFFIXES = (".html", ".htm")  # The file extensions of a report or a figure.

TEMPORARY_PREFIX = ".lagwise-"
LOCK_NAME = ".lock"
MAX_EMPTY_DIRECTORY_AGE = 3600  # Seconds. A newer temporary directory without content may be about to be locked.

_FORMULA_PATTERN = r"^[=+\-@\t\r]"
_SIGNED_NUMBER_PATTERN = r"^[+-]\d+(\.\d+)?$"
_NAIVE_DATETIMES_AS_TEXT = cs.datetime(time_zone=None).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
_AWARE_DATETIMES_AS_TEXT = cs.datetime(time_zone="*").dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z")


def _escape_formulas(cells: pl.Expr) -> pl.Expr:
    """Prefix an apostrophe to the `cells` that a spreadsheet would evaluate as a formula."""
    text = cells.cast(pl.String)
    is_formula = text.str.contains(_FORMULA_PATTERN) & ~text.str.contains(_SIGNED_NUMBER_PATTERN)
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)


def unescape_formulas(cells: pl.Series) -> pl.Series:
    """Remove the apostrophe that `write_csv` puts before a formula from the text `cells`."""
    is_escaped = cells.str.starts_with("'") & cells.str.slice(1).str.contains(_FORMULA_PATTERN)
    return cells.str.slice(1).zip_with(is_escaped.fill_null(False), cells)


def write_csv(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    """Write `frame` to `stream` as CSV, with ISO 8601 times and with spreadsheet formulas escaped."""
    header = pl.select(_escape_formulas(pl.lit(pl.Series(frame.columns)))).to_series()
    text_columns = cs.string() | cs.categorical() | cs.by_dtype(pl.Enum)
    frame = frame.with_columns(_escape_formulas(text_columns), _NAIVE_DATETIMES_AS_TEXT, _AWARE_DATETIMES_AS_TEXT)
    frame.rename(dict(zip(frame.columns, header, strict=True))).write_csv(stream)


def _write_json(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    """Write `frame` to `stream` as a JSON array of row objects, with ISO 8601 times."""
    datetimes = [text.str.replace(" ", "T") for text in (_NAIVE_DATETIMES_AS_TEXT, _AWARE_DATETIMES_AS_TEXT)]
    stream.write(frame.with_columns(datetimes).write_json().encode())


def _write_excel(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    """Write `frame` to `stream` as a workbook.

    Excel has no time zones and keeps 15 digits, so zone-aware datetimes and longer integers are written as text.
    """
    if frame.height > MAX_EXCEL_ROWS:
        raise LimitError(
            f"The table has {frame.height:,} rows, which exceeds the worksheet limit of {MAX_EXCEL_ROWS:,}. "
            "Write .csv or .parquet instead.",
            parameter="path",
            value=frame.height,
        )
    integer_columns = frame.select(cs.integer().cast(pl.Float64))  # The threshold overflows a narrow integer dtype.
    long_integer_names = [column.name for column in integer_columns if (column.abs() >= 10**MAX_EXCEL_DIGITS).any()]
    frame = frame.with_columns(
        _AWARE_DATETIMES_AS_TEXT, pl.col(long_integer_names).cast(pl.String), cs.float().fill_nan(None)
    )
    with Workbook(stream, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        worksheet = workbook.add_worksheet()
        datetime_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        header_format = workbook.add_format({"bold": True})
        for column_index, column in enumerate(frame):
            worksheet.write_string(0, column_index, column.name, header_format)
            _write_cells(worksheet, column_index, column, datetime_format if column.dtype == pl.Datetime else None)
        worksheet.set_column(0, frame.width, EXCEL_COLUMN_WIDTH)
        worksheet.freeze_panes(1, 0)


def _write_cells(worksheet: Any, column_index: int, column: pl.Series, cell_format: Any) -> None:
    """Write the non-null values of `column` below the header of `worksheet`."""
    # Text requires `write_string`, because `write` would interpret a value such as {=1+1} as an array formula.
    write_cell = worksheet.write_string if column.dtype in (pl.String, pl.Categorical, pl.Enum) else worksheet.write
    for row_index, value in enumerate(column, 1):
        if value is not None:
            write_cell(row_index, column_index, value, cell_format)


WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".csv": write_csv,
    ".parquet": pl.DataFrame.write_parquet,
    ".json": _write_json,
    ".xlsx": _write_excel,
}


def validate_output_path(path: Path, inputs: Collection[Path] = (), suffixes: Collection[str] = WRITERS) -> None:
    """Raise `FileError` if a result cannot be written to `path`. Call this before a long computation.

    Args:
        path: The output path.
        inputs: The input files and directories, which the output must not modify.
        suffixes: The permitted file extensions, in lowercase.
    """
    if path.suffix.lower() not in suffixes and (path.suffix or not _is_special_file(path)):
        raise _make_write_error(path, f"its file extension is unsupported. Use {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise _make_write_error(path, f"the directory {path.parent} does not exist. Create it first")
    if path.is_dir():
        raise _make_write_error(path, "it is a directory. Pass a file path")
    if directory := next((source for source in inputs if source.resolve() in path.resolve().parents), None):
        raise _make_write_error(path, f"it would become part of the input {directory}. Write it outside that directory")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise _make_write_error(path, "it is an input, and the result would replace it. Pass another path")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Write `frame` atomically to `path`, in the format of its file extension, or as CSV to a pipe without one."""
    validate_output_path(path)
    write_atomically(path, lambda stream: WRITERS[path.suffix.lower() or ".csv"](frame, stream))


def write_atomically(path: Path, write_content: Callable[[IO[bytes]], object]) -> None:
    """Write `path` atomically: an existing file is replaced only after `write_content(stream)` has succeeded.

    A named pipe or a device is not replaced, but receives the complete content.
    """
    try:
        if _is_special_file(path):
            buffer = io.BytesIO()
            write_content(buffer)
            path.write_bytes(buffer.getvalue())
        else:
            _replace_file(path.resolve(), write_content)
    except OSError as error:
        raise _make_write_error(path, error.strerror or str(error)) from error


def _is_special_file(path: Path) -> bool:
    """Return whether `path` is a named pipe or a device."""
    return path.is_fifo() or path.is_char_device() or path.is_block_device()


def _replace_file(destination: Path, write_content: Callable[[IO[bytes]], object]) -> None:
    """Write a temporary file, and rename it to `destination`."""
    for directory in destination.parent.glob(f"{TEMPORARY_PREFIX}*"):
        with suppress(OSError):  # The directory is locked by its writer, or belongs to another user.
            _remove_if_abandoned(directory)
    # A file in a temporary directory gets the default permissions, whereas a temporary file would be private.
    with (
        tempfile.TemporaryDirectory(
            dir=destination.parent, prefix=TEMPORARY_PREFIX, ignore_cleanup_errors=True
        ) as temporary_directory,
        FileLock(Path(temporary_directory, LOCK_NAME)),
    ):
        temporary_path = Path(temporary_directory, "content")
        with temporary_path.open("wb") as stream:
            write_content(stream)
            stream.flush()
            os.fsync(stream.fileno())
        if destination.exists():
            _copy_owner(destination, temporary_path)
            shutil.copymode(destination, temporary_path)
        temporary_path.replace(destination)


def _remove_if_abandoned(directory: Path) -> None:
    """Remove the temporary `directory` of a killed process. Raise `TimeoutError` if its writer still locks it."""
    if directory.is_symlink() or not re.fullmatch(r"[a-z0-9_]{8}", directory.name.removeprefix(TEMPORARY_PREFIX)):
        return
    has_content = any(path.name != LOCK_NAME for path in directory.iterdir())
    if has_content or time.time() - directory.stat().st_mtime > MAX_EMPTY_DIRECTORY_AGE:
        FileLock(directory / LOCK_NAME).acquire(blocking=False).lock.release()
        shutil.rmtree(directory)


def _copy_owner(source: Path, destination: Path) -> None:
    """Give `destination` the group and the owner of `source`, as far as this process is permitted to."""
    if sys.platform != "win32":
        status = source.stat()
        for owner, group in [(-1, status.st_gid), (status.st_uid, -1)]:
            with suppress(OSError):
                os.chown(destination, owner, group)


def _make_write_error(path: Path, reason: str) -> FileError:
    return FileError(f"Cannot write {path}: {reason}.", parameter="path", value=path)
