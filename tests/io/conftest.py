"""Fixtures that write input files."""

import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a temporary file, and returns its path."""

    def write_content(content, name="history.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def write_csv(write_file):
    """Return a function that writes a header line and rows of values as CSV, and returns the path."""

    def write_rows(header, rows, name="history.csv"):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        return write_file("\n".join(lines) + "\n", name)

    return write_rows
