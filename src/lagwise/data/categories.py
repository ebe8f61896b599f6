"""Categorical covariates, which are stored as float codes that index a list of levels."""

import numpy as np

from lagwise.data import frames
from lagwise.data.frames import Column
from lagwise.exceptions import DataError, emit_warning, format_values
from lagwise.numerics.arrays import Array, fill_nan

UNSEEN_CATEGORY = -1.0  # The code of a level that is not in the history.
NAN_CODE = -2  # Represents NaN while codes are integers.


def encode_covariate(column: Column) -> tuple[Array, list[str] | None]:
    """Return a history's covariate as [rows] floats, and its levels; None if it is numeric. Null becomes NaN."""
    if not frames.is_category(column):
        return frames.to_float_array(column), None
    codes, levels = frames.encode_column(column)
    return np.where(codes < 0, np.nan, codes).astype(np.float32), levels


def read_covariate(column: Column, levels: list[str] | None, table_name: str) -> Array:
    """Return a covariate of a future table or an archive as [rows] floats.

    Args:
        column: The covariate.
        levels: Its levels in the history, or None if it is numeric. Null and other levels become `UNSEEN_CATEGORY`.
        table_name: The table's name in messages.
    """
    parameter = frames.TABLE_PARAMETERS.get(table_name)
    if levels is None:
        return frames.to_float_array(column, parameter)
    codes, column_levels = frames.encode_column(column)
    history_levels = set(levels)
    if unseen_levels := [level for level in column_levels if level not in history_levels]:
        emit_warning(
            f"{column.name!r} has {format_values(unseen_levels)} in the {table_name} but not in the history. "
            "An unseen level has no effect.",
            parameter=parameter,
            value=column.name,
        )
    return _translate_codes(codes, column_levels, levels, np.float64)


def align_category_levels(
    covariates: dict[str, Array], levels: dict[str, list[str]], fitted_levels: dict[str, list[str]]
) -> dict[str, list[str]]:
    """Return the `levels` of a table for the categories of a fit. A column that is all null has any type."""
    for name in levels.keys() ^ fitted_levels.keys():
        if not np.isnan(covariates[name]).all():
            raise DataError(
                f"{name!r} is text in one table and numeric in the other. Convert it to the fitted type.",
                parameter="df",
                value=name,
            )
    return {name: levels.get(name, []) for name in fitted_levels}


def recode_categories(
    covariates: dict[str, Array], old_levels: dict[str, list[str]], new_levels: dict[str, list[str]]
) -> dict[str, Array]:
    """Return `covariates` with each category's codes translated from `old_levels` to `new_levels`. Shapes are kept."""
    recoded = dict(covariates)
    for name, values in covariates.items():
        if old_levels.get(name) != new_levels.get(name):
            codes = fill_nan(values, NAN_CODE).astype(np.int64)
            recoded[name] = _translate_codes(codes, old_levels[name], new_levels[name], np.float32)
    return recoded


def _translate_codes(codes: Array, old_levels: list[str], new_levels: list[str], dtype: type[np.floating]) -> Array:
    """Return integer `codes` into `old_levels` as float codes into `new_levels`, with the same shape.

    The code -1, and a level that is not in `new_levels`, become `UNSEEN_CATEGORY`. `NAN_CODE` becomes NaN.
    """
    code_by_level = {level: code for code, level in enumerate(new_levels)}
    new_codes = [code_by_level.get(level, UNSEEN_CATEGORY) for level in old_levels]
    return np.array([*new_codes, np.nan, UNSEEN_CATEGORY], dtype)[codes]
