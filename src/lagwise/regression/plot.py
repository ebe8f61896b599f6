"""The figure of a fit: the data with error bars and the fitted curve, above the residuals."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from lagwise.formatting import escape_plotly_text
from lagwise.numerics.arrays import Array

MAX_PLOTTED_POINTS = 5_000  # A browser renders more points slowly.
DATA_COLOR = "#1f5fa8"
FIT_COLOR = "#d1600f"


def make_fit_figure(
    x: Array, y: Array, residuals: Array, sigma: Array | None, curve: tuple[Array, Array], x_label: str, y_label: str
) -> go.Figure:
    """Return a figure of the points and the fitted curve, with the residuals in a second subplot.

    Args:
        x: [points], the horizontal coordinates.
        y: [points], the response.
        residuals: [points], the response minus the fitted values.
        sigma: [points], the half-lengths of the error bars, or None for no bars.
        curve: The x and y coordinates of the fitted curve.
        x_label: The title of the x axis. It is escaped, because plotly interprets tags and links.
        y_label: The title of the y axis, which is also escaped.
    """
    indices = _select_plotted_points(x)
    trace_name = "data" if len(indices) == len(x) else f"data ({len(indices):,} of {len(x):,} points)"
    error_bars = None if sigma is None else {"type": "data", "array": sigma[indices], "thickness": 1, "width": 2}
    marker_options = {"x": x[indices], "error_y": error_bars, "mode": "markers", "marker_color": DATA_COLOR}
    curve_x, curve_y = curve

    figure = make_subplots(rows=2, cols=1, shared_xaxes=True, row_heights=[0.7, 0.3], vertical_spacing=0.04)
    figure.add_scatter(y=y[indices], name=trace_name, row=1, col=1, **marker_options)
    figure.add_scatter(x=curve_x, y=curve_y, name="fit", mode="lines", line_color=FIT_COLOR, row=1, col=1)
    figure.add_scatter(y=residuals[indices], name="residual", showlegend=False, row=2, col=1, **marker_options)
    figure.add_hline(0, line_color=FIT_COLOR, line_width=1, row=2, col=1)
    figure.update_xaxes(title_text=escape_plotly_text(x_label), row=2, col=1)
    figure.update_yaxes(title_text=escape_plotly_text(y_label), row=1, col=1)
    figure.update_yaxes(title_text="residual", row=2, col=1)
    return figure.update_layout(template="plotly_white")


def render_html_page(figure: go.Figure) -> str:
    """Return `figure` as a self-contained HTML page, which makes no network requests."""
    return figure.to_html(include_plotlyjs=True, config={"displaylogo": False})


def _select_plotted_points(x: Array) -> Array:
    """Return the indices of at most `MAX_PLOTTED_POINTS` points, at evenly spaced ranks of `x` in ascending order."""
    ranks = np.linspace(0, len(x) - 1, min(len(x), MAX_PLOTTED_POINTS))
    return np.argsort(x)[ranks.round().astype(int)]
