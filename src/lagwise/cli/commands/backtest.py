"""`lagwise backtest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lagwise.cli.options.common import ArchivePath, FuturePath, HistoryPath, ReportPath
from lagwise.cli.options.groups import OptionValues
from lagwise.cli.options.model import add_model_options
from lagwise.cli.options.reader import add_reader_options
from lagwise.cli.options.result import DEFAULT_LEVELS, LEVEL_HELP
from lagwise.exceptions import ParameterError
lazy from lagwise import backtest
lazy from lagwise.cli.inputs import get_table_paths, make_forecaster, read_model_inputs
lazy from lagwise.cli.messages import handle_errors, print_message
lazy from lagwise.cli.options.parsers import parse_periods
lazy from lagwise.cli.output import save_report, save_table, validate_output_paths, write_scores
lazy from lagwise.cli.progress import show_progress

_SCORE_ATTRIBUTES = {None: "scores", "series": "by_series", "horizon": "by_horizon"}  # By the value of --by.
_REFIT_KEYWORDS = {"always": True, "never": False}


@add_reader_options()
@add_model_options
def run_backtest(
    history_path: HistoryPath,
    *,
    model_options: OptionValues,
    window_count: Annotated[
        int | None, Option("--windows", metavar="N", help="The number of cutoffs; up to 5 by default.")
    ] = None,
    step: Annotated[
        str | None, Option("--step", metavar="N", help="Steps or a duration between cutoffs; the horizon by default.")
    ] = None,
    cutoffs: Annotated[
        list[str] | None, Option("--cutoff", metavar="TIME", help="The last time that a forecast uses. Repeatable.")
    ] = None,
    refit: Annotated[
        str | None, Option("--refit", metavar="always|never|N", help="How often the whole model is refitted.")
    ] = None,
    levels: Annotated[list[float] | None, Option("--level", metavar="PERCENT", help=LEVEL_HELP)] = None,
    archive_path: ArchivePath = None,
    future_path: FuturePath = None,
    score_grouping: Annotated[
        str | None, Option("--by", metavar="series|horizon", help="Score each series, or each step ahead.")
    ] = None,
    output_path: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write the forecasts to a .csv, .parquet, .json or .xlsx file."),
    ] = None,
    report_path: ReportPath = None,
    reader_options: OptionValues,
) -> None:
    """Forecast FILE from past cutoffs, and score the forecasts against seasonal naive.

    A terminal gets a table of the scores, and a pipe gets CSV.
    """
    with handle_errors():
        input_paths = [history_path, future_path, archive_path, *get_table_paths(model_options)]
        validate_output_paths(input_paths, [output_path], report_path)
        score_attribute = _get_score_attribute(score_grouping)
        refit_interval = _parse_refit(refit)
        inputs = read_model_inputs(
            history_path,
            model_options,
            reader_options,
            future_path=future_path,
            archive_path=archive_path,
            # Only the report forecasts beyond the history, so without it known columns need no future values.
            needs_future=bool(report_path) or not model_options["known"],
        )
        print_message(inputs.format_summary())

        model = make_forecaster(model_options, reader_options, inputs)
        with show_progress("Backtesting") as progress:
            result = backtest(
                model,
                inputs.history,
                window_count,
                step=step and parse_periods(step),
                cutoffs=cutoffs or None,
                refit=refit_interval,
                level=levels or DEFAULT_LEVELS,
                archive=inputs.archive,
                progress=progress,
                **inputs.fit_arguments,
            )
        print_message(result.description)
        if output_path:
            save_table(result.forecasts, output_path)
        write_scores(getattr(result, score_attribute))
        if report_path:
            with show_progress("Fitting") as progress:
                model.fit(inputs.history, **inputs.fit_arguments, archive=inputs.archive, progress=progress)
            save_report(model, report_path, inputs, result)


def _get_score_attribute(score_grouping: str | None) -> str:
    """Return the attribute of `Backtest` that holds the scores for `score_grouping`, the value of `--by`."""
    if score_grouping not in _SCORE_ATTRIBUTES:
        raise ParameterError(
            f"--by {score_grouping} is invalid. Expected series or horizon.", parameter="by", value=score_grouping
        )
    return _SCORE_ATTRIBUTES[score_grouping]


def _parse_refit(text: str | None) -> bool | int | None:
    """Return the `refit` argument of `backtest` for `text`, the value of `--refit`."""
    if text is None:
        return None
    if text in _REFIT_KEYWORDS:
        return _REFIT_KEYWORDS[text]
    if not text.isdecimal():
        raise ParameterError(
            f"--refit {text} is invalid. Expected always, never, or the number of cutoffs per fit.",
            parameter="refit",
            value=text,
        )
    return int(text)
