"""The correlation of forecast errors across steps and series, estimated from forecasts at past origins."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.data.panel import Panel
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.checkpoints import HOLDOUT_FRACTION
from lagwise.numerics.arrays import Array, fill_nan
from lagwise.numerics.hashing import hash_to_uniform

SAMPLE_SERIES_COUNT = 100
SAMPLE_ERROR_COUNT = 150_000
SAMPLE_ORIGIN_RANGE = (24, 400)
MAX_STANDARDIZED_ERROR = 4  # A larger error would dominate the correlations.
PRIOR_PATH_COUNT = 3  # With little history, the correlation within a series is shrunk toward `PRIOR_CORRELATION`.
PRIOR_CORRELATION = 0.4


def sample_series_and_origins(panel: Panel, step_count: int, length: int) -> tuple[Array, Array]:
    """Return the series, and the past origin periods, from which the dependence is estimated."""
    series = np.argsort(hash_to_uniform(panel.id_hashes))[:SAMPLE_SERIES_COUNT]
    origin_count = int(np.clip(SAMPLE_ERROR_COUNT // (step_count * len(series)), *SAMPLE_ORIGIN_RANGE))
    strata = np.arange(origin_count)
    ages = (HOLDOUT_FRACTION * length * (strata + hash_to_uniform(strata)) / origin_count).astype(np.int64)
    return np.sort(series), panel.last_periods.max() - step_count - np.unique(ages)


def collect_error_paths(
    batch: SeriesBatch,
    origin_periods: Array,
    first_origin: Array,
    step_count: int,
    compute_errors: Callable[[Array, Array, Array], Array],
) -> Array:
    """Return a batch's standardized errors [origins, steps, series]; NaN where a series cannot use an origin.

    Args:
        batch: The series.
        origin_periods: The origins, which all series share.
        first_origin: The first column that each series can use as an origin.
        step_count: The number of steps after each origin.
        compute_errors: From the batch rows [n], origin columns [n] and steps [steps, n] to the errors [steps, n].
    """
    columns = origin_periods[:, None] - batch.start
    origin_indices, series = np.nonzero((columns >= first_origin) & (columns + step_count <= batch.origin))
    errors = np.full((len(origin_periods), step_count, len(batch.z)), np.nan)
    if len(series):
        origin = columns[origin_indices, 0]
        steps = np.arange(1, step_count + 1)[:, None] + np.zeros_like(origin)
        errors[origin_indices, :, series] = compute_errors(series, origin, steps).T
    return errors


@dataclass(frozen=True, kw_only=True)
class ErrorDependence:
    """The correlation of two errors, by the number of steps between them."""

    within_series: Array
    between_series: Array

    @classmethod
    def from_error_paths(cls, paths: Iterable[Array], step_count: int) -> Self:
        """Return the dependence of batches of standardized errors [origins, steps, series] with the same origins."""
        errors = np.concatenate(list(paths), 2).clip(-MAX_STANDARDIZED_ERROR, MAX_STANDARDIZED_ERROR)
        within, between = _sum_lagged_products(fill_nan(errors), step_count)
        within_counts, between_counts = _sum_lagged_products(~np.isnan(errors) * 1.0, step_count)
        variance = (within[0] + 1e-12) / (within_counts[0] + 1e-12)
        prior_counts = PRIOR_PATH_COUNT * np.arange(step_count, 0, -1)
        correlation = (within / variance + prior_counts * PRIOR_CORRELATION) / (within_counts + prior_counts)
        return cls(
            within_series=np.r_[1, correlation[1:]], between_series=between / variance / (between_counts + prior_counts)
        )

    def compute_factors(self, step_count: int) -> tuple[Array, Array]:
        """Return the matrices that map independent normals to the common and to the series-specific errors."""
        common = _factorize_autocovariance(self.between_series, step_count)
        specific = _factorize_autocovariance(self.within_series - self.between_series, step_count)
        std = np.sqrt((common**2).sum(1) + (specific**2).sum(1))[:, None]
        return (common / std).astype(np.float32), (specific / std).astype(np.float32)


def _sum_lagged_products(values: Array, step_count: int) -> tuple[Array, Array]:
    """Return the sums of products at each lag: of each series with itself, and with the other series."""
    spectra = np.fft.rfft(values, 2 * step_count, axis=1)
    own_power = (np.abs(spectra) ** 2).sum((0, 2))
    total_spectrum = spectra.sum(2)
    total_power = (np.abs(total_spectrum) ** 2).sum(0)
    return np.fft.irfft(own_power)[:step_count], np.fft.irfft(total_power - own_power)[:step_count]


def _factorize_autocovariance(autocovariance: Array, step_count: int) -> Array:
    """Return the Cholesky factor of a Toeplitz matrix, made positive definite by removing negative spectral power."""
    extended = np.r_[autocovariance, np.full(step_count, autocovariance[-1])][:step_count]
    spectrum = np.fft.rfft(np.r_[extended, extended[-1], extended[:0:-1]]).real
    valid = np.fft.irfft(spectrum.clip(0))[:step_count]
    valid[0] += 1e-6
    return np.linalg.cholesky(sliding_window_view(np.r_[valid[:0:-1], valid], step_count)[::-1])
