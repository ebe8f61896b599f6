"""A text bar chart of the recent history and the forecast."""

import math
from collections.abc import Sequence
from statistics import fmean

from rich.text import Text

CHART_HEIGHT = 8  # In lines.
MAX_BAR_COUNT = 100
_BLOCK_CHARACTERS = " ▁▂▃▄▅▆▇█"
_MARGIN_WIDTH = 12  # The columns for the axis, its labels and the divider.
_FORECAST_STYLE = "cyan"


def render_chart(history: Sequence[float | None], forecast: Sequence[float], width: int) -> Text:
    """Return a bar chart of the end of `history`, then `forecast`, that is at most `width` columns wide.

    The forecast takes up to half of the bars. If it has more steps than that, each bar is the mean of several steps.
    """
    bar_count = max(2, min(width - _MARGIN_WIDTH, MAX_BAR_COUNT))
    steps_per_bar = math.ceil(len(forecast) / (bar_count // 2))
    forecast_bars = _compute_bin_means(forecast, steps_per_bar)
    history_bar_count = min(bar_count - len(forecast_bars), len(history) // steps_per_bar)
    history_bars = _compute_bin_means(history[len(history) - history_bar_count * steps_per_bar :], steps_per_bar)

    values = [value for value in history_bars + forecast_bars if value is not None]
    axis_min = min(0, *values)
    axis_max = max(0, *values)
    labels = {CHART_HEIGHT - 1: _format_axis_label(axis_max), 0: _format_axis_label(axis_min)}
    label_width = max(map(len, labels.values()))
    history_heights = _compute_bar_heights(history_bars, axis_min, axis_max)
    forecast_heights = _compute_bar_heights(forecast_bars, axis_min, axis_max)

    chart = Text()
    for line_index in reversed(range(CHART_HEIGHT)):
        chart.append(f"{labels.get(line_index, ''):>{label_width}} │{_render_line(history_heights, line_index)}┊")
        chart.append(_render_line(forecast_heights, line_index) + "\n", style=_FORECAST_STYLE)
    chart.append(f"{'history':>{label_width + len(' │') + len(history_bars)}}┊")
    chart.append("forecast" + (f" ({steps_per_bar} steps a bar)" if steps_per_bar > 1 else ""), style=_FORECAST_STYLE)
    return chart


def _compute_bin_means(values: Sequence[float | None], bin_size: int) -> list[float | None]:
    """Return the mean of each `bin_size` consecutive `values`, ignoring None. A bin with only None gives None."""
    bins = (
        [value for value in values[start : start + bin_size] if value is not None]
        for start in range(0, len(values), bin_size)
    )
    return [fmean(bin_values) if bin_values else None for bin_values in bins]


def _compute_bar_heights(values: list[float | None], axis_min: float, axis_max: float) -> list[float]:
    """Return the height of each value's bar, in lines. None has height 0."""
    axis_range = axis_max - axis_min or 1
    return [0 if value is None else (value - axis_min) / axis_range * CHART_HEIGHT for value in values]


def _render_line(heights: list[float], line_index: int) -> str:
    """Return one block character per bar, for the line that is `line_index` lines above the bottom one."""
    fill_fractions = (min(max(height - line_index, 0), 1) for height in heights)
    return "".join(_BLOCK_CHARACTERS[round((len(_BLOCK_CHARACTERS) - 1) * fraction)] for fraction in fill_fractions)


def _format_axis_label(value: float) -> str:
    """Return `value` as an integer if it has three to six digits, and otherwise with three significant digits."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
