"""The layout of every figure: a grid of subplots with one legend."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from lagwise.formatting import escape_plotly_text

ROW_HEIGHT_PIXELS = 270
ROW_SPACING_PIXELS = 85
MARGIN_PIXELS = 70  # The mean of the top and bottom margins.


class SubplotGrid:
    """A figure whose subplots have zero-based row and column indices. Titles and names are escaped as plain text.

    Args:
        title: The figure's title.
        subplot_titles: The title of each subplot, as [rows][columns]. It sets the grid's shape.
    """

    def __init__(self, title: str, subplot_titles: Sequence[Sequence[str]]) -> None:
        row_count = len(subplot_titles)
        self.figure: go.Figure = make_subplots(
            row_count,
            len(subplot_titles[0]),
            subplot_titles=[escape_plotly_text(text) or " " for row in subplot_titles for text in row],
            vertical_spacing=ROW_SPACING_PIXELS / (ROW_HEIGHT_PIXELS * row_count),
        )
        self.figure.update_annotations(font_size=13)
        self.figure.update_layout(
            template="plotly_white",
            title_text=escape_plotly_text(title),
            height=ROW_HEIGHT_PIXELS * row_count + 2 * MARGIN_PIXELS,
            margin={"t": MARGIN_PIXELS + 10, "b": MARGIN_PIXELS - 10, "l": 60, "r": 20},
            hovermode="x unified",
            barmode="relative",
        )
        self._trace_names: set[str] = set()

    def add_trace(self, trace: Any, name: str, row: int, column: int = 0, *, show_legend: bool = True) -> None:
        """Add `trace` to a subplot. Traces with the same `name` have one legend entry."""
        escaped_name = escape_plotly_text(name)
        is_new_name = name not in self._trace_names
        trace.update(name=escaped_name, legendgroup=escaped_name, showlegend=show_legend and is_new_name)
        self._trace_names.add(name)
        self.figure.add_trace(trace, row=row + 1, col=column + 1)

    def configure_axes(
        self, row: int, column: int = 0, *, x_title: str = "", y_title: str = "", x_type: str | None = None
    ) -> None:
        """Set a subplot's axis titles. `x_type` is a plotly axis type, which is inferred by default."""
        position = {"row": row + 1, "col": column + 1}
        self.figure.update_xaxes(title_text=escape_plotly_text(x_title), title_standoff=4, type=x_type, **position)
        self.figure.update_yaxes(title_text=escape_plotly_text(y_title), **position)
