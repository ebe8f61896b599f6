"""How each covariate is encoded for the regression, inferred from its statistics over the panel."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.data.panel import UNSEEN_CATEGORY
from lagwise.exceptions import DataError, LimitError, emit_warning
from lagwise.models.common.cohorts import compute_histogram_quantile
from lagwise.models.common.covariate_statistics import BINS_PER_LOG_UNIT, CovariateStatistics
from lagwise.models.preprocessing.sentinels import find_codes
from lagwise.numerics.arrays import Array

MAX_CATEGORY_COUNT = 200
CLOSED_ZERO_FRACTION = 0.995  # A value means "closed" if the target is zero in this fraction of its rows.
CLOSED_P_VALUE = 1e-4
MIN_BLANK_FRACTION = 0.1  # Blanks in this fraction of a category's rows, or of a column of ones, mean "none".
MAX_STANDARDIZED_VALUE = 10  # A number has no further effect beyond this many scale units from its reference.
# A number that keeps its value for longer than this, such as a list price, has a unit of at least this fraction of
# its mean. Otherwise a few small changes would be credited with every drift of the target.
MIN_STEP_RUN_LENGTH = 30
MIN_STEP_SCALE = 0.1
SCALE_QUANTILE = 0.75  # Of the series' standard deviations.


@dataclass(frozen=True, kw_only=True)
class CovariateEncoding:
    """The encoding of a covariate. The encoded value is zero at the reference from which the effect is measured."""

    name: str
    kind: Literal["flag", "number", "category", "constant"]
    reference_value: float | None = None  # None for each series' own mean.
    scale: float = 1.0  # The unit of the encoded value; a fraction of the series' mean if `is_relative`.
    is_relative: bool = False
    run_length: float = 1.0  # The mean number of rows for which a number keeps its value.
    autocorrelation: float = 1.0  # Of a number at lag 1, unless it is mostly zero.
    categories: tuple[str, ...] = ()
    closing_values: tuple[float, ...] = ()  # Values at which the target is always zero.

    def encode_values(self, values: Array, means: Array) -> Array:
        """Return the encoded `values` [series, time], given each series' mean in `means`."""
        if self.kind == "constant":
            return np.zeros(values.shape, np.float32)
        if self.kind == "category":
            return values.astype(np.float32, copy=False)
        if self.reference_value is not None:
            standardized = (values - self.reference_value) / self.scale
        else:
            standardized = (values - means[:, None]) / (self.scale * (means[:, None] if self.is_relative else 1))
        return np.asarray(standardized.clip(-MAX_STANDARDIZED_VALUE, MAX_STANDARDIZED_VALUE), np.float32)

    def resolve_sentinels(self, future_values: Array, means: Array, is_historical: bool) -> Array:
        """Return `future_values` [series, steps] without sentinels: codes for a missing value, far from `means`.

        If `is_historical`, a sentinel becomes NaN. Otherwise it raises `DataError`.
        """
        if self.kind != "number":
            return future_values
        is_extreme = np.abs(self.encode_values(future_values, means)) >= MAX_STANDARDIZED_VALUE
        codes = [value for value in np.unique(future_values[is_extreme]).tolist() if find_codes(value)]
        if codes and not is_historical:
            raise DataError(
                f"{self.name!r} is {codes[0]:g} in the future table, which is far outside its history and is a usual "
                "code for a missing value. Replace it with the expected value.",
                parameter="future",
                value=codes[0],
            )
        return np.where(is_extreme & np.isin(future_values, codes), np.nan, future_values) if codes else future_values

    def warn_if_unidentified(self, future_values: Array) -> None:
        """Warn if `future_values` [series, steps] vary although the covariate was constant in the history."""
        if self.kind != "constant":
            return
        reference = future_values[:, :1] if self.reference_value is None else self.reference_value
        if (future_values != reference).any():
            emit_warning(
                f"{self.name!r} changes in the future table but never did in the history, so it has no effect.",
                parameter="future",
                value=self.name,
            )


def infer_encodings(
    statistics: dict[str, CovariateStatistics], categories: dict[str, list[str]]
) -> tuple[CovariateEncoding, ...]:
    """Return the encoding of each covariate in `statistics`."""
    return tuple(_infer_encoding(name, item, tuple(categories.get(name, ()))) for name, item in statistics.items())


def _infer_encoding(name: str, statistics: CovariateStatistics, categories: tuple[str, ...]) -> CovariateEncoding:
    low = min(statistics.value_counts, default=np.nan)
    high = max(statistics.value_counts, default=np.nan)
    has_blanks = 0 < statistics.present_count <= (1 - MIN_BLANK_FRACTION) * statistics.row_count
    if has_blanks and not categories and low == high == 1:
        return CovariateEncoding(name=name, kind="flag", reference_value=0)
    if not (low < high or (has_blanks and categories)):
        return CovariateEncoding(name=name, kind="constant", reference_value=low)
    if len(categories) > MAX_CATEGORY_COUNT:
        raise LimitError(
            f"{name!r} has {len(categories):,} distinct text values, which exceeds the limit of {MAX_CATEGORY_COUNT} "
            "categories. If they are numbers, convert the column; otherwise group the rare values.",
            parameter="known",
            value=name,
        )
    values = range(len(categories)) if categories else (low, high)
    counts = np.array([statistics.value_counts[value] for value in values])
    is_closing = _detect_closing_values(counts, np.array([statistics.zero_target_counts[value] for value in values]))
    if categories:
        return CovariateEncoding(
            name=name,
            kind="category",
            reference_value=UNSEEN_CATEGORY if has_blanks else int(np.where(is_closing, 0, counts).argmax()),
            categories=categories,
            closing_values=tuple(np.flatnonzero(is_closing).tolist()),
        )
    is_small_step = low > 0 and high - low < MIN_STEP_SCALE * low and not is_closing.any()
    if counts.sum() == statistics.present_count and not is_small_step:
        # The reference is "open" or "off"; of two prices, it is the more frequent one.
        is_high_reference = is_closing[0] or (not is_closing[1] and low != 0 and counts[1] > counts[0])
        off, on = (high, low) if is_high_reference else (low, high)
        closing_values = (on,) if is_closing.any() else ()
        return CovariateEncoding(
            name=name, kind="flag", reference_value=off, scale=on - off, closing_values=closing_values
        )
    return _infer_numeric_encoding(name, statistics, low)


def _infer_numeric_encoding(name: str, statistics: CovariateStatistics, low: float) -> CovariateEncoding:
    low_count = statistics.value_counts[low]
    if low == 0 and low_count > statistics.row_count / 2:  # Mostly zero, like a discount or rain.
        root_mean_square = np.sqrt(statistics.sum_of_squares / (statistics.present_count - low_count))
        return CovariateEncoding(name=name, kind="number", reference_value=0, scale=float(f"{root_mean_square:.4g}"))
    # The unit is a typical standard deviation within a series, so that a coefficient means the same in each series.
    histogram = statistics.relative_std_histogram if low > 0 else statistics.std_histogram
    if not histogram:
        return CovariateEncoding(name=name, kind="constant")
    scale = float(np.exp(compute_histogram_quantile(histogram, SCALE_QUANTILE) / BINS_PER_LOG_UNIT))
    run_length = statistics.varying_count / max(statistics.change_count, 1)
    if low > 0 and run_length > MIN_STEP_RUN_LENGTH:
        scale = max(scale, MIN_STEP_SCALE)
    return CovariateEncoding(
        name=name,
        kind="number",
        scale=scale,
        is_relative=low > 0,
        run_length=run_length,
        autocorrelation=round(statistics.autocorrelation_sum / statistics.varying_count, 3),
    )


def _detect_closing_values(counts: Array, zero_counts: Array) -> Array:
    """Return whether the target is zero at each value of a covariate more consistently than chance explains."""
    is_always_zero = (counts > 0) & (zero_counts >= CLOSED_ZERO_FRACTION * counts)
    other_count = counts[~is_always_zero].sum()
    zero_rate = (zero_counts[~is_always_zero].sum() + 1) / (other_count + 2)
    return np.asarray(is_always_zero & (zero_rate**counts < CLOSED_P_VALUE) & (other_count > 0))
