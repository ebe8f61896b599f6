"""Output of results to a file, a pipe or a terminal."""

import io
import sys
from collections.abc import Collection
from pathlib import Path

import polars as pl

from lagwise.cli.messages import escape_control_characters, print_message
from lagwise.exceptions import ParameterError
from lagwise.io import ForecastInputs, validate_output_path, write_csv, write_table
from lagwise.io.write import HTML_SUFFIXES, WRITERS
lazy from lagwise import Forecaster
lazy from lagwise.backtesting import Backtest

# These import rich, which only a terminal needs.
lazy from lagwise.cli.preview import print_preview
lazy from lagwise.cli.scores import print_scores


def validate_output_paths(
    input_paths: list[Path | None],
    table_paths: list[Path | None],
    report_path: Path | None = None,
    model_path: Path | None = None,
) -> None:
    """Raise an error for an output path that cannot be written. Call it before a fit, which may be slow.

    Args:
        input_paths: The command's inputs, which no output may overwrite. Here and below, None is ignored.
        table_paths: The outputs for tables.
        report_path: The output for the HTML report.
        model_path: The output for the model, which may have any suffix.
    """
    outputs: list[tuple[Path, Collection[str]]] = [(path, WRITERS) for path in table_paths if path]
    if report_path:
        outputs.append((report_path, HTML_SUFFIXES))
    if model_path:
        outputs.append((model_path, [model_path.suffix.lower()]))
    protected_paths = [path for path in input_paths if path]
    resolved_paths = set()
    for path, suffixes in outputs:
        validate_output_path(path, protected_paths, suffixes)
        if path.resolve() in resolved_paths:
            raise ParameterError(f"Two outputs have the path {path}. Use a distinct path for each.", value=path)
        resolved_paths.add(path.resolve())


def save_table(table: pl.DataFrame, path: Path) -> None:
    """Write `table` to `path`, and print its row count."""
    write_table(table, path)
    print_message(f"Wrote {table.height:,} rows to {path}.")


def save_model(model: Forecaster, path: Path) -> None:
    """Write `model` to `path`, and print the path."""
    model.save(path)
    print_message(f"Wrote {path}.")


def save_report(model: Forecaster, path: Path, inputs: ForecastInputs, backtest: Backtest | None = None) -> None:
    """Write the HTML report of `model` to `path`, and print the path."""
    model.report(path, inputs.future, backtest=backtest)
    print_message(f"Wrote {path}.")


def write_result(result: pl.DataFrame, output_path: Path | None, preview_inputs: ForecastInputs | None = None) -> None:
    """Write `result` to `output_path`, or to standard output as CSV if that is None.

    With `preview_inputs`, `result` is a forecast of their history, and a terminal gets a preview instead of CSV.
    """
    if output_path:
        save_table(result, output_path)
    elif preview_inputs is not None and sys.stdout.isatty():
        print_preview(result, preview_inputs)
    else:
        _print_csv(result)


def write_scores(scores: pl.DataFrame) -> None:
    """Write a backtest's `scores` to standard output: as a table for a terminal, and otherwise as CSV."""
    if sys.stdout.isatty():
        print_scores(scores)
    else:
        _print_csv(scores)


def format_time_range(forecast: pl.DataFrame, inputs: ForecastInputs) -> str:
    """Return a note that gives the first and last time of `forecast`, and its latest start if the series differ."""
    time = pl.col(inputs.time_col)
    first_time, last_time = forecast.select(first=time.min(), last=time.max()).row(0)
    start_times = forecast.group_by(inputs.id_cols or pl.lit(0)).agg(time.min())[inputs.time_col]
    latest_start = start_times.sort()[-1]
    note = f"The forecast covers {first_time} to {last_time}."
    if latest_start != first_time:
        note += f" Each series starts after its own last value, the latest at {latest_start}."
    return note


def _escape_column(column: pl.Series) -> pl.Series:
    """Return `column` with the control characters in its name and its text escaped."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        column = text.replace({cell: escape_control_characters(cell) for cell in text.drop_nulls().unique()})
    return column.alias(escape_control_characters(column.name))


def _print_csv(table: pl.DataFrame) -> None:
    """Write `table` to standard output as CSV. On a terminal, control characters are escaped."""
    if sys.stdout.isatty():
        table = pl.DataFrame([_escape_column(column) for column in table])
    # Python writes the buffer, not polars, so that a closed pipe raises BrokenPipeError, on which typer exits silently.
    buffer = io.BytesIO()
    write_csv(table, buffer)
    sys.stdout.buffer.write(buffer.getbuffer())
