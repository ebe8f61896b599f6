"""Notes, warnings and errors on standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from lagwise.cli.flags import format_flag
from lagwise.exceptions import LagwiseError, LagwiseWarning

INVALID_INPUT_EXIT_CODE = 2


def escape_control_characters(text: str) -> str:
    """Return `text` with non-printable characters escaped, so that text from a file cannot control the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def escape_lines(text: str) -> str:
    """Return `text` with non-printable characters other than newlines escaped."""
    return "\n".join(map(escape_control_characters, text.split("\n")))


def print_message(message: str) -> None:
    """Print `message` to standard error, with control characters escaped."""
    print(escape_lines(message), file=sys.stderr)


@contextmanager
def handle_errors() -> Iterator[None]:
    """Print warnings without their source location, and convert a `LagwiseError` to a message and exit code 2."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", LagwiseWarning)
        warnings.showwarning = _print_warning
        try:
            yield
        except LagwiseError as error:
            print_message(f"Error: {_format_with_flags(error)}")
            raise typer.Exit(INVALID_INPUT_EXIT_CODE) from None


def _print_warning(message: Warning | str, *_args: object, **_kwargs: object) -> None:
    """Print the warning `message`. The other arguments of `warnings.showwarning` are ignored."""
    text = _format_with_flags(message) if isinstance(message, LagwiseWarning) else str(message)
    print_message(f"Warning: {text}")


def _format_with_flags(exception: LagwiseError | LagwiseWarning) -> str:
    """Return the message of `exception` with its arguments as flags. A newline in an argument's value is escaped."""
    return exception.format_message(lambda argument: escape_control_characters(format_flag(argument)))
