"""The examples in the Markdown pages run as written, and their links resolve."""

import re
import shlex

import pytest
from documentation import ROOT_DIRECTORY, enter_example_directory, read_prose, read_sections
from typer.testing import CliRunner

import lagwise
from lagwise.cli import app

MANUAL_PAGES = sorted(ROOT_DIRECTORY.glob("docs/*.md"))
PAGES = [
    *(ROOT_DIRECTORY / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "examples/README.md")),
    *MANUAL_PAGES,
]


def read_code_blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def read_commands(page):
    """Return the arguments of each `lagwise` command in the shell blocks of `page`."""
    script = "".join(read_code_blocks(page, "sh")).replace("\\\n", "")
    return re.findall(r"^(?:scripts/run )?lagwise (.*)", script, re.MULTILINE)


def read_relative_links(page):
    """Return the path and the anchor of each link without a URL scheme. Either may be empty."""
    return re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", read_prose(page))


def parametrize_pages(predicate):
    pages = list(filter(predicate, PAGES))
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT_DIRECTORY).as_posix())


@parametrize_pages(read_code_blocks)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    enter_example_directory(tmp_path, monkeypatch)
    namespace = {}
    for number, block in enumerate(read_code_blocks(page), 1):
        if "hierarchicalforecast" in block:  # An optional dependency. The preceding blocks run without it.
            pytest.importorskip("hierarchicalforecast")
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    assert any(getattr(value, "__module__", "").startswith("lagwise") for value in namespace.values())


@parametrize_pages(read_commands)
def test_commands_run(page, tmp_path, monkeypatch):
    enter_example_directory(tmp_path, monkeypatch)
    for command in read_commands(page):
        result = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
        assert result.exit_code == 0, f"lagwise {command}\n{result.stderr}"


@parametrize_pages(read_relative_links)
def test_links_resolve_to_files_and_headings(page):
    for path, anchor in read_relative_links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in read_sections(target), f"{path}#{anchor}"


def test_readme_lists_every_page():
    page_table = read_sections(ROOT_DIRECTORY / "README.md")["documentation"]
    assert [page.name for page in MANUAL_PAGES if f"(docs/{page.name})" not in page_table] == []


def test_changelog_has_current_version():
    assert f"\n## {lagwise.__version__}\n" in read_prose(ROOT_DIRECTORY / "CHANGELOG.md")
