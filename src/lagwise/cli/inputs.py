"""Construction of a forecaster and its inputs from option values."""

from pathlib import Path
from typing import Any

import polars as pl

from lagwise.cli.kept_ranges import make_keep_argument
from lagwise.cli.options.groups import OptionValues
from lagwise.cli.options.parsers import (
    Bounds,
    find_non_numeric_bounds,
    is_table_path,
    parse_bounds,
    parse_exclusion,
    parse_periods,
)
from lagwise.io import ForecastInputs, read_inputs
from lagwise.io.event_tables import read_event_table
from lagwise.io.header import normalize_column_name as normalize_column_name
lazy from lagwise import Forecaster


def read_model_inputs(
    history_path: Path,
    model_options: OptionValues,
    reader_options: OptionValues,
    *,
    future_path: Path | None = None,
    archive_path: Path | None = None,
    needs_future: bool = True,
) -> ForecastInputs:
    """Read the input files of the model that `model_options` configures.

    Args:
        history_path: The history file.
        model_options: The values of `MODEL_OPTIONS`.
        reader_options: The values of `READER_OPTIONS`.
        future_path: The value of `--future`.
        archive_path: The value of `--archive`.
        needs_future: Whether the model forecasts beyond the history. If so, trailing rows with a blank target may
            hold the future values.
    """
    horizon = parse_periods(model_options["horizon"])
    gap = _parse_gap(model_options)
    future_length = horizon + gap if isinstance(horizon, int) and isinstance(gap, int) else horizon
    return read_inputs(
        history_path,
        future_length if needs_future else None,
        future=future_path,
        archive=archive_path,
        **make_reader_arguments(model_options, reader_options),
    )


def read_training_inputs(
    training_path: Path, inputs: ForecastInputs, model_options: OptionValues, reader_options: OptionValues
) -> ForecastInputs:
    """Read the `--train` file at `training_path`, with the column roles that were resolved for `inputs`."""
    if not reader_options["wide"]:
        key_columns: OptionValues = {"id_col": inputs.id_cols, "target_col": inputs.target_col}
        if not inputs.file_options.layouts:  # Otherwise reshaping may have created the time column.
            key_columns["time_col"] = inputs.time_col
        reader_options = reader_options | key_columns
    return read_model_inputs(training_path, model_options | {"known": inputs.known}, reader_options, needs_future=False)


def make_reader_arguments(model_options: OptionValues, reader_options: OptionValues) -> dict[str, Any]:
    """Return keyword arguments for `read_inputs`: `reader_options`, and the columns that `model_options` names."""
    limit_columns = find_non_numeric_bounds(_parse_model_bounds(model_options))
    return reader_options | {
        "exclude": [parse_exclusion(text) for text in reader_options["exclude"] or ()],
        "known": model_options["known"] or (),
        "reserved": [*(model_options["past"] or ()), *(model_options["static"] or ()), *limit_columns],
    }


def get_table_paths(model_options: OptionValues) -> list[Path]:
    """Return the files among the values of `--holidays` and `--keep`."""
    return [Path(text) for name in ("holidays", "keep") for text in model_options[name] or () if is_table_path(text)]


def make_forecaster(
    model_options: OptionValues,
    reader_options: OptionValues,
    inputs: ForecastInputs,
    training_history: pl.LazyFrame | None = None,
) -> Forecaster:
    """Return an unfitted forecaster for `model_options`, with the tables that they name.

    Args:
        model_options: The values of `MODEL_OPTIONS`.
        reader_options: The values of `READER_OPTIONS`, whose time format and encoding apply to the tables.
        inputs: Has the file's spelling of the column names, and may have additional known columns.
        training_history: The history that the model is fitted to, if it is not that of `inputs`.
    """
    file_options = {name: reader_options[name] for name in ("time_format", "encoding")}
    holidays: list[Any] = [
        read_event_table(inputs, Path(text), **file_options) if is_table_path(text) else text
        for text in model_options["holidays"] or ()
    ]
    histories = [inputs.history.lazy(), *([] if training_history is None else [training_history])]
    bounds: dict[str, Any] = {
        _resolve_column_name(name, inputs): tuple(
            _resolve_column_name(bound, inputs) if isinstance(bound, str) else bound for bound in interval
        )
        for name, interval in _parse_model_bounds(model_options).items()
    }
    return Forecaster(
        parse_periods(model_options["horizon"]),
        holidays=holidays[0] if len(holidays) == 1 else holidays or None,
        known=inputs.known,
        past=[inputs.reserved_cols[name] for name in model_options["past"] or ()],
        static=[inputs.reserved_cols[name] for name in model_options["static"] or ()],
        gap=_parse_gap(model_options),
        bounds=bounds,
        detect_events=model_options["detect_events"],
        keep=make_keep_argument(model_options["keep"] or (), inputs, file_options, histories),
    )


def _resolve_column_name(name: str, inputs: ForecastInputs) -> str:
    """Return the history's spelling of the column `name`, or `name` if no column matches."""
    normalized_name = normalize_column_name(name)
    return next((column for column in inputs.history.columns if normalize_column_name(column) == normalized_name), name)


def _parse_gap(model_options: OptionValues) -> int | str:
    """Return `--gap` as a number of periods or a duration. The default is 0."""
    return parse_periods(model_options["gap"] or "0")


def _parse_model_bounds(model_options: OptionValues) -> Bounds:
    """Return the parsed `--bounds`. A non-numeric bound is a column name."""
    return parse_bounds(model_options["bounds"], "COLUMN=LOW:HIGH, such as price=:0 or cars=0:500")
