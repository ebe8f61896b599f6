"""Formatting of Python arguments as flags."""

import shlex

import pytest
from typer.main import get_command

from lagwise.cli import app
from lagwise.cli.flags import FLAGS, format_flag
from lagwise.exceptions import Argument


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (Argument("known"), "--known"),
        (Argument("id_col"), "--id"),
        (Argument("skip", True), "--skip"),
        (Argument("horizon", -1), "--horizon -1"),
        (Argument("horizon", 0), "--horizon 0"),
        (Argument("horizon", 1), "--horizon 1"),
        (Argument("freq", "5min"), "--freq 5min"),
        (Argument("aggregate", "mean"), "--aggregate mean"),
        (Argument("timezone", "Europe/Paris"), "--timezone Europe/Paris"),
        (Argument("level", [80, 95]), "--level 80 --level 95"),
        (Argument("quantiles", (0.5,)), "--quantile 0.5"),
        (Argument("holidays", "level="), "--holidays 'level='"),
        (Argument("decimal", ","), "--decimal ','"),
        (Argument("known", ["unit price", "promo"]), "--known 'unit price' --known promo"),
        (Argument("bounds", {"price": (None, 0)}), "--bounds 'price=:0'"),
        (Argument("exclude", ("2024-01-01", "2024-01-05")), "--exclude 2024-01-01..2024-01-05"),
        (Argument("exclude", ["closed", (3, 5)]), "--exclude closed --exclude 3..5"),
        (Argument("keep", ["2024-01-01", (3, 5)]), "--keep 2024-01-01 --keep 3..5"),
        (Argument("detect_events", False), "--no-detect-events"),
        (Argument("holiday_col", "country"), "--holiday-col country"),
    ],
    ids=str,
)
def test_format_flag_uses_command_line_syntax(argument, expected):
    assert format_flag(argument) == expected


@pytest.mark.parametrize("value", ["", "it's", "$HOME", "a;b", "%d/%m/%Y %H", "Zürich", '"quoted"'])
def test_format_flag_quoting_round_trips(value):
    assert shlex.split(format_flag(Argument("target_col", value))) == ["--target", value]


@pytest.mark.parametrize(
    "argument",
    [
        Argument("terms"),
        Argument("solver", "ols"),
        Argument("skip", False),
        Argument("freq", None),
        Argument("by", []),
        Argument("detect_events", True),
    ],
    ids=str,
)
def test_format_flag_without_equivalent_flag_keeps_python_form(argument):
    assert format_flag(argument) == str(argument)


def test_flags_are_options_of_some_command():
    commands = get_command(app).commands.values()
    declared_flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert set(FLAGS.values()) <= declared_flags
