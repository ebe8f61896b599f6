"""Decompress gzip and zip files, up to a size limit."""

import gzip
import io
import zlib
from collections.abc import Collection
from pathlib import PurePosixPath
lazy import zipfile

from lagwise.exceptions import FileError, LimitError, format_values

GZIP_MAGIC_NUMBER = b"\x1f\x8b"
ZIP_MAGIC_NUMBER = b"PK\x03\x04"

MAX_DECOMPRESSED_BYTES = 4 * 2**30
MAX_COMPRESSION_RATIO = 200  # Tables rarely exceed 50.
MIN_SIZE_LIMIT = 256 * 2**20  # Up to this size, any compression ratio is accepted.

_CHUNK_BYTES = 2**24
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}


def decompress_gzip(data: bytes, source: str) -> bytes:
    """Return the content of the gzip `data`. `source` names the file in error messages."""
    content = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while chunk := stream.read(_CHUNK_BYTES):  # The size that a gzip file declares wraps at 4 GiB.
                content.write(chunk)
                _validate_size(content.tell(), len(data), source)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _make_decompression_error(source, error) from error
    return content.getvalue()


def extract_zip_member(data: bytes, source: str, suffixes: Collection[str]) -> tuple[bytes, str] | None:
    """Return the content and the name of the one table in the zip `data`, or None if `data` is a workbook.

    A table is a member that is not hidden and has one of `suffixes`. `source` names the file in error messages.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
                _validate_size(sum(member.file_size for member in archive.infolist()), len(data), source)
                return None
            name = _select_member(archive.namelist(), source, suffixes)
            size = archive.getinfo(name).file_size
            _validate_size(size, len(data), source)
            with archive.open(name) as stream:
                return stream.read(size), name
    # RuntimeError is raised for a password or an unsupported compression method.
    except (zipfile.BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        raise _make_decompression_error(source, error) from error


def _select_member(names: list[str], source: str, suffixes: Collection[str]) -> str:
    """Return the only table among the member `names`. Beside another table, a plain text file is documentation."""
    tables = [
        name
        for name in names
        if not name.endswith("/") and PurePosixPath(name).suffix.lower() in suffixes
        if not any(part.startswith((".", "__")) for part in PurePosixPath(name).parts)
    ]
    tables = [name for name in tables if PurePosixPath(name).suffix.lower() not in ("", ".txt")] or tables
    if len(tables) != 1:
        raise FileError(
            f"{source} must contain one table, but it has {format_values(tables) or 'none'}. "
            "Extract it, and pass the file to read.",
            value=source,
        )
    return tables[0]


def _validate_size(size: int, compressed_size: int, source: str) -> None:
    """Raise `LimitError` if the decompressed `size` exceeds the limit for `compressed_size`."""
    limit = min(MAX_DECOMPRESSED_BYTES, max(MIN_SIZE_LIMIT, MAX_COMPRESSION_RATIO * compressed_size))
    if size > limit:
        raise LimitError(
            f"{source} decompresses to more than the limit of {limit:,} bytes for a file of its size. "
            "Extract it first, or convert it to Parquet.",
            value=source,
        )


def _make_decompression_error(source: str, error: Exception) -> FileError:
    return FileError(f"Cannot decompress {source}: {error}. Save or copy it again.", value=source)
