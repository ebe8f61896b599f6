"""`lagwise regress`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from lagwise.cli.options.groups import OptionValues
from lagwise.cli.options.reader import add_reader_options
from lagwise.exceptions import ParameterError
lazy from lagwise.cli.messages import escape_lines, handle_errors
lazy from lagwise.cli.options.parsers import Bounds, find_non_numeric_bounds, parse_bounds
lazy from lagwise.cli.regression import fit_regression, read_regression_data, save_plot
lazy from lagwise.io import read_table, validate_output_path
lazy from lagwise.io.write import HTML_SUFFIXES

_BOUNDS_SYNTAX = "TERM=LOW:HIGH, such as price=-2:0 or size=0:"


@add_reader_options("sheet", "decimal", "encoding")
def run_regress(
    data_path: Annotated[Path, Argument(metavar="FILE", help="The data, as CSV, TSV, Parquet or Excel.")],
    predictor_names: Annotated[list[str], Option("--x", metavar="COLUMN", help="A predictor. Repeatable.")],
    response_name: Annotated[str, Option("--y", metavar="COLUMN", help="The response.")],
    degree: Annotated[int, Option("--degree", min=1, metavar="N", help="Fit a polynomial of this degree.")] = 1,
    sigma: Annotated[
        str | None, Option("--sigma", metavar="HOW", help="Uncertainties: a column, or for counts sqrt or poisson.")
    ] = None,
    weight_name: Annotated[
        str | None, Option("--weights", metavar="COLUMN", help="Each row's relative weight.")
    ] = None,
    bounds: Annotated[
        list[str] | None,
        Option("--bounds", metavar="TERM=LOW:HIGH", help="Constrain a coefficient, as in price=:0. Repeatable."),
    ] = None,
    penalty: Annotated[str | None, Option("--penalty", metavar="KIND", help="ridge, lasso or elastic_net.")] = None,
    alpha: Annotated[
        float | None, Option("--alpha", metavar="A", help="The penalty's strength; cross-validated by default.")
    ] = None,
    l1_ratio: Annotated[
        float | None,
        Option("--l1-ratio", metavar="R", help="The L1 fraction of an elastic net; cross-validated by default."),
    ] = None,
    plot_path: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Plot the fit and its residuals in this .html file.")
    ] = None,
    *,
    reader_options: OptionValues,
) -> None:
    """Fit a least-squares regression to columns of FILE, and print its coefficients."""
    with handle_errors():
        if plot_path:
            validate_output_path(plot_path, [data_path], HTML_SUFFIXES)
        if sigma and weight_name:
            raise ParameterError("--sigma and --weights both weight the rows. Remove one of them.", parameter="weights")
        hyperparameters = _collect_hyperparameters(penalty, alpha, l1_ratio)
        coefficient_bounds = _parse_coefficient_bounds(bounds)
        table = read_table(data_path, **reader_options)
        data = read_regression_data(table, predictor_names, response_name, sigma, weight_name)
        result = fit_regression(data, degree, coefficient_bounds, penalty, hyperparameters)
        echo(escape_lines(result.summary))
        if plot_path:
            save_plot(result, plot_path)


def _collect_hyperparameters(penalty: str | None, alpha: float | None, l1_ratio: float | None) -> dict[str, float]:
    """Return those of `alpha` and `l1_ratio` that are not None, by name. Either requires a `penalty`."""
    hyperparameters = {name: value for name, value in [("alpha", alpha), ("l1_ratio", l1_ratio)] if value is not None}
    if hyperparameters and not penalty:
        raise ParameterError(
            "--alpha and --l1-ratio require a penalty. Add --penalty ridge, lasso or elastic_net.", parameter="penalty"
        )
    return hyperparameters


def _parse_coefficient_bounds(texts: list[str] | None) -> Bounds | None:
    """Return the numeric bounds for `texts`, the values of `--bounds`, or None if there are none."""
    bounds = parse_bounds(texts, _BOUNDS_SYNTAX)
    if invalid_bounds := find_non_numeric_bounds(bounds):
        raise ParameterError(
            f"--bounds has {invalid_bounds[0]!r}, which is not a number. Expected {_BOUNDS_SYNTAX}.",
            parameter="bounds",
            value=invalid_bounds[0],
        )
    return bounds or None
