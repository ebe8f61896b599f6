"""Compact JSON encoding of the data that is embedded in the page."""

import json
import math
from typing import Any

import numpy as np

from lagwise.numerics.arrays import Array, zero_unselected

CHART_DIGITS = 4  # Significant digits of a column's largest value. A chart cannot resolve more.
MAX_DECIMALS = 30  # Rounding to hundreds of decimals overflows.


def encode_json(data: Any) -> str:
    """Return `data` as compact JSON, with "<" escaped so that it cannot close the enclosing script element."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def round_values(values: Array, significant_digits: int = CHART_DIGITS) -> list[float | None]:
    """Return `values` [rows] rounded to the decimals that give the largest magnitude `significant_digits` digits.

    Non-finite values become None. Integral values become ints, whose JSON is shorter.
    """
    values = np.asarray(values, np.float64)
    finite_mask = np.isfinite(values)
    values = zero_unselected(values, finite_mask)
    max_magnitude = np.abs(values).max(initial=0) or 1
    decimals = significant_digits - 1 - math.floor(math.log10(max_magnitude))
    rounded = values.round(min(max(decimals, 0), MAX_DECIMALS)).tolist()
    return [
        (int(value) if value.is_integer() else value) if is_finite else None
        for value, is_finite in zip(rounded, finite_mask.tolist(), strict=True)
    ]
