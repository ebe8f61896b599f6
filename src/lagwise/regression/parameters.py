"""Validation of the scales and bounds that configure a regression or a feature map."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from lagwise.exceptions import Argument, ParameterError, format_values
from lagwise.numerics.arrays import Array


def validate_positive(parameter: str, value: Any) -> float:
    """Return `value`, the argument of `parameter`, as a positive finite float."""
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ParameterError(t"{Argument(parameter, value)} must be a positive number.")
    return float(value)


def validate_scales(parameter: str, value: Any, count: int, item_name: str, *, allow_zero: bool = False) -> Array:
    """Return `value` as a vector [count] of positive finite floats.

    Args:
        parameter: The name of the parameter.
        value: Its argument: one number, or `count` numbers.
        count: The length of the result.
        item_name: What each number applies to, for the error message.
        allow_zero: Whether 0 is valid.
    """
    sign = "non-negative" if allow_zero else "positive"
    message = t"{Argument(parameter, value)} must be one {sign} number, or {count} of them (one per {item_name})."
    try:
        scales = np.broadcast_to(np.asarray(value, dtype=np.float64), count)
    except (TypeError, ValueError) as error:
        raise ParameterError(message) from error
    if not (np.isfinite(scales) & (scales >= 0 if allow_zero else scales > 0)).all():
        raise ParameterError(message)
    return scales


def parse_bounds(bounds: Any, names: Sequence[str]) -> tuple[Array, Array] | None:
    """Return the lower and the upper bounds, each [coefficients], or None if no bound is finite.

    Args:
        bounds: None; `(lower, upper)`, each None, a number or one number per coefficient; or a mapping from the name
            or the index of a coefficient to `(lower, upper)`.
        names: The names of the coefficients.
    """
    if bounds is None:
        return None
    pairs = _index_bounds(bounds, names)
    lower = np.full(len(names), -np.inf)
    upper = np.full(len(names), np.inf)
    try:
        for index, (lower_bound, upper_bound) in pairs:
            lower[index] = _replace_none(lower_bound, -np.inf)
            upper[index] = _replace_none(upper_bound, np.inf)
    except (TypeError, ValueError) as error:
        raise ParameterError(
            t"{Argument('bounds', bounds)} is invalid. Pass (lower, upper), each None, a number or {len(names)} "
            t"numbers, or pass {{column: (lower, upper)}}."
        ) from error
    _validate_feasible(lower, upper, names)
    return (lower, upper) if np.isfinite(lower).any() or np.isfinite(upper).any() else None


def _index_bounds(bounds: Any, names: Sequence[str]) -> list[tuple[int | slice, Any]]:
    """Return each `(lower, upper)` pair in `bounds`, after the index or the slice of its coefficients."""
    if not isinstance(bounds, Mapping):
        return [(slice(None), bounds)]
    indices = {key: index for index, name in enumerate(names) for key in (name, index)}
    if unknown_keys := [key for key in bounds if key not in indices]:
        raise ParameterError(
            t"{Argument('bounds')} names {format_values(unknown_keys)}, which cannot be bounded. "
            t"Choose from {format_values(names)}.",
            value=unknown_keys[0],
        )
    return [(indices[key], pair) for key, pair in bounds.items()]


def _replace_none(values: Any, default: float) -> Array:
    """Return `values` as an object array, with `default` in place of each None."""
    items = np.asarray(values, dtype=object)
    is_none = np.equal(items, np.array(None))
    return np.where(is_none, default, items)


def _validate_feasible(lower: Array, upper: Array, names: Sequence[str]) -> None:
    """Raise `ParameterError` if no finite number is within the bounds of some coefficient."""
    infeasible_indices = np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))
    if len(infeasible_indices):
        index = int(infeasible_indices[0])
        raise ParameterError(
            f"No number is within the bounds ({lower[index]:g}, {upper[index]:g}) of {names[index]!r}. "
            "Put the lower bound first, and use None for no bound.",
            parameter="bounds",
            value=names[index],
        )
