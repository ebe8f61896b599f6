"""Errors and warnings on standard error."""

import warnings

import pytest
import typer

from lagwise.cli.messages import handle_errors
from lagwise.exceptions import Argument, ParameterError, emit_warning


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (t"Set {Argument('level', [80, 95])} or {Argument('time_col')}.", "Set --level 80 --level 95 or --time."),
        ("Column 'level=3' has no freq=.", "Column 'level=3' has no freq=."),
        ("Line 1\nLine \x1b[2J2", "Line 1\nLine \\x1b[2J2"),
        (t"{Argument('sheet', 'a\nb')}", "--sheet 'a\\nb'"),
    ],
    ids=["arguments", "plain_text", "control_character", "newline_in_value"],
)
def test_handle_errors_prints_message_and_exits_2(capsys, message, expected):
    with pytest.raises(typer.Exit) as exit_info, handle_errors():
        raise ParameterError(message)
    assert exit_info.value.exit_code == 2
    assert capsys.readouterr() == ("", f"Error: {expected}\n")


def test_handle_errors_propagates_other_exceptions():
    with pytest.raises(ValueError, match="internal"), handle_errors():
        raise ValueError("internal")


def test_handle_errors_formats_library_warning_with_flags(capsys):
    with handle_errors():
        emit_warning(t"Set {Argument('missing', 'zero')}.")
    assert capsys.readouterr().err == "Warning: Set --missing zero.\n"


def test_handle_errors_prints_other_warning_unchanged(capsys):
    with handle_errors():
        warnings.warn("alpha=0 is ill-conditioned", RuntimeWarning, stacklevel=1)
    assert capsys.readouterr().err == "Warning: alpha=0 is ill-conditioned\n"
