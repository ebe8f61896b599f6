"""Training of a custom model: one regression for each step, on the untransformed target, pooled over series."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from lagwise.data.panel import Panel
from lagwise.exceptions import Argument, ParameterError, emit_warning, format_values
from lagwise.models.common.error_quantiles import DEFAULT_QUANTILES, DEFAULT_QUANTILES_WEIGHT, tabulate_quantiles
from lagwise.models.custom.design_matrix import StepMatrix, TrainingData
from lagwise.models.custom.solvers import Solver, solve_ordinary
from lagwise.models.custom.state import CustomParameters, CustomSeriesState
from lagwise.numerics.arrays import Array
from lagwise.numerics.threads import map_in_threads
from lagwise.terms.base import Term, validate_term
from lagwise.terms.calendar import Intercept
from lagwise.terms.decomposition import Decomposition
lazy from lagwise.numerics.least_squares import solve_least_squares


def prepare_terms(panel: Panel, terms: Sequence[Term]) -> tuple[Term, ...]:
    """Return an intercept and the user's `terms`, validated and prepared on `panel`."""
    if panel.weights is not None:
        raise ParameterError(
            t"A model with {Argument('terms')} accepts only weights of 0 and 1. "
            t"Use {Argument('exclude')}, or remove {Argument('terms')}.",
            parameter="weight_col",
        )
    if sum(isinstance(term, Decomposition) for term in terms) > 1:
        raise ParameterError(t"{Argument('terms')} has more than one Decomposition. Put all their terms in one.")
    for term in terms:
        validate_term(term, term.penalty == 1, "penalty= applies only inside a Decomposition. Use solver='ridge'.")
    return (Intercept(), *(term.prepare(panel) for term in terms if not isinstance(term, Intercept)))


def train_custom_model(
    data: TrainingData, step_count: int, solver: Solver, progress: Callable[[int, int], None] | None
) -> tuple[CustomParameters, list[CustomSeriesState]]:
    """Return the parameters and states of a model with a regression for each of `step_count` steps."""
    first = data.build_matrix(1)
    if aliased := [first.names[i] for i in solve_least_squares(first.x, first.y).aliased if first.x[:, i].any()]:
        emit_warning(
            f"The columns {format_values(aliased)} are linear combinations of the others, so they share one effect. "
            "Remove the redundant terms.",
            parameter="terms",
            value=aliased[0],
        )
    completed_counter = count(1)

    def fit_step(step: int) -> tuple[Array, Array, Array]:
        matrix = first if step == 1 else data.build_matrix(step)
        # Cross-validation folds follow the row order, which must not depend on how the ids sort.
        rows = slice(None) if solver is solve_ordinary else data.panel.id_hashes[matrix.series].argsort(kind="stable")
        coefficients = solver(matrix.x[rows], matrix.y[rows])
        return coefficients, *_estimate_errors(matrix, coefficients, len(data.panel.labels))

    def report_progress() -> None:
        if progress:
            progress(next(completed_counter), step_count)

    results = map_in_threads(fit_step, range(1, step_count + 1), report_progress)
    coefficients, error_quantiles, error_scales = (np.array(values) for values in zip(*results, strict=True))
    parameters = CustomParameters(
        time_grid=data.panel.time_grid,
        horizon=data.horizon,
        terms=data.terms,
        column_names=first.names,
        column_causes=first.causes,
        coefficients=coefficients,
        column_means=first.x.mean(0),
        error_quantiles=error_quantiles,
        decomposition_structure=data.decomposition_structure,
    )
    error_scale = error_scales.mean(0)
    return parameters, [
        CustomSeriesState.from_evaluator(parameters, evaluator, error_scale[evaluator.batch.series])
        for evaluator in data.evaluators
    ]


def _estimate_errors(matrix: StepMatrix, coefficients: Array, series_count: int) -> tuple[Array, Array]:
    """Return the error quantiles of one step, and each series' error scale relative to them."""
    row_count, column_count = matrix.x.shape
    # Out-of-sample errors exceed the residuals, by the degrees of freedom used and the coefficients' own error.
    error = (matrix.y - matrix.x @ coefficients) * np.sqrt((row_count + column_count) / (row_count - column_count))
    absolute_error = np.abs(error)
    mean_scale = absolute_error.mean()
    if not mean_scale:
        return np.zeros_like(DEFAULT_QUANTILES), np.ones(series_count)
    error_sums = np.bincount(matrix.series, absolute_error, series_count)
    series_scale = (error_sums + mean_scale) / (np.bincount(matrix.series, None, series_count) + 1)
    weight = row_count / (row_count + DEFAULT_QUANTILES_WEIGHT)
    quantiles = weight * tabulate_quantiles(error / series_scale[matrix.series]) + (1 - weight) * DEFAULT_QUANTILES
    return mean_scale * quantiles, series_scale / mean_scale
