"""The colors, lines and interval bands of every figure."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

# The Okabe-Ito palette, whose colors are distinguishable under the common color vision deficiencies.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#999999")
FORECAST_COLOR = PALETTE[0]
NAIVE_COLOR = PALETTE[1]
ACTUAL_COLOR = "#333333"
BAND_COLOR = "rgba(0,114,178,0.18)"
MAX_MARKER_COUNT = 31  # A line with at most this many points has markers, without which a single point is invisible.


def make_line(x: Sequence[Any], y: Sequence[Any], color: str, dash: str = "solid") -> go.Scatter:
    """Return a line trace with the plotly dash style `dash`."""
    mode = "lines+markers" if len(x) <= MAX_MARKER_COUNT else "lines"
    return go.Scatter(x=x, y=y, mode=mode, marker_size=4, line={"color": color, "width": 1.7, "dash": dash})


def make_band(x: list[Any], lower: list[Any], upper: list[Any]) -> go.Scatter:
    """Return a trace that fills the area from `lower` to `upper`. A None in `x` separates two polygons."""
    separators = [index for index, value in enumerate([*x, None]) if value is None]
    segments = [slice(previous + 1, stop) for previous, stop in zip([-1, *separators], separators, strict=False)]
    return go.Scatter(
        x=[value for segment in segments for value in (*x[segment], *x[segment][::-1], None)],
        y=[value for segment in segments for value in (*lower[segment], *upper[segment][::-1], None)],
        mode="lines",
        fill="toself",
        fillcolor=BAND_COLOR,
        line={"color": BAND_COLOR, "width": 1},
        hoverinfo="skip",
    )


def find_interval_columns(column_names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the lower and upper column names of each interval in a forecast, by the interval's legend name."""
    levels = [name.removeprefix("yhat-lo-") for name in column_names if str(name).startswith("yhat-lo-")]
    return {f"{level}% interval": (f"yhat-lo-{level}", f"yhat-hi-{level}") for level in levels}
