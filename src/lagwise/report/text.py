"""The report's text, as static HTML that is readable without JavaScript. Its wording is for planners."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np

from lagwise.data.panel import Panel
from lagwise.exceptions import format_values
from lagwise.numerics.arrays import Array
from lagwise.report.encoding import MAX_DECIMALS
from lagwise.report.results import (
    INTERVAL_LEVEL,
    LOWER_COLUMN,
    UPPER_COLUMN,
    BacktestTables,
    ReportResults,
    ScoreTables,
    TotalForecast,
    Unavailable,
)

SHORT_HISTORY_HORIZONS = 3  # A series with fewer horizons of history than this is reported as short.
MAX_LISTED_SKIPPED_SERIES = 10
MIN_COVERAGE = 0.7  # A lower backtest coverage of the INTERVAL_LEVEL interval adds a warning to the overview.
EQUAL_ERROR_TOLERANCE = 0.02  # Errors within this fraction of seasonal naive's are reported as "about the same".
MAGNITUDE_NAMES = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"))


@dataclass(frozen=True)
class Metric:
    """A headline value, which the overview shows both as a sentence and as a card."""

    sentence: str
    label: str
    value: str
    caption: str


def render_overview(results: ReportResults) -> str:
    """Return the HTML of the total, its interval and the backtest error: a paragraph, cards, and then any warnings."""
    metrics = [_describe_total(results)]
    if isinstance(results.total, TotalForecast):
        metrics.append(_describe_interval(results.total))
    if isinstance(results.backtest, BacktestTables):
        metrics.append(_describe_backtest_error(results.backtest.overall))
    paragraph = _render_element("p", " ".join(metric.sentence for metric in metrics), "overview")
    cards = "".join(map(_render_card, metrics))
    warnings = "".join(_render_element("p", warning, "warning") for warning in _generate_warnings(results))
    return f'{paragraph}<div class="cards">{cards}</div>{warnings}'


def render_notes(results: ReportResults, view_count: int, detailed_view_count: int) -> str:
    """Return the HTML of the notes: data quality, content omitted from the report, and the model's summary.

    Args:
        results: The report's results.
        view_count: The number of series that have a forecast chart.
        detailed_view_count: The number of those that also have causes, effects, anomalies and a backtest chart.
    """
    notes = [*_generate_data_notes(results), *_generate_omission_notes(results, view_count, detailed_view_count)]
    items = "".join(_render_element("li", note) for note in notes)
    facts = "".join(
        _render_element("dt", heading) + _render_element("dd", fact) for heading, fact in results.summary.facts.items()
    )
    return f"<ul>{items}</ul><details><summary>What the model chose</summary><dl>{facts}</dl></details>"


def _describe_total(results: ReportResults) -> Metric:
    time_grid = results.panel.time_grid
    timestamps = results.forecast.timestamps
    start = time_grid.format_timestamp(int(timestamps.min()))
    end = time_grid.format_timestamp(int(timestamps.max()))
    time_range = f"{start} to {end}" if time_grid.has_dates else f"step {start} to step {end}"
    series_count = len(results.ranked_series)
    subject = f"{results.panel.key_schema.target_col}{f' across {series_count:,} series' if series_count > 1 else ''}"
    total = results.series_totals.sum()
    period_count = len(np.unique(timestamps))
    return Metric(
        sentence=f"From {time_range}, the forecast of {subject} totals {_format_number(total)}.",
        label="Forecast total",
        value=_format_number(total),
        caption=f"{_format_number(total / period_count)} per period",
    )


def _describe_interval(total: TotalForecast) -> Metric:
    lower = _format_number(total.overall[LOWER_COLUMN][0])
    upper = _format_number(total.overall[UPPER_COLUMN][0])
    return Metric(
        sentence=f"There is an {INTERVAL_LEVEL}% chance that it falls between {lower} and {upper}.",
        label=f"{INTERVAL_LEVEL}% range",
        value=f"{lower} to {upper}",
        caption="for the total",
    )


def _describe_backtest_error(scores: ScoreTables) -> Metric:
    has_wape = bool(np.isfinite(scores.model["wape"][0]))  # WAPE is undefined if every actual value is zero.
    score_name = "wape" if has_wape else "mae"
    model_error = float(scores.model[score_name][0])
    naive_error = float(scores.naive[score_name][0])
    model_text = f"{model_error:.1%}" if has_wape else _format_number(model_error)
    naive_text = f"{naive_error:.1%}" if has_wape else _format_number(naive_error)
    return Metric(
        sentence=(
            f"Tested on the past, its forecasts of single periods missed by {model_text} on average: "
            f"{_format_comparison(model_error, naive_error)} the {naive_text} of seasonal naive, which repeats the "
            "last season."
        ),
        label="Backtest error",
        value=model_text,
        caption=f"seasonal naive: {naive_text}",
    )


def _generate_warnings(results: ReportResults) -> Iterator[str]:
    if isinstance(results.total, Unavailable):
        yield results.total.reason
    if isinstance(results.backtest, Unavailable):
        yield results.backtest.reason
        return
    coverage = results.backtest.overall.model.columns.get(f"coverage-{INTERVAL_LEVEL}", [1])[0]
    if coverage < MIN_COVERAGE:
        yield f"In the backtest, {INTERVAL_LEVEL}% ranges held only {coverage:.0%} of the time. Allow for wider ones."
    if results.backtest.observed_columns:
        yield (
            f"The backtest used the observed {format_values(results.backtest.observed_columns)}. Where such values "
            "must themselves be forecast, expect larger errors."
        )


def _generate_data_notes(results: ReportResults) -> Iterator[str]:
    panel = results.panel
    yield f"History: {results.summary.facts['History']}. A period is {panel.time_grid}."
    if (gap_mask := panel.last_periods - panel.first_periods + 1 > panel.row_counts).any():
        yield f"Gaps: {_format_series(panel, gap_mask)}. A missing period counts as unknown, not as zero."
    if (short_mask := panel.row_counts < SHORT_HISTORY_HORIZONS * results.step_count).any():
        short_series = _format_series(panel, short_mask)
        yield f"Short history, under {SHORT_HISTORY_HORIZONS} horizons: {short_series}. Trust these less."
    if (ended_mask := panel.last_periods < panel.last_periods.max()).any():
        yield f"Ended before the others: {_format_series(panel, ended_mask)}."
    if results.summary.unused:
        yield f"Columns that were not used: {format_values(results.summary.unused)}."
    for label, reason in list(results.skipped.items())[:MAX_LISTED_SKIPPED_SERIES]:
        yield f"Not forecast: {label!r} ({reason})."
    if len(results.skipped) > MAX_LISTED_SKIPPED_SERIES:
        yield f"Not forecast: {len(results.skipped) - MAX_LISTED_SKIPPED_SERIES:,} more series."
    if isinstance(results.backtest, BacktestTables):
        yield f"Backtest: {results.backtest.description}"


def _generate_omission_notes(results: ReportResults, view_count: int, detailed_view_count: int) -> Iterator[str]:
    series_count = len(results.ranked_series)
    if detailed_view_count < series_count:
        criterion = "largest or least accurate" if isinstance(results.backtest, BacktestTables) else "largest"
        yield (
            "Left out to keep this file small: the causes, effects, backtest charts and anomalies of "
            f"{series_count - detailed_view_count:,} series. The {detailed_view_count:,} {criterion} have them. "
            "For others, report on fewer series."
        )
    if results.anomaly_start:
        yield f"Anomalies were sought only from {results.anomaly_start} on."
    if view_count < series_count:
        omitted_count = series_count - view_count
        yield f"Also left out: the forecast charts of {omitted_count:,} series. The table and total count them."


def _format_number(value: float) -> str:
    """Return `value` with 3 significant digits below 100, as an integer below a million, or else as "1.234 million"."""
    for magnitude, name in MAGNITUDE_NAMES:
        if 1000 * magnitude > abs(value) >= magnitude:
            return f"{value / magnitude:.4g} {name}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{round(value, MAX_DECIMALS):.3g}"


def _format_comparison(model_error: float, naive_error: float) -> str:
    if abs(model_error - naive_error) <= EQUAL_ERROR_TOLERANCE * naive_error:
        return "about the same as"
    return f"{1 - model_error / naive_error:.0%} less than" if model_error < naive_error else "more than"


def _format_series(panel: Panel, series_mask: Array) -> str:
    """Return the number of series in `series_mask` [series], followed by their labels if the panel has id columns."""
    labels = f" ({format_values(panel.label_array[series_mask].tolist())})" if panel.key_schema.id_cols else ""
    return f"{series_mask.sum():,} series{labels}"


def _render_card(metric: Metric) -> str:
    contents = {"span": metric.label, "strong": metric.value, "small": metric.caption}
    return f"<div>{''.join(_render_element(tag, text) for tag, text in contents.items())}</div>"


def _render_element(tag: str, text: str, class_name: str = "") -> str:
    """Return an HTML element whose content is `text`, escaped."""
    class_attribute = f" class={class_name}" if class_name else ""
    return f"<{tag}{class_attribute}>{escape(text)}</{tag}>"
