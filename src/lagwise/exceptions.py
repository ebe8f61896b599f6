"""The exceptions and the warning that users see.

A message is a string, or a template string that names arguments with `Argument`. Python callers see `level=80`, and
the command line formats the same message with `--level 80`.
"""

import copyreg
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from string.templatelib import Template, convert
from traceback import walk_stack
from typing import Any

type Message = str | Template


@dataclass(frozen=True)
class Argument:
    """A keyword argument in a message. It is formatted as `name=value`, or as `name=` if `value` is omitted."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return f"{self.name}=" if self.value is ... else f"{self.name}={self.value!r}"


def _flatten_message(message: Message) -> Iterator[str | Argument]:
    """Yield the text and the arguments of `message`. Other interpolations are formatted as in an f-string."""
    for part in message if isinstance(message, Template) else [message]:
        if isinstance(part, str):
            yield part
        elif isinstance(part.value, Argument):
            yield part.value
        elif isinstance(part.value, Template):
            yield from _flatten_message(part.value)
        else:
            yield format(convert(part.value, part.conversion), part.format_spec)


class _StructuredMessage(Exception):
    """The base of the errors and the warning: a message whose arguments can be formatted for any interface."""

    def __init__(self, message: Message, *, parameter: str | None = None, value: Any = None) -> None:
        self._parts = tuple(_flatten_message(message))
        super().__init__(self.format_message(str))
        if parameter is None and self._parts and isinstance(subject := self._parts[0], Argument):
            parameter = subject.name
            value = value if subject.value is ... else subject.value
        self.parameter = parameter
        self.value = value

    def format_message(self, format_argument: Callable[[Argument], str]) -> str:
        """Format the message for another interface, such as the command line.

        Args:
            format_argument: Returns the text for an `Argument` that the message names.

        Returns:
            The message, with each argument formatted by `format_argument`.

        Example:
            >>> try:
            ...     lagwise.Forecaster(horizon=0)
            ... except lagwise.LagwiseError as error:
            ...     error.format_message(lambda argument: f"--{argument.name} {argument.value}").split()[:2]
            ['--horizon', '0']
        """
        return "".join(part if isinstance(part, str) else format_argument(part) for part in self._parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self), *self.args), vars(self)  # type: ignore[attr-defined]


class LagwiseError(_StructuredMessage, ValueError):
    """The base class of every error that invalid input raises. The message gives the cause and the fix.

    Args:
        message: A string or a template string. An `Argument` at its start sets `parameter` and `value`.
        parameter: The name of the parameter whose argument is invalid, or None if no single one is.
        value: The invalid argument, or the invalid item in it: a column name, an id or a cell.

    Example:
        >>> try:
        ...     lagwise.Forecaster(horizon=0)
        ... except lagwise.LagwiseError as error:
        ...     print(error.parameter, error.value)
        horizon 0
    """


class ParameterError(LagwiseError):
    """An argument has an invalid value, or conflicts with another argument."""


class DataError(LagwiseError):
    """The content of a table or an array is invalid or ambiguous."""


class LimitError(LagwiseError):
    """The input exceeds a documented size limit."""


class FileError(LagwiseError):
    """A file cannot be read, parsed or written."""


class ModelFileError(FileError):
    """A file is not a saved model, is damaged, or has a newer format."""


class NotFittedError(LagwiseError):
    """A method that requires a fitted model was called before `fit`."""


class UnsupportedOperationError(LagwiseError):
    """The operation is not available for this kind of model or history."""


class LagwiseWarning(_StructuredMessage, UserWarning):
    """Input was accepted, but may not be interpreted as intended. It has the attributes of `LagwiseError`."""


def emit_warning(message: Message, *, parameter: str | None = None, value: Any = None) -> None:
    """Issue a `LagwiseWarning` that is attributed to the first stack frame outside lagwise."""
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_stack(sys._getframe()))
    internal_frame_count = len(list(takewhile("lagwise".__eq__, packages)))
    warnings.warn(LagwiseWarning(message, parameter=parameter, value=value), stacklevel=1 + internal_frame_count)


def make_read_error(source: object, error: Exception) -> FileError:
    """Return the error for a `source` that a library failed to read with `error`."""
    reason = str(error).partition("\n")[0].rstrip(".")
    return FileError(f"Cannot read {source}: {reason}.", value=source)


def format_values(values: Iterable[object], max_count: int = 8) -> str:
    """Return the `repr` of the first `max_count` values, and the number of the others."""
    quoted = [repr(value) for value in values]
    remainder = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder


def format_remainder(total_count: int, noun: str = "rows") -> str:
    """Return the suffix of a message that names only the first of `total_count` invalid items."""
    return f" (and {total_count - 1:,} more {noun})" if total_count > 1 else ""
