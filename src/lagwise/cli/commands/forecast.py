"""`lagwise forecast`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from lagwise.cli.options.common import ArchivePath, EventsPath, FuturePath, HistoryPath, OutputPath, ReportPath
from lagwise.cli.options.groups import OptionValues
from lagwise.cli.options.model import add_model_options
from lagwise.cli.options.reader import add_reader_options
from lagwise.cli.options.result import add_result_options
from lagwise.exceptions import format_values
lazy from lagwise import Forecaster
lazy from lagwise.cli.events import get_event_keys, print_event_counts
lazy from lagwise.cli.inputs import get_table_paths, make_forecaster, read_model_inputs, read_training_inputs
lazy from lagwise.cli.messages import handle_errors, print_message
lazy from lagwise.cli.metadata import attach_file_options
lazy from lagwise.cli.output import (
    format_time_range,
    save_model,
    save_report,
    save_table,
    validate_output_paths,
    write_result,
)
lazy from lagwise.cli.partitioned import fit_partitioned, should_partition
lazy from lagwise.cli.progress import show_progress
lazy from lagwise.cli.results import compute_result, uses_sample_paths, validate_result_options
lazy from lagwise.io import ForecastInputs

MAX_LISTED_COLUMNS = 20


@add_reader_options()
@add_model_options
@add_result_options
def run_forecast(
    context: Context,
    history_path: HistoryPath,
    *,
    model_options: OptionValues,
    future_path: FuturePath = None,
    archive_path: ArchivePath = None,
    result_options: OptionValues,
    output_path: OutputPath = None,
    report_path: ReportPath = None,
    events_path: EventsPath = None,
    anomalies_path: Annotated[
        Path | None, Option("--anomalies", metavar="FILE", help="Also write each anomalous value of the history.")
    ] = None,
    coefficients_path: Annotated[
        Path | None,
        Option("--coefficients", metavar="FILE", help="Also write each series' effects, lifts and elasticities."),
    ] = None,
    model_path: Annotated[
        Path | None, Option("--save", metavar="FILE", help="Also write the model, for predict, future and update.")
    ] = None,
    training_path: Annotated[
        Path | None,
        Option("--train", metavar="FILE", help="Train on this history, and apply the model to the series of FILE."),
    ] = None,
    reader_options: OptionValues,
) -> None:
    """Forecast every series in FILE.

    Without -o, a pipe gets CSV, and a terminal gets a short table and a chart.
    """
    with handle_errors():
        input_paths = [history_path, future_path, archive_path, training_path, *get_table_paths(model_options)]
        table_paths = [output_path, events_path, anomalies_path, coefficients_path]
        validate_output_paths(input_paths, table_paths, report_path, model_path)
        validate_result_options(result_options)
        if should_partition(history_path, future_path, context):
            model, inputs = fit_partitioned(history_path, future_path, model_options, reader_options)
            write_result(compute_result(model, inputs.future, result_options), output_path)
            return

        inputs = read_model_inputs(
            history_path, model_options, reader_options, future_path=future_path, archive_path=archive_path
        )
        print_message(inputs.format_summary())
        model = _fit_in_memory(inputs, training_path, model_options, reader_options)
        _print_unused_columns(model)
        print_event_counts("Events in the history", get_event_keys(model))

        result = compute_result(model, inputs.future, result_options)
        is_forecast = not uses_sample_paths(result_options)
        if is_forecast:
            print_message(format_time_range(result, inputs))
        if model_path:
            save_model(attach_file_options(model, inputs.file_options), model_path)
        # The result precedes the diagnostics, so that it is not lost if one of them fails.
        write_result(result, output_path, preview_inputs=inputs if is_forecast else None)
        if events_path:
            save_table(model.get_events(), events_path)
        if coefficients_path:
            save_table(model.coefficients(), coefficients_path)
        if anomalies_path:
            save_table(model.anomalies(), anomalies_path)
        if report_path:
            save_report(model, report_path, inputs)


def _fit_in_memory(
    inputs: ForecastInputs, training_path: Path | None, model_options: OptionValues, reader_options: OptionValues
) -> Forecaster:
    """Return a model of the series in `inputs`, trained on the file at `training_path` or else on their history."""
    training_inputs = (
        read_training_inputs(training_path, inputs, model_options, reader_options) if training_path else inputs
    )
    model = make_forecaster(model_options, reader_options, inputs, training_inputs.history.lazy())
    with show_progress("Fitting") as progress:
        model.fit(training_inputs.history, **training_inputs.fit_arguments, archive=inputs.archive, progress=progress)
    return model.apply(inputs.history) if training_path else model


def _print_unused_columns(model: Forecaster) -> None:
    """Print the columns of the history that `model` does not use, if there are any."""
    if unused_columns := model.summary().unused:
        names = format_values(unused_columns, MAX_LISTED_COLUMNS)
        print_message(f"Not used: {names}. To use a column, give its future values with --future.")
