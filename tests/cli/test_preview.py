"""The preview of a forecast on a terminal."""

import io

import polars as pl
from rich.console import Console

from lagwise.cli.preview import print_preview
from lagwise.data.schema import InputSchema
from lagwise.io import ForecastInputs


def render_preview(series_id, width=80, **extra_columns):
    history = pl.DataFrame({"id": series_id, "t": range(30), "y": 5.0})
    forecast = pl.DataFrame({"id": series_id, "t": range(30, 50), "yhat": 1234.56, **extra_columns})
    inputs = ForecastInputs(history=history, schema=InputSchema(id_col="id", time_col="t", target_col="y"))
    output = io.StringIO()
    print_preview(forecast, inputs, Console(file=output, width=width, color_system=None))
    return output.getvalue()


def test_preview_limits_row_count():
    text = render_preview("a")
    assert text.count("1,235") == 14 + 1  # The rows, and the top label of the chart's axis.
    assert "Showing 14 of 20 rows" in text


def test_preview_does_not_interpret_markup_or_control_characters():
    text = render_preview("[/bold]:smile:\x1b[2J", **{"[red]promo": 1.0})
    assert r"[/bold]:smile:\x1b[2J" in text
    assert "[red]promo" in text
    assert "\x1b" not in text


def test_preview_on_narrow_terminal_truncates_no_column():
    causes = {f"long_cause_{index}": 1.0 for index in range(6)}
    text = render_preview("a", width=40, **causes)
    assert all(name in text for name in causes)
