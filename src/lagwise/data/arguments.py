"""Validation and normalization of the arguments that users pass."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from lagwise.data.durations import parse_duration
from lagwise.exceptions import Argument, DataError, ParameterError

MAX_HORIZON = 100_000


def validate_horizon(horizon: Any) -> int | str:
    """Return `horizon` as a period count from 1 to `MAX_HORIZON`, or unchanged if it is a duration string."""
    if isinstance(horizon, str) and not horizon.strip().lstrip("-").isdecimal():
        parse_duration(horizon, "horizon")
        return horizon
    if isinstance(horizon, bool) or not isinstance(horizon, Integral | str) or not 1 <= int(horizon) <= MAX_HORIZON:
        raise ParameterError(
            t"{Argument('horizon', horizon)} must be an integer number of periods from 1 to {MAX_HORIZON:,}, "
            t"or a duration such as '36h'."
        )
    return int(horizon)


def name_quantile_columns(level: Iterable[float], quantiles: Iterable[float]) -> dict[str, float]:
    """Return the name and the probability of each result column for the interval levels and the quantiles."""
    columns: dict[str, float] = {}
    for percentage in validate_open_interval(level, "level", 1, 100, "a percentage, such as 80"):
        columns[f"yhat-lo-{percentage:.12g}"] = (100 - percentage) / 200
        columns[f"yhat-hi-{percentage:.12g}"] = (100 + percentage) / 200
    for probability in validate_open_interval(quantiles, "quantiles", 0, 1, "a probability, such as 0.9"):
        columns[f"yhat-q-{100 * probability:.12g}"] = probability
    return columns


def compute_upper_quantile(level: Any) -> float:
    """Return the probability of the upper end of the central interval of `level` percent."""
    return 0.5 + validate_open_interval([level], "level", 1, 100, "one percentage, such as 95")[0] / 200


def validate_target_name(target_col: str, result_columns: Iterable[str]) -> None:
    """Raise `DataError` if `target_col` is also the name of one of the other `result_columns`."""
    if target_col in result_columns:
        raise DataError(
            f"The target column {target_col!r} has the name of a result column. Rename the target column.",
            parameter="target_col",
            value=target_col,
        )


def to_list(value: Any) -> list[Any]:
    """Return None, a scalar or an iterable as a list. A string is a scalar."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def validate_open_interval(
    values: Any, parameter: str, lower_bound: int, upper_bound: int, description: str
) -> list[float]:
    """Return `values` as a list of floats that are strictly between the bounds.

    Args:
        values: None, a number or an iterable of numbers.
        parameter: The parameter that an error names.
        lower_bound: The exclusive minimum.
        upper_bound: The exclusive maximum.
        description: A description of a valid value, for the error message.
    """
    items = to_list(values)
    for item in items:
        if not isinstance(item, Real) or not lower_bound < float(item) < upper_bound:
            raise ParameterError(
                t"{Argument(parameter)} contains {item!r}. Each value must be above {lower_bound} and below "
                t"{upper_bound}: {description}.",
                value=item,
            )
    return [float(item) for item in items]


def validate_step(step: Any, horizon: int) -> int:
    """Return `step` as an integer from 1 to `horizon`."""
    if not isinstance(step, Integral) or not 1 <= int(step) <= horizon:
        raise ParameterError(t"{Argument('step', step)} must be an integer from 1 to {horizon}.")
    return int(step)


def validate_integer(parameter: str, value: Any, min_value: int) -> int:
    """Return `value` as an integer of at least `min_value`. Errors name `parameter`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < min_value:
        raise ParameterError(t"{Argument(parameter, value)} must be an integer of at least {min_value}.")
    return int(value)


def validate_optional_integer(value: Any, parameter: str, default: int = 0, min_value: int = 1) -> int:
    """Return `default` if `value` is None, and otherwise `value` as an integer whose minimum is `min_value`."""
    return default if value is None else validate_integer(parameter, value, min_value)
