"""The fitted state of a custom model: parameters that all series share, and one state for each batch."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagwise.data.panel import Panel
from lagwise.data.time_grid import TimeGrid
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.cohorts import BatchRange
from lagwise.models.common.local_regression import LocalStructure
from lagwise.models.custom.decomposition import compute_decomposition_lookback
from lagwise.models.custom.design_matrix import TermEvaluator, TrainingData
from lagwise.numerics.arrays import Array, fill_nan, forward_fill
from lagwise.terms.base import Term


@dataclass(frozen=True, kw_only=True)
class CustomParameters:
    """The terms, and the coefficients and error quantiles of each step."""

    time_grid: TimeGrid
    horizon: int
    terms: tuple[Term, ...]
    column_names: tuple[str, ...]
    column_causes: tuple[str, ...]
    coefficients: Array  # [steps, columns]
    column_means: Array  # [columns]: substituted where a series is too short for a column.
    error_quantiles: Array  # [steps, scores]: for a series whose error scale is one.
    decomposition_structure: LocalStructure | None

    def prepare_data(self, panel: Panel, ranges: list[BatchRange] | None = None) -> TrainingData:
        """Return `panel`, or its `ranges`, under the fitted terms and columns."""
        return TrainingData(
            panel,
            self.terms,
            self.horizon,
            names=self.column_names,
            decomposition_structure=self.decomposition_structure,
            ranges=ranges,
        )

    def compute_contributions(self, evaluator: TermEvaluator, series: Array, origin: Array, step: Array) -> Array:
        """Return [steps, origins, columns]: each column times its coefficient."""
        evaluator = replace(evaluator, batch=replace(evaluator.batch, z=_fill_interior_gaps(evaluator.batch.z)))
        x = np.moveaxis(evaluator.compute_columns(series, origin, step).values, 0, -1)
        coefficients = self.coefficients[np.minimum(step, len(self.coefficients)) - 1]
        return np.where(np.isfinite(x), x, self.column_means) * coefficients

    def predict_next_periods(self, evaluator: TermEvaluator) -> Array:
        """Return [series, time]: the one-step forecast of each period after a series' first value, else NaN."""
        z = evaluator.batch.z
        series, origin = np.nonzero(_mark_started(z)[:, :-1])
        center = np.full(z.shape, np.nan)
        if len(series):
            step = np.ones((1, len(series)), int)
            center[series, origin + 1] = self.compute_contributions(evaluator, series, origin, step).sum(-1)
        return center


def _mark_started(values: Array) -> Array:
    return np.maximum.accumulate(values == values, axis=1)


def _fill_interior_gaps(values: Array) -> Array:
    """Forward fill `values`. A forecast cannot drop a row with a missing lag, as training does."""
    return np.where(_mark_started(values), fill_nan(forward_fill(values)), np.nan)


@dataclass(frozen=True, kw_only=True)
class CustomSeriesState:
    """All that forecasting needs of a batch."""

    tail: SeriesBatch
    error_scale: Array  # [series], relative to the error quantiles.
    decomposition_coefficients: Array | None  # [series, 1, columns]

    @classmethod
    def from_evaluator(cls, parameters: CustomParameters, evaluator: TermEvaluator, error_scale: Array) -> Self:
        """Return the state at the end of the batch of `evaluator`."""
        lookback = max(term.lookback for term in parameters.terms)
        if parameters.decomposition_structure:
            lookback = max(lookback, compute_decomposition_lookback(parameters.decomposition_structure))
        batch = evaluator.batch
        decomposition = evaluator.decomposition
        # A gap at the start of the tail is filled from before it. A decomposition must still see the gaps.
        z = batch.z if decomposition else _fill_interior_gaps(batch.z)
        return cls(
            tail=batch.copy_tail(lookback + 1, parameters.time_grid.periods_per_day, z),
            error_scale=error_scale,
            decomposition_coefficients=decomposition.coefficients[:, -1:] if decomposition else None,
        )

    def select_series(self, rows: Array) -> CustomSeriesState:
        """Return the state of the series at `rows` of the batch."""
        coefficients = self.decomposition_coefficients
        return CustomSeriesState(
            tail=self.tail.select_series(rows),
            error_scale=self.error_scale[rows],
            decomposition_coefficients=None if coefficients is None else coefficients[rows],
        )
