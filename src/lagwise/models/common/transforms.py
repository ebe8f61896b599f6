"""The magnitude and Box-Cox transform of each series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, raise_to_integer_power

LOG_POWER = 0.01  # The power that approximates a logarithm. Unlike a logarithm, it is finite at zero.


def compute_lower_bound(is_signed: Array) -> Array:
    """Return the lowest permitted forecast of each series: zero, unless it is signed."""
    return np.where(is_signed, -np.inf, 0)


def divide_by_magnitude(y: Array, magnitude: Array) -> Array:
    """Return `y` [series, time] over each series' `magnitude`, as float32. A magnitude of zero divides by one."""
    divisor = np.where(magnitude > 0, magnitude, 1).astype(y.dtype)
    return (y / divisor[:, None]).astype(np.float32, copy=False)


@dataclass(frozen=True)
class TargetTransform:
    """The map between y and z = ((y / magnitude) ** power - 1) / power. Every array has one value per series.

    Above `max_value` the inverse continues as its tangent, so that no growth or effect compounds.
    """

    magnitude: Array  # The mean absolute value.
    power: Array
    is_signed: Array  # The history has negative values other than returns.
    is_count: Array  # The series is sparse counts.
    max_value: Array  # The highest y so far.

    @classmethod
    def concatenate_series(cls, transforms: Sequence[Self]) -> Self:
        """Return the transform of all the series of `transforms`."""
        return cls(
            magnitude=np.concatenate([transform.magnitude for transform in transforms]),
            power=np.concatenate([transform.power for transform in transforms]),
            is_signed=np.concatenate([transform.is_signed for transform in transforms]),
            is_count=np.concatenate([transform.is_count for transform in transforms]),
            max_value=np.concatenate([transform.max_value for transform in transforms]),
        )

    def select_series(self, rows: Array | slice) -> TargetTransform:
        """Return the transform of the series at `rows`, which may repeat."""
        return TargetTransform(
            magnitude=self.magnitude[rows],
            power=self.power[rows],
            is_signed=self.is_signed[rows],
            is_count=self.is_count[rows],
            max_value=self.max_value[rows],
        )

    @property
    def max_z(self) -> Array:
        """The z of `max_value`, or of `magnitude` if that is higher."""
        return (self._max_ratio**self.power - 1) / self.power

    @property
    def _max_ratio(self) -> Array:
        return fill_nan(divide_quietly(self.max_value, self.magnitude), 1).clip(1)

    def transform(self, y: Array) -> Array:
        """Return z for `y` [series, time]."""
        z = divide_by_magnitude(y, self.magnitude)
        for power in np.unique(self.power[self.power != 1]).tolist():
            rows = slice(None) if (self.power == power).all() else self.power == power
            with np.errstate(divide="ignore"):
                z[rows] = np.sqrt(z[rows]) if power == 0.5 else np.exp(power * np.log(z[rows]))
        z -= 1
        z /= self.power.astype(np.float32)[:, None]
        return z

    def inverse_transform(self, z: Array) -> Array:
        """Return y for `z` [..., series]."""
        y: Array = self.power * z
        y += 1
        lower_bound = compute_lower_bound(self.is_signed)
        np.maximum(y, lower_bound, out=y)
        for power in np.unique(self.power[self.power != 1]):
            rows = slice(None) if (self.power == power).all() else np.flatnonzero(self.power == power)
            knee = self._max_ratio[rows]
            base = y[..., rows]
            excess = (base - knee**power).clip(0)
            y[..., rows] = raise_to_integer_power(base - excess, round(1 / power)) + excess * (
                knee ** (1 - power) / power
            )
        y *= self.magnitude
        return y
