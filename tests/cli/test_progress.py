"""The progress bar."""

import pytest

from lagwise.cli.progress import show_progress


@pytest.mark.parametrize(
    ("tty_compatible", "delay_seconds", "is_drawn"), [("1", 0, True), ("1", 60, False), ("0", 0, False)]
)
def test_progress_is_drawn_only_on_terminal_after_delay(capsys, monkeypatch, tty_compatible, delay_seconds, is_drawn):
    monkeypatch.setenv("TTY_COMPATIBLE", tty_compatible)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("lagwise.cli.progress.DISPLAY_DELAY_SECONDS", delay_seconds)
    with show_progress("Fitting") as progress:
        progress(1, 2)
    stdout, stderr = capsys.readouterr()
    assert stdout == ""
    assert ("Fitting" in stderr) == is_drawn
