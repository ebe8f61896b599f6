"""Covariates as they were known at past cutoffs, such as archived weather forecasts."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.data import frames
from lagwise.data.categories import read_covariate, recode_categories
from lagwise.data.frames import ARCHIVE, Frame, Table
from lagwise.data.keys import read_ids
from lagwise.data.panel import Panel
from lagwise.exceptions import DataError, format_values
from lagwise.numerics.arrays import Array


@dataclass(frozen=True)
class CovariateArchive:
    """The rows of an archive, sorted by cutoff."""

    cutoff: Array  # [rows]: the period in which the values were issued.
    period: Array  # [rows]: the period to which they apply.
    series: Array  # [rows]: an index into `labels`.
    labels: list[str] | None  # None if every row applies to all series.
    values: dict[str, Array]  # [rows] for each covariate.

    def recode_categories(self, old_levels: dict[str, list[str]], new_levels: dict[str, list[str]]) -> CovariateArchive:
        """Return the archive with its category codes translated from `old_levels` to `new_levels`."""
        return replace(self, values=recode_categories(self.values, old_levels, new_levels))

    def get_issued_values(self, cutoff: int, labels: Array, periods: Array) -> dict[str, Array]:
        """Return each covariate's latest values that were issued at or before the period `cutoff`.

        Args:
            cutoff: The last period whose issues are visible.
            labels: [series] labels.
            periods: [series, steps] periods after `cutoff`.

        Returns:
            [series, steps] values by covariate, with NaN where none was issued.
        """
        index_by_label = {label: index for index, label in enumerate(self.labels or ())}
        series = np.array([index_by_label.get(label, -1) if index_by_label else 0 for label in labels])
        rows = np.flatnonzero((self.cutoff <= cutoff) & (self.period > cutoff) & (self.period <= periods.max()))
        stride = int(periods.max()) - cutoff + 1
        requested_keys = series[:, None] * stride + periods - cutoff
        issued_values = {}
        for name, values in self.values.items():
            valid_rows = rows[~np.isnan(values[rows])][::-1]  # Latest first, as `unique` keeps the first occurrence.
            row_keys = self.series[valid_rows].astype(np.int64) * stride + self.period[valid_rows] - cutoff
            keys, latest_indices = np.unique(row_keys, return_index=True)
            indices = np.searchsorted(keys, requested_keys)
            is_issued = np.r_[keys, 0][indices] == requested_keys
            latest_values = np.r_[values[valid_rows[latest_indices]], np.nan]
            issued_values[name] = np.where(is_issued, latest_values[indices], np.nan)
        return issued_values


def read_archive(frame: Frame, panel: Panel, known: tuple[str, ...]) -> CovariateArchive:
    """Validate a table with `cutoff`, the time column of `panel`, optionally its ids, and some `known` columns."""
    key_schema = panel.key_schema
    table = frames.to_table(frame, ARCHIVE)
    names = [name for name in known if name in table.columns]
    if not names:
        raise DataError(
            f"The archive has none of the known columns ({format_values(known) or 'there are none'}). Add one.",
            parameter="archive",
        )
    has_ids = bool(key_schema.ids) and set(key_schema.id_cols) <= set(table.columns)
    series, labels = read_ids(table, key_schema.id_cols if has_ids else (), ARCHIVE)
    cutoffs = _read_periods(table, "cutoff", panel)
    periods = _read_periods(table, key_schema.time_col, panel)
    order = np.argsort(cutoffs, kind="stable")
    values = {name: read_covariate(table.get_column(name), panel.categories.get(name), ARCHIVE) for name in names}
    return CovariateArchive(
        cutoff=cutoffs[order],
        period=periods[order],
        series=series[order],
        labels=labels if has_ids else None,
        values={name: column[order] for name, column in values.items()},
    )


def _read_periods(table: Table, time_col: str, panel: Panel) -> Array:
    """Return the column `time_col` as [rows] periods on the grid of `panel`."""
    # Each row is read as its own series, because a time that repeats across cutoffs is not a DST transition.
    series = np.arange(len(table))
    timestamps = replace(panel.key_schema, time_col=time_col).read_timestamps(table, series, ARCHIVE)
    return panel.time_grid.to_periods(timestamps)
