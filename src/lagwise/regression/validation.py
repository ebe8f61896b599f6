"""Validation of the arrays that a regression takes. Errors name the row, counted from 1.

`best_fit_line` uses this module, so it must not import scikit-learn.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from lagwise.exceptions import DataError, Message, format_remainder
from lagwise.numerics.arrays import Array


def validate_finite(values: Any, parameter: str, column_names: Sequence[str] | None = None) -> None:
    """Raise `DataError` if `values`, a vector or a dense or sparse matrix, contains NaN or infinity."""
    stored_values = values.data if sparse.issparse(values) else values
    if np.isfinite(stored_values).all():
        return
    indices, value = _find_non_finite(values)
    location = f"row {indices[0][0] + 1}"
    if len(indices) > 1:
        column_index = int(indices[1][0])
        location += f", column {column_index + 1 if column_names is None else repr(column_names[column_index])}"
    remainder = format_remainder(len(np.unique(indices[0])))
    raise DataError(
        f"{parameter} is {'NaN' if np.isnan(value) else value} in {location}{remainder}. "
        "Remove those rows, or replace the values with finite numbers.",
        parameter=parameter,
        value=value,
    )


def validate_rows(invalid_mask: NDArray[np.bool_], values: Array, parameter: str, fix: Message) -> None:
    """Raise `DataError` for the first of `values` [rows] that `invalid_mask` selects. `fix` ends the message."""
    invalid_indices = np.flatnonzero(invalid_mask)
    if len(invalid_indices):
        index = invalid_indices[0]
        raise DataError(
            t"{parameter} is {values[index]:g} in row {index + 1}{format_remainder(len(invalid_indices))}. {fix}",
            parameter=parameter,
            value=float(values[index]),
        )


def convert_to_floats(values: ArrayLike, parameter: str, column_name: object = None) -> Array:
    """Return `values` as a float64 array, with NaN for masked values.

    `column_name` is for the error message, if `values` is one column of the argument of `parameter`.
    """
    subject = parameter if column_name is None else f"Column {column_name!r} of {parameter}"
    if np.ma.is_masked(values):
        values = np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
    if np.asarray(values).dtype.kind in "mM":
        raise DataError(
            f"{subject} contains dates or durations. Convert them to numbers in one unit, such as days.",
            parameter=parameter,
            value=column_name,
        )
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        row_number, value = _find_non_numeric(values)
        detail = "" if row_number is None else f", but row {row_number} is {value!r}"
        raise DataError(
            f"{subject} must contain numbers{detail}. Convert or remove the non-numeric values.",
            parameter=parameter,
            value=value,
        ) from error


def validate_vector(
    values: ArrayLike, parameter: str, row_count: int | None = None, reference_parameter: str = "X"
) -> Array:
    """Return `values` as a vector [rows] of finite floats.

    Args:
        values: The argument to validate.
        parameter: The name of its parameter.
        row_count: The required length, or None to accept any length.
        reference_parameter: The name of the parameter whose argument has `row_count` rows.
    """
    vector = convert_to_floats(values, parameter)
    if vector.ndim != 1:
        raise DataError(f"{parameter} has shape {vector.shape}. Pass one number per row.", parameter=parameter)
    if row_count is not None:
        _validate_length(len(vector), parameter, row_count, reference_parameter)
    validate_finite(vector, parameter)
    return vector


def validate_sample_weight(sample_weight: ArrayLike, row_count: int) -> Array:
    """Return the weights [row_count], which are non-negative and not all 0. A scalar applies to every row."""
    parameter = "sample_weight"
    weights = validate_vector(_broadcast_scalar(sample_weight, row_count), parameter, row_count)
    validate_rows(weights < 0, weights, parameter, "Weights cannot be negative. Use 0 to exclude a row.")
    if not weights.any():
        raise DataError(f"{parameter} is zero in every row. At least one weight must be positive.", parameter=parameter)
    return weights


def validate_sigma(sigma: ArrayLike, row_count: int, reference_parameter: str = "X") -> Array:
    """Return the uncertainties [row_count], which are positive. A scalar applies to every row."""
    values = validate_vector(_broadcast_scalar(sigma, row_count), "sigma", row_count, reference_parameter)
    validate_rows(values <= 0, values, "sigma", "An uncertainty must be positive.")
    return values


def _validate_length(length: int, parameter: str, row_count: int, reference_parameter: str) -> None:
    """Raise `DataError` unless `length` equals `row_count`, the length of the argument of `reference_parameter`."""
    if length != row_count:
        shorter_parameter = parameter if length < row_count else reference_parameter
        raise DataError(
            f"{parameter} has {length:,} rows but {reference_parameter} has {row_count:,}, so row "
            f"{min(length, row_count) + 1} has no {shorter_parameter}. Pass the same rows in both.",
            parameter=parameter,
        )


def _broadcast_scalar(values: ArrayLike, row_count: int) -> ArrayLike:
    """Return a scalar repeated `row_count` times, or any other `values` unchanged."""
    return np.full(row_count, values) if np.isscalar(values) else values


def _find_non_finite(values: Any) -> tuple[tuple[Array, ...], float]:
    """Return the indices of the non-finite `values`, one array per axis in row-major order, and the first value."""
    if sparse.issparse(values):
        entries = values.tocsr().tocoo()
        invalid_mask = ~np.isfinite(entries.data)
        return (entries.row[invalid_mask], entries.col[invalid_mask]), float(entries.data[invalid_mask][0])
    invalid_mask = ~np.isfinite(values)
    return np.nonzero(invalid_mask), float(values[invalid_mask][0])


def _find_non_numeric(values: Any) -> tuple[int | None, Any]:
    """Return the row number and the value of the first item that `float` rejects, or `(None, None)`."""
    items = np.atleast_1d(np.asarray(values, dtype=object))
    for row_number, value in enumerate(items, 1):
        try:
            float(value)
        except TypeError, ValueError:
            return row_number, value
    return None, None
