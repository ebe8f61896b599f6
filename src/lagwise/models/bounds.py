"""`bounds=`: the signs of covariate effects, and the limits of the target."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from lagwise.data import frames
from lagwise.data.panel import Panel
from lagwise.exceptions import Argument, DataError, ParameterError, format_values
from lagwise.models.common.error_quantiles import compute_normal_weights
from lagwise.models.common.paths import PATH_SCORES
from lagwise.numerics.arrays import Array, fill_nan

# A mean that is computed from integer quantiles may have this relative error, which must not move the exact mean.
INTEGER_MEAN_TOLERANCE = 0.02

type Bound = float | str | None  # A number, the name of a column, or unbounded.


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """The validated argument."""

    signs: dict[str, int]
    limits: dict[str, tuple[Bound, Bound]]  # By the name of the target, which only `fit` can validate.

    @classmethod
    def from_argument(cls, bounds: Any, known: tuple[str, ...]) -> Self:
        """Return the parsed `bounds`, in which the `known` covariates may have a sign."""
        if not isinstance(bounds, Mapping | None):
            raise ParameterError(
                t"{Argument('bounds', bounds)} is invalid. Pass (lower, upper) by column: {{'price': (None, 0)}}."
            )
        signs = {}
        limits = {}
        for name, pair in (bounds or {}).items():
            lower, upper = _parse_pair(name, pair)
            if name not in known:
                limits[name] = (lower, upper)
            elif (lower, upper) in ((None, 0), (0, None)):
                signs[name] = 1 if upper is None else -1
            elif (lower, upper) != (None, None):
                raise ParameterError(
                    t"{Argument('bounds')} fixes only the sign of the effect of {name!r}. Pass (None, 0) or (0, None).",
                    value=name,
                )
        return cls(signs=signs, limits=limits)

    @property
    def limit_columns(self) -> tuple[str, ...]:
        """The columns that hold each series' own limit."""
        return tuple(bound for pair in self.limits.values() for bound in pair if isinstance(bound, str))

    def resolve_limits(self, panel: Panel) -> Array | None:
        """Return [2, series, 1]: the lowest and the highest value of the target; None if it has no limits."""
        target = panel.key_schema.target_col
        if unknown := [name for name in self.limits if name != target]:
            raise ParameterError(
                t"{Argument('bounds')} names {format_values(unknown)}, which is neither the target, {target!r}, "
                t"nor in {Argument('known')}.",
                value=unknown[0],
            )
        if not self.limits:
            return None
        limits = np.empty((2, len(panel.labels), 1))
        for side, bound, unbounded in zip(limits, self.limits[target], (-np.inf, np.inf), strict=True):
            is_column = isinstance(bound, str)
            values = frames.to_float_array(panel.key_schema.static[str(bound)]) if is_column else np.array(bound, float)
            side[:, 0] = fill_nan(values, unbounded)
        if (is_crossed := limits[0] > limits[1]).any():
            label = panel.labels[is_crossed.argmax()]
            raise DataError(
                f"The lower bound of {target!r} exceeds the upper bound for {label!r}.", parameter="bounds", value=label
            )
        return limits


def _parse_pair(name: str, pair: Any) -> tuple[Bound, Bound]:
    """Return the lower and upper bound of the column `name`, with None for an infinite one."""
    if not isinstance(pair, list | tuple) or len(pair) != 2 or not all(isinstance(x, Real | str | None) for x in pair):
        raise ParameterError(
            t"{Argument('bounds')} has {pair!r} for {name!r}. Pass (lower, upper), with None for no bound.", value=name
        )
    lower = None if pair[0] == -np.inf else pair[0]
    upper = None if pair[1] == np.inf else pair[1]
    if any(isinstance(bound, Real) and not np.isfinite(float(bound)) for bound in (lower, upper)):
        raise ParameterError(
            t"{Argument('bounds')} has {pair!r} for {name!r}, which contains no value. Use None for no bound.",
            value=name,
        )
    if isinstance(lower, Real) and isinstance(upper, Real) and not float(lower) < float(upper):
        raise ParameterError(
            t"{Argument('bounds')} has {pair!r} for {name!r}, but {lower} is not below {upper}. "
            t"Put the lower bound first.",
            value=name,
        )
    return lower, upper


def compute_clipped_mean(mean: Array, quantiles: Array, limits: Array) -> Array:
    """Return the mean of a distribution whose outcomes are clipped to `limits`, from its quantiles at `PATH_SCORES`."""
    clipped_mean = np.tensordot(compute_normal_weights(PATH_SCORES), quantiles.clip(*limits), 1)
    is_integer = (quantiles % 1 == 0).all((0, 2))
    tolerance = INTEGER_MEAN_TOLERANCE * np.abs(clipped_mean) * is_integer[:, None]
    is_unbounded = np.isinf(limits)
    lower = np.where(is_unbounded[0], -np.inf, clipped_mean - tolerance)
    upper = np.where(is_unbounded[1], np.inf, clipped_mean + tolerance)
    return mean.clip(lower, upper).clip(*limits)
