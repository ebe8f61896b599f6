"""The rows to forecast, with their covariates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import narwhals as nw
import numpy as np

from lagwise.data.frames import Frame
from lagwise.data.keys import KeySchema
from lagwise.numerics.arrays import Array


@dataclass(frozen=True)
class ForecastIndex:
    """The keys and the covariates of a forecast, as [series, steps] arrays.

    Attributes:
        timestamps: The timestamp of each step.
        periods: The period of each step.
        row_mask: Whether a step is in the result. It is False for a skipped series, and for padding: a DST transition
            or closed periods can give series different numbers of rows.
        covariates: The values of each known column.
        skipped: The reason for each series that gets no forecast, by label.
        is_historical: Whether `covariates` come from a history, in which a sentinel is missing and not an error.
    """

    timestamps: Array
    periods: Array
    row_mask: Array
    covariates: dict[str, Array] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    is_historical: bool = False

    @property
    def row_keys(self) -> tuple[Array, Array]:
        """The [rows] series indices and the [rows] timestamps of the steps in `row_mask`."""
        series = np.repeat(np.arange(len(self.timestamps)), self.row_mask.sum(1))
        return series, self.timestamps[self.row_mask]

    def evaluate_steps[Key](self, evaluate: Callable[[ForecastIndex], dict[Key, Array]]) -> dict[Key, Array]:
        """Return the [series, steps] arrays of `evaluate`, which reads each period's covariates from its last step.

        At the end of DST two steps share a period. If their covariates differ, each is evaluated with its own.
        """
        results = evaluate(self)
        if not self.covariates or (np.diff(self.periods) > 0)[self.row_mask[:, 1:]].all():
            return results
        keys = self.periods + (np.arange(len(self.periods))[:, None] << 40)
        _, first_cells, key_indices = np.unique(keys, return_index=True, return_inverse=True)
        first_cells = first_cells[key_indices]
        is_first = first_cells == np.arange(keys.size).reshape(keys.shape)
        covariates = {name: values.take(first_cells) for name, values in self.covariates.items()}
        first_results = evaluate(replace(self, covariates=covariates))
        is_earlier = is_first & np.isin(first_cells, first_cells[~is_first & self.row_mask])
        return {key: np.where(is_earlier, first_results[key], values) for key, values in results.items()}

    def skip_series(self, series_mask: Array, labels: list[str], reason: str) -> None:
        """Remove the series in the [series] `series_mask` from `row_mask`, and record `reason` under their `labels`."""
        self.row_mask[series_mask] = False
        self.skipped.update({labels[series]: reason for series in np.flatnonzero(series_mask)})

    def to_frame(self, key_schema: KeySchema, columns: dict[str, Array]) -> Frame:
        """Return a frame of the caller's library with the keys, then the [series, steps] `columns`."""
        series, timestamps = self.row_keys
        row_values = {name: values[self.row_mask] for name, values in columns.items()}
        return key_schema.make_keyed_frame(series, timestamps, row_values)

    def to_path_frame(self, key_schema: KeySchema, chunks: Iterable[tuple[Array, Array]], path_count: int) -> Frame:
        """Return a frame of the caller's library with the keys, then one column per sample path.

        Args:
            key_schema: The caller's keys.
            chunks: Pairs of [n] series indices and their [n, steps, path_count] paths, in series order.
            path_count: The number of paths.
        """
        key_table = nw.from_native(self.to_frame(key_schema, {}), eager_only=True)
        values = np.empty((path_count, len(key_table)))
        row_offset = 0
        for series, paths in chunks:
            row_mask = self.row_mask[series]
            rows = paths.reshape(-1, path_count) if row_mask.all() else paths[row_mask]
            values[:, row_offset : row_offset + len(rows)] = rows.T
            row_offset += len(rows)
        names = [f"path-{index + 1}" for index in range(path_count)]
        path_table = nw.from_numpy(values.T, names, backend=key_schema.backend)  # type: ignore[arg-type]
        return nw.concat([key_table, path_table], how="horizontal").to_native()
