"""A pandas or polars result as NumPy arrays that can be sliced by series."""

from dataclasses import dataclass

import narwhals as nw
import numpy as np

from lagwise.data.frames import Frame
from lagwise.data.keys import read_ids
from lagwise.data.panel import Panel
from lagwise.numerics.arrays import Array


@dataclass(frozen=True)
class ResultTable:
    """The rows of a result, sorted by series index. Every array has the shape [rows]."""

    series_indices: Array  # Indices into the panel's series, or -1 for an id that the panel does not contain.
    timestamps: Array  # Zeros if the result has no time column.
    columns: dict[str, Array]  # Every column except the keys.

    @classmethod
    def from_frame(cls, frame: Frame, panel: Panel, *, has_ids: bool = True, has_times: bool = True) -> ResultTable:
        """Convert a result of the model that was fitted to `panel`.

        Args:
            frame: A pandas or polars DataFrame.
            panel: The history, which defines the key columns and the series indices.
            has_ids: Whether `frame` has the id columns. If False, every series index is 0.
            has_times: Whether `frame` has the time column.
        """
        table = nw.from_native(frame, eager_only=True)
        key_schema = panel.key_schema
        series_indices, timestamps = np.zeros((2, len(table)), np.int64)
        if has_ids and len(table):
            codes, labels = read_ids(table, key_schema.id_cols, "result")
            index_by_label = {label: index for index, label in enumerate(panel.labels)}
            series_indices = np.array([index_by_label.get(label, -1) for label in labels])[codes]
        if has_times and len(table):
            timestamps = key_schema.read_timestamps(table, series_indices, "result")
        key_columns = [*key_schema.id_cols] * has_ids + [key_schema.time_col] * has_times
        columns = {name: table.get_column(name).to_numpy() for name in table.columns if name not in key_columns}
        result = cls(series_indices=series_indices, timestamps=timestamps, columns=columns)
        is_sorted = (np.diff(series_indices) >= 0).all()
        return result if is_sorted else result.select_rows(np.argsort(series_indices, kind="stable"))

    def __len__(self) -> int:
        return len(self.series_indices)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def select_rows(self, rows: Array | slice) -> ResultTable:
        """Return the rows that an index array, a Boolean mask or a slice selects."""
        return ResultTable(
            series_indices=self.series_indices[rows],
            timestamps=self.timestamps[rows],
            columns={name: column[rows] for name, column in self.columns.items()},
        )

    def select_series(self, series_index: int) -> ResultTable:
        """Return the rows of one series."""
        start = self.series_indices.searchsorted(series_index)
        stop = self.series_indices.searchsorted(series_index + 1)
        return self.select_rows(slice(start, stop))

    def sum_by_timestamp(self, names: list[str]) -> ResultTable:
        """Return the columns in `names` summed over the series, with one row per timestamp in ascending order."""
        timestamps, timestamp_indices = np.unique(self.timestamps, return_inverse=True)
        return ResultTable(
            series_indices=np.zeros_like(timestamps),
            timestamps=timestamps,
            columns={name: np.bincount(timestamp_indices, self[name], len(timestamps)) for name in names},
        )

    def scatter_by_series(self, name: str, series_count: int) -> Array:
        """Return column `name`, which has at most one row per series, as [series_count] with NaN for absent series."""
        values = np.full(series_count, np.nan)
        row_mask = self.series_indices >= 0
        values[self.series_indices[row_mask]] = self[name][row_mask]
        return values
