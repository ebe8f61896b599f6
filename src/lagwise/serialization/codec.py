"""Fitted state as JSON and plain arrays. Objects are rebuilt attribute by attribute, so none of their code is run."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from typing import Any

import narwhals as nw
import numpy as np

from lagwise.data import frames
from lagwise.exceptions import Argument, ParameterError, UnsupportedOperationError
from lagwise.numerics.arrays import Array
from lagwise.serialization.records import RECORDS_BY_CLASS, RECORDS_BY_TAG, RecordType

PLAIN_DTYPES = (
    *("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64", "Float32", "Float64"),
    *("Boolean", "String", "Categorical", "Date"),
)


def _describe_user_class(cls: type) -> RecordType:
    """Return the record type of a user's dataclass. Fields that it inherits from a term keep their stored keys."""
    base = next((RECORDS_BY_CLASS[base] for base in cls.__mro__ if base in RECORDS_BY_CLASS), None)
    inherited_keys = {attribute: key for key, attribute in base.attributes.items()} if base else {}
    attributes = {inherited_keys.get(field.name, field.name): field.name for field in fields(cls)}
    return RecordType(tag=cls.__name__, cls=cls, attributes=attributes)


class Encoder:
    """Converts values to JSON, and collects their arrays in `arrays`."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def encode_value(self, value: Any) -> Any:
        """Return `value` as JSON. docs/file-format.md specifies the forms."""
        match value:
            case nw.Implementation():
                return {"backend": None}  # The manifest has one for the whole file.
            case np.generic():
                return self.encode_value(value.item())
            case float() if not np.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case date():
                return value.isoformat()
            case list() if set(map(type, value)) <= {str, int}:  # Ids, which may be many.
                return value
            case list():
                return [self.encode_value(item) for item in value]
            case tuple():
                return {"tuple": self.encode_value(list(value))}
            case dict():
                return {"dict": self.encode_value([list(pair) for pair in value.items()])}
            case np.ndarray() if value.dtype == object:
                return {"texts": self.encode_value(value.ravel().tolist()), "shape": list(value.shape)}
            case np.ndarray():
                self.arrays.append(value)
                return {"array": len(self.arrays) - 1}
            case nw.dtypes.DType():
                return _encode_dtype(value)
            case nw.Series():
                return self._encode_column(value)
        if not is_dataclass(value) or isinstance(value, type):
            raise UnsupportedOperationError(
                f"A {type(value).__name__} cannot be saved. The fields of a term must be numbers, text or arrays.",
                parameter="terms",
                value=value,
            )
        is_builtin = type(value) in RECORDS_BY_CLASS
        record = RECORDS_BY_CLASS[type(value)] if is_builtin else _describe_user_class(type(value))
        values = {key: self.encode_value(getattr(value, attribute)) for key, attribute in record.attributes.items()}
        return {"record" if is_builtin else "user_class": record.tag, "fields": values}

    def _encode_column(self, column: frames.Column) -> dict[str, Any]:
        pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
        values = frames.unify_types([None if is_null else item for item, is_null in pairs])
        holds_dates = not column.dtype.is_temporal() and any(isinstance(item, date) for item in values)
        dtype = nw.Date() if holds_dates else column.dtype
        return {"column": self.encode_value(values), "name": column.name, "of": _encode_dtype(dtype)}


def _encode_dtype(dtype: nw.dtypes.DType) -> dict[str, Any]:
    if isinstance(dtype, nw.Datetime):
        return {"type": "Datetime", "unit": dtype.time_unit, "zone": dtype.time_zone}
    if isinstance(dtype, nw.Enum):
        return {"type": "Enum", "levels": list(dtype.categories)}
    return {"type": name if (name := type(dtype).__name__) in PLAIN_DTYPES else "String"}


class Decoder:
    """Converts JSON back to values, with columns of the frame library `backend`."""

    def __init__(self, arrays: list[Array], backend: nw.Implementation, user_classes: Iterable[type] = ()) -> None:
        self.arrays = arrays
        self.backend = backend
        self.user_classes = {cls.__name__: cls for cls in user_classes}

    def decode_value(self, value: Any) -> Any:
        """Return the value that `Encoder.encode_value` converted to `value`."""
        match value:
            case list():
                return [self.decode_value(item) if isinstance(item, list | dict) else item for item in value]
            case {"tuple": items}:
                return tuple(self.decode_value(items))
            case {"dict": pairs}:
                return dict(self.decode_value(pairs))
            case {"array": index}:
                return self.arrays[index]
            case {"texts": items, "shape": shape}:
                return np.array(items, object).reshape(shape)
            case {"float": text}:
                return float(text)
            case {"backend": _}:
                return self.backend
            case {"type": "Datetime", "unit": unit, "zone": zone}:
                return nw.Datetime(unit, zone)
            case {"type": "Enum", "levels": categories}:
                return nw.Enum(categories)
            case {"type": name} if name in PLAIN_DTYPES:
                return getattr(nw, name)()
            case {"column": items, "name": name, "of": dtype}:
                return self._decode_column(name, self.decode_value(items), self.decode_value(dtype))
            case {"record": tag, "fields": values} if tag in RECORDS_BY_TAG:
                return self._decode_record(RECORDS_BY_TAG[tag], values)
            case {"user_class": name, "fields": values}:
                return self._decode_record(self._find_user_record(name, values), values)
            case dict():
                raise ValueError(f"unknown entry {value.get('record', list(value))!r}")
        return value

    def _decode_column(self, name: str, items: list[Any], dtype: Any) -> Any:
        if dtype.is_temporal():
            times = (item and datetime.fromisoformat(item) for item in items)
            items = [time and time.date() if dtype == nw.Date else time for time in times]
        column = nw.new_series(name, items, backend=self.backend)  # type: ignore[arg-type]
        # Numbers that pandas held as objects or as categories stay numbers, and pandas has no type for dates.
        is_final = dtype == nw.Date or None in items or (dtype in frames.TEXT_DTYPES and column.dtype != nw.String)
        return column if is_final else column.cast(dtype)

    def _find_user_record(self, name: str, values: dict[str, Any]) -> RecordType:
        if name not in self.user_classes:
            raise ParameterError(
                t"The model has the user-defined term {name!r}. Pass its class to load() in {Argument('terms')}.",
                parameter="terms",
                value=name,
            )
        record = _describe_user_class(self.user_classes[name])
        if values.keys() != record.attributes.keys():
            raise ParameterError(
                f"The saved {name} has the fields {sorted(values)}, but the class has {sorted(record.attributes)}.",
                parameter="terms",
                value=name,
            )
        return record

    def _decode_record(self, record: RecordType, values: dict[str, Any]) -> Any:
        if values.keys() != record.attributes.keys():
            raise ValueError(f"the record {record.tag!r} has the keys {sorted(values)}")
        instance: object = object.__new__(record.cls)
        for key, item in values.items():
            object.__setattr__(instance, record.attributes[key], self.decode_value(item))
        return instance
