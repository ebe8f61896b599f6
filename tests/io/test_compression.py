"""Zip and gzip files."""

import gzip
import zipfile

import pytest

import lagwise
from lagwise import FileError, LimitError
from lagwise.io import compression

CONTENT = "ds,y\n2024-01-01,3\n2024-01-02,4\n"


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_extract_zip_member_skips_metadata(tmp_path):
    members = {"out/sales.csv": CONTENT, "__MACOSX/out/._sales.csv": "x", "README.txt": "x"}
    assert lagwise.read(write_zip(tmp_path / "a.zip", members))["y"].to_list() == [3, 4]


def test_extract_zip_member_names_several_tables(tmp_path):
    with pytest.raises(FileError, match=r"'a\.csv', 'b\.csv'"):
        lagwise.read(write_zip(tmp_path / "a.zip", {"a.csv": CONTENT, "b.csv": CONTENT}))


def test_read_rejects_content_over_size_limit(tmp_path, write_file, monkeypatch):
    monkeypatch.setattr(compression, "MIN_SIZE_LIMIT", 1000)
    content = b"0" * 10**6
    for path in (write_zip(tmp_path / "a.zip", {"a.csv": content}), write_file(gzip.compress(content), "a.csv.gz")):
        with pytest.raises(LimitError):
            lagwise.read(path)
