"""Computation of the table that the result options select."""

from typing import Any

import polars as pl

from lagwise.cli.options.groups import OptionValues
from lagwise.cli.options.parsers import parse_periods
from lagwise.cli.options.result import ALL_SERIES, DEFAULT_LEVELS, WHOLE_HORIZON
from lagwise.data.arguments import name_quantile_columns
from lagwise.exceptions import ParameterError
lazy from lagwise import Forecaster


def validate_result_options(result_options: OptionValues) -> None:
    """Raise `ParameterError` for invalid or conflicting `result_options`. Call it before a fit, which may be slow."""
    name_quantile_columns(result_options["level"] or (), result_options["quantiles"] or ())
    has_quantiles = result_options["level"] or result_options["quantiles"]
    if has_quantiles and result_options["n_paths"] is not None and not _requests_totals(result_options):
        raise ParameterError(
            "--level and --quantile do not apply to sample paths. Remove them, or add --total-by or --total-over.",
            parameter="level" if result_options["level"] else "quantiles",
        )
    if result_options["explain"] and uses_sample_paths(result_options):
        raise ParameterError(
            "--explain requires a row per series and step. Remove it, or remove the options for totals and paths.",
            parameter="explain",
        )
    group_columns = result_options["by"] or ()
    if ALL_SERIES in group_columns and len(group_columns) > 1:
        raise ParameterError(
            f"--total-by {ALL_SERIES} sums all series. Remove the other --total-by options.",
            parameter="by",
            value=group_columns,
        )


def uses_sample_paths(result_options: OptionValues) -> bool:
    """Return whether `result_options` selects totals or sample paths, instead of a forecast per series and step."""
    return _requests_totals(result_options) or result_options["n_paths"] is not None


def compute_result(
    model: Forecaster,
    future: pl.DataFrame | None,
    result_options: OptionValues,
    *,
    skip: bool = False,
    horizon: str | None = None,
) -> pl.DataFrame:
    """Return the forecast, the totals or the sample paths.

    Args:
        model: A fitted model.
        future: The future table, if there is one.
        result_options: The validated values of `RESULT_OPTIONS`.
        skip: Whether to skip the series that cannot be forecast.
        horizon: The unparsed `--horizon` of `lagwise predict`, or None for the whole fitted horizon.
    """
    row_arguments: dict[str, Any] = {"skip": skip} | make_horizon_arguments(horizon)
    quantile_arguments: dict[str, Any] = {
        "level": result_options["level"] or DEFAULT_LEVELS,
        "quantiles": result_options["quantiles"] or (),
    }
    path_arguments = _make_path_arguments(result_options)
    if _requests_totals(result_options):
        total_arguments = _make_total_arguments(result_options)
        return model.totals(future, **total_arguments, **quantile_arguments, **path_arguments, **row_arguments)
    if uses_sample_paths(result_options):
        return model.simulate(future, **path_arguments, **row_arguments)
    forecast = model.predict(future, **quantile_arguments, **row_arguments)
    if not result_options["explain"]:
        return forecast
    causes = model.explain(future, **row_arguments)
    return forecast.hstack([column for column in causes if column.name not in forecast.columns])


def make_horizon_arguments(horizon: str | None) -> dict[str, Any]:
    """Return the `horizon` keyword argument for an optional `--horizon`, or no argument if `horizon` is None."""
    return {} if horizon is None else {"horizon": parse_periods(horizon)}


def _requests_totals(result_options: OptionValues) -> bool:
    """Return whether `--total-by`, `--total-over` or `--peak` is given."""
    return bool(result_options["by"] or result_options["over"] or result_options["peak"])


def _make_path_arguments(result_options: OptionValues) -> dict[str, Any]:
    """Return `seed` and `n_paths`. Without `--paths`, `n_paths` is omitted so that the method's default applies."""
    arguments = {"seed": result_options["seed"] or 0}
    if result_options["n_paths"] is not None:
        arguments["n_paths"] = result_options["n_paths"]
    return arguments


def _make_total_arguments(result_options: OptionValues) -> dict[str, Any]:
    """Return the `by`, `over` and `peak` arguments of `Forecaster.totals`."""
    group_columns = result_options["by"]
    window = result_options["over"]
    return {
        "by": [] if group_columns == [ALL_SERIES] else group_columns,
        "over": None if window in (None, WHOLE_HORIZON) else parse_periods(window),
        "peak": result_options["peak"],
    }
