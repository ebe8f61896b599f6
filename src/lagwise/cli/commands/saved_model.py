"""`lagwise predict`, `lagwise future` and `lagwise update`: the commands that take a saved model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option
lazy import polars as pl

from lagwise.cli.options.common import EventsPath, FuturePath, OutputPath
from lagwise.cli.options.groups import OptionValues
from lagwise.cli.options.reader import add_reader_options
from lagwise.cli.options.result import add_result_options
lazy from lagwise import Forecaster, load, updating
lazy from lagwise.cli.events import get_event_keys, print_event_counts
lazy from lagwise.cli.messages import handle_errors, print_message
lazy from lagwise.cli.metadata import get_model_metadata, make_model_inputs
lazy from lagwise.cli.output import save_table, validate_output_paths, write_result
lazy from lagwise.cli.results import compute_result, make_horizon_arguments, uses_sample_paths, validate_result_options
lazy from lagwise.io.future import read_future
lazy from lagwise.io.update import read_update

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model written by `lagwise forecast --save`.")]
PartialHorizon = Annotated[
    str | None,
    Option("--horizon", metavar="N", help="Only the first N steps of the fitted horizon, or a duration such as 1w."),
]

_TEXT_FORMAT_OPTIONS = ("time_format", "decimal", "encoding")


@add_reader_options(*_TEXT_FORMAT_OPTIONS, "skip")
@add_result_options
def run_predict(
    model_path: ModelPath,
    *,
    horizon: PartialHorizon = None,
    future_path: FuturePath = None,
    result_options: OptionValues,
    output_path: OutputPath = None,
    events_path: EventsPath = None,
    reader_options: OptionValues,
) -> None:
    """Forecast with a saved model."""
    with handle_errors():
        validate_output_paths([model_path, future_path], [output_path, events_path])
        validate_result_options(result_options)
        skip = reader_options.pop("skip")
        model = load(model_path, backend="polars")
        inputs = make_model_inputs(model)
        future = read_future(inputs, future_path, **reader_options) if future_path else None
        result = compute_result(model, future, result_options, skip=skip, horizon=horizon)
        write_result(result, output_path, preview_inputs=None if uses_sample_paths(result_options) else inputs)
        if events_path:
            save_table(model.get_events(), events_path)


def run_future(model_path: ModelPath, *, horizon: PartialHorizon = None, output_path: OutputPath = None) -> None:
    """Write a template for the --future file of a saved model.

    It has the ids and times to forecast, and an empty column for each known covariate. Without -o, it is written to
    standard output as CSV.
    """
    with handle_errors():
        validate_output_paths([model_path], [output_path])
        model = load(model_path, backend="polars")
        keys = model.make_future_frame(**make_horizon_arguments(horizon))
        template = keys.with_columns(pl.lit(None).alias(name) for name in model.known)
        write_result(template, output_path)


@add_reader_options(*_TEXT_FORMAT_OPTIONS, "wide", "sheet")
def run_update(
    model_path: ModelPath,
    rows_path: Annotated[Path, Argument(metavar="FILE", help="New rows, with the columns of the history.")],
    *,
    mode: Annotated[
        Literal["add", "replace"] | None,
        Option(help="For a model that aggregates rows: add them to those it has, or replace their periods."),
    ] = None,
    complete: Annotated[
        bool, Option("--complete", help="Series without rows were zero, in a model that fills in zeros.")
    ] = False,
    events_path: EventsPath = None,
    reader_options: OptionValues,
) -> None:
    """Add new rows to a saved model, in place. A concurrent update of the same model waits for this one."""
    with handle_errors():
        validate_output_paths([model_path, rows_path], [events_path])
        with updating(model_path, backend="polars") as model:
            previous_events = get_event_keys(model)
            model.update(_read_new_rows(rows_path, model, reader_options), mode=mode, complete=complete)
            if events_path:  # Before the model is saved, so that a failed command leaves the model unchanged.
                save_table(model.get_events(), events_path)
        print_message(f"The model now runs to {get_model_metadata(model).last_timestamp}.")
        print_event_counts("New or changed events", get_event_keys(model) - previous_events)


def _read_new_rows(path: Path, model: Forecaster, reader_options: OptionValues) -> pl.DataFrame:
    """Read the file at `path` as the history of `model` was read, and print how it was reshaped."""
    inputs = read_update(make_model_inputs(model), path, get_model_metadata(model).reserved_columns, **reader_options)
    for note in inputs.notes:
        print_message(note)
    return inputs.history
