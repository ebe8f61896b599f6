"""The custom model, which implements `ForecastModel`."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from lagwise.data.archive import CovariateArchive
from lagwise.data.horizon import ForecastIndex
from lagwise.data.panel import Panel
from lagwise.models.common.batches import select_batch_states
from lagwise.models.common.changes import SeriesChanges
from lagwise.models.common.cohorts import MAX_HISTORY_LENGTH, BatchRange, make_batch_ranges
from lagwise.models.common.dependence import collect_error_paths
from lagwise.models.common.error_quantiles import (
    TABLE_SCORES,
    compute_normal_scores,
    compute_normal_weights,
    interpolate_quantiles,
)
from lagwise.models.common.transforms import compute_lower_bound
from lagwise.models.custom.decomposition import BatchDecomposition
from lagwise.models.custom.design_matrix import TermEvaluator
from lagwise.models.custom.state import CustomParameters, CustomSeriesState
from lagwise.models.preprocessing.events import EventSet
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, nan_mean
from lagwise.terms.holidays import find_calendars, validate_calendar_range
lazy from lagwise.numerics.autocorrelation import compute_standard_errors

ERROR_SCALE_LENGTH = 400  # After an update, a series' error scale is estimated from this many periods.
SCORE_WEIGHTS = compute_normal_weights(TABLE_SCORES)


@dataclass(frozen=True, kw_only=True)
class CustomTermModel:
    """Shared parameters, and the state of each batch of series. `ForecastModel` documents the methods."""

    parameters: CustomParameters
    states: list[CustomSeriesState]

    @property
    def retained_length(self) -> int:
        if self.parameters.decomposition_structure:  # An update fits the decomposition again, to the whole history.
            return MAX_HISTORY_LENGTH
        return max(term.lookback for term in self.parameters.terms) + ERROR_SCALE_LENGTH

    @property
    def optional_causes(self) -> tuple[str, ...]:
        return ()

    def get_events(self) -> EventSet:
        return EventSet.from_events()  # The user's terms get the history as it is.

    def _join_series(self, batch_values: list[Array]) -> Array:
        """Return [series, 1] in the panel's order, from one array for each state."""
        order = np.concatenate([state.tail.series for state in self.states]).argsort()
        return np.concatenate(batch_values)[order, None]

    @cached_property
    def _error_scale(self) -> Array:
        return self._join_series([state.error_scale for state in self.states])

    @cached_property
    def _lower_bound(self) -> Array:
        return compute_lower_bound(self._join_series([state.tail.transform.is_signed for state in self.states]))

    def _forecast_contributions(self, state: CustomSeriesState, index: ForecastIndex) -> Array:
        """Return [steps, series, columns]: each column times its coefficient, for the series of `state`."""
        parameters = self.parameters
        tail = state.tail
        columns = index.periods[tail.series].T - tail.start
        step = np.maximum(columns - tail.origin, 1)
        end = tail.compute_extended_length(tail.origin + step, parameters.time_grid.periods_per_day)
        future = {name: values[tail.series] for name, values in index.covariates.items()}
        batch = replace(tail, covariates=tail.extend_covariates(future, columns, 0, end))
        decomposition = None
        if (structure := parameters.decomposition_structure) and state.decomposition_coefficients is not None:
            grid = structure.make_design_grid(batch.start, end, batch.covariates, batch.labels)
            decomposition = BatchDecomposition.from_coefficients(
                structure, batch.z, grid, state.decomposition_coefficients, [0]
            )
        evaluator = TermEvaluator(
            time_grid=parameters.time_grid,
            terms=parameters.terms,
            batch=batch,
            decomposition=decomposition,
            names=parameters.column_names,
        )
        return parameters.compute_contributions(evaluator, np.arange(len(tail.z)), tail.origin, step)

    def explain(self, index: ForecastIndex) -> dict[str, Array]:
        for calendar in find_calendars(self.parameters.terms):
            validate_calendar_range(calendar, self.parameters.time_grid, index.periods[index.row_mask], "terms")
        causes = {cause: np.zeros(index.timestamps.shape) for cause in self.parameters.column_causes}
        for state in self.states:
            contributions = self._forecast_contributions(state, index)
            for column, cause in enumerate(self.parameters.column_causes):
                causes[cause][state.tail.series] += contributions[..., column].T
        total = np.asarray(sum(causes.values()))
        yhat = np.maximum(total, self._lower_bound)
        return {"yhat": yhat, **causes, "limit": yhat - total}

    def predict(self, index: ForecastIndex, probabilities: Array) -> list[Array]:
        causes = self.explain(index)
        table = self.parameters.error_quantiles
        origin_periods = self._join_series([state.tail.start + state.tail.origin for state in self.states])
        step = np.maximum(index.periods - origin_periods, 1)
        trained_step = np.minimum(step, len(table))
        errors = interpolate_quantiles(table, compute_normal_scores(probabilities)[:, None, None], trained_step - 1)
        errors = errors * self._error_scale * np.sqrt(step / trained_step)
        return [causes["yhat"], *np.maximum(causes["yhat"] - causes["limit"] + errors, self._lower_bound)]

    def compute_persistent_fractions(self, index: ForecastIndex) -> Array:
        return np.zeros(index.timestamps.shape, np.float32)

    def predict_one_step(self, panel: Panel, batch_range: BatchRange, probabilities: Array, first_period: int) -> Array:
        (evaluator,) = self.parameters.prepare_data(panel, [batch_range]).evaluators
        scores = compute_normal_scores(probabilities)
        errors = np.r_[0, interpolate_quantiles(self.parameters.error_quantiles, scores, np.array(0))][:, None, None]
        values = self.parameters.predict_next_periods(evaluator) + errors * self._error_scale[batch_range.series]
        return np.maximum(values, self._lower_bound[batch_range.series])

    def compute_error_paths(self, panel: Panel, ranges: list[BatchRange], origin_periods: Array) -> list[Array]:
        parameters = self.parameters
        step_std = np.sqrt(parameters.error_quantiles[: parameters.horizon] ** 2 @ SCORE_WEIGHTS)[:, None]

        def compute_errors(evaluator: TermEvaluator, series: Array, origin: Array, step: Array) -> Array:
            batch = evaluator.batch
            forecast = parameters.compute_contributions(evaluator, series, origin, step).sum(-1)
            std = step_std * self._error_scale[batch.series[series], 0]
            return divide_quietly(batch.z[series, origin + step] - forecast, std)

        def collect_batch(evaluator: TermEvaluator) -> Array:
            first_origin = np.isnan(evaluator.batch.z).argmin(1)
            compute = partial(compute_errors, evaluator)
            return collect_error_paths(evaluator.batch, origin_periods, first_origin, parameters.horizon, compute)

        return list(map(collect_batch, parameters.prepare_data(panel, ranges).evaluators))

    def compute_coefficients(
        self, panel: Panel, step: int, normal_score: float, series_mask: Array
    ) -> tuple[None, dict[str, Any]]:
        matrix = self.parameters.prepare_data(panel).build_matrix(step)
        estimate = self.parameters.coefficients[step - 1]
        stderr = compute_standard_errors(matrix.x, matrix.y, estimate, matrix.series, matrix.period, step - 1)
        return None, {
            "cause": list(matrix.causes),
            "term": list(matrix.names),
            "estimate": estimate,
            "stderr": stderr,
            "lower": estimate - normal_score * stderr,
            "upper": estimate + normal_score * stderr,
        }

    def build_design_matrix(self, panel: Panel, step: int) -> tuple[dict[str, Array], Array]:
        matrix = self.parameters.prepare_data(panel).build_matrix(step)
        return dict(zip(matrix.names, matrix.x.T, strict=True)), matrix.y

    def describe_choices(self, holidays: str) -> dict[str, str]:
        counts = Counter(self.parameters.column_causes)
        return {"Terms": ", ".join(f"{cause} ({count} column{'s' * (count != 1)})" for cause, count in counts.items())}

    def validate_feature_names(self) -> None:
        pass  # That would run the code of user-defined terms on load. Their columns are matched by name on every use.

    def select_series(self, series: Array) -> Self:
        return replace(self, states=select_batch_states(self.states, series))

    def apply_to_panel(self, panel: Panel) -> Self:
        return replace(self, states=self._make_states(panel, make_batch_ranges(panel)))

    def _make_states(self, panel: Panel, ranges: list[BatchRange]) -> list[CustomSeriesState]:
        parameters = self.parameters
        mean_error = np.abs(parameters.error_quantiles[0]) @ SCORE_WEIGHTS

        def make_state(evaluator: TermEvaluator) -> CustomSeriesState:
            errors = np.abs(evaluator.batch.z - parameters.predict_next_periods(evaluator))
            error_scale = fill_nan(nan_mean(errors) / mean_error, 1) if mean_error else np.ones(len(errors))
            return CustomSeriesState.from_evaluator(parameters, evaluator, error_scale)

        return list(map(make_state, parameters.prepare_data(panel, ranges).evaluators))

    def update_series(self, panel: Panel, changes: SeriesChanges) -> Self:
        states = self._make_states(panel, make_batch_ranges(panel, changes.is_changed))
        return replace(self, states=[*changes.select_unchanged_states(self.states), *states])

    def add_covariate_errors(self, panel: Panel, archive: CovariateArchive) -> Self:
        return self  # The error quantiles have no term for covariate errors.
