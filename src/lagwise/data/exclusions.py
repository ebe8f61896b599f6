"""Sample weights, and the rows that are excluded from training, such as stock-outs, faults and lockdowns."""

from dataclasses import replace

import numpy as np

from lagwise.data import frames
from lagwise.data.frames import Table
from lagwise.data.panel import Panel
from lagwise.data.schema import InputSchema
from lagwise.data.time_grid import TimeGrid
from lagwise.data.time_ranges import parse_time_range, to_period_ranges
from lagwise.exceptions import Argument, DataError, format_values
from lagwise.numerics.arrays import Array, fill_nan

# Weights and flags are stored among the covariates while rows are sorted and aggregated. No column has these names.
WEIGHT_KEY = "\0weight"
FLAG_KEY = "\0excluded"


def read_exclusion_columns(table: Table, schema: InputSchema) -> dict[str, Array]:
    """Return the [rows] weights under `WEIGHT_KEY` and flags under `FLAG_KEY`, for the columns that `schema` names."""
    columns = {}
    for key, name, parameter in ((WEIGHT_KEY, schema.weight_col, "weight_col"), (FLAG_KEY, schema.flag_col, "exclude")):
        if name is not None:
            fix = t"Add it, or correct the fit's {Argument(parameter)}."
            column = frames.get_column(table, name, frames.HISTORY, fix, parameter)
            columns[key] = frames.to_float_array(column)
            frames.validate_rows(columns[key] < 0, column, t"{Argument(parameter)} requires values of at least 0.")
    return columns


def apply_exclusions(panel: Panel, schema: InputSchema) -> Panel:
    """Return `panel` with normalized weights, and with NaN targets in the excluded rows.

    The excluded rows are kept, so that no series' origin moves.
    """
    covariates = dict(panel.covariates)
    weights = covariates.pop(WEIGHT_KEY, None)
    flags = covariates.pop(FLAG_KEY, None)
    if weights is None and flags is None and not schema.excluded_ranges:
        return panel
    excluded_mask = find_excluded_rows(panel.period, weights, flags, schema, panel.time_grid)
    _validate_remaining_rows(panel, excluded_mask, "weight_col" if schema.exclude is None else "exclude")
    panel = replace(panel, y=np.where(excluded_mask, np.nan, panel.y), covariates=covariates)
    if weights is None:
        return panel
    weights = fill_nan(weights, 1)
    scale = float(weights[~excluded_mask].mean())
    is_uniform = np.ptp(weights[~excluded_mask]) == 0
    return replace(panel, weights=None if is_uniform else (weights / scale).astype(np.float32), weight_scale=scale)


def find_excluded_rows(
    periods: Array, weights: Array | None, flags: Array | None, schema: InputSchema, time_grid: TimeGrid
) -> Array:
    """Return whether each row is flagged, has a weight of zero, or has its period in an excluded range."""
    excluded_mask = np.zeros(len(periods), bool) if flags is None else flags > 0
    if weights is not None:
        excluded_mask |= weights == 0
    for time_range in schema.excluded_ranges:
        endpoints = np.array(parse_time_range(time_grid, time_range, "exclude"))[:, None]
        first_period, last_period = to_period_ranges(time_grid, *endpoints)
        excluded_mask |= (periods >= first_period) & (periods <= last_period)
    return excluded_mask


def _validate_remaining_rows(panel: Panel, excluded_mask: Array, parameter: str) -> None:
    """Raise `DataError` if the [rows] `excluded_mask` covers all rows, or all rows of a series that has no group."""
    if excluded_mask.all():
        raise DataError(
            t"{Argument('exclude')} and {Argument('weight_col')} exclude every row. A row is excluded if its flag is "
            t"set or its weight is 0.",
            parameter=parameter,
        )
    if panel.group_columns:
        return
    excluded_labels = panel.label_array[np.logical_and.reduceat(excluded_mask, panel.row_offsets[:-1])]
    if len(excluded_labels):
        raise DataError(
            t"Every row of {panel.key_schema.id_name} {format_values(excluded_labels)} is excluded. Remove such "
            t"series, or pool them with a group using {Argument('static')}.",
            parameter=parameter,
            value=excluded_labels[0],
        )
