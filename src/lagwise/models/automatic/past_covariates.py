"""Covariates of which only the past is known. They enter the residual regression, at lags that the origin has seen."""

from dataclasses import dataclass

import numpy as np

from lagwise.data.panel import Panel
from lagwise.exceptions import Argument, DataError
from lagwise.models.common.encodings import CovariateEncoding
from lagwise.models.common.seasons import sample_search_grids
from lagwise.models.preprocessing.sentinels import mask_sentinels
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, nan_mean, nan_mean_square
from lagwise.numerics.filters import compute_exponential_means
from lagwise.terms.base import Columns
from lagwise.terms.rows import History

MAX_LAG_COUNT = 3
MAX_LAG = 60  # In periods, or twice the horizon if that is longer.
MIN_Z_SCORE = 4  # Of a cross-correlation.
WINDOW_LENGTH = 60
MEAN_SPANS = (1, 8, 10_000)  # Of the last value, the level and the window mean.


@dataclass(frozen=True, kw_only=True)
class PastCovariate:
    """A past covariate, and the lags at which the target follows it."""

    encoding: CovariateEncoding
    lags: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.encoding.name

    @property
    def lookback(self) -> int:
        return max(self.lags, default=0) + WINDOW_LENGTH

    def compute_features(self, history: History, step: Array) -> Columns:
        """Return, for each lag, the change that the target has yet to follow and the one that its level contains."""
        last, level, mean = compute_exponential_means(history.window(WINDOW_LENGTH), MEAN_SPANS).T
        features = {"last": last - level, "level": level - mean}
        for lag in self.lags:
            lagged = history.get_lags(np.maximum(lag - step, 0)[..., None])[..., 0]
            last, level, mean = compute_exponential_means(history.window(WINDOW_LENGTH, lag), MEAN_SPANS).T
            features[f"lag_{lag}_target"] = (lagged - mean) * (step <= lag)
            features[f"lag_{lag}_last"] = last - mean
            features[f"lag_{lag}_level"] = level - mean
        return {f"past:{self.name}:{suffix}": values for suffix, values in features.items()}


def select_lags(panel: Panel, encoding: CovariateEncoding, length: int, horizon: int, period: int) -> PastCovariate:
    """Return a past covariate with the lags at which its changes and the target's are significantly correlated."""
    if encoding.name in panel.categories:
        raise DataError(
            t"{Argument('past')} names {encoding.name!r}, which is a text column. Pass numeric or boolean columns.",
            value=encoding.name,
        )
    target, covariate = sample_search_grids(panel, length, [panel.y, panel.covariates[encoding.name]])
    y = _standardize_changes(mask_sentinels(target, requires_code=True), period)
    x = _standardize_changes(mask_sentinels(covariate), period)
    lags = np.arange(1, min(max(MAX_LAG, 2 * horizon), y.shape[1] // 3) + 1)
    fft_length = 2 * y.shape[1] + 2
    cross_spectrum = (np.fft.rfft(y, fft_length) * np.fft.rfft(x, fft_length).conj()).sum(0)
    cross_products = np.fft.irfft(cross_spectrum)
    z_scores = np.abs(cross_products[lags]) / np.sqrt(np.count_nonzero(y) + 1)
    best = np.argsort(-z_scores)[:MAX_LAG_COUNT]
    return PastCovariate(encoding=encoding, lags=tuple(sorted(lags[best[z_scores[best] > MIN_Z_SCORE]].tolist())))


def _standardize_changes(values: Array, period: int) -> Array:
    """Return the first differences of `values` [series, time], deseasonalized, standardized and winsorized."""
    changes = np.diff(values).astype(np.float64)
    if changes.shape[1] > 4 * period:
        for phase in range(period):
            changes[:, phase::period] -= nan_mean(changes[:, phase::period])[:, None]
    std = np.sqrt(nan_mean_square(changes))
    return fill_nan(divide_quietly(changes, std[:, None])).clip(-4, 4)
