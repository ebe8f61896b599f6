"""Helpers for the tests of the manual and of the docstrings."""

import inspect
import re
import shutil
from annotationlib import Format
from pathlib import Path

ROOT_DIRECTORY = Path(__file__).parent.parent


def enter_example_directory(directory, monkeypatch):
    """Copy `examples/` into `directory`, and make `directory` the working directory."""
    shutil.copytree(ROOT_DIRECTORY / "examples", directory / "examples")
    monkeypatch.chdir(directory)


def read_prose(page):
    """Return the Markdown of `page` without its code blocks."""
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def read_sections(page):
    """Return the text from each heading of `page` to the next, by the anchor that GitHub gives the heading."""
    _, *parts = re.split(r"^#+ (.*)\n", read_prose(page), flags=re.MULTILINE)
    sections = {}
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        sections.setdefault(anchor, text)  # GitHub adds a suffix to the anchor of a repeated heading.
    return sections


def get_parameters(target):
    """Return the parameters of a function or a class by name, without `self`."""
    parameters = inspect.signature(target, annotation_format=Format.STRING).parameters
    return {name: parameter for name, parameter in parameters.items() if name != "self"}
