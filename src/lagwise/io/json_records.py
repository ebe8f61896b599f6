"""Read JSON records as text cells."""

import json
import re
from typing import Any

import polars as pl

from lagwise.exceptions import FileError

_SEPARATOR_PATTERN = re.compile(r"\s*")


def parse_json_records(data: bytes, source: str) -> pl.DataFrame:
    """Return a String column per key of the records in the UTF-8 `data`.

    `data` is an array of objects, an object that has one such array, or an object per line.
    """
    try:
        records = _unwrap_records(_decode_documents(data.decode("utf-8-sig")))
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("it has a record that is not an object")
        names = dict.fromkeys(name for record in records for name in record)
        columns = {name: [_format_cell(record.get(name)) for record in records] for name in names}
        return pl.DataFrame(columns, schema=dict.fromkeys(names, pl.String))
    except (ValueError, RecursionError) as error:
        raise FileError(
            f"Cannot read {source}: {error}. Save it as a JSON array with an object per row, or an object per line.",
            value=source,
        ) from error


def _decode_documents(text: str) -> list[Any]:
    """Return the consecutive JSON values in `text`. Numbers stay text, so that long ids keep their digits."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    documents = []
    index = 0
    while (separator := _SEPARATOR_PATTERN.match(text, index)) and separator.end() < len(text):
        document, index = decoder.raw_decode(text, separator.end())
        documents.append(document)
    return documents


def _unwrap_records(documents: list[Any]) -> list[Any]:
    """Return the array of records if `documents` is one array or one object around it, and otherwise `documents`."""
    match documents:
        case [list() as records]:
            return records
        case [dict() as wrapper]:
            arrays = [value for value in wrapper.values() if isinstance(value, list) and value]
            arrays = [array for array in arrays if isinstance(array[0], dict)]
            if len(arrays) == 1:
                return arrays[0]
            if wrapper and all(isinstance(value, list | dict) for value in wrapper.values()):
                raise ValueError("it does not have exactly one array of records")
    return documents


def _format_cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
