"""`lagwise forecast` for a Parquet file or directory that is too large to load. Column roles are not inferred."""

from pathlib import Path
from typing import Any

import polars as pl
from typer import Context

from lagwise.cli.inputs import make_forecaster, make_reader_arguments
from lagwise.cli.messages import print_message
from lagwise.cli.options.groups import OptionValues
from lagwise.data.history import resolve_id_columns
from lagwise.data.schema import InputSchema
from lagwise.exceptions import LagwiseError, UnsupportedOperationError
from lagwise.io import ForecastInputs
from lagwise.io.dataset import collect_frame, scan_parquet
lazy from lagwise import Forecaster
lazy from lagwise.distributed.lazy_frames import exceeds_memory_limit
lazy from lagwise.distributed.sources import find_in_memory_arguments

# The parameters of `run_forecast` that do not affect the fit, so a partitioned fit supports any value of them.
_FIT_INDEPENDENT_PARAMETERS = {"history_path", "future_path", "level", "quantiles", "explain", "seed", "output_path"}


def should_partition(history_path: Path, future_path: Path | None, context: Context) -> bool:
    """Return whether to fit the history one partition at a time.

    If an option in `context` requires the history in memory, a file of any size is loaded.

    Raises:
        UnsupportedOperationError: `history_path` is a large directory, and an option requires the history in memory.
    """
    in_memory_parameters = [
        name for name in find_in_memory_arguments(context.params) if name not in _FIT_INDEPENDENT_PARAMETERS
    ]
    if history_path.is_dir():
        is_large_directory = exceeds_memory_limit(scan_parquet(history_path))
        if is_large_directory and in_memory_parameters:
            raise _make_unsupported_option_error(in_memory_parameters[0], context)
        return is_large_directory
    if in_memory_parameters or not _is_parquet(history_path) or (future_path and not _is_parquet(future_path)):
        return False
    try:
        return exceeds_memory_limit(scan_parquet(history_path))
    except LagwiseError:  # The in-memory reader gives a more specific error for a corrupt file.
        return False


def fit_partitioned(
    history_path: Path, future_path: Path | None, model_options: OptionValues, reader_options: OptionValues
) -> tuple[Forecaster, ForecastInputs]:
    """Return the fitted model, and inputs that hold the future table and an empty history."""
    history = scan_parquet(history_path)
    future = collect_frame(scan_parquet(future_path), future_path) if future_path else None
    inputs = _make_inputs(history, future, make_reader_arguments(model_options, reader_options))
    model = make_forecaster(model_options, reader_options, inputs, history).fit(history, **inputs.fit_arguments)
    print_message(f"Forecasting {inputs.target_col!r} by {inputs.time_col!r}.")
    return model, inputs


def _is_parquet(path: Path) -> bool:
    """Return whether `path` is read as a Parquet file or a Parquet data set."""
    return path.suffix.lower() == ".parquet" or path.is_dir()


def _make_unsupported_option_error(parameter: str, context: Context) -> UnsupportedOperationError:
    """Return the error for the command's `parameter`, which a partitioned fit does not support."""
    flag = next(option.opts[0] for option in context.command.params if option.name == parameter)
    return UnsupportedOperationError(
        f"{flag} is not available for a directory that is too large to load into memory. "
        "Remove the option, or pass a file with a subset of the series.",
        parameter=parameter,
        value=context.params[parameter],
    )


def _make_inputs(
    history: pl.LazyFrame, future: pl.DataFrame | None, reader_arguments: dict[str, Any]
) -> ForecastInputs:
    """Return the column roles, without loading `history`. A column of `future` that has no other role is known.

    Each entry of `reader_arguments` that is set, other than "known" and "reserved", must be a field of `InputSchema`.
    """
    schema_fields = {name: value for name, value in reader_arguments.items() if value}
    known_columns = schema_fields.pop("known", ())
    reserved_columns = schema_fields.pop("reserved", ())
    schema = InputSchema(**schema_fields)
    empty_history = history.clear().collect()
    id_columns = resolve_id_columns(schema, empty_history.columns)
    assigned_columns = {*id_columns, schema.time_col, schema.target_col, *reserved_columns}
    future_columns = [] if future is None else [name for name in future.columns if name not in assigned_columns]
    return ForecastInputs(
        history=empty_history,
        schema=schema,
        known=tuple(dict.fromkeys([*known_columns, *future_columns])),
        future=future,
        reserved_cols={name: name for name in reserved_columns},
    )
