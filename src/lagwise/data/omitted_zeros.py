"""Detection of sales whose periods without a sale have no row, which would bias the forecast upward.

Random gaps leave the distribution of a target intact. Omitted zeros truncate it: it has the shape of a few sales per
period, but lacks the zeros that this shape implies.
"""

import numpy as np

from lagwise.data.panel import Panel
from lagwise.exceptions import Argument, DataError, format_remainder
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan

MIN_MISSING_FRACTION = 0.2
# The test requires the first row count, which is lowered as far as the second if no series is that long.
TEST_ROW_COUNT = 8
MIN_TEST_ROW_COUNT = 5
MAX_NEGATIVE_FRACTION = 0.1  # Returns.
MAX_RECORDED_ZERO_FRACTION = 0.25  # Of the zeros that the other values imply.

MAX_MEAN_UNIT_COUNT = 5  # Counts with a higher mean imply almost no zeros.
UNIT_TOLERANCE = 1e-3

# Revenue at varying prices is in cents, right-skewed, noisy and serially independent, and its gaps are scattered.
MIN_REVENUE_ROW_COUNT = 30
CENT = 0.01
MIN_REVENUE_SKEWNESS = 0.8
MIN_REVENUE_LOG_NOISE = 0.25
MIN_REVENUE_NOISE_FRACTION = 0.7  # Of the variance of the logarithm.
MIN_GAP_COUNT_RATIO = 0.5  # Of the number of gaps that independent periods would give.


def validate_zeros_recorded(panel: Panel) -> None:
    """Raise `DataError` if series with many missing periods look like sales that omit their zero rows."""
    row_counts = panel.row_counts
    missing_fractions = 1 - row_counts / (panel.last_periods - panel.first_periods + 1)
    min_row_count = max(min(TEST_ROW_COUNT, row_counts.max()), MIN_TEST_ROW_COUNT)
    series = np.flatnonzero((missing_fractions > MIN_MISSING_FRACTION) & (row_counts >= min_row_count))
    if not len(series):
        return
    sparse = panel.select_series(series)
    panel_unit = float(np.min(panel.y, initial=np.inf, where=panel.y > 0))
    implied_zero_counts = np.maximum(
        _estimate_count_zeros(sparse, panel_unit), _estimate_revenue_zeros(sparse, missing_fractions[series])
    )
    implied_zero_counts[_average_by_series(sparse, sparse.y < 0) > MAX_NEGATIVE_FRACTION] = 0
    # One export has one convention, so the zeros of every series count as evidence that zeros are recorded.
    zero_count = np.count_nonzero(panel.y == 0)
    if zero_count >= MAX_RECORDED_ZERO_FRACTION * implied_zero_counts.sum():
        return
    series = series[implied_zero_counts > 0]
    key_schema = panel.key_schema
    label = panel.labels[series[0]]
    subject = f"{key_schema.id_name} {label!r}" if key_schema.ids else "the series"
    raise DataError(
        t"{key_schema.target_col!r} looks like sparse sales with {'almost ' if zero_count else ''}no 0, and {subject}"
        t"{format_remainder(len(series), 'series')} has no row in {missing_fractions[series[0]]:.0%} of its "
        t"periods. If a missing row means that nothing was sold, pass {Argument('missing', 'zero')}. If its value "
        t"is unknown, pass {Argument('missing', 'gap')}.",
        parameter="missing",
        value=label if key_schema.ids else None,
    )


def _average_by_series(panel: Panel, values: Array) -> Array:
    """Return the [series] means of the non-NaN [rows] `values`."""
    starts = panel.row_offsets[:-1]
    values = values.astype(np.float64, copy=False)
    return divide_quietly(
        np.add.reduceat(fill_nan(values), starts), np.add.reduceat(values == values, starts, dtype=float)
    )


def _is_multiple(values: Array, units: Array | float) -> Array:
    """Return whether each of `values` is NaN or an integer multiple of its unit, up to rounding."""
    ratios = values / units
    return ~(np.abs(ratios - ratios.round()) > UNIT_TOLERANCE + np.finfo(np.float32).eps * ratios.clip(None, 1e6))


def _estimate_count_zeros(panel: Panel, panel_unit: float) -> Array:
    """Return the [series] number of zeros that small multiples of one unit imply; 0 for any other series.

    The unit, such as a price or a pack size, is the series' lowest positive value or `panel_unit`.
    """
    starts = panel.row_offsets[:-1]
    values = np.where(panel.y > 0, panel.y, np.nan).astype(np.float64)
    highest = np.fmax.reduceat(values, starts)
    zero_counts = np.zeros(len(starts))
    for units in (np.fmin.reduceat(values, starts), np.full(len(starts), panel_unit)):
        row_units = units.repeat(panel.row_counts)
        means = _average_by_series(panel, values / row_units)
        is_count = np.logical_and.reduceat(_is_multiple(values, row_units), starts) & (means <= MAX_MEAN_UNIT_COUNT)
        is_count &= (highest > units * (1 + UNIT_TOLERANCE)) | (units == 1)  # A constant does not identify a unit.
        # A Poisson distribution has P(0) = P(1) / mean, and an overdispersed one has more.
        one_counts = np.add.reduceat(values < 1.5 * row_units, starts, dtype=np.int64)
        zero_counts = np.maximum(zero_counts, np.where(is_count, one_counts.clip(1) / means, 0))
    return zero_counts


def _estimate_revenue_zeros(panel: Panel, missing_fractions: Array) -> Array:
    """Return the [series] number of zeros that revenue from a few sales per period implies; 0 for any other series."""
    starts = panel.row_offsets[:-1]
    values = np.where(panel.y > 0, panel.y, np.nan).astype(np.float64)

    def compute_moment(samples: Array, order: int) -> Array:
        deviations = samples - _average_by_series(panel, samples).repeat(panel.row_counts)
        return _average_by_series(panel, deviations**order)

    log_values = np.log(values)
    log_differences = np.diff(log_values, prepend=np.nan)
    log_differences[starts] = np.nan
    noise_variances = _average_by_series(panel, log_differences**2) / 2
    follows_gap = np.diff(panel.period, prepend=0) > 1
    follows_gap[starts] = False
    is_revenue = (
        (panel.row_counts >= MIN_REVENUE_ROW_COUNT)
        & np.logical_and.reduceat(_is_multiple(values, CENT), starts)
        & (compute_moment(values, 3) > MIN_REVENUE_SKEWNESS * compute_moment(values, 2) ** 1.5)
        & (noise_variances > MIN_REVENUE_LOG_NOISE**2)
        & (noise_variances > MIN_REVENUE_NOISE_FRACTION * compute_moment(log_values, 2))
        & (_average_by_series(panel, follows_gap) > MIN_GAP_COUNT_RATIO * missing_fractions)
    )
    return np.where(is_revenue, missing_fractions * panel.row_counts, 0)
