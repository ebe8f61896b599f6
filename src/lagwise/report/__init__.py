"""A forecast, its causes and its backtest as one self-contained HTML file."""

from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Literal

from lagwise.data.frames import Frame
from lagwise.evaluation.backtest import BacktestResult
from lagwise.io.write import HTML_SUFFIXES, validate_output_path, write_atomically
from lagwise.models.config import ModelConfig
from lagwise.models.state import FittedState
from lagwise.report.encoding import encode_json
from lagwise.report.results import ReportResults, compute_results
from lagwise.report.text import render_notes, render_overview
from lagwise.report.views import ViewBuilder

__all__ = ["write_report"]


def write_report(
    config: ModelConfig,
    state: FittedState,
    path: Path,
    future: Frame | None,
    backtest: BacktestResult | Literal[False] | None,
    title: str | None,
) -> dict[str, str]:
    """Write the report to `path`, and return the series that it leaves out. See `Forecaster.report`."""
    validate_output_path(path, suffixes=HTML_SUFFIXES)
    results = compute_results(config, state, future, backtest)
    page = _render_page(results, title)
    write_atomically(path, lambda stream: stream.write(page.encode()))
    return results.skipped


def _render_page(results: ReportResults, title: str | None) -> str:
    """Return the HTML document, with its data, style sheet and script inline."""
    builder = ViewBuilder(results)
    page_data = builder.build_page_data()
    return Template(_read_asset("page.html")).substitute(
        title=escape(title or f"Forecast of {results.panel.key_schema.target_col}"),
        overview=render_overview(results),
        notes=render_notes(results, builder.view_count, builder.detailed_view_count),
        data=encode_json(page_data),
        style=_read_asset("page.css"),
        script=_read_asset("charts.js") + _read_asset("page.js"),
    )


def _read_asset(file_name: str) -> str:
    return files(__name__).joinpath(file_name).read_text(encoding="utf-8")
