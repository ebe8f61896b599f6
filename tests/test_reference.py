"""The API reference and the command reference list every public name, parameter and option."""

import inspect
import re

import pytest
from documentation import ROOT_DIRECTORY, get_parameters, read_sections
from typer.main import get_command

import lagwise
from lagwise import Forecaster, regression, terms
from lagwise.cli import app

API_SECTIONS = read_sections(ROOT_DIRECTORY / "docs/reference.md")
COMMAND_SECTIONS = read_sections(ROOT_DIRECTORY / "docs/command-line.md")
ROOT_COMMAND = get_command(app)
# The parameters that describe a table. The reference lists them once, under `fit`.
SCHEMA_PARAMETERS = get_parameters(Forecaster.fit).keys() - {"df", "archive", "progress"}


def parse_entries(*anchors):
    """Return the names in the first column of the tables under `anchors`, each with the words in its parentheses."""
    cells = re.findall(r"^\| (.*?) \|", "".join(API_SECTIONS[anchor] for anchor in anchors), re.MULTILINE)
    return {name: set(re.findall(r"\w+", rest)) for name, rest in re.findall(r"`(\w+)([^`]*)`", " ".join(cells))}


def get_flags(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")}


@pytest.mark.parametrize(
    ("module", "anchors"),
    [(lagwise, ["lagwise", "exceptions"]), (terms, ["terms"]), (regression, ["regression", "feature-maps"])],
)
def test_api_reference_lists_exactly_the_public_names(module, anchors):
    assert parse_entries(*anchors).keys() - {"a"} == set(module.__all__)  # `a * b` is an interaction.


def test_api_reference_lists_forecaster_parameters_and_members():
    members = {name for name in dir(Forecaster(1)) if not name.startswith("_")}
    assert set(parse_entries("forecaster")) == members | set(get_parameters(Forecaster))


def test_api_reference_lists_every_parameter():
    documented = parse_entries("lagwise", "forecaster", "regression", "feature-maps")
    documented |= {name: set(parse_entries(name.lower())) for name in ("Forecaster", "fit", "backtest")}
    for name in ("backtest", "decompose"):
        documented[name] |= SCHEMA_PARAMETERS
    callables = dict(inspect.getmembers(Forecaster, inspect.isfunction))
    callables |= {name: getattr(module, name) for module in (lagwise, regression) for name in module.__all__}
    exception_names = parse_entries("exceptions")
    undocumented = {
        name: missing
        for name, target in callables.items()
        if not name.startswith("_") and name not in exception_names
        if (missing := get_parameters(target).keys() - documented[name])
    }
    assert undocumented == {}


@pytest.mark.parametrize("name", ROOT_COMMAND.commands)
def test_command_section_lists_or_links_every_option(name):
    section = COMMAND_SECTIONS[name]
    references = re.findall(r"takes the options for (.*?)[.:]", section, re.DOTALL)
    shared_sections = "".join(COMMAND_SECTIONS[anchor] for anchor in re.findall(r"\(#(\w+)\)", "".join(references)))
    documented = set(re.findall(r"`(-[\w-]+)", section + shared_sections))
    assert get_flags(ROOT_COMMAND.commands[name]) - documented == set()


def test_command_reference_lists_only_existing_options():
    flags = {flag for command in (ROOT_COMMAND, *ROOT_COMMAND.commands.values()) for flag in get_flags(command)}
    assert set(re.findall(r"--\w[\w-]*", "".join(COMMAND_SECTIONS.values()))) - flags == {"--help"}
