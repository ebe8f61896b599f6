"""Formatting of the Python arguments in a message as command-line flags."""

import re
import shlex
from collections.abc import Mapping

from lagwise.cli.options.model import MODEL_OPTIONS
from lagwise.cli.options.parsers import BOUND_SEPARATOR, RANGE_SEPARATOR
from lagwise.cli.options.reader import READER_OPTIONS
from lagwise.cli.options.result import RESULT_OPTIONS
from lagwise.exceptions import Argument

# The flag of each Python parameter.
FLAGS = {
    "alpha": "--alpha",
    "archive": "--archive",
    "complete": "--complete",
    "cutoffs": "--cutoff",
    "degree": "--degree",
    "future": "--future",
    "l1_ratio": "--l1-ratio",
    "mode": "--mode",
    "n_windows": "--windows",
    "penalty": "--penalty",
    "refit": "--refit",
    "step": "--step",
} | {name: spec.flag for name, spec in (MODEL_OPTIONS | READER_OPTIONS | RESULT_OPTIONS).items()}
_NEGATED_PARAMETERS = {name for name, spec in MODEL_OPTIONS.items() if spec.is_negated}

# Narrower than what a shell accepts unquoted: a bare `.` or `,` would read as the message's punctuation.
_PLAIN_WORD = re.compile(r"-?\w[\w.:/-]*")


def format_flag(argument: Argument) -> str:
    """Return `argument` in command-line syntax: `level=[80, 95]` becomes `--level 80 --level 95`.

    True or an omitted value gives the bare flag. The Python form is returned if the parameter has no flag, or if no
    flag can express the value: None, False or an empty collection. For a negated flag, True and False swap.
    """
    flag = FLAGS.get(argument.name)
    flag_value = argument.name not in _NEGATED_PARAMETERS  # The boolean that the bare flag stands for.
    if flag is None or argument.value is None or argument.value is (not flag_value):
        return str(argument)
    if argument.value is ... or argument.value is flag_value:
        return flag
    return " ".join(f"{flag} {_quote_value(text)}" for text in _format_flag_values(argument)) or str(argument)


def _format_flag_values(argument: Argument) -> list[str]:
    """Return the unquoted value of each repetition of the flag for `argument`."""
    value = argument.value
    if argument.name == "bounds" and isinstance(value, Mapping):
        return [f"{name}={_join_endpoints(interval, BOUND_SEPARATOR)}" for name, interval in value.items()]
    if argument.name in ("exclude", "keep"):  # A tuple is one time range.
        return [_join_endpoints(item, RANGE_SEPARATOR) for item in (value if isinstance(value, list) else [value])]
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _join_endpoints(interval: object, separator: str) -> str:
    """Return the endpoints of `interval` joined by `separator`, with None left empty. A scalar is formatted as is."""
    if not isinstance(interval, list | tuple):
        return str(interval)
    return separator.join("" if endpoint is None else str(endpoint) for endpoint in interval)


def _quote_value(text: str) -> str:
    """Return `text` quoted for a POSIX shell, unless it is a plain word or a number."""
    if _PLAIN_WORD.fullmatch(text):
        return text
    quoted = shlex.quote(text)
    return f"'{text}'" if quoted == text else quoted
