"""Error metrics, for any grouping of a backtest's rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.data.arguments import name_quantile_columns
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan


@dataclass(frozen=True, kw_only=True)
class ScoredRows:
    """The actual values and the forecasts of a backtest."""

    y: Array
    forecasts: dict[str, Array]  # By model: [the mean, then the lower and upper bound of each level; rows].
    levels: list[float]
    error_scale: Array  # The series' in-sample MAE of seasonal naive before the cutoff.

    @cached_property
    def _losses(self) -> list[dict[str, Array]]:
        """For each model, the contribution of each row to each metric."""
        probabilities = np.array(list(name_quantile_columns(self.levels, ()).values()))
        error_scale = np.where(self.error_scale > 0, self.error_scale, np.nan)
        tables = []
        for forecast in self.forecasts.values():
            error = forecast[0] - self.y
            excess = self.y - forecast[1:]
            absolute_error = np.abs(error)
            table = {
                "mae": absolute_error,
                "rmse": error**2,
                "mase": divide_quietly(absolute_error, error_scale),
                "bias": error,
                "quantile_loss": (probabilities @ excess - excess.clip(-np.inf, 0).sum(0)) / len(excess),
            }
            is_covered = zip(self.levels, (excess[::2] >= 0) & (excess[1::2] <= 0), strict=True)
            tables.append(table | {f"coverage-{level:.12g}": 1.0 * mask for level, mask in is_covered})
        return tables

    def compute_scores(self, group: Array, window: Array) -> tuple[Array, dict[str, Array]]:
        """Return a row for each group and model: the group's number, and the columns.

        Each metric is computed within a window and then averaged over the group's windows. WAPE is over all its rows.
        """
        groups, group = _factorize_integers(group)
        cells, cell = _factorize_integers(window * len(groups) + group)
        cell_groups = cells % len(groups)
        cell_sizes = np.bincount(cell)
        group_sizes = np.bincount(cell_groups)
        volume = np.bincount(group, np.abs(self.y))
        tables = []
        for losses in self._losses:
            by_cell = {name: _average_groups(values, cell, cell_sizes) for name, values in losses.items()}
            by_cell["rmse"] = np.sqrt(by_cell["rmse"])
            table = {name: _average_groups(values, cell_groups, group_sizes) for name, values in by_cell.items()}
            wape = divide_quietly(np.bincount(group, losses["mae"]), np.where(volume > 0, volume, np.nan))
            tables.append({"mae": table["mae"], "rmse": table["rmse"], "wape": wape} | table)
        columns = {name: np.stack([table[name] for table in tables], 1).ravel() for name in tables[0]}
        return np.repeat(groups, len(tables)), {"model": np.tile(list(self.forecasts), len(groups)), **columns}


def _average_groups(values: Array, group: Array, sizes: Array) -> Array:
    """Return the mean of `values` in each group, skipping NaN. `sizes` is the number of values in each."""
    if (is_missing := np.isnan(values)).any():
        values = fill_nan(values)
        sizes = np.bincount(group, ~is_missing)
    return divide_quietly(np.bincount(group, values), sizes)


def _factorize_integers(values: Array) -> tuple[Array, Array]:
    """Return the distinct `values`, which are small non-negative integers, and the index of each value among them."""
    is_present = np.bincount(values) > 0
    return np.flatnonzero(is_present), (is_present.cumsum() - 1)[values]
