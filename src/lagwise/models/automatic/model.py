"""The automatic model, which implements `ForecastModel`."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NoReturn, Self

import numpy as np

from lagwise.data.archive import CovariateArchive
from lagwise.data.horizon import ForecastIndex
from lagwise.data.panel import Panel
from lagwise.exceptions import Argument, UnsupportedOperationError
from lagwise.models.automatic.forecasting import Forecast, forecast_batch, forecast_changes, forecast_series
from lagwise.models.automatic.parameters import GlobalParameters
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.automatic.training import fit_series_state, split_cohort
from lagwise.models.common.batches import SeriesBatch, select_batch_states
from lagwise.models.common.changes import SeriesChanges
from lagwise.models.common.cohorts import BatchRange, group_cohorts
from lagwise.models.preprocessing.calendar_grid import supports_calendar_effects
from lagwise.models.preprocessing.events import EventSet
from lagwise.numerics.arrays import Array
from lagwise.numerics.threads import map_in_threads
lazy from lagwise.models.automatic import in_sample
lazy from lagwise.models.automatic.covariate_errors import estimate_covariate_error_scale, select_archive_cutoffs
lazy from lagwise.models.automatic.description import describe_model
lazy from lagwise.models.automatic.inference import compute_series_effects
lazy from lagwise.models.automatic.update import compute_retained_length, update_model

LEADING_CAUSES = ("level", "trend", "daily", "weekly", "monthly", "yearly")
RESERVED_NAMES = (*LEADING_CAUSES, "holidays", "recent", "closed", "limit", "yhat")


@dataclass(frozen=True, kw_only=True)
class AutomaticModel:
    """Global parameters, and the state of each batch of series. `ForecastModel` documents the methods."""

    parameters: GlobalParameters
    states: list[SeriesState]

    @property
    def retained_length(self) -> int:
        return compute_retained_length(self.parameters.structure)

    @cached_property
    def _stored(self) -> SeriesBatch:
        """The scales and the adjustments of all series, in the panel's order."""
        stored = SeriesBatch.concatenate_metadata([state.tail for state in self.states])
        return stored.select_series(stored.series.argsort())

    def _select_stored(self, batch_range: BatchRange) -> SeriesBatch:
        return self._stored.select_series(batch_range.series)

    @property
    def optional_causes(self) -> tuple[str, ...]:
        has_calendar = supports_calendar_effects(self.parameters.structure.time_grid)
        return ("monthly", "yearly", "closed") if has_calendar else ("closed",)

    def get_events(self) -> EventSet:
        return self._stored.adjustments.events

    def predict(self, index: ForecastIndex, probabilities: Array) -> list[Array]:
        def summarize_forecast(forecast: Forecast) -> dict[int, Array]:
            return dict(enumerate(forecast.compute_mean_and_quantiles(probabilities)))

        return list(self._map_forecasts(index, False, summarize_forecast).values())

    def explain(self, index: ForecastIndex) -> dict[str, Array]:
        structure = self.parameters.structure
        causes = self._map_forecasts(index, True, lambda forecast: forecast.attribute_causes(structure.external_causes))
        has_closures = any(state.tail.closures.is_ever_closed.any() for state in self.states)
        if not structure.closing_covariates and not has_closures:
            del causes["closed"]
        trailing = [*structure.external_causes, "recent", "closed"]
        order = ["yhat", *LEADING_CAUSES, *(cause for cause in causes if cause not in trailing), *trailing]
        return {cause: causes[cause] for cause in order if cause in causes}

    def _map_forecasts[Key](
        self, index: ForecastIndex, by_cause: bool, evaluate: Callable[[Forecast], dict[Key, Array]]
    ) -> dict[Key, Array]:
        """Return the results of `evaluate` on each batch's forecast, joined into [series, steps] arrays."""
        for encoding in self.parameters.structure.encodings:
            encoding.warn_if_unidentified(index.covariates[encoding.name])

        def evaluate_batch(state: SeriesState) -> list[tuple[Array, dict[Key, Array]]]:
            return [
                (series, evaluate(item)) for series, item in forecast_series(self.parameters, state, index, by_cause)
            ]

        joined: dict[Key, Array] = defaultdict(lambda: np.zeros(index.timestamps.shape))
        for series, result in chain.from_iterable(map_in_threads(evaluate_batch, self.states)):
            for key, values in result.items():
                joined[key][series] = values.T
        return dict(joined)

    def compute_persistent_fractions(self, index: ForecastIndex) -> Array:
        fractions = np.zeros(index.timestamps.shape, np.float32)
        for state in self.states:
            for series, mixture in forecast_changes(self.parameters, state, index, by_cause=False):
                fractions[series] = mixture.compute_hypothesis_fraction().T
        return fractions

    def predict_one_step(self, panel: Panel, batch_range: BatchRange, probabilities: Array, first_period: int) -> Array:
        return in_sample.predict_one_step(
            self.parameters, panel, batch_range, self._select_stored(batch_range), probabilities, first_period
        )

    def compute_error_paths(self, panel: Panel, ranges: list[BatchRange], origin_periods: Array) -> list[Array]:
        return map_in_threads(
            lambda batch_range: in_sample.compute_error_paths(
                self.parameters, panel, batch_range, self._select_stored(batch_range), origin_periods
            ),
            ranges,
        )

    def compute_coefficients(
        self, panel: Panel, step: int, normal_score: float, series_mask: Array
    ) -> tuple[Array, dict[str, Array]]:
        return compute_series_effects(self.parameters, self.states, panel, normal_score, series_mask)

    def build_design_matrix(self, panel: Panel, step: int) -> NoReturn:
        raise UnsupportedOperationError(
            t"design() requires a model with {Argument('terms')}. For the automatic model, call coefficients().",
            parameter="terms",
        )

    def describe_choices(self, holidays: str) -> dict[str, str]:
        return describe_model(self.parameters, self._stored, holidays)

    def validate_feature_names(self) -> None:
        """Forecast one step of one series, which computes every named column and feature."""
        state = self.states[0].select_series(np.arange(1))
        tail = state.tail.renumber_series(state.tail.series)
        periods = (tail.start + tail.origin + 1)[:, None]
        covariates = {encoding.name: np.zeros((1, 1)) for encoding in self.parameters.structure.encodings}
        index = ForecastIndex(
            timestamps=periods, periods=periods, row_mask=np.ones((1, 1), bool), covariates=covariates
        )
        forecast_batch(self.parameters, replace(state, tail=tail), index, by_cause=False)

    def select_series(self, series: Array) -> Self:
        return replace(self, states=select_batch_states(self.states, series))

    def apply_to_panel(self, panel: Panel) -> Self:
        structure = self.parameters.structure
        ranges = [part for cohort in group_cohorts(panel).values() for part in split_cohort(structure, cohort, 1)]
        return replace(
            self,
            parameters=replace(self.parameters, local_end_period=int(panel.last_periods.max()) + 1),
            states=map_in_threads(partial(fit_series_state, panel, structure, self.parameters.pooling), ranges),
        )

    def update_series(self, panel: Panel, changes: SeriesChanges) -> Self:
        parameters, states = update_model(self.parameters, self.states, panel, changes)
        return replace(self, parameters=parameters, states=states)

    def add_covariate_errors(self, panel: Panel, archive: CovariateArchive) -> Self:
        cutoffs = select_archive_cutoffs(panel, archive)

        def widen_state(state: SeriesState) -> SeriesState:
            error_scale = estimate_covariate_error_scale(self.parameters.structure, state, panel, archive, cutoffs)
            return replace(state, covariate_error_scale=error_scale)

        return replace(self, states=map_in_threads(widen_state, self.states))
