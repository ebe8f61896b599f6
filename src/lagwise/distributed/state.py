"""The fit of a partitioned history. A forecast fits the local regression in each partition, and keeps nothing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import polars as pl

from lagwise.data import frames
from lagwise.data.history import read_panel
from lagwise.data.keys import read_ids
from lagwise.data.panel import Panel, PanelStatistics
from lagwise.data.roles import ColumnRoles
from lagwise.data.schema import InputSchema
from lagwise.data.time_grid import TimeGrid
from lagwise.distributed.protocols import Partitions
from lagwise.exceptions import DataError, UnsupportedOperationError, emit_warning, format_values
from lagwise.models.state import ForecastRequest, ForecastResult, LocalState

type Operation = Callable[[LocalState, ForecastRequest], ForecastResult]


@dataclass(frozen=True, kw_only=True)
class PartitionReader:
    """Reads a partition as the whole history would have been read."""

    schema: InputSchema
    roles: ColumnRoles
    time_grid: TimeGrid
    categories: dict[str, list[str]]
    end_timestamp: int
    statistics: PanelStatistics | None = None

    def read_partition(self, partition: pl.DataFrame) -> Panel:
        """Return the panel of `partition`."""
        panel = read_panel(partition, self.schema, self.roles, self.time_grid).recode_categories(self.categories)
        return replace(panel, end_timestamp=self.end_timestamp, global_statistics=self.statistics)


@dataclass(frozen=True, kw_only=True)
class PartitionedState:
    """The shared parameters of a partitioned history. `FittedState` documents the methods."""

    partitions: Partitions
    reader: PartitionReader
    sample_state: LocalState  # Fitted to the training sample.

    @property
    def schema(self) -> InputSchema:
        return self.reader.schema

    @property
    def skipped(self) -> dict[str, str]:
        return {}  # Each partition names its own in a warning.

    def get_local_state(self) -> NoReturn:
        raise UnsupportedOperationError(
            "A model of a partitioned history supports only predict, explain, make_future_frame and summary. "
            "For the other methods, fit a model to some of the series in memory."
        )

    def describe_fit(self, holidays: str) -> tuple[dict[str, str], tuple[str, ...]]:
        facts, unused_columns = self.sample_state.describe_fit(holidays)
        return {"Scope": "The training sample of a partitioned history", **facts}, unused_columns

    def predict_frame(self, request: ForecastRequest, quantile_columns: dict[str, float]) -> ForecastResult:
        operation = partial(LocalState.predict_frame, quantile_columns=quantile_columns)
        return self._forecast_partitions(operation, request, ["yhat", *quantile_columns])

    def explain_frame(self, request: ForecastRequest) -> ForecastResult:
        state = self._make_template_state()
        index = state.horizon_spec.make_index_after(state.horizon_spec.origin_timestamps)
        index.covariates.update({name: np.full(index.timestamps.shape, np.nan) for name in state.horizon_spec.known})
        with warnings.catch_warnings(action="ignore"):
            columns = list(dict.fromkeys([*state.explain(index), *state.model.optional_causes]))
        return self._forecast_partitions(LocalState.explain_frame, request, columns)

    def make_future_frame(self, horizon: int | str | None) -> Any:
        spec = self._make_template_state().horizon_spec
        spec.make_future_frame(horizon)  # Rejects an invalid horizon on the driver.
        reader = self.reader

        def make_partition_keys(history: pl.DataFrame, _: pl.DataFrame | None) -> pl.DataFrame:
            return spec.rebind_panel(reader.read_partition(history)).make_future_frame(horizon)

        return self.partitions.map_to_frame(make_partition_keys, None, [])

    def _make_template_state(self) -> LocalState:
        """Return the shared parameters with one series, which is the least that can be sent to a partition."""
        return self.sample_state.select_series(np.arange(1))

    def _forecast_partitions(
        self, operation: Operation, request: ForecastRequest, columns: list[str]
    ) -> ForecastResult:
        state = self._make_template_state()
        state.make_future_frame(request.horizon)  # Rejects an invalid horizon on the driver.
        if request.future is None and state.horizon_spec.known:
            state.resolve_index(request)  # Rejects the missing future table on the driver.
        function = partial(_forecast_partition, self.reader, state, operation, replace(request, future=None), columns)
        return ForecastResult(frame=self.partitions.map_to_frame(function, request.future, columns), skipped={})


def _forecast_partition(
    reader: PartitionReader,
    state: LocalState,
    operation: Operation,
    request: ForecastRequest,
    columns: list[str],
    history: pl.DataFrame,
    future: pl.DataFrame | None,
) -> pl.DataFrame:
    """Return the keys and `columns` of `operation` on one partition."""
    keys = state.panel.key_schema
    if request.skip and (history.is_empty() or (future is not None and future.is_empty())):
        _, labels = read_ids(frames.to_table(future if history.is_empty() else history, "table"), keys.id_cols, "table")
        emit_warning(
            f"Skipped {len(labels):,} series (not in both the history and the future table): "
            f"{format_values(labels, 50)}."
        )
        return keys.make_keyed_frame(np.arange(0), np.arange(0), dict.fromkeys(columns, np.empty(0)))
    if history.is_empty():
        ids = None if future is None else future.select(keys.id_cols).row(0)
        raise DataError(
            f"The future table has {keys.id_name} {ids}, which is not in the history. Remove it.",
            parameter="future",
            value=ids,
        )
    result = operation(state.apply_to_panel(reader.read_partition(history)), replace(request, future=future)).frame
    missing = (pl.lit(0.0).alias(name) for name in columns if name not in result.columns)
    return result.with_columns(missing).select(*keys.id_cols, keys.time_col, *columns)
