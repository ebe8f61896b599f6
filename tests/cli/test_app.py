"""The options of the application itself, and the help of its commands."""

import pytest

from lagwise import __version__


def test_version_prints_library_version(run_command):
    assert run_command("--version").stdout == f"lagwise {__version__}\n"


@pytest.mark.parametrize(
    ("command", "option"),
    [("forecast", "--horizon N"), ("predict", "--horizon N"), ("future", "--output FILE"), ("regress", "--plot FILE")],
)
def test_help_lists_options(run_command, command, option):
    assert option in run_command(f"{command} --help").stdout
