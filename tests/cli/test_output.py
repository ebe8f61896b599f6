"""Output to a terminal."""

import sys

import polars as pl

from lagwise.cli.output import write_result


def test_write_result_escapes_control_characters_on_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_result(pl.DataFrame({"id\a": ["a\x1b[2J\r", None], "yhat": 1}), None)
    assert capsys.readouterr().out.splitlines() == ["id\\x07,yhat", "a\\x1b[2J\\r,1", ",1"]
