"""Writing tables as CSV, Parquet, JSON and Excel."""

import csv
import errno
import json
import os
import subprocess
import sys
import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from lagwise import FileError
from lagwise.io import read_table, validate_output_path, write_atomically, write_table
from lagwise.io.write import WRITERS

FORMULA_FRAME = pl.DataFrame({"=id": ["=1+1", "@a", "-a", "+a", "-5", "007"], "yhat": [-1.5] * 6})
DATETIME_FRAME = pl.DataFrame(
    {"id": ["=1+1", "{=2}", "007"], "ds": [datetime(2024, 3, 31, hour) for hour in (0, 1, 3)], "=y": [1.5, 2, 3]}
)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_write_csv_escapes_formulas(tmp_path, dtype):
    write_table(FORMULA_FRAME.cast({"=id": dtype}), tmp_path / "out.csv")
    ids, yhat = zip(*csv.reader((tmp_path / "out.csv").read_text().splitlines()), strict=True)
    assert ids == ("'=id", "'=1+1", "'@a", "'-a", "'+a", "-5", "007")
    assert set(yhat) == {"yhat", "-1.5"}


@pytest.mark.parametrize(("timezone", "offset"), [(None, ""), ("Europe/Berlin", "+02:00")])
def test_write_csv_formats_times_as_iso(tmp_path, timezone, offset):
    times = pl.Series("ds", [datetime(2024, 6, 1, 14)]).dt.replace_time_zone(timezone)
    write_table(times.to_frame(), tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv").cells.item() == f"2024-06-01 14:00:00{offset}"


def test_write_parquet_round_trips(tmp_path):
    write_table(FORMULA_FRAME, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(FORMULA_FRAME)


def test_write_excel_round_trips_without_formulas(tmp_path):
    write_table(DATETIME_FRAME, tmp_path / "out.xlsx")
    assert pl.read_excel(tmp_path / "out.xlsx").rows() == DATETIME_FRAME.rows()
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        assert b"<f" not in archive.read("xl/worksheets/sheet1.xml")


def test_write_excel_stores_aware_datetimes_and_long_integers_as_text(tmp_path):
    frame = pl.DataFrame({"id": [10**17 + 1], "ds": [datetime(2024, 6, 1, tzinfo=ZoneInfo("Europe/Berlin"))]})
    write_table(frame, tmp_path / "out.xlsx")
    assert pl.read_excel(tmp_path / "out.xlsx").row(0) == ("100000000000000001", "2024-06-01 00:00:00+02:00")


def test_write_json_has_row_objects_with_iso_times(tmp_path):
    write_table(DATETIME_FRAME, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())[0] == {"id": "=1+1", "ds": "2024-03-31T00:00:00", "=y": 1.5}


def test_write_table_failure_preserves_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(frame, stream):
        stream.write(b"partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setitem(WRITERS, ".csv", raise_disk_full)
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(FileError, match="No space left") as error:
        write_table(FORMULA_FRAME, tmp_path / "out.csv")
    assert error.value.value == tmp_path / "out.csv"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_write_table_preserves_symlink_and_permissions(tmp_path):
    destination = tmp_path / "destination.csv"
    destination.touch(0o600)
    symlink = tmp_path / "symlink.csv"
    symlink.symlink_to(destination)
    write_table(FORMULA_FRAME, symlink)
    assert symlink.is_symlink()
    assert destination.stat().st_mode & 0o777 == 0o600
    assert read_table(destination).cells.height == 6


@pytest.mark.parametrize(
    ("name", "expected_text"), [("out.txt", ".csv or .parquet"), ("no/out.csv", "not exist"), ("in.csv", "an input")]
)
def test_output_validation_rejects_invalid_path(tmp_path, name, expected_text):
    (tmp_path / "in.csv").touch()
    with pytest.raises(FileError, match=expected_text) as error:
        validate_output_path(tmp_path / name, [tmp_path / "in.csv"])
    assert (error.value.parameter, error.value.value) == ("path", tmp_path / name)


def test_write_module_import_loads_no_reader():
    code = "import sys, lagwise.io.write; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith(("lagwise.io.", "xlsxwriter"))] == ["lagwise.io.write"]


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root can change a file's owner")
def test_write_table_preserves_owner(tmp_path):
    path = tmp_path / "out.csv"
    path.touch()
    os.chown(path, 1234, 5678)
    write_table(FORMULA_FRAME, path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no named pipes in the file system")
@pytest.mark.parametrize("name", ["pipe", "pipe.csv"])
def test_write_table_writes_through_named_pipe(tmp_path, name):
    os.mkfifo(tmp_path / name)
    with open(os.open(tmp_path / name, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
        write_table(FORMULA_FRAME, tmp_path / name)
        assert len(stream.read().splitlines()) == 7
    assert (tmp_path / name).is_fifo()


def test_write_atomically_removes_temporary_files_of_killed_process(tmp_path):
    code = "import os, pathlib, lagwise.io as io; io.write_atomically(pathlib.Path('a'), lambda _: os._exit(1))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False)
    assert len(list(tmp_path.iterdir())) == 1
    write_table(FORMULA_FRAME, tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_write_atomically_keeps_temporary_files_of_running_write(tmp_path):
    write_atomically(tmp_path / "outer", lambda _: write_table(FORMULA_FRAME, tmp_path / "inner.csv"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["inner.csv", "outer"]
