"""Reading of the data, and the fit, for `lagwise regress`.

plotly and scikit-learn are imported lazily, because a fit to one predictor without a plot needs neither.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy from plotly.graph_objects import Figure

from lagwise.cli.messages import print_message
from lagwise.cli.options.parsers import Bounds
from lagwise.exceptions import ParameterError
from lagwise.io import Table, write_atomically
from lagwise.io.totals import drop_total_rows
from lagwise.numerics.arrays import Array
from lagwise.regression.line import CURVE_POINT_COUNT, best_fit_line
lazy from lagwise.regression import LinearModel, PolynomialFeatures
lazy from lagwise.regression.plot import make_fit_figure, render_html_page


@dataclass(frozen=True)
class RegressionData:
    """The validated columns of a regression.

    Attributes:
        predictors: Shape (rows, predictors).
        response: Shape (rows,).
        sigma: The uncertainties, with shape (rows,); "sqrt"; "poisson"; or None.
        weights: The relative weights, with shape (rows,), or None.
    """

    predictors: pl.DataFrame
    response: pl.Series
    sigma: Array | str | None
    weights: Array | None


@dataclass(frozen=True)
class RegressionResult:
    """The text summary of a fit, and a function that returns its figure."""

    summary: str
    make_figure: Callable[[], Figure]


def read_regression_data(
    table: Table, predictor_names: list[str], response_name: str, sigma: str | None, weight_name: str | None
) -> RegressionData:
    """Return the columns of `table` that `--x`, `--y`, `--sigma` and `--weights` name.

    The values are validated here, so that an error gives the row number in the file and not an array index.
    """
    distinct_names = {table.match_column(name) or name for name in (*predictor_names, response_name)}
    if len(distinct_names) <= len(predictor_names):
        raise ParameterError("A column is named twice in --x and --y. Name each column once.", parameter="x")
    table = drop_total_rows(table, [name for name in table.cells.columns if name in distinct_names])
    predictors = pl.DataFrame([_read_numeric_column(table, name, "Correct --x.") for name in predictor_names])
    response = _read_numeric_column(table, response_name, "Correct --y.")
    return RegressionData(
        predictors=predictors,
        response=response,
        sigma=_read_sigma(table, sigma, response),
        weights=_read_weights(table, weight_name) if weight_name else None,
    )


def fit_regression(
    data: RegressionData, degree: int, bounds: Bounds | None, penalty: str | None, hyperparameters: dict[str, float]
) -> RegressionResult:
    """Fit a polynomial: by `best_fit_line` for one predictor without weights or a penalty, else by `LinearModel`.

    Args:
        data: The columns to fit.
        degree: The degree of the polynomial.
        bounds: The bounds of the coefficients, by term.
        penalty: The value of `--penalty`.
        hyperparameters: Those of `alpha` and `l1_ratio` that were given.
    """
    if data.predictors.width == 1 and data.weights is None and not penalty:
        line_fit = best_fit_line(data.predictors.to_series(), data.response, data.sigma, degree, bounds)
        return RegressionResult(summary=str(line_fit), make_figure=line_fit.plot)
    return _fit_linear_model(data, degree, {"bounds": bounds, "penalty": penalty, **hyperparameters})


def save_plot(result: RegressionResult, path: Path) -> None:
    """Write the figure of `result` to `path` as a standalone HTML page, and print the path."""
    write_atomically(path, lambda stream: stream.write(render_html_page(result.make_figure()).encode()))
    print_message(f"Wrote {path}.")


def _read_numeric_column(table: Table, name: str, fix: str) -> pl.Series:
    """Return the column `name` as floats without nulls. `fix` ends the error message if there is no such column."""
    column_name = table.require_column(name, fix)
    values = table.parse_numbers(column_name).cast(pl.Float64)
    table.validate_cells(column_name, values.is_null(), "Provide a value, or remove the row.")
    return values


def _read_sigma(table: Table, sigma: str | None, response: pl.Series) -> Array | str | None:
    """Return the uncertainties in the column `sigma`, or `sigma` itself if it is a method that suits `response`."""
    if sigma == "sqrt":
        fix = "--sigma sqrt requires positive responses. Use --sigma poisson, a column of uncertainties, or no --sigma."
        table.validate_cells(response.name, response <= 0, fix)
    elif sigma == "poisson":
        fix = "--sigma poisson requires non-negative counts. Use a column of uncertainties, or no --sigma."
        table.validate_cells(response.name, response < 0, fix)
    elif sigma:
        uncertainties = _read_numeric_column(table, sigma, "Set --sigma to a column name, sqrt or poisson.")
        table.validate_cells(uncertainties.name, uncertainties <= 0, "Uncertainties must be positive.")
        return uncertainties.to_numpy()
    return sigma


def _read_weights(table: Table, name: str) -> Array:
    """Return the non-negative weights in the column `name`, with shape (rows,)."""
    weights = _read_numeric_column(table, name, "Correct --weights.")
    table.validate_cells(weights.name, weights < 0, "Weights must be non-negative. Use 0 to exclude a row.")
    return weights.to_numpy()


def _fit_linear_model(data: RegressionData, degree: int, model_arguments: dict[str, Any]) -> RegressionResult:
    """Fit `LinearModel(**model_arguments)` to all powers and products of the predictors up to `degree`."""
    response = data.response.to_numpy()
    sigma = _resolve_sigma(data.sigma, response)
    feature_map = PolynomialFeatures(degree).set_output(transform="polars").fit(data.predictors)
    features = feature_map.transform(data.predictors)
    model = LinearModel(**model_arguments).fit(features, response, sample_weight=data.weights, sigma=sigma)

    def make_figure() -> Figure:
        fitted_values = model.predict(features)
        if data.predictors.width > 1:  # The response is plotted against the fitted value, with the identity line.
            x_values = fitted_values
            x_label = f"fitted {data.response.name}"
            curve_x = np.array([fitted_values.min(), fitted_values.max()])
            curve_y = curve_x
        else:
            x_values = data.predictors.to_series().to_numpy()
            x_label = data.predictors.columns[0]
            curve_x = np.linspace(x_values.min(), x_values.max(), CURVE_POINT_COUNT)
            curve_y = model.predict(feature_map.transform(pl.DataFrame({x_label: curve_x})))
        residuals = response - fitted_values
        return make_fit_figure(x_values, response, residuals, sigma, (curve_x, curve_y), x_label, data.response.name)

    return RegressionResult(summary=str(model.summary()), make_figure=make_figure)


def _resolve_sigma(sigma: Array | str | None, response: Array) -> Array | None:
    """Return `sigma` in the form that `LinearModel` accepts: an array of shape (rows,), or None."""
    if not isinstance(sigma, str):
        return sigma
    if sigma == "poisson":
        raise ParameterError(
            "--sigma poisson requires one --x and no --penalty. Use --sigma sqrt, or a column of uncertainties.",
            parameter="sigma",
            value=sigma,
        )
    return np.sqrt(response)
