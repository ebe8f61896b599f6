"""Decode delimited text, such as CSV and TSV, and split it into cells."""

import codecs
import csv
import io
import re
from itertools import islice

import numpy as np
import polars as pl
lazy import chardet

from lagwise.exceptions import Argument, FileError, emit_warning

# The encodings that spreadsheets and databases export. Among all, a few accented characters are too little evidence.
ENCODINGS = [
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255"),
    *("cp1256", "cp1257", "koi8-r", "gb18030", "big5", "cp932", "euc-jp", "cp949"),
]

_WORD_BYTES = bytes.maketrans(bytes(range(ord("@"))), b" " * ord("@"))  # Digits and punctuation become spaces.

# In order of preference: tab- and semicolon-separated files leave commas unquoted, so those may be equally regular.
DELIMITERS = "\t;,|"

# The delimiter, the column count and the header are inferred from a prefix of the file.
PREFIX_ROW_COUNT = 100
PREFIX_CHARACTER_COUNT = 20_000
MAX_PREFIX_BYTES = 2_000_000


def transcode_to_utf8(
    data: bytes, source: str, encoding: str | None, default_encoding: str | None = None
) -> tuple[bytes, str | None]:
    """Return `data` as UTF-8, and the encoding that it was converted from, if any.

    Args:
        data: The content of a text file.
        source: The name of the file, for messages.
        encoding: The encoding that the user passed.
        default_encoding: The encoding of `data` if it is not UTF-8. If None, that is detected.
    """
    if not encoding and not _is_utf8(data):
        encoding = default_encoding or _detect_encoding(data, source)
    if not encoding:
        return data, None
    try:
        return data.decode(encoding).encode(), encoding
    except (LookupError, ValueError) as error:
        raise FileError(
            t"Cannot read {source} with {Argument('encoding', encoding)}: {error}. "
            t"Save it as UTF-8, or pass its {Argument('encoding')}.",
            parameter="encoding",
            value=encoding,
        ) from error


def _is_utf8(data: bytes) -> bool:
    """Return whether `data` is valid UTF-8 text. UTF-16 without a byte order mark may be valid, but has null bytes."""
    try:
        return b"\0" not in data[:2] and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False


def _detect_encoding(data: bytes, source: str) -> str:
    """Return the encoding of `data`, and warn if it is a legacy encoding, which cannot be detected with certainty."""
    # The digits of a table are no evidence, and would outweigh its words. In UTF-16, bytes cannot be split into words.
    is_wide = b"\0" in data[:PREFIX_CHARACTER_COUNT]
    sample = data if is_wide else b" ".join(dict.fromkeys(data.translate(_WORD_BYTES).split())) + b"\n"
    encoding = chardet.detect(sample, max_bytes=len(sample), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise FileError(
            t"Cannot detect the text encoding of {source}. Save it as UTF-8, or pass {Argument('encoding')}.",
            parameter="encoding",
            value=source,
        )
    if not encoding.lower().startswith("utf"):
        emit_warning(
            t"{source} is not UTF-8, and is read as {encoding}. If its text is garbled, pass {Argument('encoding')}.",
            parameter="encoding",
            value=encoding,
        )
    return encoding


def parse_delimited(data: bytes) -> tuple[pl.DataFrame, str]:
    """Return every row of the UTF-8 `data`, including titles and the header, as String columns; and the delimiter."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    prefix = data[:MAX_PREFIX_BYTES].decode(errors="ignore")
    lines = prefix[:PREFIX_CHARACTER_COUNT].split("\n")[:PREFIX_ROW_COUNT]
    delimiter = _detect_delimiter("\n".join(lines))
    if _has_unescaped_quotes(data, delimiter):
        data = _escape_quotes(data.decode(), delimiter).encode()
        prefix = data[:MAX_PREFIX_BYTES].decode(errors="ignore")
    rows = csv.reader(io.StringIO(prefix, newline=""), delimiter=delimiter)
    cell_counts = [len(row) for row in islice(rows, PREFIX_ROW_COUNT)]
    if not any(cell_counts):
        return pl.DataFrame(), delimiter
    # polars takes the column count from the first line, which may be a title, so a full-width line is prepended.
    needs_padding = cell_counts[0] < max(cell_counts)
    if needs_padding:
        data = (delimiter * (max(cell_counts) - 1) + "\n").encode() + data
    cells = pl.read_csv(data, has_header=False, infer_schema=False, separator=delimiter)
    return cells.slice(int(needs_padding)), delimiter


def _has_unescaped_quotes(data: bytes, delimiter: str) -> bool:
    """Return whether `data` has a quote that neither delimits a cell nor is doubled, such as an inch mark."""
    if b'"' not in data:
        return False
    characters = np.frombuffer(data, np.uint8)
    positions = np.flatnonzero(characters == ord('"'))
    is_boundary = np.zeros(256, bool)
    is_boundary[list(f'{delimiter}\r\n"'.encode())] = True
    # In valid text, quotes alternately follow and precede a boundary. At either end of `data`, a quote is its own.
    before_opening = characters.take(positions[::2] - 1, mode="clip")
    after_closing = characters.take(positions[1::2] + 1, mode="clip")
    return len(positions) % 2 == 1 or not (is_boundary[before_opening].all() and is_boundary[after_closing].all())


def _escape_quotes(text: str, delimiter: str) -> str:
    """Return `text` with each cell that has an unescaped quote rewritten as a valid quoted cell."""
    separator = re.escape(delimiter)
    cell = rf' *(?P<valid>"(?:[^"]|"")*+") *|"(?P<quoted>[^\n]*?)"|(?P<bare>[^"{separator}\n]*+"[^{separator}\r\n]*)'

    def quote_cell(match: re.Match[str]) -> str:
        return match["valid"] or '"' + (match["quoted"] or match["bare"]).replace('"', '""') + '"'

    return re.sub(rf"(?:^|(?<={separator}))(?:{cell})(?={separator}|\r?$)", quote_cell, text, flags=re.MULTILINE)


def _detect_delimiter(sample: str) -> str:
    """Return the delimiter of the text `sample`, or its most frequent candidate if its rows are inconsistent."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(sample, delimiters=DELIMITERS).delimiter
    except csv.Error:
        return max(DELIMITERS, key=sample.count)
