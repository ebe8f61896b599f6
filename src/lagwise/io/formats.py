"""Select a reader by file extension and content, and read the file as a grid of cells."""

import csv
import re
import sys
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import polars as pl

from lagwise.exceptions import Argument, FileError, ParameterError
from lagwise.io.compression import GZIP_MAGIC_NUMBER, ZIP_MAGIC_NUMBER, decompress_gzip, extract_zip_member
from lagwise.io.dataset import collect_frame, scan_parquet
from lagwise.io.delimited import parse_delimited, transcode_to_utf8
from lagwise.io.json_records import parse_json_records
from lagwise.io.options import FileOptions
from lagwise.io.workbook import parse_workbook

STDIN = Path("-")
XLS_MAGIC_NUMBER = b"\xd0\xcf\x11\xe0"
PARQUET_MAGIC_NUMBER = b"PAR1"
MAX_REASON_LENGTH = 200  # The number of characters of a parser's error that a message quotes.

_JSON_PATTERN = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_MARKUP_PATTERN = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table|meta|head)", re.IGNORECASE)


class FileFormat(StrEnum):
    """An input format. The value describes it in error messages."""

    DELIMITED = "CSV or TSV with the same separator on every row"
    JSON = "JSON records"
    PARQUET = "Parquet"
    WORKBOOK = "an Excel workbook"


FORMATS_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat", ""], FileFormat.DELIMITED),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], FileFormat.JSON),
    **dict.fromkeys([".parquet", ".pq"], FileFormat.PARQUET),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], FileFormat.WORKBOOK),
}


@dataclass(frozen=True)
class CellGrid:
    """The content of a file, before its header is located.

    Attributes:
        cells: The named columns if `has_names`; otherwise every row as text, including the header.
        has_names: Whether the format stores column names.
        is_typed: Whether the format stores dtypes.
        default_decimal: The decimal mark that the format implies, or None if it implies none.
        encoding: The encoding that the text was converted from, if any.
    """

    cells: pl.DataFrame
    has_names: bool = False
    is_typed: bool = False
    default_decimal: str | None = "."
    encoding: str | None = None


def format_source(path: Path) -> str:
    """Return the name by which messages refer to `path`."""
    return "standard input" if path == STDIN else str(path)


def read_cell_grid(path: Path, sheet: str | None, encoding: str | None, defaults: FileOptions) -> CellGrid:
    """Read a file, standard input or a directory of Parquet files.

    `sheet` and `encoding` are as in `lagwise.read`. If they are None, those of `defaults` apply where they fit.
    """
    source = format_source(path)
    if path != STDIN and path.is_dir():
        _validate_sheet(sheet, FileFormat.PARQUET, source)
        return CellGrid(cells=collect_frame(scan_parquet(path), source), has_names=True, is_typed=True)
    data, file_format = _read_content(path, source)
    _validate_sheet(sheet, file_format, source)
    try:
        if file_format == FileFormat.PARQUET:
            return CellGrid(cells=pl.read_parquet(data), has_names=True, is_typed=True)
        if file_format == FileFormat.WORKBOOK:
            return CellGrid(cells=parse_workbook(data, source, sheet, defaults.sheet))
        data, encoding = transcode_to_utf8(data, source, encoding, defaults.encoding)
        if file_format == FileFormat.JSON:
            return CellGrid(cells=parse_json_records(data, source), has_names=True, encoding=encoding)
        cells, delimiter = parse_delimited(data)
        return CellGrid(cells=cells, default_decimal="." if delimiter == "," else None, encoding=encoding)
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        reason = str(error).partition("\n")[0][:MAX_REASON_LENGTH]
        raise FileError(f"Cannot read {source}: {reason}. Save it as {file_format}.", value=source) from error


def _validate_sheet(sheet: str | None, file_format: FileFormat, source: str) -> None:
    if sheet is not None and file_format != FileFormat.WORKBOOK:
        raise ParameterError(t"{Argument('sheet', sheet)} requires a workbook, and {source} is not one. Omit it.")


def _read_content(path: Path, source: str) -> tuple[bytes, FileFormat]:
    """Return the decompressed content of `path`, and its format."""
    file_format = _get_file_format(path)
    try:
        data = sys.stdin.buffer.read() if path == STDIN else path.read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {source}: {error.strerror or error}. Check the path.", value=source) from error
    if data.startswith(GZIP_MAGIC_NUMBER):
        data = decompress_gzip(data, source)
    if data.startswith(ZIP_MAGIC_NUMBER) and (member := extract_zip_member(data, source, FORMATS_BY_SUFFIX)):
        data, name = member
        file_format = _get_file_format(Path(name))
        if data.startswith(ZIP_MAGIC_NUMBER) and extract_zip_member(data, source, FORMATS_BY_SUFFIX):
            raise FileError(f"{source} contains another zip archive. Extract it first.", value=source)
    return data, _identify_content(data, file_format, source)


def _get_file_format(path: Path) -> FileFormat:
    """Return the format for the extension of `path`, ignoring a final `.gz` or `.zip`."""
    suffix = path.suffix.lower()
    if suffix == ".zip":  # The member's name decides.
        return FileFormat.DELIMITED
    file_format = FORMATS_BY_SUFFIX.get(Path(path.stem).suffix.lower() if suffix == ".gz" else suffix)
    if file_format is None:
        raise FileError(
            f"{path} has an unsupported file extension. Use .csv, .tsv, .json, .gz, .zip, .parquet or .xlsx.",
            value=str(path),
        )
    return file_format


def _identify_content(data: bytes, named_format: FileFormat, source: str) -> FileFormat:
    """Return the format of `data`, which overrides the `named_format` of its file extension."""
    if data.startswith((ZIP_MAGIC_NUMBER, XLS_MAGIC_NUMBER)):
        return FileFormat.WORKBOOK
    if data.startswith(PARQUET_MAGIC_NUMBER) and data.endswith(PARQUET_MAGIC_NUMBER):
        return FileFormat.PARQUET
    if _JSON_PATTERN.match(data):
        return FileFormat.JSON
    if _MARKUP_PATTERN.match(data):
        raise FileError(f"{source} is HTML or XML. Open it in a spreadsheet, and save it as .xlsx.", value=source)
    return FileFormat.DELIMITED if named_format == FileFormat.WORKBOOK else named_format
