"""Every public callable documents its parameters and its result, and has an example that runs."""

import doctest
import inspect
import re
from annotationlib import Format

import numpy as np
import polars as pl
import pytest
from documentation import enter_example_directory, get_parameters

import lagwise
from lagwise import regression, terms
from lagwise.backtesting import Backtest
from lagwise.plotting import ModelPlots
from lagwise.regression.line import LineFit
from lagwise.terms.rows import History

EXPORTS = {
    f"{module.__name__}.{name}": value
    for module in (lagwise, terms, regression)
    for name in module.__all__
    if callable(value := getattr(module, name))
}
EXCEPTION_SUBCLASSES = {
    name: value
    for name, value in EXPORTS.items()
    if inspect.isclass(value) and issubclass(value, Exception) and value is not lagwise.LagwiseError
}


def list_public_methods(cls):
    """Return the public methods of `cls`, except those that it inherits from another library."""
    return [
        method
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("lagwise.")
    ]


def list_public_callables():
    """Return the exported functions and classes, and the methods of those classes and of the objects they return."""
    exports = [value for name, value in EXPORTS.items() if name not in EXCEPTION_SUBCLASSES]
    classes = [*filter(inspect.isclass, exports), Backtest, LineFit, ModelPlots]
    methods = [method for cls in classes for method in list_public_methods(cls)]
    return list(dict.fromkeys([*exports, *methods, History.window]))


def parametrize_callables(callables):
    return pytest.mark.parametrize("target", callables, ids=lambda target: target.__qualname__)


def get_docstring_section(target, heading):
    """Return the indented text under `heading` in the docstring of `target`; empty if there is no such section."""
    match = re.search(rf"^{heading}:\n((?: {{4}}.*\n|\n)+)", f"{inspect.getdoc(target)}\n", re.MULTILINE)
    return match[1] if match else ""


CALLABLES = list_public_callables()
# An overriding method inherits its docstring, whose example needs to run only once.
CALLABLES_WITH_DISTINCT_DOCSTRINGS = list({inspect.getdoc(target): target for target in CALLABLES}.values())


@parametrize_callables(EXCEPTION_SUBCLASSES.values())
def test_exception_subclass_has_own_docstring(target):
    assert target.__doc__


@parametrize_callables(CALLABLES)
def test_docstring_names_every_parameter(target):
    entries = re.findall(r"^ {4}([\w*, ]+):", get_docstring_section(target, "Args"), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(entries))) == set(get_parameters(target))


@parametrize_callables(list(filter(inspect.isroutine, CALLABLES)))
def test_docstring_has_returns_section_if_function_returns_value(target):
    annotation = inspect.signature(target, annotation_format=Format.STRING).return_annotation
    assert bool(get_docstring_section(target, "Returns")) == (annotation != "None")


@parametrize_callables(CALLABLES)
def test_docstring_has_example(target):
    assert doctest.DocTestParser().get_examples(get_docstring_section(target, "Example"))


@parametrize_callables([target for target in CALLABLES if target.__name__ != "set_params"])
def test_signature_has_no_variadic_keywords(target):
    assert inspect.Parameter.VAR_KEYWORD not in {parameter.kind for parameter in get_parameters(target).values()}


@parametrize_callables(CALLABLES_WITH_DISTINCT_DOCSTRINGS)
def test_docstring_example_passes(target, tmp_path, monkeypatch):
    enter_example_directory(tmp_path, monkeypatch)
    history = lagwise.read("examples/bikes.csv", target_col="rides")
    namespace = {"__name__": __name__, "lagwise": lagwise, "np": np, "pl": pl, "history": history}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(target), namespace, target.__qualname__, None, None)
    failure_reports = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=failure_reports.append)
    assert not result.failed, "".join(failure_reports)
