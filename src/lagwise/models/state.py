"""The interface of a fit, and its implementation for a history in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from lagwise.data.archive import CovariateArchive
from lagwise.data.frames import Frame
from lagwise.data.history import UpdateTable, validate_calendar_codes
from lagwise.data.horizon import ForecastIndex, HorizonSpec
from lagwise.data.panel import Panel
from lagwise.data.schema import InputSchema
from lagwise.data.source_rows import UpdateMode
from lagwise.exceptions import Argument, LimitError
from lagwise.models.bounds import Bounds, compute_clipped_mean
from lagwise.models.common.changes import SeriesChanges
from lagwise.models.common.cohorts import BatchRange, compute_typical_length, make_batch_ranges
from lagwise.models.common.dependence import ErrorDependence, sample_series_and_origins
from lagwise.models.common.paths import MAX_PATH_STEPS, PATH_PROBABILITIES, PathSampler
from lagwise.models.protocols import ForecastModel
from lagwise.numerics.arrays import Array
from lagwise.numerics.threads import limit_blas_threads, map_in_threads
lazy from lagwise.data.merge import MergeOptions, merge_update

DEPENDENCE_BATCH_SERIES_COUNT = 25


@dataclass(frozen=True, kw_only=True)
class ForecastRequest:
    """The rows to forecast. See `Forecaster.predict`."""

    future: Frame | None = None
    horizon: int | str | None = None
    skip: bool = False


@dataclass(frozen=True, kw_only=True)
class ForecastResult:
    """A table of the caller's kind, and the series that were left out of it, with the reasons."""

    frame: Frame
    skipped: dict[str, str]


class FittedState(Protocol):
    """What a fit of a history in memory and a fit of a partitioned history both do."""

    @property
    def schema(self) -> InputSchema:
        """How the history was read."""

    @property
    def skipped(self) -> dict[str, str]:
        """The series of the history that were left out, with the reasons."""

    def predict_frame(self, request: ForecastRequest, quantile_columns: dict[str, float]) -> ForecastResult:
        """Return the keys, `yhat`, and the quantile at each probability of `quantile_columns` under its name."""

    def explain_frame(self, request: ForecastRequest) -> ForecastResult:
        """Return the keys, `yhat` and each cause."""

    def make_future_frame(self, horizon: int | str | None) -> Frame:
        """Return the keys that a future table must have."""

    def describe_fit(self, holidays: str) -> tuple[dict[str, str], tuple[str, ...]]:
        """Return the facts of the summary by heading, and the columns of the history that have no role."""

    def get_local_state(self) -> LocalState:
        """Return the state of every series in memory, or raise `UnsupportedOperationError`."""


@dataclass(frozen=True, kw_only=True)
class LocalState:
    """All that a fit produces. It is immutable, so a failed call leaves the previous state whole."""

    schema: InputSchema
    panel: Panel
    horizon_spec: HorizonSpec
    model: ForecastModel
    bounds: Bounds
    archive: CovariateArchive | None = None
    stored_dependence: ErrorDependence | None = None  # Estimated before the old rows are dropped.
    file_options: dict[str, Any] = field(default_factory=dict)  # How the command line read the history's files.

    @property
    def skipped(self) -> dict[str, str]:
        return self.panel.skipped

    def get_local_state(self) -> Self:
        return self

    def resolve_index(self, request: ForecastRequest) -> ForecastIndex:
        """Return the rows that `request` asks for, with their covariates."""
        return self.horizon_spec.resolve_index(request.future, request.skip or self.schema.skip, request.horizon)

    def make_result(self, index: ForecastIndex, frame: Frame) -> ForecastResult:
        """Return `frame` with the series that `index` or the fit left out."""
        return ForecastResult(frame=frame, skipped=index.skipped | self.skipped)

    def predict_frame(self, request: ForecastRequest, quantile_columns: dict[str, float]) -> ForecastResult:
        index = self.resolve_index(request)
        values = self.predict(index, np.array(list(quantile_columns.values())))
        columns = dict(zip(["yhat", *quantile_columns], values, strict=True))
        return self.make_result(index, index.to_frame(self.horizon_spec.key_schema, columns))

    def explain_frame(self, request: ForecastRequest) -> ForecastResult:
        index = self.resolve_index(request)
        return self.make_result(index, index.to_frame(self.horizon_spec.key_schema, self.explain(index)))

    def make_future_frame(self, horizon: int | str | None) -> Frame:
        return self.horizon_spec.make_future_frame(horizon)

    def describe_fit(self, holidays: str) -> tuple[dict[str, str], tuple[str, ...]]:
        panel = self.panel
        time_grid = panel.time_grid
        missing_count = int((panel.last_periods - panel.first_periods + 1).sum()) - int(np.isfinite(panel.y).sum())
        start = time_grid.format_timestamp(time_grid.to_timestamps(panel.first_periods.min(keepdims=True))[0])
        end = time_grid.format_timestamp(panel.origin_timestamps.max())
        sizes = f"{len(panel.labels):,} series, {len(panel.y):,} rows, {missing_count:,} missing"
        facts = {
            "History": f"{sizes}, {start} to {end}",
            "Frequency": str(time_grid),
            "Horizon": f"{self.horizon_spec.horizon} periods",
            **self.model.describe_choices(holidays),
        }
        if ended_count := int((panel.last_periods < panel.last_periods.max()).sum()):
            facts["Ended early"] = f"{ended_count:,} series"
        facts["Unused columns"] = ", ".join(map(str, panel.unused_columns)) or "none"
        return facts, panel.unused_columns

    def predict(self, index: ForecastIndex, probabilities: Array) -> list[Array]:
        """Return the mean, then each quantile, as [series, steps] within the target's limits."""
        limits = self.bounds.resolve_limits(self.panel)
        with limit_blas_threads():
            evaluated = probabilities if limits is None else np.r_[probabilities, PATH_PROBABILITIES]
            mean, *quantiles = index.evaluate_steps(
                lambda steps: dict(enumerate(self.model.predict(steps, evaluated)))
            ).values()
        if limits is None:
            return [mean, *quantiles]
        clipped_mean = compute_clipped_mean(mean, np.array(quantiles[len(probabilities) :]), limits)
        return [clipped_mean, *(values.clip(*limits) for values in quantiles[: len(probabilities)])]

    def explain(self, index: ForecastIndex) -> dict[str, Array]:
        """Return `yhat` and each cause, as [series, steps]."""
        with limit_blas_threads():
            causes = index.evaluate_steps(self.model.explain)
        if self.bounds.limits:
            (yhat,) = self.predict(index, np.empty(0))
            causes |= {"yhat": yhat, "limit": causes.get("limit", 0) + yhat - causes["yhat"]}
        return causes

    def predict_one_step(
        self, series_mask: Array, probabilities: Array, first_period: int
    ) -> tuple[Array, Array, Array]:
        """Return the series, the period and [y, mean, *quantiles] of each past row from `first_period` on."""
        panel = self.panel
        limits = self.bounds.resolve_limits(panel)

        def predict_batch(batch_range: BatchRange) -> tuple[Array, Array, Array]:
            values = self.model.predict_one_step(panel, batch_range, probabilities, first_period)
            values = values if limits is None else values.clip(*limits[:, batch_range.series])
            grids = np.vstack([batch_range.read_grids(panel, [panel.y]), values])
            offset = max(first_period - batch_range.start, 0)
            return panel.to_rows(batch_range.series, batch_range.start + offset, grids[..., offset:])

        with limit_blas_threads():
            return panel.concatenate_rows(map_in_threads(predict_batch, make_batch_ranges(panel, series_mask)))

    @cached_property
    def dependence(self) -> ErrorDependence:
        """The correlation of the errors. It is estimated on first use, since most forecasts do not need it."""
        if self.stored_dependence:
            return self.stored_dependence
        panel = self.panel
        length = compute_typical_length(panel)
        series, origin_periods = sample_series_and_origins(panel, self.horizon_spec.max_step, length)
        series_mask = np.zeros(len(panel.labels), bool)
        series_mask[series] = True
        ranges = make_batch_ranges(panel, series_mask, length * DEPENDENCE_BATCH_SERIES_COUNT)
        with limit_blas_threads():
            paths = self.model.compute_error_paths(panel, ranges, origin_periods)
            return ErrorDependence.from_error_paths(paths, self.horizon_spec.max_step)

    def make_path_sampler(self, index: ForecastIndex, path_count: int, seed: int) -> tuple[Array, PathSampler]:
        """Return the means [series, steps], and the sampler of the paths around them."""
        if (step_count := self.horizon_spec.max_step) > MAX_PATH_STEPS:
            raise LimitError(
                t"A horizon of {step_count:,} steps exceeds the limit of {MAX_PATH_STEPS:,} for paths and totals. "
                t"Fit with a lower {Argument('horizon')}.",
                parameter="horizon",
                value=step_count,
            )
        mean, *quantiles = self.predict(index, PATH_PROBABILITIES)
        return mean, PathSampler(
            quantiles=quantiles,
            persistent_fractions=self.model.compute_persistent_fractions(index),
            id_hashes=self.panel.id_hashes,
            dependence=self.dependence,
            path_count=path_count,
            seed=seed,
        )

    def _replace_series(self, panel: Panel, model: ForecastModel) -> Self:
        horizon_spec = self.horizon_spec.rebind_panel(panel)
        return replace(self, panel=panel, horizon_spec=horizon_spec, model=model)

    def apply_to_panel(self, panel: Panel) -> Self:
        """Return the state with the same shared parameters, for other series or a longer history."""
        with limit_blas_threads():
            return replace(self._replace_series(panel, self.model.apply_to_panel(panel)), archive=None)

    def select_series(self, series: Array) -> Self:
        """Return the state with the same forecasts for the sorted `series` only."""
        return self._replace_series(self.panel.select_series(series), self.model.select_series(series))

    def select_ids(self, ids: Iterable[object]) -> Self:
        """Return the state with the same forecasts for the series that have `ids` only."""
        return self.select_series(np.flatnonzero(self.horizon_spec.make_series_mask(ids)))

    def add_covariate_errors(self, archive: CovariateArchive) -> Self:
        """Return the state with its intervals widened by the errors of the covariate forecasts in `archive`."""
        with limit_blas_threads():
            return replace(self, model=self.model.add_covariate_errors(self.panel, archive), archive=archive)

    def drop_old_rows(self) -> Self:
        """Return the state with only the rows that forecasting and updating need."""
        dependence = self.dependence if self.horizon_spec.max_step <= MAX_PATH_STEPS else None
        panel = self.panel.select_recent(self.model.retained_length)
        return replace(self, panel=panel, stored_dependence=dependence, archive=None)

    def append_rows(self, table: UpdateTable, mode: UpdateMode, complete: bool) -> Self:
        """Return the state updated with the rows of `table`. See `Forecaster.update`."""
        previous = self if self.stored_dependence else self.drop_old_rows()
        options = MergeOptions(mode=mode, complete=complete, retained_length=self.model.retained_length)
        merged = merge_update(previous.panel, table, self.schema, options)
        panel = merged.panel
        if not merged.is_changed.any():
            return replace(self, panel=replace(self.panel, source_rows=panel.source_rows))
        validate_calendar_codes(panel)
        self.bounds.resolve_limits(panel)
        changes = SeriesChanges(
            new_indices=merged.old_indices, previous_ends=previous.panel.last_periods, is_changed=merged.is_changed
        )
        with limit_blas_threads():
            model = previous.model.update_series(panel, changes)
        return previous._replace_series(panel, model).drop_old_rows()
